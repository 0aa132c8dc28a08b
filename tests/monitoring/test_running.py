"""The compose file's cluster, with three scorers, under a real Prometheus."""

import json
import math
import re
import subprocess

import pytest

from ctm_stream.ports import Parcel, Topic
from tests.monitoring.native import COPIES, Native, is_healthy
from tests.monitoring.tools import ROOT, tool
from tests.support.data import lesson
from tests.support.stack import eventually

LESSON = [row | {"cohort": "c"} for row in lesson(40, 30)]
ANSWER = {"learner": "learner-x", "item": "q", "score": 1}


@pytest.fixture(scope="module")
def native(tmp_path_factory, launch_for_session):
    tool("prometheus")
    with Native(tmp_path_factory.mktemp("compose")) as made:
        made.start_redis()
        kafka = launch_for_session(made.kafka())
        for name, copies in COPIES.items():
            for _ in range(copies):
                made.start_service(name)
        made.start_prometheus()
        made.wait_until_ready()
        eventually(lambda: made.query("sum(ctm_ready)") == [len(made.everyone)])
        eventually(lambda: made.post(ANSWER).status_code == 200)
        assert made.post(LESSON, wait=False).status_code == 202
        eventually(lambda: made.query("min(ctm_bank_version) > 0"), 300)
        yield made
    kafka.kill()


def system(native):
    return native.http.get("/dashboard/api/system").json()["installation"]


def test_every_service_passes_its_health_check(native):
    for copies in native.copies.values():
        eventually(lambda copies=copies: is_healthy(copies[0]))


def test_three_scorers_share_the_work_and_their_counts_add_up(native):
    everyone = [ANSWER | {"learner": f"learner-{number}"} for number in range(100, 200)]
    scored = 'ctm_responses_total{outcome="scored"}'
    eventually(lambda: native.post(everyone) and native.query(f"count({scored} > 0)") == [3])
    accepted = native.metric("ctm_gateway_responses_total", outcome="accepted")
    for total in f"sum({scored})", "sum(ctm_score_latency_seconds_count)":
        eventually(lambda total=total: native.query(total) == [accepted])


def test_every_query_of_the_grafana_dashboard_has_an_answer(native):
    dashboard = json.loads((ROOT / "deploy/grafana/dashboards/ctm-stream.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    assert len(queries) > 20
    for query in queries:
        query = query.replace("$__rate_interval", "5m").replace("$__range", "1h")
        eventually(
            lambda q=query: any(map(math.isfinite, native.query(q))) or not native.post(ANSWER)
        )


def test_every_metric_of_the_alerts_exists_and_none_fires(native):
    rules = (ROOT / "deploy/prometheus/alerts.yml").read_text()
    for name in set(re.findall(r"\bctm_\w+", rules)):
        eventually(lambda name=name: native.query(name))
    groups = native.http.get(f"http://{native.prometheus}/api/v1/rules").json()["data"]["groups"]
    assert {rule["health"] for group in groups for rule in group["rules"]} == {"ok"}
    eventually(lambda: not native.query('ALERTS{alertname=~"CtmNo[A-Z].*"}'))


def test_metrics_keep_the_conventions_and_name_no_learner(native):
    native.mastery("learner-01")
    for copies in native.copies.values():
        text = native.http.get(f"http://{copies[0].address}/metrics").text
        assert "learner-" not in text
        command = [tool("promtool"), "check", "metrics"]
        checked = subprocess.run(command, input=text, text=True, capture_output=True)
        assert checked.returncode == 0, checked.stderr


def test_logs_are_json_and_name_no_learner(native):
    (calibrator,) = native.copies["calibrator"]
    calibrator.wait_for(r'"outcome": "published".*\n')
    lines = [json.loads(line) for line in calibrator.output.splitlines()]
    assert all(line.keys() >= {"time", "level", "logger", "message"} for line in lines)
    assert any(line.get("responses", 0) > 0 for line in lines)
    assert not any("learner-" in process.output for process in native.everyone)


def test_the_gateway_shows_what_other_processes_did(native):
    async def send_rubbish(runtime):
        await runtime.backend.log.append(
            [Parcel(Topic.RESPONSES, 0, [b"a"], [b'{"learner": "a"}'])]
        )

    native.inside(send_rubbish)
    (letter,) = eventually(lambda: native.http.get("/v1/dead-letters").json()["dead_letters"])
    assert "item" in letter["reason"]
    assert native.http.get("/v1/dead-letters").json()["total"] == 1
    eventually(lambda: system(native)["history"][-1]["handled"] > len(LESSON))
    shown = system(native)
    assert shown["is_cluster"]
    assert shown["calibration"]["responses"] > 0
    assert shown["banks"][0]["version"] > 0


def test_without_redis_services_are_alive_but_not_ready(native):
    scorer = native.copies["scorer"][0]
    native.redis.stop()
    try:
        eventually(lambda: not is_healthy(scorer) and not is_healthy(native.copies["gateway"][0]))
        assert {native.probe(process, "/healthz") for process in native.everyone} == {200}
        eventually(lambda: native.query("max(ctm_ready)") == [0])
    finally:
        native.start_redis()
    native.wait_until_ready()
    assert native.mastery("learner-01")


def test_lag_shows_when_every_scorer_has_stopped_and_all_stop_in_good_order(native):
    """Last, since it ends the services."""
    assert [scorer.stop() for scorer in native.copies["scorer"]] == [0, 0, 0]
    assert native.copies["calibrator"][0].stop() == 0
    began = len(system(native)["history"])
    eventually(lambda: len(system(native)["history"]) > began + 1)
    before = system(native)["history"][-1]["lag"]
    native.post([ANSWER] * 7, wait=False)
    eventually(lambda: system(native)["history"][-1]["lag"] == before + 7)
    eventually(lambda: native.query("max(ctm_lag_messages)") == [before + 7])
    assert [native.copies[name][0].stop() for name in ("notifier", "gateway")] == [0, 0]
