"""The absolute scale, on which mastery is the share of a skill's items that a learner gets right.

Answers fix a scale only up to a rising map. This one is chosen in either of two equivalent ways:
give the population the distribution of its true shares right, or make the mean curve of a skill's
items the diagonal. Calibration starts from the first, which this module estimates.
"""

import math

import numpy as np

from ctm_stream.model.bank import Prior
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.numerics.jit import compiled

LEAST_SHAPE, MOST_SHAPE = 1.0, 600.0
"""Limits on the sum of a Beta's shapes. At the upper one its SD is at most 0.02."""
_USUAL_CORRELATION = 0.2
"""Between two answers of one learner, under Beta(2, 2)."""
_IMAGINED_PAIRS = 10
_IMAGINED_ANSWERS = 2


def beta_prior(mean: float, shape: float) -> Prior:
    """The Beta distribution with this mean and this sum of its two shapes."""
    return Prior("beta", round(mean * shape, 6), round((1 - mean) * shape, 6))


def true_score_priors(
    learner: Ints, skill: Ints, item: Ints, score: Floats, skills: int
) -> list[Prior]:
    """For each skill, the Beta with the mean and variance of its learners' true shares right.

    The arrays have a row for each answer and each of its skills, and scores run from 0 to 1. The
    variance is the mean product of two residuals of the same learner, since noise cancels there.
    A skill with few answers, or only one from each learner, stays near Beta(2, 2).
    """
    history = learner.astype(np.int64) * skills + skill
    order = np.argsort(history, kind="stable")
    start = np.flatnonzero(np.diff(history[order], prepend=-1, append=-1))
    answers = item[order].astype(np.int32), score[order].astype(float)
    return priors_of_histories(start, *answers, skill[order[start[:-1]]], skills)


@compiled(allocates=False)
def _add_up(start: Ints, item: Ints, score: Floats, by_item: Floats, by_history: Floats) -> None:
    """Adds up each item's answers and scores. Then, for each history: its scores, its answers to
    items that have others, and their residuals and the squares of those."""
    for at in range(len(item)):
        by_item[0, item[at]] += 1
        by_item[1, item[at]] += score[at]
    for history in range(len(start) - 1):
        right = usable = residuals = squares = 0.0
        for at in range(start[history], start[history + 1]):
            uses = by_item[0, item[at]]
            right += score[at]
            if uses > 1:
                # The item's mean holds this answer. Dividing by one fewer makes up for that.
                residual = (score[at] * uses - by_item[1, item[at]]) / math.sqrt(uses * (uses - 1))
                usable, residuals, squares = usable + 1, residuals + residual, squares + residual**2
        by_history[0, history], by_history[1, history] = right, usable
        by_history[2, history], by_history[3, history] = residuals, squares


def priors_of_histories(
    start: Ints, item: Ints, score: Floats, of_skill: Ints, skills: int
) -> list[Prior]:
    """`true_score_priors`, where start[h]:start[h + 1] are one learner's answers on of_skill[h]."""
    by_history = np.empty((4, len(of_skill)))
    _add_up(start, item, score, np.zeros((2, item.max(initial=0) + 1)), by_history)
    right, length, sums, squares = by_history
    answers = np.bincount(of_skill, np.diff(start), skills) + _IMAGINED_ANSWERS
    mean = (np.bincount(of_skill, right, skills) + _IMAGINED_ANSWERS / 2) / answers
    mean = mean.clip(0.01, 0.99)
    # A history weighs as its answers do, not as its pairs, or one long one would decide.
    weight = 1 / np.maximum(length - 1, 1)
    products = np.bincount(of_skill, (sums**2 - squares) * weight, skills)
    pairs = np.bincount(of_skill, length * (length - 1) * weight, skills)
    variance, size = mean * (1 - mean), pairs + _IMAGINED_PAIRS
    found = (products / variance + _IMAGINED_PAIRS * _USUAL_CORRELATION) / size
    # Its standard error, if the learners did not differ at all.
    noise = np.bincount(of_skill, squares, skills) / answers / variance
    error = noise * np.sqrt(2 * np.bincount(of_skill, length * (length - 1) * weight**2, skills))
    correlation = np.array([*map(_mean_above_zero, found.tolist(), (error / size).tolist())])
    shape = (1 / correlation - 1).clip(LEAST_SHAPE, MOST_SHAPE)
    return list(map(beta_prior, mean.tolist(), shape.tolist()))


def _mean_above_zero(estimate: float, error: float) -> float:
    """The expected value of what cannot be negative, given an estimate with a normal error.

    A small class's estimate often falls to 0 by chance. Taken as it is, that would say that all
    its learners are alike, whatever each answers.
    """
    error = max(error, 1e-9)
    z = max(estimate / error, -8.0)
    return error * (z + math.sqrt(2 / math.pi) * math.exp(-z * z / 2) / math.erfc(-z / 2**0.5))
