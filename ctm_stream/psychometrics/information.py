"""What a bank can measure, before anyone answers it.

Points are on the bank's own scale: mastery from 0 to 1, or ability x in a logistic bank, where
mastery is (x + R) / 2R. Information about mastery is (2R)² times that about x.
"""

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from ctm_stream.calibration.static.population import Population
from ctm_stream.model.bank import REVERSED, Bank
from ctm_stream.model.levels import CHANCE, ItemCurves
from ctm_stream.model.levels import from_mastery as from_mastery
from ctm_stream.model.responses import GENERAL
from ctm_stream.numerics.arrays import Floats
from ctm_stream.psychometrics.doubt import item_doubts


def values_of(bank: Bank) -> Floats:
    """(items, 4): rows of (α, β, γ, δ), or of (a, b, c, d) in a logistic bank.

    A graded item's location is the mean of its steps.
    """
    return np.reshape([bank.values_of(item) for item in bank.items], (-1, 4))


def to_mastery(bank: Bank, points: ArrayLike) -> Floats:
    at = np.asarray(points, np.float64)
    return np.clip((at / bank.half_range + 1) / 2, 0, 1) if bank.is_logistic else at


def by_skill(bank: Bank) -> dict[str, Bank]:
    """Each skill's items as a bank of their own, without the reversed ones, which do not count."""
    members: dict[str, list[int]] = {}
    for n, item in enumerate(bank.items):
        if REVERSED not in item.flags:
            for skill in item.skills or (GENERAL,):
                members.setdefault(skill, []).append(n)
    return {
        skill: msgspec.structs.replace(
            bank, items=tuple(bank.items[n] for n in rows), prior=bank.prior_of(skill)
        )
        for skill, rows in members.items()
    }


def fisher_information(values: ArrayLike, points: ArrayLike, logistic: bool = False) -> Floats:
    """(items, points): P′² / P(1 − P), from rows of parameters.

    It is infinite at θ = 0 when γ = 0, and at θ = 1 when δ = 1: one answer can rule that end out.
    """
    steps = np.array(values, np.float64).reshape(-1, 1, 4)
    count = len(steps)
    return ItemCurves(steps, np.ones(count, np.int64), np.ones(count), logistic).information(points)


def probability(bank: Bank, points: ArrayLike) -> Floats:
    """(items, points): the chance of success, or a graded item's mean share of full marks."""
    return ItemCurves.of(bank).expected(points)


def level_probability(bank: Bank, points: ArrayLike) -> Floats:
    """(items, levels, points): the chance of each mark from 0 up. It is 0 above full marks."""
    return np.asarray(ItemCurves.of(bank).table(points)[CHANCE])


def item_information(bank: Bank, points: ArrayLike) -> Floats:
    """(items, points)"""
    return ItemCurves.of(bank).information(points)


def total_information(bank: Bank, points: ArrayLike) -> Floats:
    """The test information function."""
    return np.asarray(item_information(bank, points).sum(0))


def characteristic_curve(bank: Bank, points: ArrayLike) -> Floats:
    """The expected total: a mark for each right answer, and for each level of a graded item."""
    curves = ItemCurves.of(bank)
    return np.asarray(curves.top @ curves.expected(points))


def domain_score(bank: Bank, points: ArrayLike) -> Floats:
    """The expected share of right answers, which equals θ only where the curve is the diagonal."""
    return np.asarray(probability(bank, points).mean(0))


def conditional_error(bank: Bank, points: ArrayLike) -> Floats:
    """The standard error of measurement, 1 / √information."""
    with np.errstate(divide="ignore"):
        return np.asarray(total_information(bank, points) ** -0.5)


def conditional_reliability(bank: Bank, points: ArrayLike) -> Floats:
    """σ² / (σ² + error²), where σ² is the prior's variance, less what the items' errors cost."""
    nodes, weights = prior_grid(bank)
    variance = weights @ nodes**2 - (weights @ nodes) ** 2
    each = np.minimum(item_information(bank, points), 1e100)
    known = variance * each.sum(0)
    # The posterior's variance, as a share of σ², and what the items' own errors add to it.
    unknown = 1 / (1 + known) + variance * (item_doubts(bank) @ each) / (1 + known) ** 2
    return np.asarray(np.maximum(1 - unknown, 0))


def marginal_reliability(bank: Bank) -> float:
    """Conditional reliability averaged over the bank's prior, for a learner who answers it all."""
    nodes, weights = prior_grid(bank)
    return float(weights @ conditional_reliability(bank, nodes))


def prior_grid(bank: Bank, count: int = 128) -> tuple[Floats, Floats]:
    """Equally spaced points on the bank's scale, and the prior's weights on them."""
    grid = Population.of(bank, count, [bank.prior], reach=8.0)
    return grid.points, grid.weights(grid.shapes([bank.prior]))[0]
