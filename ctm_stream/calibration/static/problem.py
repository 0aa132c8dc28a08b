"""What a static fit maximises: the log posterior of items and populations, with θ summed out.

A point has a row for each item and then one for each group of learners. An item's row holds its
coordinates (see `coordinates.py` and `graded.py`), and a group's first two columns its shape.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctm_stream.calibration import mstep
from ctm_stream.calibration.coordinates import bounds
from ctm_stream.calibration.static import graded
from ctm_stream.calibration.static.design import Runs
from ctm_stream.calibration.static.estep import LEAST_CHANCE, Table, chances, expect
from ctm_stream.calibration.static.graded import FIRST_GAP
from ctm_stream.calibration.static.packing import Packed, pack
from ctm_stream.calibration.static.population import Population
from ctm_stream.calibration.static.priors import Penalty
from ctm_stream.model.bank import LOGISTIC_MODELS, ModelName
from ctm_stream.model.levels import ItemCurves
from ctm_stream.numerics.arrays import Bools, Floats, Ints
from ctm_stream.numerics.jit import compiled

WRONG_LEVEL, RIGHT_LEVEL = 0, 1
_FOUR, _GAPS, _SHAPE = slice(FIRST_GAP), slice(FIRST_GAP, None), slice(2)


class State(NamedTuple):
    point: Floats
    objective: float
    log_likelihood: float
    gradient: Floats
    information: Floats
    """The M-step's, as a block for each row of the point."""
    counts: Floats
    """(items, levels, nodes): the expected numbers of answers."""
    learners: Floats
    """(groups, nodes): the expected numbers of learners."""


@dataclass(frozen=True)
class Problem:
    model: ModelName
    runs: Runs
    top: Ints
    """Per item, as is `weight`. `model/levels.py` explains both."""
    weight: Floats
    copies: Floats
    """Per item. A prior counts once for each run that an answer is in, to keep its true weight."""
    penalty: Penalty
    """With a row of `mean` for each item."""
    population: Population
    imagined: Floats
    """(groups, 2): the shape that each group is drawn toward, by `imagined_learners` from it."""
    imagined_learners: float
    free: Bools
    """Shaped as a point is."""
    shared: int | None
    """The column, if any, in which all free items have one value."""
    anchors: ItemCurves
    """The first items' given curves, which coordinates may not reach (β outside [0, 1])."""

    @property
    def logistic(self) -> bool:
        return self.model in LOGISTIC_MODELS

    @property
    def items(self) -> slice:
        """The items' rows of a point."""
        return slice(len(self.top))

    @property
    def groups(self) -> slice:
        """The groups' rows of a point."""
        return slice(len(self.top), None)

    @cached_property
    def packed(self) -> Packed | None:
        return pack(self.runs, self.top) if (self.weight == 1).all() else None

    @cached_property
    def sharers(self) -> Bools:
        """The coordinates that are one parameter."""
        mask = self.free & (np.arange(self.free.shape[1]) == self.shared)
        mask[self.groups] = False
        return np.asarray(mask)

    @cached_property
    def prior(self) -> tuple[Floats, Floats, Floats]:
        """Per item, with the prior of a shared parameter divided among those who share it."""
        share = np.where(np.arange(4) == self.shared, 1 / max(self.sharers.sum(), 1), 1.0)
        shapes = self.penalty.shapes * share[:, None]
        shapes[0, 0] = self.penalty.shapes[0, 0]
        precision = np.tile(self.penalty.precision * share, (len(self.top), 1))
        return self.penalty.mean, precision, shapes

    @cached_property
    def box(self) -> Floats:
        """(2, columns): the lowest and highest coordinates of an item."""
        gaps = np.tile(np.reshape(graded.GAP_BOUNDS, (2, 1)), self.free.shape[1] - FIRST_GAP)
        return np.concatenate([bounds(self.model), gaps], axis=1)

    @cached_property
    def _graded(self) -> Ints:
        """The graded items that are not anchors."""
        rows = np.flatnonzero(self.top > 1)
        return rows[rows >= len(self.anchors.top)]

    @cached_property
    def _fits_groups(self) -> bool:
        return bool(self.free[self.groups].any())

    @cached_property
    def _share_of_counts(self) -> Floats:
        return np.asarray((self.top == 1) / self.copies)[:, None]

    @cached_property
    def _anchors_chance(self) -> Floats:
        return Table.of(self.anchors, self.population.points).chance

    @cached_property
    def _imagined_counts(self) -> Floats:
        return self.imagined_learners * self.population.weights(self.imagined)

    def without(self, items: Bools) -> "Problem":
        """The same problem as if these items had not been given."""
        if not items.any():
            return self
        free = self.free.copy()
        free[self.items][items] = False
        return replace(self, runs=self.runs.keeping(~items[self.runs.item]), free=free)

    def table(self, point: Floats) -> Table:
        nodes, rows, levels = (
            self.population.nodes,
            self._graded,
            self.free.shape[1] - FIRST_GAP + 2,
        )
        four = np.ascontiguousarray(point[self.items, _FOUR])
        chance = chances(four, nodes, self.logistic).reshape(len(four), 2, -1)
        if levels > 2:
            chance = np.pad(chance, ((0, 0), (0, levels - 2), (0, 0)), constant_values=LEAST_CHANCE)
            traced = graded.trace_levels(point[rows], self.top[rows], levels, nodes, self.logistic)
            chance[rows] = np.maximum(traced[0], LEAST_CHANCE)
        if len(held := self._anchors_chance):
            chance[: len(held), : held.shape[1]] = held
        return Table(chance, self.top, self.weight)

    def shapes(self, point: Floats) -> Floats:
        return point[self.groups, _SHAPE]

    def weights(self, point: Floats) -> Floats:
        """(groups, nodes): where each group starts."""
        return self.population.weights(self.shapes(point))

    def derivatives(self, items: Floats, counts: Floats) -> tuple[Floats, Floats]:
        """The gradient and information of the M-step's objective, by each item's coordinates."""
        rows, copies, nodes = self._graded, self.copies[:, None], self.population.nodes
        four, width = np.ascontiguousarray(items[:, _FOUR]), items.shape[1]
        pull, bend = mstep.derivatives(four, *self._two(counts), nodes, self.logistic, *self.prior)
        if width == FIRST_GAP:
            return pull * copies, bend * copies[:, None]
        gradient, information = np.zeros(items.shape), np.zeros((len(items), width, width))
        gradient[:, _FOUR], information[:, _FOUR, _FOUR] = pull * copies, bend * copies[:, None]
        if len(rows):
            pull, bend = graded.derivatives(
                items[rows], self.top[rows], counts[rows], nodes, self.logistic
            )
            gradient[rows] += pull
            information[rows] += bend
            gaps, precision = np.arange(FIRST_GAP, width), self.penalty.gap_precision * copies
            gradient[:, _GAPS] -= precision * (items[:, _GAPS] - graded.usual_gap(self.logistic))
            information[:, gaps, gaps] += precision
        return gradient, information

    def _two(self, counts: Floats) -> tuple[Floats, Floats]:
        """Right and total counts as `mstep` takes them. A graded item has none."""
        share = self._share_of_counts
        right = counts[:, RIGHT_LEVEL] * share
        return right, right + counts[:, WRONG_LEVEL] * share

    def at(self, point: Floats) -> State:
        """One E-step."""
        items, shapes, width = point[self.items], self.shapes(point), point.shape[1]
        table, weights = self.table(point), self.weights(point)
        log_likelihood, counts, learners = (
            self.packed.expect(table, weights) if self.packed else expect(self.runs, table, weights)
        )
        gradient, information = np.zeros(point.shape), np.zeros((len(point), width, width))
        gradient[self.items], information[self.items] = self.derivatives(items, counts)
        objective = log_likelihood + self._log_prior(items)
        if self._fits_groups:
            found = self.population.derivatives(shapes, learners + self._imagined_counts)
            gradient[self.groups, _SHAPE], information[self.groups, _SHAPE, _SHAPE] = found
            objective += float(np.vdot(self._imagined_counts, self.population.log_weights(shapes)))
        return State(point, objective, log_likelihood, gradient, information, counts, learners)

    def _log_prior(self, items: Floats) -> float:
        free = self.free[self.items]
        each = log_priors(items, *self.prior, free)
        if len(self._graded):
            gaps = (items[:, _GAPS] - graded.usual_gap(self.logistic)) * free[:, _GAPS]
            each -= 0.5 * self.penalty.gap_precision * (gaps**2).sum(1)
        return float(each @ self.copies)

    def bounded(self, point: Floats) -> Floats:
        inside = np.minimum(np.maximum(point, self.box[0]), self.box[1])
        if self._fits_groups:
            inside[self.groups, _SHAPE] = self.population.bounded(self.shapes(point))
        return np.where(self.free, inside, point)

    def moving(self, state: State) -> Bools:
        """What is free and not pressed against a bound."""
        pull = np.where(self.sharers, state.gradient[self.sharers].sum(), state.gradient)
        nudged = state.point + 1e-6 * np.sign(pull)
        return np.asarray(self.free & (abs(self.bounded(nudged) - nudged) < 1e-7))

    def maximised(self, items: Floats, counts: Floats, free: Bools, steps: int) -> Floats:
        """The items' coordinates after an M-step of up to so many steps."""
        (mean, precision, shapes), two = self.prior, (self.top == 1)[:, None]
        items, moving = items.copy(), free & ~two
        items[:, _FOUR] = mstep.fit_items(
            *self._two(counts),
            self.population.nodes,
            items[:, _FOUR],
            self.model,
            mean,
            precision,
            steps=steps,
            free=(free & two)[:, _FOUR],
            shapes=shapes,
        ).coordinates
        for _ in range(steps if moving.any() else 0):
            gradient, information = self.derivatives(items, counts)
            step = np.einsum("iab,ib->ia", _inverses(information, gradient, moving), gradient)
            items = np.where(moving, np.clip(items + step / 2, *self.box), items)
        return items

    def em_step(self, state: State) -> Floats:
        """One M-step, of all but a shared parameter."""
        point, free = state.point.copy(), self.free & ~self.sharers
        point[self.items] = self.maximised(point[self.items], state.counts, free[self.items], 4)
        point[self.groups, _SHAPE] = self.population.improved(
            self.shapes(point), state.learners + self._imagined_counts, free[self.groups, _SHAPE]
        )
        return point

    def solver(self, state: State, moving: Bools) -> Callable[[Floats], Floats]:
        """Multiplication by the inverse of the M-step's information."""
        sharers, groups = self.sharers & moving, self.groups
        inverse = _inverses(state.information, state.gradient, moving & ~sharers)
        if self._fits_groups:
            inverse[groups, _SHAPE, _SHAPE] = self.population.newton(
                state.gradient[groups, _SHAPE],
                state.information[groups, _SHAPE, _SHAPE],
                state.learners.sum(1) + self.imagined_learners,
                moving[groups, _SHAPE],
            )

        def alone(vector: Floats) -> Floats:
            return np.asarray(np.einsum("iab,ib->ia", inverse, vector))

        if not sharers.any():
            return alone
        # The shared parameter moves along `line`, on which the others stay at their best.
        line = sharers - alone(np.einsum("iab,ib->ia", state.information, sharers))
        bend = np.einsum("ia,iab,ib->", line, state.information, line)
        bend += abs(np.vdot(line, state.gradient)) + 1e-9
        return lambda vector: alone(vector) + line * (np.vdot(line, vector) / bend)


@compiled(reorders=True)
def _inverses(information: Floats, gradient: Floats, moving: Bools) -> Floats:
    """Damped by the gradient's size, which keeps a step short where the information vanishes."""
    width = gradient.shape[1]
    out, damped = np.empty(information.shape), np.empty((width, width))
    for i in range(len(out)):
        for a in range(width):
            for b in range(width):
                damped[a, b] = information[i, a, b]
            damped[a, a] += abs(gradient[i, a])
        mstep.invert(damped, moving[i], 0.0, out[i])
    return out


@compiled(reorders=True)
def log_priors(
    items: Floats, mean: Floats, precision: Floats, shapes: Floats, free: Bools
) -> Floats:
    """Each item's log prior over those of its first four coordinates that are free."""
    out, u, slope, bend = np.empty(len(items)), np.empty(4), np.empty(4), np.empty(4)
    for i in range(len(items)):
        for c in range(4):
            u[c] = items[i, c] if free[i, c] else 0.0
        out[i] = mstep.log_prior(u, mean[i], precision[i], shapes, slope, bend)
    return out
