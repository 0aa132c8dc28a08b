"""The main job, as separate processes on real Kafka and Redis."""

import asyncio
import json
import os
import re
import sys
from pathlib import Path

import pytest
from aiokafka import AIOKafkaProducer

from ctm_stream.formats.response_files import read_responses
from ctm_stream.ports import Topic
from deploy.local import free_port
from tests.support.data import lesson, write_csv
from tests.support.partition import after
from tests.support.stack import eventually

AGENT = Path(__file__).parents[2] / "examples" / "growth_agent.py"


def run_main_job(cluster, file, rate):
    """Sends a file through two scorers and the calibrator, with the example agent listening."""
    ports = free_port(), free_port()
    for port in ports:
        cluster.start("scorer", metrics_port=port).wait_for("starts with bank")
    calibrator = cluster.start("calibrator")
    cluster.serve(command="gateway")
    agent = cluster.start(AGENT, "worker", "--without-web", program=sys.executable)
    # The opening goes ahead, so that a slow machine too has a bank before the file ends.
    read = read_responses(file)
    opening = file.read_text().splitlines()[:1001]
    assert cluster.http.post("/v1/imports", content="\n".join(opening)).status_code == 200
    eventually(lambda: cluster.metric("ctm_bank_version"), 300)
    cluster.run("send", file, "--rate", rate)

    def counts():
        urls = [f"http://127.0.0.1:{port}/metrics" for port in ports]
        return [cluster.metric("ctm_responses_total", url, outcome="scored") for url in urls]

    sent = len(read.responses)
    eventually(lambda: sum(counts()) == sent)
    assert min(counts()) > 0
    scores = {(score["learner"], score["id"]): score for score in cluster.topic(Topic.SCORES)}
    assert len(scores) == sent
    versions = {score["bank_version"] for score in scores.values()}
    assert min(versions) == 0 < max(versions), calibrator.output

    growth = {event["id"] for event in cluster.topic(Topic.EVENTS) if event["type"] == "ctm.growth"}
    eventually(lambda: set(re.findall(r"\(event (\w+)\)", agent.output)) == growth)
    print(f"{sent} responses, by scorer {counts()}, banks {versions}, {len(growth)} growth events")
    return growth


def test_a_simulated_class(cluster, tmp_path):
    assert run_main_job(cluster, write_csv(lesson(100, 200), tmp_path / "class.csv"), rate=1500)


def test_forget_se(cluster, shared):
    run_main_job(cluster, shared / "data/forget-se/train.csv", rate=800)


def test_assistments(cluster):
    if not (log := os.environ.get("ASSISTMENTS_CSV")):
        pytest.skip("set ASSISTMENTS_CSV to the converted training log (see docs/accuracy.md)")
    assert run_main_job(cluster, Path(log).resolve(), rate=4000)


def produce(stack, records, partition=None):
    """As a platform's own producer would."""

    async def send():
        async with AIOKafkaProducer(bootstrap_servers=stack.settings["kafka_brokers"]) as producer:
            for key, value in records:
                await producer.send(
                    f"{stack.settings['prefix']}.responses", value, key, partition=partition
                )

    asyncio.run(send())


@pytest.mark.parametrize("partition", [None, 2], ids=["keyed", "all in one partition"])
def test_a_platforms_own_producer_with_garbage_among_its_responses(cluster, bank_file, partition):
    rows = lesson(6, 20, timed=False)
    records = [(row["learner"].encode(), json.dumps(row).encode()) for row in rows]
    garbage = [b"\x00\xff", b'{"learner": "a"}', b"[" * 50_000, b"x" * 900_000, None]
    for at, value in enumerate(garbage):
        records.insert(at * 20, (b"learner-1", value))
    cluster.serve("--bank", bank_file, "--frozen")
    produce(cluster, records, partition)

    eventually(lambda: cluster.metric("ctm_responses_total", outcome="scored") == len(rows))
    expected = after(rows)
    for learner in {row["learner"] for row in rows}:
        served = {skill: row["mastery"] for skill, row in cluster.mastery(learner).items()}
        assert served == {skill: row.mastery for skill, row in expected.mastery(learner).items()}
    letters = cluster.topic(Topic.DEAD_LETTERS)
    assert [letter["truncated"] for letter in letters] == [False, False, False, True, False]
    assert "`item`" in letters[1]["reason"]


def test_a_transactional_producer_leaves_no_lag_and_its_aborted_answers_do_not_count(cluster):
    topic, brokers = f"{cluster.settings['prefix']}.responses", cluster.settings["kafka_brokers"]

    async def send():
        async with AIOKafkaProducer(bootstrap_servers=brokers, transactional_id=topic) as producer:
            for learner, end in ("kept", "commit_transaction"), ("undone", "abort_transaction"):
                await producer.begin_transaction()
                body = json.dumps({"learner": learner, "item": "q", "score": 1}).encode()
                await producer.send_and_wait(topic, body, learner.encode())
                await getattr(producer, end)()

    async def offsets(runtime):
        spans = await runtime.backend.log.spans(Topic.RESPONSES)
        return sum(span.end for span in spans.values())

    cluster.serve("--frozen")
    end = cluster.inside(offsets) + 4  # Each transaction has a record and a marker.
    asyncio.run(send())

    def last_look():
        history = cluster.http.get("/dashboard/api/system").json()["installation"]["history"]
        return history and (history[-1]["handled"], history[-1]["lag"])

    eventually(lambda: last_look() == (end, 0))
    assert (bool(cluster.mastery("kept")), cluster.mastery("undone")) == (True, {})
    assert cluster.http.get("/v1/dead-letters").json()["total"] == 0
