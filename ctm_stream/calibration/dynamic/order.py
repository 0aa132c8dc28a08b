"""What the order in which items are met says of them, before their own answers do.

Items that are set together tend to be alike. And a course may run from hard items to easy ones:
where everyone takes the same order, that cannot be told from learning. A prior that expected early
and late items to be alike would call it learning, so this one leaves their trend free.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ctm_stream.calibration.dynamic.pooling import sums
from ctm_stream.numerics.arrays import Floats, Ints

_NEIGHBOURS = 4
"""Answers on either side of one that count as next to it."""
_LIKENESS = 0.9
"""The share of its neighbours' offset from the group that an item is expected to have."""
_RIDGE = 0.1
"""Keeps a trend finite. It weighs as so many items whose place is one SD from the middle."""
_LOCATION = 1


class Order(NamedTuple):
    group: Ints
    neighbours: sparse.csr_array
    """Weights over the items of its group that are answered next to each item."""
    places: Floats
    """(items, 2): how late in a history each item comes, by the count and by its log."""
    to_trend: Floats
    """(items, 2): each item's weight in its group's regression on those."""

    @classmethod
    def of(cls, item: Ints, learner: Ints, group: Ints) -> Self:
        """From answers that come learner by learner, each learner's in their order."""
        groups = group.max() + 1
        history = learner * groups + group[item]
        by_history = np.argsort(history, kind="stable")
        turn = np.empty(len(item))
        turn[by_history] = np.arange(len(item)) - np.searchsorted(*[history[by_history]] * 2)
        places = np.column_stack([_place(each, item, group) for each in (turn, np.log1p(turn))])
        squares = sums(places[:, :, None] * places[:, None], group, groups) + _RIDGE * np.eye(2)
        to_trend = np.einsum("iab,ib->ia", np.linalg.inv(squares)[group], places)
        return cls(group, _neighbour_weights(item, learner, group), places, to_trend)

    def expected(self, offsets: Floats) -> Floats:
        """(items, 4): each item's offset from its group's centre, judged by those of the others."""
        expected = np.asarray(self.neighbours @ offsets)
        rest = (offsets - expected)[:, _LOCATION, None]
        trend = sums(self.to_trend * rest, self.group, self.group.max() + 1)
        expected[:, _LOCATION] += (self.places * trend[self.group]).sum(1)
        return expected


def _place(turn: Floats, item: Ints, group: Ints) -> Floats:
    """Each item's mean turn, in SDs from its group's, and shrunk by as much as chance explains."""
    groups, of_answer = group.max() + 1, group[item]
    answers, in_group = (
        np.bincount(item, minlength=len(group)),
        np.bincount(of_answer, None, groups),
    )

    def by_group(values: Floats) -> Floats:
        return np.bincount(of_answer, values, groups) / np.maximum(in_group, 1)

    turn = turn - by_group(turn)[of_answer]
    turn /= np.sqrt(by_group(turn**2))[of_answer] + 1e-9
    total = np.bincount(item, turn, len(group))
    # The correlation between the turns of two answers to one item: 1 in a fixed order, 0 in none.
    alike = by_group(turn * (total[item] - turn) / np.maximum(answers[item] - 1, 1)).clip(0, 1)[
        group
    ]
    place = total * alike / (answers * alike + 1 - alike + 1e-9)
    return np.asarray(place - (np.bincount(group, place) / np.bincount(group))[group])


def _neighbour_weights(item: Ints, learner: Ints, group: Ints) -> sparse.csr_array:
    counts = sparse.csr_array((len(group), len(group)))
    for lag in range(1, _NEIGHBOURS + 1):
        first, second = item[:-lag], item[lag:]
        near = (
            (learner[:-lag] == learner[lag:]) & (group[first] == group[second]) & (first != second)
        )
        pairs = (np.ones(near.sum()), (first[near], second[near]))
        counts = counts + sparse.csr_array(pairs, shape=counts.shape)
    counts = counts + counts.T
    return sparse.csr_array(sparse.diags_array(_LIKENESS / (counts.sum(1) + 1)) @ counts)
