import re

import pytest

from ctm_stream.ports import Topic
from tests.support.data import lesson, write_csv
from tests.support.stack import eventually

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
def test_a_bad_setting_is_named(command_line, arguments, settings, cause):
    assert cause in command_line.run(*arguments, code=1, **settings)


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


def test_sigterm_ends_a_first_start_that_is_still_compiling(embedded, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cold"))
    embedded.forks = False
    service = embedded.start("serve")
    eventually((embedded.settings["data"] / "ctm.sqlite").exists)
    assert service.stop() == 0
    assert "Listening" not in service.output
    assert "Traceback" not in service.output


def test_an_orderly_stop_straight_after_an_event_publishes_everything_once(stack):
    service, count, events = stack.serve("--frozen"), 0, []
    while not events:
        count += 1
        events = stack.post(ANSWER | {"item": f"q{count}"}).json()["results"][0]["events"]
    assert service.stop() == 0
    assert [len(stack.topic(t)) for t in (Topic.SCORES, Topic.EVENTS)] == [count, len(events)]
    service = stack.serve("--frozen")
    stack.post(ANSWER | {"learner": "b"})
    assert service.stop() == 0
    assert [len(stack.topic(t)) for t in (Topic.SCORES, Topic.EVENTS)] == [count + 1, len(events)]
