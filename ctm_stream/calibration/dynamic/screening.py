"""Tests on each item's answers in their order: has it changed, and does it run backwards?

Only a learner's first answer to an item is tested, since later ones lean on memory of it.
"""

import math
from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.static.screen import ENOUGH_ANSWERS, REVERSED_BELOW
from ctm_stream.numerics.arrays import Bools, Floats, Ints, Records
from ctm_stream.numerics.jit import compiled

DRIFTED = "drifted"

_FEWEST_EITHER_SIDE = 60
_SURE = 2.8
_SURE_TREND = 4.0
"""Standard errors. The tests look at every split of the answers, so they ask for many."""
_HASTE, _AMPLE_ANSWERS = 2.0, 450
"""Every refit looks at new short runs of the latest answers, so these must show up to this more."""
_OLD_NEWS, _OLD_SHARE = 1.0, 0.4
"""And this more of a change so early that most of the answers behind the curve came after it."""
_LEAST_SHIFT = 0.1
_ALLOWANCE = 0.02
"""A shift in difficulty that is let pass: an imperfect model of the learners can give as much."""
_PERIOD_ROWS = 4000
_MOST_COMMON = 0.03
"""A shift that all items share in a period is put down to its learners, up to this size."""


class Screening(NamedTuple):
    """Per item."""

    shifted: Bools
    """Its difficulty changed within these answers, or differs from the bank's."""
    valid_from: Ints
    """The first row that shows it as it is now."""
    reversed: Bools
    correlation: Floats
    """Of its scores with the mastery that the learners' other answers show."""
    tested: Ints
    """How many answers that rests on."""


@compiled()
def _shift(sums: Floats, fitted_to: float) -> tuple[bool, int]:
    """Score tests for a shift along θ, from running sums of the score and the information."""
    count = len(sums) - 1
    first = int(min(max(fitted_to, 1), count))
    at_first = sums[first, 1] / first  # Later learners may say more, answer for answer.
    # First the later answers against the earlier ones; then against the bank, with its own error.
    for within in (True, False):
        shifted, best, cut = False, 0.0, 0
        for at in range(_FEWEST_EITHER_SIDE * within, count - _FEWEST_EITHER_SIDE + 1):
            late = sums[count, 1] - sums[at, 1]
            bar = _SURE + _HASTE * max(0.0, 1 - (count - at) / _AMPLE_ANSWERS)
            if within:
                gap = (sums[count, 7] - sums[at, 7]) / late - sums[at, 7] / sums[at, 1]
                variance = 1 / late + 1 / sums[at, 1]
                bar += _OLD_NEWS * (at < _OLD_SHARE * fitted_to)
            elif at > 1.5 * fitted_to:  # The earlier answers know the item better than the bank.
                break
            else:
                gap = (sums[count, 0] - sums[at, 0]) / late
                variance = 1 / late + 1 / (fitted_to * min(late / (count - at), at_first))
            shifted |= abs(gap) > max(_ALLOWANCE + bar * math.sqrt(variance), _LEAST_SHIFT)
            if gap * gap / variance > best:
                best, cut = gap * gap / variance, at
        if shifted:
            return True, cut if cut >= _FEWEST_EITHER_SIDE else 0
    return False, 0


@compiled()
def _trend(sums: Floats, start: int, stop: int) -> float:
    """The correlation of mastery and score over some answers, in standard errors."""
    count = stop - start
    x, y = sums[stop, 2] - sums[start, 2], sums[stop, 3] - sums[start, 3]
    xx = sums[stop, 4] - sums[start, 4] - x * x / count
    yy = sums[stop, 5] - sums[start, 5] - y * y / count
    xy = sums[stop, 6] - sums[start, 6] - x * y / count
    return float(xy * math.sqrt((count - 1) / (xx * yy))) if xx > 1e-9 and yy > 1e-9 else 0.0


@compiled()
def _direction(sums: Floats, was_reversed: bool) -> tuple[bool, int]:
    """Whether the item runs backwards now, and from which answer its present key seems to hold."""
    count = len(sums) - 1
    whole = _trend(sums, 0, count)
    backwards = whole < (-REVERSED_BELOW if was_reversed else REVERSED_BELOW)
    for at in range(count - ENOUGH_ANSWERS, -1, -1):
        latest = _trend(sums, at, count)
        if abs(latest) > _SURE_TREND:
            backwards = latest < 0
            break
    best, cut = _SURE_TREND, 0
    for at in range(ENOUGH_ANSWERS, count - ENOUGH_ANSWERS + 1):
        contrary = _trend(sums, 0, at) * (1 if backwards else -1)
        if contrary > best:
            best, cut = contrary, at
    return backwards, cut


@compiled()
def _screen(
    rows: Ints,
    starts: Ints,
    score: Floats,
    mastery: Floats,
    terms: Floats,
    fitted_to: Floats,
    found: Screening,
) -> None:
    for i in range(len(starts) - 1):
        own = rows[starts[i] : starts[i + 1]]
        if len(own) < 2:
            continue
        sums = np.zeros((len(own) + 1, 8))
        for at in range(len(own)):
            x, y = mastery[own[at]] - 0.5, score[own[at]]
            pull, information, own_pull = terms[starts[i] + at]
            for c, term in enumerate((pull, information, x, y, x * x, y * y, x * y, own_pull)):
                sums[at + 1, c] = sums[at, c] + term
        found.correlation[i] = _trend(sums, 0, len(own)) / math.sqrt(len(own) - 1)
        if len(own) < ENOUGH_ANSWERS:
            continue
        found.reversed[i], cut = _direction(sums, found.reversed[i])
        if cut == 0 and not found.reversed[i] and fitted_to[i] > 0:
            found.shifted[i], cut = _shift(sums, fitted_to[i])
            if found.shifted[i] and _trend(sums, cut, len(own)) < REVERSED_BELOW:
                found.shifted[i], found.reversed[i] = False, True
        found.valid_from[i] = own[cut] if cut else 0


def _shift_terms(rows: Ints, score: Floats, contexts: Records) -> Floats:
    """(rows, 3): the score for a shift, its information, and the score less what items share."""
    chance, slope = contexts["chance"][rows].astype(float), contexts["slope"][rows]
    weight = slope / (chance * (1 - chance) + 0.01)
    pull, information = (score[rows] - chance) * weight, slope * weight + 1e-6
    period = rows * max(len(score) // _PERIOD_ROWS, 1) // len(score)
    common = np.bincount(period, pull)[period] / np.bincount(period, information)[period]
    own = pull - common.clip(-_MOST_COMMON, _MOST_COMMON) * information
    return np.column_stack([pull, information, own])


def first_answers(item: Ints, learner: Ints) -> Ints:
    """The rows that are a learner's first at their item, by item and then in order."""
    _, rows = np.unique(item * (learner.max() + 1) + learner, return_index=True)
    rows.sort()
    return rows[np.argsort(item[rows], kind="stable")]


def screen(
    rows: Ints,
    item: Ints,
    score: Floats,
    contexts: Records,
    fitted_to: Floats,
    was_reversed: Bools,
) -> Screening:
    """`rows` are `first_answers`. `fitted_to` counts the answers behind each item's curve.

    An item for which that is 0 is not tested for a shift.
    """
    rows = rows[contexts["weight"][rows] > 0]
    items = len(fitted_to)
    starts = np.searchsorted(item[rows], np.arange(items + 1))
    found = Screening(
        np.zeros(items, bool),
        np.zeros(items, np.int64),
        was_reversed.copy(),
        np.full(items, np.nan),
        np.diff(starts),
    )
    score, terms = np.ascontiguousarray(score, float), _shift_terms(rows, score, contexts)
    _screen(rows, starts, score, contexts["mastery"].astype(float), terms, fitted_to, found)
    return found
