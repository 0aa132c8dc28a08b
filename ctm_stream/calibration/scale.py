"""The absolute scale, on which mastery is the share of a skill's items that a learner gets right.

Answers fix a scale only up to a rising map. This one is chosen in either of two equivalent ways:
give the population the distribution of its true shares right, or make the mean curve of a skill's
items the diagonal. Calibration starts from the first, which this module estimates.
"""

import numpy as np

from ctm_stream.model.bank import Prior
from ctm_stream.numerics.arrays import Floats, Ints

LEAST_SHAPE, MOST_SHAPE = 1.0, 600.0
"""Limits on the sum of a Beta's shapes. At the upper one its SD is at most 0.02."""
_USUAL_CORRELATION = 0.2
"""Between two answers of one learner, under Beta(2, 2)."""
_IMAGINED_PAIRS = 10
_IMAGINED_ANSWERS = 2


def beta_prior(mean: float, shape: float) -> Prior:
    """The Beta distribution with this mean and this sum of its two shapes."""
    return Prior("beta", round(mean * shape, 4), round((1 - mean) * shape, 4))


def true_score_priors(
    learner: Ints, skill: Ints, item: Ints, score: Floats, skills: int
) -> list[Prior]:
    """For each skill, the Beta with the mean and variance of its learners' true shares right.

    The arrays have a row for each answer and each of its skills, and scores run from 0 to 1. The
    variance is the mean product of two residuals of the same learner, since noise cancels there.
    A skill with few answers, or only one from each learner, stays near Beta(2, 2).
    """
    answers = np.bincount(skill, minlength=skills)
    mean = (np.bincount(skill, score, skills) + _IMAGINED_ANSWERS / 2) / (
        answers + _IMAGINED_ANSWERS
    )
    mean = mean.clip(0.01, 0.99)

    # An item's mean holds the answer itself, and dividing by one answer fewer makes up for that.
    uses = np.bincount(item)[item]
    usable = uses > 1
    residual = (score - np.bincount(item, score)[item] / uses) * np.sqrt(
        uses / np.maximum(uses - 1, 1)
    )
    histories, history = np.unique(learner.astype(np.int64) * skills + skill, return_inverse=True)
    length, sums, squares = (
        np.bincount(history, values, len(histories)) for values in (usable, residual, residual**2)
    )
    # A history weighs as its answers do, not as its pairs, or one long one would decide.
    weight, of_skill = 1 / np.maximum(length - 1, 1), histories % skills
    products = np.bincount(of_skill, (sums**2 - squares) * weight, skills)
    pairs = np.bincount(of_skill, length * (length - 1) * weight, skills)
    correlation = (products / (mean * (1 - mean)) + _IMAGINED_PAIRS * _USUAL_CORRELATION) / (
        pairs + _IMAGINED_PAIRS
    )
    shape = (1 / np.maximum(correlation, 1e-9) - 1).clip(LEAST_SHAPE, MOST_SHAPE)
    return list(map(beta_prior, mean.tolist(), shape.tolist()))
