"""EM for one sitting, sped up by limited-memory BFGS on the marginal posterior.

The E-step's counts give the exact gradient (Fisher's identity), and the M-step's information is
BFGS's first guess at the curvature. So the first step is EM's, and later ones also make up for
the missing information that slows EM down. A step that fails falls back to plain EM.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctm_stream.calibration import mstep
from ctm_stream.calibration.coordinates import bounds
from ctm_stream.calibration.static.design import Runs
from ctm_stream.calibration.static.estep import chances, chances_of, expect
from ctm_stream.calibration.static.packing import Packed, pack
from ctm_stream.calibration.static.population import Population
from ctm_stream.calibration.static.priors import Penalty
from ctm_stream.model.bank import LOGISTIC_MODELS, ModelName
from ctm_stream.numerics.arrays import Bools, Floats
from ctm_stream.numerics.jit import compiled

_MEMORY = 30


class State(NamedTuple):
    point: Floats
    """(items + 1, 4): the items' coordinates, and last the population's shape."""
    objective: float
    log_likelihood: float
    gradient: Floats
    information: Floats
    right: Floats
    total: Floats
    learners: Floats


@dataclass(frozen=True)
class Problem:
    model: ModelName
    runs: Runs
    population: Population
    penalty: Penalty
    copies: Floats
    """Per item. A prior counts once for each run that an answer is in, to keep its true weight."""
    free: Bools
    """(items + 1, 4)"""
    shared: int | None
    """The column, if any, in which all free items have one value."""
    anchors: Floats
    """The first items' given parameters, which coordinates may not reach (β outside [0, 1])."""

    @property
    def logistic(self) -> bool:
        return self.model in LOGISTIC_MODELS

    @cached_property
    def packed(self) -> Packed | None:
        return pack(self.runs, len(self.copies))

    @cached_property
    def sharers(self) -> Bools:
        """(items + 1, 4): the coordinates that are one parameter."""
        mask = self.free & (np.arange(4) == self.shared)
        mask[-1] = False
        return np.asarray(mask)

    @cached_property
    def prior(self) -> tuple[Floats, Floats, Floats]:
        """Per item, with the prior of a shared parameter divided among those who share it."""
        share = np.where(np.arange(4) == self.shared, 1 / max(self.sharers.sum(), 1), 1.0)
        mean, precision, shapes = self.penalty
        shapes = shapes * share[:, None]
        shapes[0, 0] = self.penalty.shapes[0, 0]
        items = (len(self.copies), 1)
        return np.tile(mean, items), np.tile(precision * share, items), shapes

    def without(self, items: Bools) -> "Problem":
        """The same problem as if these items had not been given."""
        if not items.any():
            return self
        runs = self.runs.keeping(~items[self.runs.item])
        return replace(self, runs=runs, free=self.free & np.append(~items, True)[:, None])

    @cached_property
    def _anchors_table(self) -> Floats:
        return chances_of(self.anchors, self.population.points, self.logistic)

    def table(self, point: Floats) -> Floats:
        table = chances(point[:-1], self.population.nodes, self.logistic)
        table[: 2 * len(self.anchors)] = self._anchors_table
        return table

    def weights(self, point: Floats) -> Floats:
        return self.population.weights(point[-1, :2])

    def derivatives(self, items: Floats, right: Floats, total: Floats) -> tuple[Floats, Floats]:
        weight = self.copies[:, None]
        gradient, information = mstep.derivatives(
            items, right / weight, total / weight, self.population.nodes, self.logistic, *self.prior
        )
        return gradient * weight, information * weight[:, None]

    def at(self, point: Floats) -> State:
        items, shape = point[:-1], point[-1, :2]
        table, weights = self.table(point), self.weights(point)
        log_likelihood, counts, learners = (
            self.packed.expect(table, weights) if self.packed else expect(self.runs, table, weights)
        )
        right, total = counts[1::2].copy(), counts[0::2] + counts[1::2]
        gradient, information = np.zeros(point.shape), np.zeros((len(point), 4, 4))
        gradient[:-1], information[:-1] = self.derivatives(items, right, total)
        if self.free[-1].any():
            scores, spread = self.population.scores(shape)
            gradient[-1, :2], information[-1, :2, :2] = scores @ learners, spread * learners.sum()
        objective = log_likelihood + float(log_priors(items, *self.prior, self.free) @ self.copies)
        return State(
            point, objective, log_likelihood, gradient, information, right, total, learners
        )

    def bounded(self, point: Floats) -> Floats:
        inside = np.minimum(np.maximum(point, self._box[0]), self._box[1])
        if self.free[-1, 1]:
            inside[-1, :2] = self.population.bounded(point[-1, :2])
        return np.where(self.free, inside, point)

    @cached_property
    def _box(self) -> Floats:
        return bounds(self.model)

    def moving(self, state: State) -> Bools:
        """What is free and not pressed against a bound."""
        pull = np.where(self.sharers, state.gradient[self.sharers].sum(), state.gradient)
        nudged = state.point + 1e-6 * np.sign(pull)
        return np.asarray(self.free & (abs(self.bounded(nudged) - nudged) < 1e-7))

    def maximised(
        self, items: Floats, right: Floats, total: Floats, free: Bools, steps: int
    ) -> Floats:
        weight, (mean, precision, shapes) = self.copies[:, None], self.prior
        counts = right / weight, total / weight, self.population.nodes
        return mstep.fit_items(
            *counts, items, self.model, mean, precision, steps=steps, free=free, shapes=shapes
        ).coordinates

    def em_step(self, state: State) -> Floats:
        """One M-step, of all but a shared parameter."""
        point, free = state.point.copy(), (self.free & ~self.sharers)[:-1]
        point[:-1] = self.maximised(point[:-1], state.right, state.total, free, 4)
        if self.free[-1].any():
            point[-1, :2] = self.population.improved(
                point[-1, :2], state.learners, self.free[-1, :2]
            )
        return point

    def solver(self, state: State, moving: Bools) -> Callable[[Floats], Floats]:
        """Multiplication by the inverse of the M-step's information."""
        sharers = self.sharers & moving
        inverse = _inverses(state.information, state.gradient, moving & ~sharers)

        def alone(vector: Floats) -> Floats:
            return np.asarray(np.einsum("iab,ib->ia", inverse, vector))

        if not sharers.any():
            return alone
        # The shared parameter moves along `line`, on which the others stay at their best.
        line = sharers - alone(np.einsum("iab,ib->ia", state.information, sharers))
        bend = np.einsum("ia,iab,ib->", line, state.information, line)
        bend += abs(np.vdot(line, state.gradient)) + 1e-9
        return lambda vector: alone(vector) + line * (np.vdot(line, vector) / bend)


def maximise(
    problem: Problem, start: Floats, tolerance: float, rounds: int, tick: Callable[[], None]
) -> tuple[State, int, bool]:
    """Returns the last state, the E-steps spent, and whether it converged.

    It has converged when EM would move no item by more than `tolerance` standard errors.
    """
    state, spent = problem.at(start), 1
    memory: Floats = np.empty((0, 2, start.size))
    while True:
        moving = problem.moving(state)
        solve, gradient = problem.solver(state, moving), state.gradient * moving
        plain = solve(gradient)
        gap = np.einsum("ia,iab,ib->i", plain, state.information, plain).max()
        if gap <= tolerance**2 or spent >= rounds:
            return state, spent, bool(gap <= tolerance**2)
        direction = _bfgs(gradient, memory, solve) * moving
        direction /= max(abs(direction[:-1]).max() / 2, 1.0)
        noise = 1e-14 * abs(state.objective)
        for length in (1.0, 0.3, 0.05):
            trial = problem.at(problem.bounded(state.point + length * direction))
            spent += 1
            if trial.objective >= state.objective - noise:
                break
        else:
            memory = memory[:0]
            trial = problem.at(problem.em_step(state))
            spent += 1
        step, change = trial.point - state.point, (state.gradient - trial.gradient) * moving
        bend = float(np.vdot(step, change))
        if bend > 0:
            pair = np.reshape([step, change], (1, 2, -1)) / bend**0.5
            memory = np.concatenate([pair, memory[: _MEMORY - 1]])
        state = trial
        tick()


def _bfgs(gradient: Floats, memory: Floats, solve: Callable[[Floats], Floats]) -> Floats:
    """The two-loop recursion of Nocedal (1980), on pairs of step and change, newest first.

    Each pair is scaled so that its two halves' product is 1.
    """
    flat, shares = gradient.flatten(), np.zeros(len(memory))
    _sweep(memory, shares, flat, False)
    flat = solve(flat.reshape(gradient.shape)).flatten()
    _sweep(memory, shares, flat, True)
    return flat.reshape(gradient.shape)


@compiled(reorders=True)
def _sweep(memory: Floats, shares: Floats, vector: Floats, second: bool) -> None:
    for n in range(len(memory)):
        m, side = (len(memory) - 1 - n, 1) if second else (n, 0)
        overlap = 0.0
        for k in range(len(vector)):
            overlap += memory[m, side, k] * vector[k]
        weight, shares[m] = shares[m] - overlap, overlap
        for k in range(len(vector)):
            vector[k] += weight * memory[m, 1 - side, k]


@compiled(reorders=True)
def _inverses(information: Floats, gradient: Floats, moving: Bools) -> Floats:
    """Damped by the gradient's size, which keeps a step short where the information vanishes."""
    out, damped = np.empty(information.shape), np.empty((4, 4))
    for i in range(len(out)):
        damped[:] = information[i]
        for c in range(4):
            damped[c, c] += abs(gradient[i, c])
        mstep.invert(damped, moving[i], 0.0, out[i])
    return out


@compiled(reorders=True)
def log_priors(
    items: Floats, mean: Floats, precision: Floats, shapes: Floats, free: Bools
) -> Floats:
    """Each item's log prior over its free coordinates."""
    out, u, slope, bend = np.empty(len(items)), np.empty(4), np.empty(4), np.empty(4)
    for i in range(len(items)):
        for c in range(4):
            u[c] = items[i, c] if free[i, c] else 0.0
        out[i] = mstep.log_prior(u, mean[i], precision[i], shapes, slope, bend)
    return out
