"""Calibration finds out how reviews slow forgetting."""

from dataclasses import replace

import numpy as np

from benchmarks.review.memories import boxes, year
from benchmarks.review.year import labels
from ctm_stream.calibration.fit import calibrate
from ctm_stream.model.bank import EMPTY_BANK
from ctm_stream.model.dynamics import Spacing
from ctm_stream.model.filter.layout import run
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import Responses
from ctm_stream.model.review import intervals

CARDS = 60


def card_log(seed):
    reviews, _ = year("half-life", CARDS, boxes(seed), seed)
    card, time, right = np.transpose(sorted(reviews, key=lambda review: review[1]))
    learner = np.zeros(len(card), np.int64)
    return Responses(["a"], labels(seed, CARDS), learner, card.astype(np.int64), right, time)


def test_one_learners_cards_share_their_rates_and_last_longer_as_they_are_reviewed():
    log = card_log("earlier")
    bank = calibrate(log)
    assert np.ptp([rates.forget for rates in bank.dynamics.skills.values()]) < 1e-3

    model, later = Model(bank), card_log("later")
    rows = np.full(CARDS, model.skill_row("a new card"))
    first_week, whole = (
        np.median(intervals(model, run(model, part).skills, rows))
        for part in (later.take(later.time < later.time[0] + 7 * 86_400), later)
    )
    assert whole > 5 * first_week


def test_too_few_reviews_give_the_usual_weights_and_no_times_give_none():
    short = card_log("earlier").take(slice(100))
    assert calibrate(short).dynamics.spacing == EMPTY_BANK.dynamics.spacing
    assert calibrate(replace(short, time=np.full(100, np.nan))).dynamics.spacing == Spacing()
