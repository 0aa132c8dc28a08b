"""Calibration finds out how reviews slow forgetting."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.review.memories import boxes, year
from benchmarks.review.year import labels
from ctm_stream.calibration.dynamic.histories import losses
from ctm_stream.calibration.fit import calibrate
from ctm_stream.model.bank import EMPTY_BANK
from ctm_stream.model.dynamics import Spacing
from ctm_stream.model.filter.layout import run
from ctm_stream.model.filter.state import MASTERED
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import Responses
from ctm_stream.model.review import intervals

CARDS = 60


def card_log(seed):
    reviews, _ = year("half-life", CARDS, boxes(seed), seed)
    card, time, right = np.transpose(sorted(reviews, key=lambda review: review[1]))
    learner = np.zeros(len(card), np.int64)
    return Responses(["a"], labels(seed, CARDS), learner, card.astype(np.int64), right, time)


@pytest.fixture(scope="module")
def bank():
    return calibrate(card_log("earlier"))


def test_one_learners_cards_share_their_rates_and_last_longer_as_they_are_reviewed(bank):
    assert np.ptp([rates.forget for rates in bank.dynamics.skills.values()]) < 1e-3

    model, later = Model(bank), card_log("later")
    rows = np.full(CARDS, model.skill_row("a new card"))
    first_week, whole = (
        np.median(intervals(model, run(model, part).skills, rows))
        for part in (later.take(later.time < later.time[0] + 7 * 86_400), later)
    )
    assert whole > 5 * first_week


def test_a_new_card_starts_and_is_predicted_as_the_fitted_cards_are(bank):
    model, later = Model(bank), card_log("later")
    new, fitted = (model.skills["prior"][model.skill_row(s)] for s in ("new", "earlier 0"))
    assert bank.dynamics.skills["earlier 0"].known > 0.01
    assert new == pytest.approx(fitted, abs=1e-4)

    predicted = run(model, later).outcome.predicted
    base_rate = np.full(len(later), later.score.mean())
    assert losses(later.score, predicted).mean() < 0.75 * losses(later.score, base_rate).mean()


def test_a_new_card_is_mastered_after_three_right_answers(bank):
    zeros = np.zeros(3, np.int64)
    times = 600.0 * np.arange(3)
    answers = Responses(["a"], labels("new", 1), zeros, zeros, np.ones(3), times)
    assert run(Model(bank), answers).skills["flags"][0] & MASTERED


def test_too_few_reviews_give_the_usual_weights_and_no_times_give_none():
    short = card_log("earlier").take(slice(100))
    assert calibrate(short).dynamics.spacing == EMPTY_BANK.dynamics.spacing
    assert calibrate(replace(short, time=np.full(100, np.nan))).dynamics.spacing == Spacing()
