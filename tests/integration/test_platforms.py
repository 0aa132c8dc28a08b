import csv
import hashlib
import json
import uuid
from collections import defaultdict
from datetime import datetime

import pytest
import tincan
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw

from ctm_stream.formats.platforms import caliper, xapi
from ctm_stream.messages.decoding import decode_incoming
from ctm_stream.messages.incoming import encode
from tests.integration.tools import answer, every_page, get
from tests.support.stack import KEY, eventually

VERBS = "http://adlnet.gov/expapi/verbs/"


def statement(learner, verb="answered", **fields):
    return {
        "actor": {"account": {"homePage": "https://lms.example", "name": learner}},
        "verb": {"id": VERBS + verb},
        "object": {"id": "https://lms.example/q/1"},
        "result": {"success": True},
        **fields,
    }


def account(learner):
    return f"account:https://lms.example|{learner}"


def grade(learner, points=1, **fields):
    attempt = {
        "type": "Attempt",
        "assignee": f"https://lms.example/{learner}",
        "assignable": {"id": "https://lms.example/q/1", "type": "AssessmentItem"},
        "endedAtTime": "2024-03-01T10:00:00.000Z",
    }
    return {
        "id": uuid.uuid4().urn,
        "type": "GradeEvent",
        "object": attempt,
        "generated": {"type": "Score", "scoreGiven": points, "maxScore": 4},
        **fields,
    }


def scores(service, learner):
    return [a["score"] for a in get(service.http, "/v1/learner/export", learner=learner)["answers"]]


def send(service, body, path="/xapi/statements", **query):
    reply = service.http.post(path, params={"wait": True, **query}, json=body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def test_every_sample_gives_what_is_expected_and_counts_once(service, shared):
    folder, by_file = shared / "data/senders", defaultdict(list)
    for row in csv.DictReader((folder / "expected.csv").read_text().splitlines()):
        by_file[row["file"]].append(row)
    assert {*by_file} == {str(path.relative_to(folder)) for path in folder.glob("*/*.json")}
    for file, rows in by_file.items():
        path, text = (
            "/caliper" if "caliper" in file else "/xapi/statements",
            (folder / file).read_text(),
        )
        for row, verdict in zip(
            rows, send(service, json.loads(text), path, explain=True), strict=True
        ):
            assert verdict["action"] == row["action"], row
            assert row["event_id"] in ("", verdict["id"]), row
            if response := verdict.get("response"):
                assert (response["learner"], response["item"]) == (row["learner"], row["item"])
                assert round(response["score"], 4) == float(row["score"])
                time = datetime.fromisoformat(row["time"]).timestamp() if row["time"] else None
                assert response.get("time") == time
                if not file.startswith("h5p"):
                    assert str(response.get("attempt", "")) == row["attempt"]

        # The samples share learners and ids, so each gets a learner of its own to be counted by.
        if taken := [row for row in rows if row["action"] == "take"]:
            learner, fresh = taken[0]["learner"], uuid.uuid4().hex
            own = learner.rpartition("|")[2]
            body = json.loads(text.replace(f'"{own}"', f'"{own}{fresh}"'))
            assert send(service, body, path) == send(service, body, path)
            points = get(service.http, "/v1/trajectory", learner=learner + fresh)["points"]
            assert [round(p["score"], 4) for p in points] == [float(r["score"]) for r in taken]
            if file.startswith("h5p"):
                assert [p["retry"] for p in points] == [r["attempt"] != "1" for r in taken]


def test_a_bad_statement_fails_no_batch_and_becomes_a_dead_letter(service, learner):
    mailbox = f"mailto:{learner}@school.example"
    bad = statement(learner, actor={"mbox": mailbox}, result={"score": {"raw": 9, "max": 4}})
    batch = [bad, "text", {"verb": 5}, statement(learner), statement(learner, timestamp="noon")]
    verdicts = send(service, batch, explain=True)
    assert [verdict["action"] for verdict in verdicts] == [*["reject"] * 3, "take", "reject"]
    assert send(service, batch) == [verdict["id"] for verdict in verdicts]
    assert scores(service, account(learner)) == [1]

    letters = every_page(service.http, "/v1/dead-letters", "dead_letters", limit=2)
    hashed = f"mbox_sha1sum:{hashlib.sha1(mailbox.encode()).hexdigest()}"
    (letter,) = [letter for letter in letters if letter["key"] == hashed]
    assert "not between 0 and 4" in letter["reason"]
    assert "school.example" not in json.dumps(letters)
    send(service, statement(learner, actor={"mbox_sha1sum": hashed[13:].upper()}))
    assert scores(service, hashed) == [1]


def test_a_resend_with_another_registration_counts_once(service, learner):
    for _ in range(2):
        context = {"registration": str(uuid.uuid4())}
        send(service, statement(learner, timestamp="2024-03-01T10:00:00+0100", context=context))
    assert scores(service, account(learner)) == [1]


@pytest.mark.parametrize("void_first", [False, True])
def test_a_statement_can_be_voided_by_someone_else(service, learner, void_first):
    target = str(uuid.uuid4())
    void = statement("admin", "voided", object={"objectType": "StatementRef", "id": target.upper()})
    send(service, statement(learner))
    before = service.mastery(account(learner))
    both = [statement(learner, id=target, result={"success": False}), void]
    for each in both[:: -1 if void_first else 1]:
        send(service, each)
    assert service.mastery(account(learner)) == before


def test_tincan_can_save_statements(service, learner):
    lrs = tincan.RemoteLRS(endpoint=f"{service.url}/xapi", username="lms", password=KEY)
    made = [
        tincan.Statement.from_json(
            json.dumps(statement(learner, timestamp=f"2024-03-0{day}T10:00:00Z"))
        )
        for day in (1, 2, 3, 4)
    ]
    made[0].id = uuid.uuid4()
    replies = lrs.about(), lrs.save_statement(made[0]), lrs.save_statement(made[1])
    assert all(reply.success for reply in (*replies, lrs.save_statements(made[2:])))
    assert len({each.id for each in made}) == 4
    eventually(lambda: scores(service, account(learner)) == [1] * 4)


def test_xapipe_can_post_multipart(service, learner):
    body = (
        b"--bb\r\nContent-Type:application/json\r\n\r\n%b\r\n--bb\r\nContent-Type:image/png\r\n"
        b"Content-Transfer-Encoding:binary\r\n\r\n\x89PNG\xff\r\n--bb--"
    ) % encode([statement(f"{learner}é")])
    for boundary, status in ("bb", 200), ("other", 422):
        headers = {"Content-Type": f"multipart/mixed; boundary={boundary}"}
        reply = service.http.post("/xapi/statements?wait=true", content=body, headers=headers)
        assert reply.status_code == status
    assert "boundary" in reply.json()["detail"]
    assert scores(service, account(f"{learner}é")) == [1]


def test_a_copied_h5p_question_is_another_item(service, learner):
    question = f"https://lms.example/h5p/{learner}?subContentId="

    def under(parent):
        context = {"contextActivities": {"parent": [{"id": question + parent}]}}
        return statement(learner, object={"id": question + "q"}, context=context)

    for batch in [under("a")], [under("b")], [under("b"), under("a")]:
        send(service, batch)
    points = get(service.http, "/v1/trajectory", learner=account(learner))["points"]
    assert [point["item"] for point in points] == [question + "q", question + "q&parent=b"]


def test_statements_from_a_device_with_no_clock_apply_as_they_arrive(service, learner):
    def lesson(name, late_year):
        return [
            statement(
                name,
                object={"id": f"https://lms.example/q/{n % 15}"},
                result={"success": n >= 15},
                **({"timestamp": f"{year}-01-01T09:{n:02}:00Z"} if year else {}),
            )
            for n, year in enumerate([2024] * 15 + [late_year] * 15)
        ]

    send(service, lesson(learner, 1970) + lesson(f"{learner}-untimed", None))
    got, wanted = (service.mastery(account(name)) for name in (learner, f"{learner}-untimed"))
    assert got["general"] == wanted["general"] | {"learner": account(learner)}


def test_a_scored_statement_marks_the_answer_with_its_item_and_time_in_any_order(service, learner):
    def marked(verb, raw, day=1):
        question = {"id": "https://lms.example/q/1", "definition": {"interactionType": "other"}}
        fields = {"object": question, "result": {"score": {"raw": raw, "max": 4}}}
        return statement(learner, verb, timestamp=f"2024-03-0{day}T10:00:00Z", **fields)

    first = [marked("answered", 0), marked("scored", 4)]
    for batch, expected in [
        (first, [1]),
        ([marked("scored", 2), *first], [0.5]),
        ([marked("scored", 1, day=2)] * 2, [0.5, 0.25]),
        ([marked("answered", 0, day=2)], [0.5, 0.25]),
        ([marked("scored", 3, day=3), marked("answered", 0, day=3)], [0.5, 0.25, 0.75]),
        ([marked("scored", 4, day=3), marked("answered", 0, day=4)], [0.5, 0.25, 1, 0]),
    ]:
        send(service, batch)
        assert scores(service, account(learner)) == expected


def test_ralph_can_put_without_a_statement_id(service, learner):
    reply = service.http.put(
        "/xapi/statements?wait=true", json=statement(learner, id=str(uuid.uuid4()))
    )
    assert (reply.status_code, scores(service, account(learner))) == (204, [1])


def test_caliper_counts_an_attempt_once_and_a_teacher_can_regrade_it(service, learner):
    send(service, {"data": [grade(learner), None, grade(learner)]}, "/caliper")
    assert scores(service, f"https://lms.example/{learner}") == [0.25]
    send(
        service,
        grade(learner, 3, actor={"id": "https://lms.example/t", "type": "Person"}),
        "/caliper",
    )
    assert scores(service, f"https://lms.example/{learner}") == [0.75]


@pytest.mark.parametrize("correction_first", [False, True])
def test_a_regrade_and_a_void_give_the_mastery_of_a_clean_history(
    service, learner, correction_first
):
    rows = [answer(learner, id=n, item=f"item-0{n}", time=1.7e9 + n) for n in range(1, 6)]
    corrections = [
        {"learner": learner, "id": 2, "score": 0},
        {"learner": learner, "id": 4, "void": True},
    ]
    if not correction_first:
        service.post(rows[::-1])
    results = send(service, [*corrections, {"learner": learner, "id": 1}], "/v1/corrections")[
        "results"
    ]
    outcome = "pending" if correction_first else "applied"
    assert [result["outcome"] for result in results] == [outcome, outcome, "rejected"]
    service.post(rows)
    clean = [rows[0], rows[1] | {"score": 0}, rows[2], rows[4]]
    service.post([row | {"learner": f"{learner}-clean"} for row in clean])
    assert service.mastery(learner)["add"] == service.mastery(f"{learner}-clean")["add"] | {
        "learner": learner
    }


@pytest.mark.parametrize(
    ("result", "platform", "score"),
    [
        ({"score": {"raw": 3, "min": 1, "max": 5, "scaled": 0}, "success": True}, None, 0.5),
        ({"score": {"scaled": 0.5}, "success": False}, None, 0.5),
        ({"score": {"scaled": 0.5}}, "Moodle", 0.75),
        ({"score": {"scaled": -0.25}}, None, 0),
        ({"score": {"raw": -1, "max": 4}}, None, 0),
        ({"score": {"raw": "2", "max": "4"}}, None, 0.5),
        ({"success": "false"}, None, 0),
        ({"success": False, "completion": True, "response": ""}, "Moodle", None),
        ({"success": False, "completion": True, "response": None}, "Moodle", None),
        ({"success": False, "completion": True, "response": "0"}, "Moodle", 0),
        ({"success": False, "completion": True, "response": None}, None, 0),
        ({"score": {"raw": 0, "max": 1}, "response": ""}, None, 0),
        ({"score": {"max": 0}, "success": True}, None, None),
        ({"score": {"scaled": 80}, "success": True}, None, None),
    ],
)
def test_the_score_is_the_best_evidence_given(result, platform, score):
    verdict = xapi.read_statement(
        encode(statement("a", result=result, context={"platform": platform}))
    )
    assert (verdict.response and verdict.response.score) == score


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just("x" * 2000),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "type"]), inner)
    ),
    max_leaves=3,
)


def _spoilt(value):
    """The value, with junk in place of any of its parts."""
    if not isinstance(value, dict):
        return st.sampled_from([0] * 9 + [1]).flatmap(lambda bad: JUNK if bad else st.just(value))
    parts = st.fixed_dictionaries({name: _spoilt(part) for name, part in value.items()})
    return st.sampled_from([0] * 19 + [1]).flatmap(lambda bad: JUNK if bad else parts)


@given(
    _spoilt(
        statement(
            "a", id="1", timestamp="2024-03-01", result={"score": {"raw": 1, "min": 0, "max": 2}}
        )
    ),
    _spoilt(grade("a", id="1", group="g")),
)
def test_whatever_is_taken_is_a_message_that_the_scorer_accepts(spoilt_statement, spoilt_grade):
    verdicts = [
        xapi.read_statement(encode(spoilt_statement)),
        *caliper.read_events([Raw(encode(spoilt_grade))]),
    ]
    for message in (message for verdict in verdicts for message in verdict.messages()):
        assert decode_incoming(encode(message)) == message
