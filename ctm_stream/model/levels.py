"""A bank's items as chances of each level of score, whether they have two levels or more.

This is Samejima's graded model. An item with levels 0 to m has m steps, and the chance of level k
or more is the curve of `curve.py` at step k's location. A right-or-wrong item has one step.

A score is a share of full marks, so level k is the score k / m. A score between two levels has the
weighted geometric mean of their chances as its likelihood, which for one step is P^s (1 − P)^(1−s).
That likelihood is raised to the item's weight, which is 1 / its dispersion.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ctm_stream.model.bank import Bank, Item
from ctm_stream.model.curve import curve_at, curves
from ctm_stream.numerics.arrays import Bools, Floats, Ints
from ctm_stream.numerics.jit import compiled, inlined

CHANCE, RATE, BEND = range(3)
"""A level's chance, and its first and second derivatives."""

_ROUNDING = 1e-6


class ItemCurves(NamedTuple):
    """Points are on the bank's own scale: mastery, or ability in a logistic bank."""

    steps: Floats
    """(items, most steps, 4): each step's curve. An item's last step repeats to fill its row."""
    top: Ints
    """Each item's highest level, which is its number of steps."""
    weight: Floats
    logistic: bool

    @classmethod
    def of(cls, bank: Bank, items: Sequence[Item] | None = None) -> "ItemCurves":
        """Of the bank's items, or of others on its scale."""
        items = bank.items if items is None else items
        top = np.array([len(item.steps) or 1 for item in items], np.int64)
        values = np.reshape([bank.values_of(item) for item in items], (-1, 1, 4))
        steps = np.repeat(values.astype(np.float64), top.max(initial=1), axis=1)
        for i in np.flatnonzero(top > 1).tolist():
            steps[i, :, 1] = items[i].steps[-1]
            steps[i, : top[i], 1] = items[i].steps
        weight = 1 / np.array([item.dispersion for item in items], np.float64)
        return cls(steps, top, weight, bank.is_logistic)

    def take(self, rows: Ints | Bools | slice) -> "ItemCurves":
        return ItemCurves(self.steps[rows], self.top[rows], self.weight[rows], self.logistic)

    def table(self, points: ArrayLike) -> Floats:
        """(3, items, levels, K), at K points for all items or at (items, K) of their own.

        The first index is `CHANCE`, `RATE` or `BEND`. Levels above an item's top hold 0.
        """
        at = np.atleast_2d(np.ascontiguousarray(points, np.float64))
        if at.ndim > 2 or len(at) not in (1, len(self.top)):
            raise ValueError(f"Points of shape {at.shape} do not suit {len(self.top)} items.")
        return _table(self, at)

    def expected(self, points: ArrayLike) -> Floats:
        """(items, K): the mean score, which for a right-or-wrong item is the chance of success."""
        return score_moments(self.table(points)[CHANCE], self.top)[0]

    def information(self, points: ArrayLike) -> Floats:
        """(items, K): Fisher's information, the sum over levels of P′² / P, times the weight.

        It is infinite at an end of the scale that one answer can rule out.
        """
        chance, rate, _ = self.table(points)
        with np.errstate(divide="ignore", invalid="ignore"):
            terms = np.where(rate != 0, rate / chance * rate, 0.0)
        return np.asarray(terms.sum(1) * self.weight[:, None])


def from_mastery(bank: Bank, mastery: ArrayLike) -> Floats:
    """Mastery from 0 to 1 as points on the bank's own scale."""
    at = np.asarray(mastery, np.float64)
    return (2 * at - 1) * bank.half_range if bank.is_logistic else at


def expected_scores(bank: Bank, mastery: Floats) -> Floats:
    """(items, K): each item's mean score at these values of mastery."""
    found = curves([item.parameters for item in bank.items], mastery)
    if graded := [row for row, item in enumerate(bank.items) if item.steps]:
        part = ItemCurves.of(bank, [bank.items[row] for row in graded])
        found[graded] = part.expected(from_mastery(bank, mastery))
    return found


def score_moments(chance: Floats, top: Ints) -> tuple[Floats, Floats]:
    """The mean and variance of the score, each (items, K), from chances (items, levels, K)."""
    scores = np.arange(chance.shape[1]) / top[:, None]
    mean = np.einsum("ilk,il->ik", chance, scores)
    return mean, np.maximum(np.einsum("ilk,il->ik", chance, scores**2) - mean**2, 0)


@inlined
def level_of(score: float, top: int) -> tuple[int, float]:
    """The level at or below a score, and how far the score lies toward the next."""
    mark = score * top
    level = int(mark + _ROUNDING)
    return level, mark - level if mark - level > _ROUNDING else 0.0


@inlined
def between(reached: float, missed: float, next_reached: float, next_missed: float) -> float:
    """The chance of reaching a step but not the next, in a form that cancels in neither tail."""
    return max(reached * next_missed - next_reached * missed, 0.0)


@compiled(allocates=False)
def levels_at(items: ItemCurves, item: int, x: float, out: Floats) -> None:
    """Fill `out`, (3, levels), with the chance of each of one item's levels at x."""
    reached, missed, rate, bend = 1.0, 0.0, 0.0, 0.0
    for level in range(items.top[item] + 1):
        above = 0.0, 1.0, 0.0, 0.0
        if level < items.top[item]:
            above = curve_at(items.steps[item, level], x, items.logistic)
        next_reached, next_missed, next_rate, next_bend = above
        out[CHANCE, level] = between(reached, missed, next_reached, next_missed)
        out[RATE, level], out[BEND, level] = rate - next_rate, bend - next_bend
        reached, missed, rate, bend = above


@compiled()
def _table(items: ItemCurves, points: Floats) -> Floats:
    levels = items.steps.shape[1] + 1
    out, one = np.zeros((3, len(items.top), levels, points.shape[1])), np.empty((3, levels))
    for i in range(len(items.top)):
        for k, x in enumerate(points[i if len(points) > 1 else 0]):
            levels_at(items, i, x, one)
            for level in range(items.top[i] + 1):
                for order in range(3):
                    out[order, i, level, k] = one[order, level]
    return out
