"""Each answer beside the mastery that the same learner's answers around it show.

Mastery *before* an answer will not do for judging an item: on the first question of a quiz nobody
has any evidence, so all learners look alike. So the answers on both sides count, and the answer
itself does not. Only near ones count, since the learner may grow.
"""

from typing import NamedTuple

import numpy as np

from ctm_stream.model.filter.tables import Model
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.numerics.jit import compiled

REACH = 20
"""Answers on each side of the one in question."""
_WORTH_OF_OTHER_SKILLS = 3
"""Answers on other skills say less. Together they weigh at most as much as this many."""
_CELLS = 16


class Nearby(NamedTuple):
    mastery: Floats
    chance: Floats
    """The score that the item's curve expects at that mastery, over its uncertainty."""


def _coarse(grids: Floats) -> Floats:
    return np.asarray(grids.reshape(len(grids), _CELLS, -1).mean(2))


@compiled(brief=True)
def _around(values: Floats, group: Ints, order: Ints) -> Floats:
    """For each row, the sum of the other rows of its group that lie within `REACH` of it.

    `order` sorts the rows by group, stably. The window is from `first` up to `end` in that order.
    """
    sums, window = np.empty_like(values), np.zeros(values.shape[1])
    first = end = 0
    for at, row in enumerate(order):
        while end < min(len(order), at + REACH + 1) and group[order[end]] == group[row]:
            for cell in range(len(window)):
                window[cell] += values[order[end], cell]
            end += 1
        while first < at - REACH or group[order[first]] != group[row]:
            for cell in range(len(window)):
                window[cell] -= values[order[first], cell]
            first += 1
        for cell in range(len(window)):
            sums[row, cell] = window[cell] - values[row, cell]
    return sums


@compiled(brief=True)
def _judge(
    on_skill: Floats, on_any: Floats, priors: Floats, population: Ints, right: Floats, item: Ints
) -> tuple[Floats, Floats]:
    """Each row's posterior mean, and its chance of success, from its two windows of evidence."""
    mastery, chance, log = np.zeros(len(item)), np.zeros(len(item)), np.empty(_CELLS, np.float32)
    for row in range(len(item)):
        # The second window holds some of the first, so it weighs only for the answers that it adds.
        added = min(max(on_any[row, -1] - on_skill[row, -1], 0), _WORTH_OF_OTHER_SKILLS)
        weight, top, total = added / max(on_any[row, -1], 1), np.float32(-np.inf), 0.0
        for cell in range(_CELLS):
            log[cell] = on_skill[row, cell] + weight * on_any[row, cell]
            top = max(top, log[cell])
        for cell in range(_CELLS):
            mass = np.exp(log[cell] - top) * priors[population[row], cell]
            total += mass
            mastery[row] += mass * (cell + 0.5) / _CELLS
            chance[row] += mass * right[item[row], cell]
        mastery[row] /= total
        chance[row] /= total
    return mastery, chance


def nearby(
    model: Model, learner: Ints, skill: Ints, item: Ints, population: Ints, score: Floats
) -> Nearby:
    """Each learner's answers must be in time order.

    `learner` and `skill` are any numbering from 0. `item` is a `Model.item_row`, and `population`
    the `Model.skill_row` whose prior applies.
    """
    if not len(score):
        return Nearby(np.empty(0), np.empty(0))
    used, item = np.unique(item, return_inverse=True)
    counts = model.items["counts"][used, None]
    right, wrong = (_coarse(model.items[side][used]) for side in ("right", "wrong"))

    # A row of evidence is an answer's log-likelihood in each cell, then a 1 to count it by.
    if_right, if_wrong = (np.hstack([np.log(each) * counts, counts]) for each in (right, wrong))
    evidence = (if_right - if_wrong)[item]
    evidence *= score.astype(np.float32)[:, None]
    evidence += if_wrong[item]

    groups = learner * (skill.max() + 1) + skill, learner
    on_skill, on_any = (_around(evidence, each, each.argsort(kind="stable")) for each in groups)
    priors = _coarse(model.skills["prior"])
    return Nearby(*_judge(on_skill, on_any, priors, population, right, item))
