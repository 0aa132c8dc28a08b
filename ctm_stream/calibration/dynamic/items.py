"""The M-step for items, which shrink toward others of their skills, and skills toward the bank."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from ctm_stream.calibration.coordinates import free_columns, typical
from ctm_stream.calibration.dynamic.pooling import (
    Evidence,
    best,
    centre_of,
    covariances,
    pooled,
    refined,
    sums,
)
from ctm_stream.calibration.mstep import derivatives, fit_items
from ctm_stream.model.bank import LOGISTIC_MODELS, ModelName
from ctm_stream.model.curve import midpoints
from ctm_stream.model.filter.state import COARSE
from ctm_stream.numerics.arrays import Bools, Floats, Ints

NODES = midpoints(COARSE)
_LONGEST_STEP, _LONGEST_LAST_STEP = 0.5, 3.0
_PINNED = 1e-3
_LEAST_UPPER = 1.7
"""A group's prior for logit δ is raised until its items' mean reaches this, a δ of 0.85.

Otherwise a class that is all weak would be put at full mastery of items that nobody can pass.
"""
_NEIGHBOURS = 4
"""Answers on either side of one that count as next to it."""
_LIKENESS = 0.9
"""The share of its neighbours' offset from the group that an item is expected to have."""


def _precision(model: ModelName, slope: float, location: float, ends: float) -> Floats:
    """From standard deviations; that of the location is of logit β, a fifth as much in β itself."""
    location /= 5 if model in LOGISTIC_MODELS else 1
    return np.array([1 / spread**2 for spread in (slope, location, ends, ends)])


@dataclass(frozen=True)
class Items:
    """The estimates as they stand, in the coordinates of `calibration.coordinates`."""

    model: ModelName
    point: Floats
    """(items, 4)"""
    held: Bools
    """Items that stay as they are."""
    group: Ints
    """Items with the same skills share a group."""
    neighbours: sparse.csr_array
    """Weights over the items of its group that are answered next to each item."""
    centres: Floats
    """(groups, 4)"""
    item_precision: Floats
    group_precision: Floats

    @classmethod
    def starting(
        cls, model: ModelName, point: Floats, held: Bools, group: Ints, neighbours: sparse.csr_array
    ) -> Self:
        centres = np.tile(typical(model), (group.max() + 1, 1))
        spreads = _usual_item(model), _usual_group(model)
        return cls(model, point, held, group, neighbours, centres, *spreads)

    def improved(self, right: Floats, total: Floats, *, last: bool = False) -> Self:
        """After an M-step on expected counts at `NODES`.

        A `last` one goes the whole way to these counts, and leaves the priors' spreads alone.
        """
        model, point, group = self.model, self.point, self.group
        free = free_columns(model)
        offset = self.neighbours @ (point - self.centres[group]) * free
        # What a whole group's offsets share belongs to its centre, except the pinned slope's.
        offset[:, 1:] = _centred(offset, group)[:, 1:]
        evidence = Evidence.at(point - offset, *self._derivatives(right, total))
        of_groups = pooled(evidence, self.item_precision, group, len(self.centres))
        bank = centre_of(of_groups, self.group_precision, typical(model), _usual_bank(model))
        target = best(of_groups, bank, self.group_precision)
        if free[3]:
            shortfall = _LEAST_UPPER - _means(point, group)[:, 3]
            target[:, 3] = np.maximum(target[:, 3], np.minimum(self.centres[:, 3] + shortfall, 7))
        step = target - self.centres
        longest = np.abs(step).max(1, keepdims=True)
        limit = _LONGEST_LAST_STEP if last else _LONGEST_STEP
        centres = self.centres + step * limit / np.maximum(longest, limit)
        means = centres[group] + offset
        fit = fit_items(
            *(right, total, NODES, point, model, means, self.item_precision),
            steps=4 if last else 2,
            free=free & ~self.held[:, None],
        )
        moved = replace(self, point=fit.coordinates, centres=centres)
        if last:
            return moved
        gaps = _centred(fit.coordinates - means, group) * free
        of_items = gaps, covariances(evidence, self.item_precision)
        of_centres = (centres - bank) * free, covariances(of_groups, self.group_precision)
        return replace(
            moved,
            item_precision=_learned(self.item_precision, *of_items, _usual_item(model)),
            group_precision=_learned(self.group_precision, *of_centres, _usual_group(model)),
        )

    def misfit(self, right: Floats, total: Floats) -> Floats:
        """Each item's score statistic: about χ² on its free coordinates if its curve is right."""
        gradient, information = self._derivatives(right, total)
        spread = covariances(Evidence(gradient, information), self.item_precision)
        return np.asarray(np.einsum("ia,iab,ib->i", gradient, spread, gradient))

    def _derivatives(self, right: Floats, total: Floats) -> tuple[Floats, Floats]:
        free, flat = free_columns(self.model), np.zeros_like(self.point)
        logistic = self.model in LOGISTIC_MODELS
        gradient, information = derivatives(
            self.point, right, total, NODES, logistic, flat, flat, np.zeros((4, 3))
        )
        return gradient * free, information * np.outer(free, free)


def _means(values: Floats, group: Ints) -> Floats:
    sizes = np.bincount(group)
    return np.asarray(sums(values, group, len(sizes)) / sizes[:, None])


def _centred(values: Floats, group: Ints) -> Floats:
    return np.asarray(values - _means(values, group)[group])


def _learned(precision: Floats, gaps: Floats, covariance: Floats, usual: Floats) -> Floats:
    """The slopes' prior is never learned.

    A step at a freely placed β fits an item's few answers better than any curve, so slopes that
    set their own prior grow without bound, and predict new learners worse.
    """
    learned = np.clip(refined(precision, gaps, covariance, usual), usual / 4, usual * 9)
    return np.array([usual[0], *learned[1:]])


def _usual_item(model: ModelName) -> Floats:
    return _precision(model, 0.35, 0.9, 0.7)


def _usual_group(model: ModelName) -> Floats:
    return _precision(model, _PINNED, 0.6, 0.5)


def _usual_bank(model: ModelName) -> Floats:
    return _precision(model, _PINNED, 0.7, 0.5)


def neighbour_weights(item: Ints, learner: Ints, group: Ints) -> sparse.csr_array:
    """From answers in each learner's order. Items set together tend to be alike."""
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
