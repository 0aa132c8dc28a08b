"""Damaged input is refused with a reason, or it is taken and then scores to finite numbers."""

import json
import math

import msgspec
import pytest

from ctm_stream.calibration.fit import calibrate
from ctm_stream.errors import InputError
from ctm_stream.formats.bank_file import decode_bank, encode_bank
from ctm_stream.formats.platforms import caliper, xapi
from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.messages.decoding import decode_incoming
from ctm_stream.messages.incoming import Response, encode
from ctm_stream.messages.ledger import Score, decode_entry
from ctm_stream.ports import Topic
from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses
from ctm_stream.scoring.compiled import Scoring
from tests.fuzz.mutation import ROUNDS, mutants
from tests.support.data import BANK
from tests.support.partition import Partition

ANSWER = {"learner": "a", "item": "q", "score": 1, "id": "1", "time": 1_700_000_000}
MESSAGES = [
    ANSWER | {"skills": ["add", "take"], "cohort": "c", "sitting": "s", "attempt": 1},
    {"learner": 7, "item": 8, "correct": True, "skill": "add", "time": "2024-01-01T00:00:00Z"},
    ANSWER | {"id": "2", "backfill": True, "ctm_statement": True, "ctm_reply": "0" * 32},
    {"ctm": "regrade", "learner": "a", "id": "1", "score": 0.5},
    {"ctm": "void", "learner": "a", "id": "2"},
    {"ctm": "erase", "learner": "a"},
    {"ctm": "enrol", "learner": "a", "cohort": "c", "member": False, "name": "n"},
    {"ctm": "marker", "snapshot": 1, "digest": "d"},
]
STATEMENT = {
    "id": "s1",
    "actor": {"account": {"homePage": "https://example.org", "name": "a"}, "mbox": "mailto:a@b.c"},
    "verb": {"id": "http://adlnet.gov/expapi/verbs/answered"},
    "object": {
        "id": "https://example.org/q",
        "definition": {
            "interactionType": "choice",
            "extensions": {"http://id.tincanapi.com/extension/attempt-id": 2},
        },
    },
    "result": {"score": {"raw": 1, "min": 0, "max": 2, "scaled": 0.5}, "response": "b"},
    "context": {
        "platform": "Moodle",
        "contextActivities": {"parent": [{"id": "c", "definition": {"type": "x/course"}}]},
    },
    "timestamp": "2024-01-01T00:00:00Z",
}
VOIDING = STATEMENT | {
    "verb": {"id": "http://adlnet.gov/expapi/verbs/voided"},
    "object": {"objectType": "StatementRef", "id": "s1"},
}
GRADE = {
    "id": "e1",
    "type": "GradeEvent",
    "actor": {"id": "teacher", "type": "Person"},
    "object": {
        "assignee": "mailto:a@b.c",
        "assignable": {"id": "q", "type": "AssessmentItem", "maxScore": 2},
        "count": 1,
        "endedAtTime": "2024-01-01T00:00:00Z",
    },
    "generated": {"scoreGiven": 1, "maxScore": 2},
    "group": {"id": "c"},
    "eventTime": "2024-01-01T00:00:01Z",
}
BANKS = [
    json.loads(encode_bank(msgspec.structs.replace(BANK, items=BANK.items[:2]))),
    {"items": [{"id": "q", "alpha": 8, "beta": 0.5, "gamma": 0.1, "delta": 0.9, "skill": "add"}]},
    {"model": "4pl", "half_range": 4, "items": [{"id": "q", "a": 1, "b": 0, "c": 0.1, "d": 0.9}]},
]


def check_scores(partition):
    """JSON turns a NaN into null, which the ledger's own reader then refuses."""
    entries = [decode_entry(row.value) for row in partition.topics[Topic.SCORES] if row.value]
    for entry in entries:
        if isinstance(entry, Score):
            assert 0 <= entry.predicted <= 1, entry
            assert all(0 <= s.mastery <= 1 and math.isfinite(s.sd) for s in entry.skills), entry
    return entries


def test_messages():
    bodies = [*mutants(MESSAGES)]
    for at in range(0, len(bodies), 100):
        partition = Partition()
        partition.take(bodies[at : at + 100], 7)
        assert check_scores(partition)
        assert all(letter["reason"] for letter in partition.published(Topic.DEAD_LETTERS))
    for body in bodies:
        if isinstance(message := decode_incoming(body), Response):
            assert decode_incoming(encode(message)) == message, body


def check_verdicts(verdicts):
    """What the gateway takes, the scorer must take too."""
    assert {"take", "regrade"} & {verdict.action for verdict in verdicts}
    assert all(v.reason for v in verdicts if v.action in ("reject", "ignore"))
    encode(verdicts)
    messages = [message for verdict in verdicts for message in verdict.messages()]
    for message in messages:
        assert decode_incoming(encode(message)) == message
    for at in range(0, len(messages), 100):
        partition = Partition()
        partition.take(messages[at : at + 100])
        check_scores(partition)


def test_xapi():
    check_verdicts([xapi.read_statement(body) for body in mutants([STATEMENT] * 4 + [VOIDING])])


def test_caliper():
    bodies = mutants([GRADE, {"data": [GRADE, {"id": "q", "type": "AssessmentItem"}]}])
    parts = (caliper.unwrap(msgspec.Raw(body)) for body in bodies)
    check_verdicts([verdict for part in parts for verdict in caliper.read_events(part)])


def check_bank(body):
    """Returns whether it was taken."""
    try:
        bank = decode_bank(body)
    except InputError:
        return False
    assert decode_bank(encode_bank(bank)) == bank
    partition = Partition(Scoring(Snapshot(bank)))
    items = [item.id for item in bank.items] + ["new"]
    partition.take(
        [
            {"learner": "a", "item": item, "score": n % 2, "time": 1e9 + 10**n, "skill": "add"}
            for n in range(6)
            for item in items
        ]
    )
    check_scores(partition)
    return True


@pytest.mark.parametrize("answers", [-1, 10**400])
def test_a_bank_with_an_impossible_count_is_refused(answers):
    with pytest.raises(InputError, match="answers"):
        decode_bank(json.dumps({"items": [{"id": "q", "beta": 0.5, "answers": answers}]}).encode())


def test_banks():
    taken = 0
    responses = simulate_responses(simulate_bank(3, skills=["add"]), 100, growth=0.5).responses
    fitted = json.loads(encode_bank(calibrate(responses)))
    for body in mutants([*BANKS, fitted, fitted], ROUNDS // 3):
        try:
            taken += check_bank(body)
        except Exception as error:
            pytest.fail(f"{error!r:.300} from {body!r:.2000}")
    assert taken
