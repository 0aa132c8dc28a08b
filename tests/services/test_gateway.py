import json

import httpx
import pytest
from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent

from ctm_stream.messages.limits import MAX_BATCH, MAX_BODY_BYTES
from tests.support.data import lesson
from tests.support.stack import eventually


def answer(learner, **fields):
    return {"learner": learner, "item": "item-01", "score": 1, "skill": "add", **fields}


def test_a_response_is_accepted_then_shows_in_mastery(service, learner):
    assert service.mastery(learner) == {}
    reply = service.post(answer(learner, item="never seen"), wait=False)
    assert (reply.status_code, reply.json()["results"][0]["outcome"]) == (202, "accepted")
    row = eventually(lambda: service.mastery(learner))["add"]
    assert (row["learner"], row["answers"]) == (learner, 1)
    assert 0 < row["lower"] < 0.5 < row["mastery"] < row["upper"] < 1


def test_each_response_has_its_outcome_and_good_ones_count_beside_bad_ones(service, learner):
    first = answer(learner, id="one")
    reply = service.post([first, answer(learner, score=5), "text", first, answer(f"{learner}-2")])
    results = reply.json()["results"]
    assert reply.status_code == 200
    outcomes = ["scored", "rejected", "rejected", "duplicate", "scored"]
    assert [result["outcome"] for result in results] == outcomes
    assert "score" in results[1]["error"]
    (skill,) = results[0]["skills"]
    assert skill["before"] < skill["mastery"] == service.mastery(learner)["add"]["mastery"]


def test_waiting_returns_the_events_as_cloudevents(service, learner):
    results = service.post([row | {"learner": learner} for row in lesson(1, 200)]).json()["results"]
    events = [event for result in results for event in result["events"]]
    parsed = [JSONFormat().read(CloudEvent, json.dumps(event)) for event in events]
    assert {"ctm.growth", "ctm.mastered"} <= {event.get_type() for event in parsed}
    for event in parsed:
        assert (event.get_data()["learner"], event.get_data()["bank_version"]) == (learner, 1)


def test_mastery_can_be_projected(service, learner):
    service.post([answer(learner, time=1_700_000_000 + n) for n in range(20)])
    now, later = service.mastery(learner), service.mastery(learner, at="2030-01-01T00:00:00Z")
    assert later["add"]["mastery"] < now["add"]["mastery"]
    assert service.mastery(learner, at=1893456000) == later
    for bad in "soon", "nan", "1e30":
        reply = service.http.get("/v1/mastery", params={"learner": learner, "at": bad})
        assert reply.status_code == 422


def test_ids_are_opaque_and_never_logged(service, learner):
    names = [learner + end for end in ("", " ", "*", ":0", "/../x", "{x}", "\x00", "<b>é😀</b>")]
    service.post([answer(name, skill=name) for name in names])
    assert [[*service.mastery(name)] for name in names] == [[name] for name in names]
    assert learner not in service.process.output + service.http.get("/metrics").text


def test_a_sender_cannot_pass_instructions(service, learner):
    service.post(answer(learner))
    assert service.post(answer(learner, ctm="erase")).status_code == 422
    assert service.mastery(learner)["add"]["answers"] == 1


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}])
def test_data_needs_the_key_and_probes_do_not(service, learner, headers):
    with httpx.Client(base_url=service.url, headers=headers) as stranger:
        assert stranger.post("/v1/responses", json=answer(learner)).status_code == 401
        assert stranger.get("/v1/mastery", params={"learner": learner}).status_code == 401
        for path in "/healthz", "/readyz", "/metrics":
            assert stranger.get(path).status_code == 200
    assert service.url.startswith("http://127.0.0.1:")


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 422),
        (b"[{]", 422),
        (b"[" * 100_000, 422),
        (b"[" + b"{}," * MAX_BATCH + b"{}]", 413),
        (b" " * (MAX_BODY_BYTES + 1), 413),
        (b"[]", 202),
    ],
    ids=range(6),
)
def test_limits_and_garbage(service, body, status):
    assert service.http.post("/v1/responses", content=body).status_code == status
    assert service.http.post("/v1/responses", content=iter([body])).status_code == status


def test_metrics_count_responses(service, learner):
    before = service.metric("ctm_responses_total", outcome="scored")
    service.post([answer(learner)] * 3)
    eventually(lambda: service.metric("ctm_responses_total", outcome="scored") >= before + 3)


def test_a_request_that_is_newest_first_applies_in_time_order(service, learner):
    rows = [answer(learner, time=1_700_000_000 - n, id=str(n)) for n in range(5)]
    results = service.post(rows).json()["results"]
    assert [(r["id"], r["late"], r["skills"][0]["answers"]) for r in results] == [
        (str(n), False, 5 - n) for n in range(5)
    ]
