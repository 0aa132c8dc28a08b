import random

import pytest
from msgspec import to_builtins

import ctm_stream
from ctm_stream.pipeline.ports import Topic
from tests.support.data import BANK, lesson, untidy
from tests.support.partition import after


def test_it_gives_the_numbers_and_events_of_the_stream_even_out_of_order():
    rows, chance = untidy(lesson(2, 150)), random.Random(0)
    rows.sort(key=lambda row: row["time"] + chance.uniform(0, 120))
    tracker, stream = ctm_stream.Tracker(BANK), after(rows)
    feedback = [tracker.answer(**row) for row in rows]
    scores = stream.published()
    assert any(score.get("late") for score in scores)
    assert [round(each.predicted, 6) for each in feedback] == [s["predicted"] for s in scores]
    assert [round(each.skills[0].before, 6) for each in feedback] == [
        score["skills"][0]["before"] for score in scores
    ]
    assert tracker.mastery("learner-1") == stream.mastery("learner-1")
    events = [to_builtins(event.data) for each in feedback for event in each.events]
    assert events == [event["data"] for event in stream.published(Topic.EVENTS)] != []


def test_it_takes_a_bank_file_and_allows_for_forgetting(bank_file):
    tracker = ctm_stream.Tracker(bank_file)
    for item in BANK.items:
        tracker.answer("ada", item.id, True, time="2026-01-05T09:00:00Z")
    assert tracker.mastery("ada", at=2e9)["add"].mastery < tracker.mastery("ada")["add"].mastery
    assert tracker.mastery("nobody") == {}


@pytest.mark.parametrize(
    "bad", [{"score": 7}, {"score": None}, {"score": float("nan")}, {"item": ""}]
)
def test_a_bad_response_is_refused_and_changes_nothing(bad):
    tracker = ctm_stream.Tracker()
    with pytest.raises(ctm_stream.InputError):
        tracker.answer(**{"learner": "ada", "item": "q", "score": 1} | bad)
    assert tracker.mastery("ada") == {}


def test_every_exported_name_loads():
    assert all(getattr(ctm_stream, name) for name in ctm_stream.__all__)
