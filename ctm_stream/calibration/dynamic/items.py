"""The M-step for items, which shrink toward others of their skills, and skills toward the bank."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ctm_stream.calibration.coordinates import free_columns
from ctm_stream.calibration.dynamic.family import NODES, Family
from ctm_stream.calibration.dynamic.order import Order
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
from ctm_stream.numerics.arrays import Bools, Floats, Ints

_LONGEST_STEP, _LONGEST_LAST_STEP = 0.5, 3.0
_PINNED = 1e-3
_FULL_WEIGHT = 100
"""Items with so many answers weigh alike, so the scale does not follow which are chosen most."""
_EVENLY = 0.2
"""The share of the weight that is spread over all levels, however few are seen there."""
_TOWARD_USUAL = np.array([1e-3, 0.0, 1e-3, 1e-3])
_RESCALE_DAMPING = 2e-3
"""Both weigh against a rescaling's misfit, which is a divergence for one answer."""


def _precision(model: ModelName, slope: float, location: float, ends: float) -> Floats:
    """From standard deviations; that of the location is of logit β, a fifth as much in β itself."""
    location /= 5 if model in LOGISTIC_MODELS else 1
    return np.array([1 / spread**2 for spread in (slope, location, ends, ends)])


@dataclass(frozen=True)
class Items:
    """The estimates as they stand, in the coordinates of `calibration.coordinates`."""

    family: Family
    point: Floats
    """(items, 4)"""
    held: Bools
    """Items that stay as they are."""
    group: Ints
    """Items with the same skills share a group."""
    order: Order
    centres: Floats
    """(groups, 4)"""
    item_precision: Floats
    group_precision: Floats
    scaled: Bools
    """(groups,): those whose mean curve is kept on the diagonal, which fixes the scale."""

    @classmethod
    def starting(cls, family: Family, point: Floats, group: Ints, order: Order) -> Self:
        """With no item held and no group scaled."""
        held, scaled = np.zeros(len(group), bool), np.zeros(group.max() + 1, bool)
        spreads = _usual_item(family.model), _usual_group(family.model)
        return cls(family, point, held, group, order, _means(point, group), *spreads, scaled)

    def improved(self, right: Floats, total: Floats, *, last: bool = False) -> Self:
        """After an M-step on expected counts at `NODES`.

        A `last` one goes the whole way to these counts, and leaves the priors' spreads alone.
        """
        model, point, group = self.family.model, self.point, self.group
        free = free_columns(model)
        offset = self.order.expected(point - self.centres[group]) * free
        # What a whole group's offsets share belongs to its centre, except the pinned slope's.
        offset[:, 1:] = _centred(offset, group)[:, 1:]
        evidence = Evidence.at(point - offset, *self._derivatives(right, total))
        covariance = covariances(evidence, self.item_precision)
        of_groups = pooled(evidence, self.item_precision, group, len(self.centres), covariance)
        bank = centre_of(of_groups, self.group_precision, self.family.usual, _usual_bank(model))
        if self.scaled.any():
            bank[0] = self.centres[self.scaled, 0].mean()
        target = best(of_groups, bank, self.group_precision)
        target[self.scaled] = self.centres[self.scaled]
        step = target - self.centres
        longest = np.abs(step).max(1, keepdims=True)
        limit = _LONGEST_LAST_STEP if last else _LONGEST_STEP
        centres = self.centres + step * limit / np.maximum(longest, limit)
        means = centres[group] + offset
        at_nodes = self.family.at_nodes(right), self.family.at_nodes(total)
        fit = fit_items(
            *(*at_nodes, NODES, point, model, means, self.item_precision),
            steps=4 if last else 2,
            free=free & ~self.held[:, None],
        )
        moved = replace(self, point=fit.coordinates, centres=centres)
        if self.scaled.any():
            moved = moved._rescaled(total)
        if last:
            return moved
        gaps = _centred(fit.coordinates - means, group) * free
        of_items = gaps, covariance
        of_centres = (centres - bank) * free, covariances(of_groups, self.group_precision)
        return replace(
            moved,
            item_precision=_learned(self.item_precision, *of_items, _usual_item(model)),
            group_precision=_learned(self.group_precision, *of_centres, _usual_group(model)),
        )

    def _rescaled(self, total: Floats) -> Self:
        """Shift each scaled group's items alike, to bring their mean curve toward the diagonal.

        It is one Gauss-Newton step.
        """
        group, groups, free = self.group, len(self.centres), free_columns(self.family.model)
        share = self._shares(total)
        curve = self.family.curves(self.point, NODES)
        mean = sums(curve * share[:, None], group, groups)
        # Each item takes a part of the shortfall in proportion to its variance, as in a log-odds
        # shift, so the sum of their gradients vanishes where the mean curve fits.
        variance = curve * (1 - curve)
        pooled_variance = sums(variance * share[:, None], group, groups) + 1e-9
        wanted = curve + variance * ((NODES - mean) / pooled_variance)[group]
        weight = self.levels(total) * share[:, None]
        gradient, information = self._derivatives(weight * wanted.clip(0, 1), weight)
        gradient = sums(gradient, group, groups)
        gradient += _TOWARD_USUAL * free * (self.family.usual - _means(self.point, group))
        information = sums(information, group, groups) + np.diag(_TOWARD_USUAL + _RESCALE_DAMPING)
        shift = np.linalg.solve(information, gradient[..., None])[..., 0]
        shift *= _LONGEST_STEP / np.maximum(np.abs(shift).max(1, keepdims=True), _LONGEST_STEP)
        point = self.point + shift[group] * (self.scaled[group] & ~self.held)[:, None]
        centres = np.where(self.scaled[:, None], _means(point, group), self.centres)
        return replace(self, point=point, centres=centres)

    def off_diagonal(self, total: Floats) -> Floats:
        """(items,): how far the mean curve of each one's group lies above the diagonal."""
        curve = self.family.curves(self.point, NODES)
        above = ((curve - NODES) * self.levels(total)).sum(1)
        return np.asarray(np.bincount(self.group, above * self._shares(total))[self.group])

    def _shares(self, total: Floats) -> Floats:
        """Each item's weight in its group's mean curve."""
        answers = total.sum(1).clip(1e-6, _FULL_WEIGHT)
        return np.asarray(answers / np.bincount(self.group, answers)[self.group])

    def levels(self, total: Floats) -> Floats:
        """(items, 32): how much each level of mastery matters to an item, by its group's counts."""
        seen = sums(total, self.group, len(self.centres)) + 1e-9
        levels = (1 - _EVENLY) * seen / seen.sum(1, keepdims=True) + _EVENLY / len(NODES)
        return np.asarray(levels[self.group])

    def misfit(self, right: Floats, total: Floats) -> Floats:
        """Each item's score statistic: about χ² on its free coordinates if its curve is right."""
        gradient, information = self._derivatives(right, total)
        spread = covariances(Evidence(gradient, information), self.item_precision)
        return np.asarray(np.einsum("ia,iab,ib->i", gradient, spread, gradient))

    def _derivatives(self, right: Floats, total: Floats) -> tuple[Floats, Floats]:
        free, flat = free_columns(self.family.model), np.zeros_like(self.point)
        logistic = self.family.model in LOGISTIC_MODELS
        right, total = self.family.at_nodes(right), self.family.at_nodes(total)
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
