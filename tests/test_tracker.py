import random

import numpy as np
import pytest
from msgspec import to_builtins

import ctm_stream
from ctm_stream.ports import Topic
from ctm_stream.psychometrics.simulate import simulate_responses
from tests.support.data import BANK, lesson, untidy
from tests.support.partition import NOW, after


def test_it_gives_the_numbers_and_events_of_the_stream_even_out_of_order():
    rows, chance = untidy(lesson(2, 150)), random.Random(0)
    rows.sort(key=lambda row: row["time"] + chance.uniform(0, 120))
    tracker, stream = ctm_stream.Tracker(BANK), after(rows)
    feedback = [tracker.answer(**row, received=NOW) for row in rows]
    scores = stream.published()
    assert any(score.get("late") for score in scores)
    assert [round(each.predicted, 6) for each in feedback] == [s["predicted"] for s in scores]
    assert [round(each.skills[0].before, 6) for each in feedback] == [
        score["skills"][0]["before"] for score in scores
    ]
    assert tracker.mastery("learner-1") == stream.mastery("learner-1")
    events = [to_builtins(event) for each in feedback for event in each.events]
    assert events == stream.published(Topic.EVENTS) != []


def test_it_takes_a_bank_file_and_allows_for_forgetting(bank_file):
    tracker = ctm_stream.Tracker(bank_file)
    for item in BANK.items:
        tracker.answer("ada", item.id, True, time="2026-01-05T09:00:00Z")
    assert tracker.mastery("ada", at=2e9)["add"].mastery < tracker.mastery("ada")["add"].mastery
    for at in "2033-05-18T03:33:20Z", np.int64(2e9), np.float64(2e9):
        assert tracker.mastery("ada", at=at) == tracker.mastery("ada", at=2e9)
    with pytest.raises(ctm_stream.InputError, match="`at` must be"):
        tracker.mastery("ada", at="tomorrow")
    assert tracker.mastery("nobody") == {}


def test_mastery_at_an_earlier_time_is_what_it_was_then(bank_file):
    tracker, then = ctm_stream.Tracker(bank_file), {}
    for n in 0, 2, 1, 3, 4, 5:
        tracker.answer("ada", BANK.items[n].id, n % 2, time=1.7e9 + 1e5 * n)
        then[n] = tracker.mastery("ada", at=1.7e9 + 3.5e5)
    assert then[5] == then[4] == then[3] != then[1]
    assert sum(row.answers for row in tracker.mastery("ada").values()) > 5


@pytest.mark.parametrize(
    "bad",
    [
        {"score": 7},
        {"score": None},
        {"score": float("nan")},
        {"item": ""},
        {"item": " "},
        {"item": "\ud800"},
        {"received": "soon"},
    ],
)
def test_a_bad_response_is_refused_and_changes_nothing(bad):
    tracker = ctm_stream.Tracker()
    with pytest.raises(ctm_stream.InputError):
        tracker.answer(**{"learner": "ada", "item": "q", "score": 1} | bad)
    assert tracker.mastery("ada") == {}
    for time in 2, 1:
        tracker.answer("ada", "q", 1, time=time)
    assert tracker.mastery("ada")["general"].answers == 2


def test_a_time_far_ahead_counts_as_none_as_in_the_service():
    rows = [row | {"time": NOW - 9000 + n} for n, row in enumerate(lesson(1, 30))]
    rows[10]["time"] = NOW + 400 * 86_400
    tracker = ctm_stream.Tracker(BANK)
    for row in rows:
        tracker.answer(**row, received=NOW)
    assert tracker.mastery("learner-1") == after(rows).mastery("learner-1")


def test_rules_may_be_given_without_a_bank():
    tracker = ctm_stream.Tracker(None, ctm_stream.Rules(min_answers=5))
    assert (tracker.model.bank.version, tracker.model.rules.min_answers) == (0, 5)


def test_every_exported_name_loads():
    assert all(getattr(ctm_stream, name) for name in ctm_stream.__all__)


def test_numpy_numbers_are_numbers():
    plain = ctm_stream.Tracker().answer(7, "q", 1, time=1e9, attempt=1)
    numbers = {"time": np.float64(1e9), "attempt": np.int64(1)}
    assert ctm_stream.Tracker().answer(np.int64(7), "q", np.True_, **numbers) == plain


def test_answers_sent_newest_first_tell_steady_learners_of_no_change():
    responses = simulate_responses(BANK, 15, answers=120, seed=3).responses
    rows = [
        {"learner": responses.learners[who], "item": responses.labels[what].item}
        | {"score": float(score), "time": float(time)}
        for who, what, score, time in zip(
            responses.learner, responses.label, responses.score, responses.time, strict=True
        )
    ][::-1]
    tracker = ctm_stream.Tracker(BANK)
    told = [event.type for row in rows for event in tracker.answer(**row).events]
    assert told == [event["type"] for event in after(rows).published(Topic.EVENTS)]
    assert not {"ctm.growth", "ctm.decline"} & {*told}


def test_a_bad_value_is_refused_with_what_to_give():
    tracker = ctm_stream.Tracker()
    with pytest.raises(ctm_stream.InputError, match="`score` cannot be 'lots': give a number from"):
        tracker.answer("ada", "q", "lots")
    with pytest.raises(ctm_stream.InputError, match="`score` cannot be 7: give a number from 0 to"):
        tracker.answer("ada", "q", 7)
    with pytest.raises(ctm_stream.InputError, match="`hints` cannot be 'some': give a whole"):
        tracker.answer("ada", "q", 1, hints="some")
    with pytest.raises(ctm_stream.InputError, match="`skills` cannot be a whole number: give a"):
        tracker.next("ada", skills=3)
