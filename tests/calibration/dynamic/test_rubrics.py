"""A fit with learning finds how much a partial score says, with no word of full marks."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from ctm_stream.calibration.refit import refit
from ctm_stream.model.bank import EMPTY_BANK
from ctm_stream.model.responses import Label, Responses
from ctm_stream.scoring.offline import score_responses

ITEMS, ANSWERS = 12, 8
STEPS = np.linspace(-1.5, 1.5, 4) + np.linspace(-0.6, 0.6, ITEMS)[:, None]


def marked(seed, learners):
    """Marks out of 4 as shares, and each learner's true mean share."""
    random = np.random.default_rng(seed)
    ability = random.normal(size=(learners, 1, 1))
    item = random.random((learners, ITEMS)).argsort(1)[:, :ANSWERS]
    reached = random.random((learners, ANSWERS, 1)) < expit(1.8 * (ability - STEPS[item]))
    score = reached.mean(2).ravel()
    log = Responses(
        [f"{n:04}" for n in range(learners)],
        [Label(f"q{n}", ("essays",)) for n in range(ITEMS)],
        np.arange(learners).repeat(ANSWERS),
        item.ravel(),
        score,
        np.full(len(score), np.nan),
    )
    return log, expit(1.8 * (ability - STEPS)).mean((1, 2))


def test_a_live_refit_weighs_a_rubric_above_a_right_or_wrong_answer():
    bank, (later, truth) = refit(marked(0, 200)[0], EMPTY_BANK).bank, marked(1, 400)
    assert all(0.1 < item.dispersion < 0.6 for item in bank.items)

    found = score_responses(later, bank).mastery.sort("learner")
    assert np.sqrt(np.mean((found["mastery"].to_numpy() - truth) ** 2)) < 0.09
    within = (found["lower"].to_numpy() < truth) & (truth < found["upper"].to_numpy())
    assert within.mean() > 0.84
    assert found["mastered"].sum() > 0.3 * (truth > 0.7).sum()


def test_a_few_hints_leave_an_item_right_or_wrong():
    log = marked(0, 50)[0]
    hints = (np.arange(len(log)) % 41 == 0).astype(np.uint8)
    bank = refit(replace(log, score=(log.score > 0.2) * 1.0, hints=hints), EMPTY_BANK).bank
    assert min(item.dispersion for item in bank.items) > 0.8
