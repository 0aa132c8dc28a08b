"""Each answer beside the mastery that the same learner's answers around it show.

Mastery *before* an answer will not do for judging an item: on the first question of a quiz nobody
has any evidence, so all learners look alike. So the answers on both sides count, and the answer
itself does not. Only near ones count, since the learner may grow.
"""

from typing import NamedTuple

import numpy as np

from ctm_stream.model.curve import midpoints
from ctm_stream.model.filter.tables import Model
from ctm_stream.numerics.arrays import Floats, Ints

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


def _around(values: Floats, group: Ints) -> Floats:
    """For each row, the sum of the other rows of its group that lie within `REACH` of it."""
    order = np.argsort(group, kind="stable")
    ordered, place = group[order], np.empty_like(order)
    place[order] = np.arange(len(order))
    totals = np.zeros((len(order) + 1, values.shape[1]))
    np.cumsum(values[order], axis=0, dtype=np.float64, out=totals[1:])
    first = np.maximum(place - REACH, ordered.searchsorted(group))
    end = np.minimum(place + REACH + 1, ordered.searchsorted(group, "right"))
    return np.asarray((totals[end] - totals[first]).astype(np.float32) - values)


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
    share = score.astype(np.float32)[:, None]
    evidence = if_wrong[item] + share * (if_right - if_wrong)[item]

    on_skill = _around(evidence, learner * (skill.max() + 1) + skill)
    on_any = _around(evidence, learner)
    # The second window holds some of the first, so it weighs only for the answers that it adds.
    added = (on_any[:, -1] - on_skill[:, -1]).clip(0, _WORTH_OF_OTHER_SKILLS)
    log = (on_skill + on_any * (added / on_any[:, -1].clip(1))[:, None])[:, :-1]
    posterior = np.exp(log - log.max(1, keepdims=True))
    posterior *= _coarse(model.skills["prior"])[population]
    posterior /= posterior.sum(1, keepdims=True)
    return Nearby(posterior @ midpoints(_CELLS), np.einsum("ak,ak->a", posterior, right[item]))
