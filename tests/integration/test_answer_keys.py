"""Raw answers sent with a key, and that key corrected afterwards."""

import pytest

from tests.integration.test_imports import scores, send
from tests.integration.tools import answer, command

ROUTE = "/v1/corrections/key"
PICKS = {"a": "A,B", "b": "A,c", "c": "D,C", "d": "A,9"}


def sheet(learner):
    return "\n".join(["student,q1,q2", *(f"{learner}-{name},{row}" for name, row in PICKS.items())])


def test_a_corrected_key_gives_what_the_right_key_would_have(service, learner):
    options = {"no_answer": "9", "quiz": learner}
    item, twin = f"{learner} / q2", f"{learner}-right"
    send(service, sheet(learner), answer_key=["q1=A", "q2=B"], **options)
    service.post(
        [
            answer(f"{learner}-live", item=item, score=0, choice=" c"),
            answer(f"{learner}-none", item=item, score=1),
            answer(f"{learner}-half", item=item, score=0.5, choice="B"),
        ]
    )
    tally = {"raised": 3, "lowered": 1, "unchanged": 0, "left": 2}
    planned = service.http.post(ROUTE, params={"dry_run": True}, json={item: "C"})
    assert planned.json() == {"items": {item: tally}, "done": False}
    assert scores(service, f"{learner}-a") == [1, 1]

    assert service.http.post(ROUTE, json={item: "C"}).json() == {
        "items": {item: tally},
        "done": True,
    }
    assert [scores(service, f"{learner}-{name}") for name in ("live", "none", "half")] == [
        [1], [1], [0.5]
    ]  # fmt: skip
    send(service, sheet(twin), answer_key=["q1=A", "q2=C"], **options)
    for name, expected in {"a": [1, 0], "b": [1, 1], "c": [0, 1], "d": [1]}.items():
        assert scores(service, f"{learner}-{name}") == expected
        ours, theirs = (service.mastery(f"{each}-{name}")["general"] for each in (learner, twin))
        assert ours["mastery"] == pytest.approx(theirs["mastery"])

    assert "Now right" in command(service, "regrade", "q2=B|C", "--quiz", learner)
    assert scores(service, f"{learner}-a") == [1, 1]


def test_a_key_that_nobody_chose_changes_nothing(service, learner):
    send(service, sheet(learner), answer_key=["q1=A", "q2=B"], quiz=learner)
    for key in {"q1": "D", "q2": 3}, {"q1": "D", "q9": "A"}:
        body = {f"{learner} / {item}": right for item, right in key.items()}
        refused = service.http.post(ROUTE, json=body)
        assert (refused.status_code, scores(service, f"{learner}-a")) == (422, [1, 1])
    service.http.post(ROUTE, params={"force": True}, json={f"{learner} / q2": 3})
    assert scores(service, f"{learner}-a") == [1, 0]


def test_a_refused_upload_keeps_its_cause_apart_from_its_fixes(service, learner):
    refused = service.http.post("/v1/imports", params={"name": "a.csv"}, content=sheet(learner))
    problem = refused.json()["problem"]
    assert (refused.status_code, problem["place"]) == (422, "a.csv")
    assert "unmarked answers" in problem["cause"]
    assert "--" not in problem["cause"]
    assert problem["fixes"][0]["option"] == "answer_key"


def test_choices_and_a_corrected_key_outlast_a_rebuild(stack, bank_file):
    process = stack.serve("--bank", bank_file, "--frozen")
    send(stack, sheet("x"), answer_key=["q1=A", "q2=B"])
    assert stack.http.post(ROUTE, json={"q2": "C"}).status_code == 200
    before = stack.mastery("x-b")
    process.stop()
    stack.run("rebuild")
    stack.serve("--frozen")
    assert (stack.mastery("x-b"), scores(stack, "x-b")) == (before, [1, 1])
    assert stack.http.post(ROUTE, json={"q1": "D"}).json()["items"]["q1"]["lowered"] == 3
