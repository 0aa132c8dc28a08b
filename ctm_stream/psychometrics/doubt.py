"""What a bank's own errors add to the error of an ability.

Only a fitted bank has any. Items that were given, with no standard errors, are taken as exact.
"""

import math
from collections.abc import Sequence

import numpy as np

from ctm_stream.calibration.static.design import Runs
from ctm_stream.calibration.static.population import moments
from ctm_stream.model.bank import Bank, Item, Prior
from ctm_stream.model.curve import midpoints
from ctm_stream.model.levels import ItemCurves, from_mastery
from ctm_stream.numerics.arrays import Floats


def item_doubts(bank: Bank) -> Floats:
    """Per item: the variance that its errors add to its evidence, as a share of its information."""
    return np.array([_doubt(bank, item) for item in bank.items])


def _doubt(bank: Bank, item: Item) -> float:
    """Evidence is the residual times the slope of the log-odds.

    So an error in that slope adds its squared relative size. The residual is from a fitted curve,
    and each parameter of the curve adds about 1 / answers to its variance.
    """
    if not (item.errors and item.answers):
        return 0.0
    slope = bank.values_of(item)[0]
    # At mid-scale a CTM item's log-odds rise by α / tanh(α / 4), which a small α barely moves.
    effect = 1.0 if bank.is_logistic else 1 - slope / 2 / math.sinh(min(slope / 2, 50))
    parameters = sum(error > 0 for error in item.errors)
    return min((effect * item.errors[0] / slope) ** 2, 1.0) + parameters / item.answers


def from_items(bank: Bank, runs: Runs, estimate: Floats, error: Floats) -> Floats:
    """Per run: the variance that its items' errors add, by the delta method."""
    doubts = item_doubts(bank)
    if not doubts.any():
        return np.zeros(len(estimate))
    points = from_mastery(bank, midpoints(128))
    doubtful = ItemCurves.of(bank).information(points) * doubts[:, None]
    node = np.searchsorted(points[:-1], estimate)[runs.run]
    return np.asarray(error**4 * np.bincount(runs.run, doubtful[runs.item, node], len(estimate)))


def from_scale(
    bank: Bank, priors: Sequence[Prior], runs: Runs, estimate: Floats, error: Floats
) -> Floats:
    """Per run: the variance that comes of a scale whose unit was set by a sample of learners.

    They set a logistic scale's origin too, and how far estimates shrink toward the mean (Morris,
    1983). These errors are common to all learners, so they widen intervals but spare reliability.
    """
    if not (bank.fit and all(item.answers for item in bank.items) and item_doubts(bank).any()):
        return np.zeros(len(estimate))
    learners = max(bank.fit.learners, *(item.answers or 0 for item in bank.items))
    mean, sd = np.array([moments(prior) for prior in priors])[runs.group].T
    shrunk = np.minimum((error / sd) ** 2, 0.8)
    stretch = 1 / 2 + 2 * (shrunk / (1 - shrunk)) ** 2
    return np.asarray(((estimate - mean) ** 2 * stretch + bank.is_logistic * sd**2) / learners)
