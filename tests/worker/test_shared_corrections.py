"""Corrections of different learners share steps and reads, and give what each gives alone."""

import random
from unittest.mock import patch

import pytest
from msgspec.structs import replace

from ctm_stream.formats.snapshot import Own
from ctm_stream.messages.ledger import decode_entries
from ctm_stream.model.responses import text_key
from ctm_stream.model.rules import Rules, SkillRules
from ctm_stream.ports import Topic
from ctm_stream.recovery.refill import Refill
from ctm_stream.scoring import corrections
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.worker import orders
from tests.support.partition import NOW, SCORING, Partition

TENANTS = None, "oak", "elm"
RULED = Scoring(
    replace(
        SCORING.snapshot,
        rules=Rules(skills={"new": SkillRules(threshold=0.65)}),
        tenants={"oak": Own(Rules(threshold=0.55))},
    )
)


def answers(learners, each=12):
    """The same ids in every tenant."""
    return [
        {"learner": f"l{who}", "tenant": tenant, "id": f"r{n}", "item": f"new-{n}", "skill": "new"}
        | {"score": 1, "time": NOW - 100 + n}
        for n in range(each)
        for who in range(learners)
        for tenant in TENANTS
    ]


def correction(kind, row, score=0):
    own = {
        "regrade": {"id": row["id"], "score": score},
        "void": {"id": row["id"]},
        "regrade_at": {"id": f"again-{row['id']}", "item": row["item"], "time": row["time"]},
        "remark": {"id_key": f"{text_key(row['id']):016x}", "item": row["item"]},
    }[kind]
    scored = {} if kind == "void" else {"score": score}
    return {"ctm": kind, "learner": row["learner"], "tenant": row["tenant"]} | own | scored


def disputes(seed):
    chance, rows, messages = random.Random(seed), answers(3), []
    for n in range(150):
        kind = chance.choice(["regrade", "regrade", "regrade_at", "remark", "void"])
        alike = [row for row in rows if row["tenant"] == TENANTS[n // 4 % 3]]
        row = chance.choice(alike)
        messages.append(correction(kind, row, chance.choice([0, 1, 1])))
        if chance.random() < 0.05:
            messages.append(row | {"id": f"more-{n}", "time": NOW + n})
    return rows, messages


def taken(rows, messages, size=None, together=1):
    partition = Partition(RULED)
    partition.take(rows)
    partition.take(messages, size, together)
    return partition


@pytest.mark.parametrize("together", [1, 7])
@pytest.mark.parametrize("seed", range(3))
def test_shared_steps_write_and_publish_what_separate_ones_do(seed, together, monkeypatch):
    shared = taken(*disputes(seed), together=together)
    monkeypatch.setattr(orders, "_LEARNERS_AT_ONCE", 1)
    alone = taken(*disputes(seed), size=together, together=together)
    assert (shared.state, shared.topics) == (alone.state, alone.topics)
    events = shared.published(Topic.EVENTS)
    assert {each.get("tenant") for each in events if each["type"] == "ctm.decline"} == {*TENANTS}


@pytest.mark.parametrize("seed", range(3))
async def test_the_ledger_of_shared_steps_gives_the_same_state_and_events(seed):
    class Control:
        async def scoring(self, number):
            return RULED

    live, refill = taken(*disputes(seed), together=7), Refill(None, Control(), 0)
    await refill.apply(decode_entries(row.value for row in live.topics[Topic.SCORES]))
    assert {key: value for key, value in refill.transaction.writes.items() if value} == live.state


def test_a_lost_mastery_is_told_by_its_tenants_own_rules():
    rows = [row for row in answers(1) if row["tenant"] == "oak"]
    messages = [correction("regrade", row) for row in rows]
    as_operator = Partition(Scoring(replace(SCORING.snapshot, rules=Rules(threshold=0.55))))
    for some in rows, messages:
        as_operator.take([each | {"tenant": None} for each in some])
    told, due = (
        [(event["type"], event["data"]) for event in partition.published(Topic.EVENTS)]
        for partition in (taken(rows, messages), as_operator)
    )
    assert told == due
    assert "ctm.decline" in dict(due)


@pytest.mark.parametrize("kind", ["regrade", "void", "regrade_at", "remark"])
def test_a_correction_each_is_one_step_whatever_the_tenants_and_times(kind):
    rows = answers(10)
    with patch.object(corrections, "correct", wraps=corrections.correct) as correct:
        taken(rows, [correction(kind, row) for row in rows[:30]])
    assert correct.call_count == 1


def test_corrections_between_answers_take_no_more_round_trips_for_more_learners():
    def round_trips(learners):
        rows = answers(learners, 13)
        firsts, lasts = rows[: 3 * learners], rows[-3 * learners :]
        partition = Partition(RULED)
        partition.take(rows[: -len(lasts)])
        pairs = zip(lasts, (correction("regrade", row) for row in firsts), strict=True)
        with patch.object(partition, "read", wraps=partition.read) as read:
            partition.take([message for pair in pairs for message in pair])
        return sum(not call.args[0][0].startswith(b"N") for call in read.call_args_list)

    assert round_trips(20) == round_trips(2)
