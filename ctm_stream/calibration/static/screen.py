"""What a rough fit shows of each item: its flags, and how noisy its partial scores are."""

from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.static.design import Runs
from ctm_stream.calibration.static.estep import LeftOut
from ctm_stream.model.bank import ALL_RIGHT, ALL_WRONG, FEW_ANSWERS, REVERSED, UNCALIBRATED, WEAK
from ctm_stream.numerics.arrays import Bools, Floats
from ctm_stream.numerics.jit import compiled

ENOUGH_ANSWERS = 20
REVERSED_BELOW = -2.58
"""A one-sided test at 0.5%."""
WEAK_BELOW = 0.1
LEAST_DISPERSION = 0.01
_CLEARLY_STEADIER = 0.9


class Trend(NamedTuple):
    """Per item: how its scores go with the mastery that learners' other answers show."""

    correlation: Floats
    z: Floats

    @property
    def reversed(self) -> Bools:
        return self.z < REVERSED_BELOW


def trend(runs: Runs, mastery: Floats, copies: Floats) -> Trend:
    """`mastery` is per answer, from `left_out`. Both figures are NaN where nothing varies."""
    sums = _moments(runs, mastery, len(copies))
    x, y, xx, yy, xy = sums[1:] / np.maximum(sums[0], 1)
    spread = np.where(
        np.minimum(xx - x * x, yy - y * y) > 1e-10, (xx - x * x) * (yy - y * y), np.nan
    )
    correlation = (xy - x * y) / np.sqrt(spread)
    # Under shuffling, a correlation's variance is exactly 1 / (n − 1).
    return Trend(correlation, correlation * np.sqrt(np.maximum(sums[0] / copies - 1, 0)))


def dispersions(runs: Runs, rest: LeftOut, among: Bools) -> Floats:
    """Per item: its scores' variance at a given mastery, as a share of a right-or-wrong item's.

    It is 1 unless the item is `among` those marked, has partial scores, and is clearly steadier.
    """
    items, partial = len(among), np.zeros_like(among)
    if among.any():
        partial[runs.item[(runs.score > 0) & (runs.score < 1)]] = True
    if not (partial := partial & among).any():
        return np.ones(items)
    weight = np.repeat(runs.weight, np.diff(runs.start))
    answers, seen, coin = (
        np.bincount(runs.item, weight * values, items).astype(float)
        for values in (1.0, (runs.score - rest.chance) ** 2 - rest.doubt, rest.noise)
    )
    return dispersions_from(answers, seen, coin, partial)


def dispersions_from(answers: Floats, seen: Floats, coin: Floats, partial: Bools) -> Floats:
    """The same from each item's sums of variance: that `seen`, and a right-or-wrong answer's."""
    # The item's own slope and location have used up two answers, and half of one is imagined.
    ratio = np.maximum(seen, 0) / np.maximum(coin, 1e-12)
    found = (answers * ratio + 0.5) / (np.maximum(answers - 2, 0) + 0.5)
    return np.where(partial & (found < _CLEARLY_STEADIER), np.maximum(found, LEAST_DISPERSION), 1.0)


def flags_of(
    answers: int, right: float, correlation: float, reverse: bool, tested: int | None = None
) -> tuple[str, ...]:
    """An item is weak when its correlation is low even after allowing one standard error.

    `tested` counts the answers behind the correlation, where those are not all.
    """
    tested = answers if tested is None else tested
    few = answers < ENOUGH_ANSWERS
    raised = {
        REVERSED: reverse,
        ALL_RIGHT: answers > 0 and right == answers,
        ALL_WRONG: answers > 0 and right == 0,
        FEW_ANSWERS: few,
        WEAK: not reverse and tested >= ENOUGH_ANSWERS and correlation + tested**-0.5 < WEAK_BELOW,
        UNCALIBRATED: few,
    }
    return tuple(flag for flag, holds in raised.items() if holds)


@compiled(reorders=True)
def _moments(runs: Runs, mastery: Floats, items: int) -> Floats:
    sums = np.zeros((items, 6))
    for run in range(len(runs.weight)):
        for at in range(runs.start[run], runs.start[run + 1]):
            x, y = mastery[at] - 0.5, runs.score[at]
            for c, term in enumerate((1.0, x, y, x * x, y * y, x * y)):
                sums[runs.item[at], c] += runs.weight[run] * term
    return sums.T
