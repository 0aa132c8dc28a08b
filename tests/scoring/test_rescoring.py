"""After a new snapshot each learner is what their history gives under it, with no alert."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ctm_stream.formats.snapshot import Listing, Snapshot
from ctm_stream.model.rules import Rules
from ctm_stream.ports import Topic
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.events import told
from ctm_stream.scoring.rescoring import is_swept
from ctm_stream.state.transaction import Transaction
from faults.audit import portrait
from tests.support.data import BANK, lesson, untidy
from tests.support.partition import SCORING, Partition, after

ROWS = untidy(lesson(3, 90))
WHO = ["learner-1", "learner-2", "learner-3"]
EMPTY = Scoring(Snapshot())
FITTED = Scoring(Snapshot(BANK), 2)
EASIER = replace(BANK, version=3, items=tuple(replace(i, beta=i.beta / 2) for i in BANK.items))


def marker(number):
    return {"ctm": "marker", "snapshot": number, "digest": "d"}


def test_a_first_file_scored_under_the_empty_bank_ends_as_under_the_fitted_one():
    partition, always = Partition(EMPTY, FITTED), after(ROWS)
    partition.take(ROWS)
    assert partition.posteriors(WHO[0]) != always.posteriors(WHO[0])
    assert not partition.take([marker(2)]).parcels
    assert [*map(partition.posteriors, WHO)] == [*map(always.posteriors, WHO)]
    assert partition.sweep()
    assert not partition.up_to_date(WHO[0]).writes
    assert [*map(partition.posteriors, WHO)] == [*map(always.posteriors, WHO)]


def test_what_a_rescoring_finds_is_kept_as_backfill_and_never_sent():
    partition = Partition(EMPTY, FITTED)
    rows = [row | {"id": str(n)} for n, row in enumerate(ROWS) if row["learner"] == WHO[0]]
    partition.take([*rows, marker(2)])
    sent = partition.published(Topic.EVENTS)
    partition.take(
        [{"ctm": "regrade", "learner": WHO[0], "id": rows[0]["id"], "score": rows[0]["score"]}]
    )
    assert partition.published(Topic.EVENTS) == sent
    (stored,) = told(partition.up_to_date(WHO[0]), [WHO[0].encode()])
    found = [each for each in stored if not each.published]
    assert found
    assert all(each.backfill for each in found)


@pytest.mark.parametrize(("score", "event"), [(1, "ctm.mastered"), (0, "ctm.struggling")])
def test_a_verdict_that_a_rescoring_reaches_is_sent_once_later_answers_bear_it_out(score, event):
    never = Scoring(Snapshot(rules=Rules(min_answers=99, struggling_answers=99)))
    rows = [{"learner": "a", "item": f"q{n}", "score": score, "id": str(n)} for n in range(20)]
    partition = Partition(never, Scoring(Snapshot(), 2))
    partition.take([*rows[:12], marker(2), rows[12]])
    assert partition.published(Topic.EVENTS) == []
    partition.take([*rows[13:], {"ctm": "void", "learner": "a", "id": "0"}])
    (sent,) = partition.published(Topic.EVENTS)
    assert (sent["type"], sent["data"]["answers"]) == (event, 14)
    assert len(told(partition.up_to_date("a"), [b"a"])[0]) == 1


@pytest.mark.parametrize(("score", "event"), [(1, "ctm.mastered"), (0, "ctm.struggling")])
@pytest.mark.parametrize("late", [False, True])
def test_a_replay_in_between_does_not_silence_such_a_verdict(score, event, late):
    never = Scoring(Snapshot(rules=Rules(min_answers=99, struggling_answers=99)))
    rows = [
        {"learner": "a", "item": f"q{n}", "score": score, "id": str(n), "time": 1.7e9 + 60 * n}
        for n in range(20)
    ]
    between = rows[5] if late else {"ctm": "void", "learner": "a", "id": "0"}
    partition = Partition(never, Scoring(Snapshot(), 2))
    partition.take([*rows[:5], *rows[6:13], marker(2), between, *rows[13:]])
    assert [each["type"] for each in partition.published(Topic.EVENTS)] == [event]


@settings(max_examples=15)
@given(st.lists(st.integers(0, len(ROWS) + 2), max_size=6), st.integers(0, 9))
def test_the_sweep_changes_no_result_whenever_it_runs(moments, gap):
    messages = [*ROWS[:100], marker(2), *ROWS[100 : 100 + gap], marker(3), *ROWS[100 + gap :]]
    swept, lazy = (Partition(EMPTY, FITTED, Scoring(Snapshot(EASIER), 3)) for _ in range(2))
    cuts = sorted({0, 101, *moments, len(messages)})
    for start, stop in pairwise(cuts):
        swept.take(messages[start:stop])
        swept.sweep()
    lazy.take(messages)
    assert swept.topics == lazy.topics
    for learner in WHO:
        assert portrait(swept.up_to_date(learner), learner) == portrait(
            lazy.up_to_date(learner), learner
        )


def test_the_sweep_reaches_every_learner_in_bounded_steps():
    learners = [f"n{n}" for n in range(300)]
    rows = [row | {"learner": who} for who in learners for row in ROWS[:40]]
    partition = Partition(EMPTY, FITTED)
    partition.take([*rows, {"ctm": "erase", "learner": "n7"}, marker(2)])
    steps = 1
    while not partition.sweep():
        steps += 1
        assert not is_swept(Transaction(partition.read), FITTED)
    assert 3 <= steps <= 4
    del partition.state[b"W"]  # Reads now check each learner's own stamp.
    assert not any(partition.up_to_date(learner).writes for learner in learners)


def test_the_catalogue_moves_earlier_answers_to_the_skills_that_it_lists():
    listed = Snapshot(BANK, catalogue={item.id: Listing(("all",)) for item in BANK.items})
    partition, always = Partition(SCORING, Scoring(listed, 2)), Partition(Scoring(listed))
    partition.take([*ROWS, marker(2)])
    always.take(ROWS)
    assert partition.posteriors(WHO[0]) == always.posteriors(WHO[0])


def test_a_snapshot_that_changes_no_result_scores_nobody_again():
    named = Snapshot(BANK, catalogue={"item-01": Listing(name="Adding up")})
    assert named.scores_as(SCORING.snapshot)
    assert not Snapshot(EASIER).scores_as(SCORING.snapshot)
    partition = Partition(SCORING, Scoring(named, 2, basis=1))
    partition.take([*ROWS, marker(2)])
    assert not partition.up_to_date(WHO[0]).writes
