import re

import pytest

from ctm_stream.pipeline.ports import Topic
from deploy.local import Kafka, Redis
from tests.support.data import lesson, write_csv
from tests.support.stack import Stack, eventually

ANSWER = {"learner": "a", "item": "q", "score": 1}


def test_the_first_start_prints_a_key_and_a_restart_keeps_everything(stack):
    first = stack.serve(api_key=None)
    key = first.wait_for(r"API key.*: (\S+)")[1]
    stack.http.headers["Authorization"] = f"Bearer {key}"
    assert stack.post(ANSWER, wait=False).status_code == 202
    assert first.stop() == 0
    assert "Traceback" not in first.output

    second = stack.serve(api_key=None)
    assert stack.post(ANSWER).json()["results"][0]["skills"][0]["answers"] == 2
    assert key not in second.output
    assert second.stop() == 0
    assert key not in str(stack.topic(Topic.CONTROL))

    stack.serve()
    assert stack.post(ANSWER).status_code == 401


def test_from_an_empty_bank_the_first_comes_early_and_goes_live(stack):
    stack.serve()
    rows = lesson(30, 12)
    assert {result["bank_version"] for result in stack.post(rows).json()["results"]} == {0}
    eventually(lambda: stack.post(ANSWER).json()["results"][0]["bank_version"] > 0, 300)


def test_a_second_start_on_one_folder_or_port_is_refused(embedded, tmp_path):
    embedded.serve()
    assert "already using" in embedded.run("serve", code=1)
    port = embedded.url.rpartition(":")[2]
    assert "Cannot listen" in embedded.run("serve", "--port", port, code=1, data=tmp_path / "other")


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["scorer"], {}, "CTM_KAFKA_BROKERS"),
        (["serve"], {"redis_url": "redis://127.0.0.1:1"}, "both"),
        (["serve"], {"batch_size": "many"}, "CTM_BATCH_SIZE"),
        (["serve", "--bank", "absent.json"], {}, "absent.json"),
    ],
)
def test_a_bad_setting_is_named(embedded, arguments, settings, cause):
    assert cause in embedded.run(*arguments, code=1, **settings)


def test_send_says_what_became_of_the_file_and_twice_is_once(service, learner, tmp_path):
    rows = [row | {"learner": learner} for row in lesson(1, 150, timed=False)]
    file = write_csv(rows, tmp_path / "rows.csv")
    assert re.search(r"Scored +150", service.run("send", file, "--url", service.url))
    before = service.mastery(learner)
    assert re.search(
        r"Already counted +150", service.run("send", file, port=service.url.split(":")[2])
    )
    assert service.mastery(learner) == before
    assert "401" in service.run("send", file, "--url", service.url, "--key", "wrong", code=1)


def test_a_wiped_redis_is_noticed(kafka, launch, tmp_path):
    redis = launch(Redis())
    with Stack(tmp_path, kafka, redis) as stack:
        stack.serve(command="gateway")
        scorer = stack.start("scorer")
        assert stack.post(ANSWER).status_code == 200
        eventually(lambda: stack.topic(Topic.SCORES))
        with redis.client() as client:
            client.flushall()
        assert scorer.popen.wait(60) == 1
        assert "lost partition" in scorer.output
        assert stack.http.get("/v1/mastery", params={"learner": "a"}).status_code == 503
        assert stack.http.get("/readyz").status_code == 503


def test_tls_and_passwords(launch, tmp_path):
    kafka, redis = launch(Kafka(secure=True)), launch(Redis(secure=True))
    secrets = kafka.credentials
    access = {"kafka_ca_file": secrets.ca_file, "kafka_user": secrets.user}
    with Stack(tmp_path, kafka, redis, **access, kafka_password=secrets.password) as stack:
        for answers, mechanism in enumerate(["PLAIN", "SCRAM-SHA-512"], 1):
            serving = stack.serve(kafka_sasl_mechanism=mechanism)
            assert stack.post(ANSWER).json()["results"][0]["skills"][0]["answers"] == answers
            assert serving.stop() == 0
        refused = stack.run("scorer", code=1, kafka_password="wrong")
        assert "Kafka" in refused
        assert redis.credentials.password not in refused
