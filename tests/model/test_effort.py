"""Hints and rapid guesses, as evidence."""

from dataclasses import replace

import numpy as np
import pytest

from ctm_stream import Tracker
from ctm_stream.calibration.fit import calibrate
from ctm_stream.formats.bank_file import decode_bank, encode_bank
from ctm_stream.model.bank import EMPTY_BANK
from ctm_stream.model.responses import Label, Responses
from ctm_stream.scoring.offline import score_responses
from tests.model.test_filter import BANK, history


def lesson(count=10, bank=None, **fields):
    tracker = Tracker(bank)
    feedback = [tracker.answer("a", f"q{n}", 1, skill="s", **fields) for n in range(count)]
    return tracker.mastery("a")["s"], feedback


@pytest.mark.parametrize("bank", [EMPTY_BANK, BANK])
def test_each_hint_makes_a_success_worth_less(bank):
    rows = [lesson(bank=bank, hints=hints)[0] for hints in range(4)]
    assert rows[0] == lesson(bank=bank)[0] == lesson(bank=bank, seconds=20)[0]
    assert (np.diff([row.mastery for row in rows]) < 0).all()
    assert not any(row.mastered for row in rows[1:])


def test_rapid_guesses_are_no_evidence_and_each_run_is_told_once():
    row, feedback = lesson(seconds=0.8)
    assert (row.answers, row.mastered, row.mastery) == (0, False, pytest.approx(0.5, abs=0.01))
    assert all(each.rapid for each in feedback)
    assert [[e.type for e in each.events] for each in feedback[:4]] == [
        [],
        [],
        ["ctm.guessing"],
        [],
    ]

    seconds = [1, 1, 30, 1, 1, 1, 1, 30, 1, 1, 1]
    scores = score_responses(history([(n, 1) for n in range(11)], seconds=seconds), BANK)
    assert ({e.type for e in scores.events}, scores.event_rows) == ({"ctm.guessing"}, [5, 10])


def test_a_late_answer_replays_hints_and_guesses_alike():
    sent = [{"hints": 2}, {"seconds": 0.5}, {}, {"hints": 1, "seconds": 9}]

    def mastery(order):
        tracker = Tracker()
        for n in order:
            tracker.answer("a", f"q{n}", 1, time=1.7e9 + n, **sent[n])
        return tracker.mastery("a")

    assert mastery([0, 1, 2, 3]) == mastery([1, 2, 3, 0])


@pytest.mark.parametrize("static", [False, True])
def test_calibration_finds_each_items_limit_and_leaves_guesses_out(static):
    """A drill's fluent answers are quicker than a word problem's guesses."""
    learner, item = np.divmod(np.arange(300), 3)
    guess = (item == 1) & (learner % 4 == 0)
    seconds = np.where(guess, 4, np.array([1.5, 60, 20])[item]).astype(np.float32)
    score = np.random.default_rng(0).random(300) < 0.3 + learner / 160
    labels = [Label(name, ()) for name in ("drill", "problem", "other")]
    untimed = np.full(300, np.nan)
    log = Responses([*map(str, range(100))], labels, learner, item, score * 1.0, untimed)
    bank = decode_bank(encode_bank(calibrate(replace(log, seconds=seconds), static=static)))
    assert bank.dynamics.items_rapid_seconds == pytest.approx(
        {"drill": 0.22, "problem": 9, "other": 3}, abs=0.011
    )
    assert {i.id: i.answers for i in bank.items} == {"drill": 100, "problem": 75, "other": 100}
