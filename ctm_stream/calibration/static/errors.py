"""Standard errors from the observed information, by Louis's identity.

    observed information = the M-step's curvature − Σ over runs of Cov(score | the run's answers)

A run's score is a smooth function of θ, so its covariance comes from its first few coefficients
in the polynomials that are orthonormal under the run's posterior.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ctm_stream.calibration.static.design import Runs
from ctm_stream.calibration.static.estep import Table, condition
from ctm_stream.calibration.static.graded import (
    FIRST_GAP,
    LOWER,
    UPPER,
    own_values,
    trace_levels,
)
from ctm_stream.calibration.static.problem import Problem, State
from ctm_stream.model.levels import level_of
from ctm_stream.numerics.arrays import Bools, Floats, Ints
from ctm_stream.numerics.jit import compiled
from ctm_stream.numerics.threads import in_threads

MOST_JOINT_PARAMETERS = 6_000
"""Past this, each item's errors take the other items as known."""
_STRETCH = 256
_LONG_RUN = 40
"""So many answers make a posterior so narrow that a plain logistic item's score is a parabola
within it. With asymptotes it is not, and errors would come out up to 8% too small."""


class _Scores(NamedTuple):
    """All that gives a run's score. Rows are those of a point: the items, then the groups."""

    runs: Runs
    table: Table
    priors: Floats
    nodes: Floats
    by_level: Floats
    """(rows, levels, columns, nodes): the derivatives of log chances. A group has one level."""
    place: Ints
    """(rows, columns): each coordinate's number among the parameters, or −1 if it is fixed."""
    degree: int
    """Of the polynomials: an even number."""


def standard_errors(problem: Problem, state: State) -> Floats:
    """Of what `own_values` gives, by the delta method."""
    items = state.point[problem.items]
    scale = problem.top, problem.model, problem.population.half_range
    rates = np.stack(
        [
            (own_values(items + nudge, *scale) - own_values(items - nudge, *scale)) / 2e-4
            for nudge in np.eye(items.shape[1]) * 1e-4
        ],
        axis=1,
    )
    return np.asarray(
        np.einsum("iap,iab,ibp->ip", rates, covariances(problem, state), rates) ** 0.5
    )


def covariances(problem: Problem, state: State) -> Floats:
    """A block for each item: 0 where a coordinate is fixed, and NaN where nothing settles it."""
    used, lost = _settled(problem, state.point)
    joint, curvature = used.sum() <= MOST_JOINT_PARAMETERS, _curvature(problem, state)
    both, number = used[:, :, None] & used[:, None], np.arange(used.size).reshape(used.shape)
    place = np.where(used, number, -1)
    if joint:
        place[used] = np.unique(np.where(problem.sharers, -1, number)[used], return_inverse=True)[1]
    scores, size = _scores(problem, state.point, place), int(place.max()) + 1
    if not used.any():
        found = np.zeros(curvature.shape)
    elif joint:
        dense = len(problem.runs.item) > 0.2 * len(problem.top) * len(problem.runs.weight)
        information = -(_missing_dense(scores, size) if dense else _missing(scores, size, size))
        rows, columns = np.broadcast_arrays(place[:, :, None], place[:, None])
        np.add.at(information, (rows[both], columns[both]), curvature[both])
        factor, failed = lapack.dpotrf(information)
        upper = np.full(factor.shape, np.nan) if failed else lapack.dpotri(factor)[0]
        found = upper[np.minimum(rows, columns), np.maximum(rows, columns)] * both
    else:
        missing = _missing(scores, used.size, used.shape[1]).reshape(curvature.shape)
        identity = np.eye(used.shape[1])
        blocks = np.where(both, curvature - missing, identity)
        sound = (np.linalg.eigvalsh(blocks)[:, 0] > 1e-9)[:, None, None]
        found = np.where(sound, np.linalg.inv(np.where(sound, blocks, identity)) * both, np.nan)
    found[lost] = np.nan
    return np.asarray(found[problem.items] * problem.copies[:, None, None])


def _settled(problem: Problem, point: Floats) -> tuple[Bools, Bools]:
    """The coordinates that get errors, and the rows that the data leave unknown.

    An asymptote or gap on its bound is fixed there. A slope or location on its bound is unknown.
    """
    low, high = problem.box
    edge = (point < low + 1e-3) | (point > high - 1e-3)
    edge[:, [LOWER, UPPER]] |= abs(point[:, [LOWER, UPPER]]) > 9
    edge[:, FIRST_GAP:] |= point[:, FIRST_GAP:] < -9
    edge[problem.groups] = False
    edge &= problem.free
    lost = np.asarray(edge[:, :LOWER].any(1))
    return problem.free & ~edge & ~lost[:, None], lost


def _curvature(problem: Problem, state: State) -> Floats:
    """Minus the Hessian of the M-step's objective, by differences of its gradient."""
    items, bend = state.point[problem.items], state.information.copy()
    for c, nudge in enumerate(np.eye(items.shape[1]) * 1e-5):
        behind, ahead = (
            problem.derivatives(items + side * nudge, state.counts)[0] for side in (-1, 1)
        )
        bend[problem.items, c] = (behind - ahead) / 2e-5
    return np.asarray((bend + bend.swapaxes(1, 2)) / 2)


def _scores(problem: Problem, point: Floats, place: Ints) -> _Scores:
    table, nodes, runs = problem.table(point), problem.population.nodes, problem.runs
    levels = table.chance.shape[1]
    items = trace_levels(point[problem.items], problem.top, levels, nodes, problem.logistic)[1]
    groups = np.zeros((len(problem.imagined), *items.shape[1:]))
    groups[:, 0, :2] = problem.population.scores(problem.shapes(point))[0]
    by_level, answers = np.concatenate([items, groups]), len(runs.item)
    degree = 4 if answers > 200_000 else 8 if answers > 20_000 else 16
    is_plain = problem.logistic and (place[:, LOWER:] < 0).all()
    if degree == 4 and is_plain and np.percentile(np.diff(runs.start), 10) >= _LONG_RUN:
        degree = 2
    return _Scores(runs, table, problem.weights(point), nodes, by_level, place, degree)


@compiled(reorders=True, allocates=False)
def _basis(posterior: Floats, nodes: Floats, before: Floats, now: Floats, out: Floats) -> None:
    """Row m: the posterior times its orthonormal polynomial of degree m + 1 (Stieltjes)."""
    for k in range(len(nodes)):
        before[k], now[k] = 0.0, 1.0
    norm = 0.0
    for m in range(len(out)):
        centre = square = 0.0
        for k in range(len(nodes)):
            centre += posterior[k] * nodes[k] * now[k] * now[k]
        for k in range(len(nodes)):
            before[k] = (nodes[k] - centre) * now[k] - norm * before[k]
            square += posterior[k] * before[k] * before[k]
        before, now, norm = now, before, math.sqrt(square)
        scale = 1 / norm if norm > 1e-7 else 0.0
        for k in range(len(nodes)):
            now[k] *= scale
            out[m, k] = posterior[k] * now[k]


@compiled(reorders=True, allocates=False)
def _add_coefficients(scores: _Scores, run: int, work: Floats, out: Floats) -> None:
    """Add the coefficients of one run's score to `out`, (degree, parameters).

    `work` is scratch: three rows more than the degree, by the nodes.
    """
    runs, table, by_level = scores.runs, scores.table, scores.by_level
    start, stop, root = runs.start[run], runs.start[run + 1], math.sqrt(runs.weight[run])
    if start == stop:
        return
    posterior, basis = work[0], work[3:]
    condition(runs, run, table, scores.priors, posterior, work[1])
    _basis(posterior, scores.nodes, work[1], work[2], basis)
    for at in range(start, stop + 1):
        row, level, part, weight = len(table.top) + runs.group[run], 0, 0.0, root
        if at < stop:
            row = runs.item[at]
            level, part = level_of(runs.score[at], table.top[row])
            weight *= table.weight[row]
        for side in range(2 if part else 1):
            share = weight * (part if side else 1 - part)
            for c in range(scores.place.shape[1]):
                place = scores.place[row, c]
                for m in range(0, scores.degree if place >= 0 else 0, 2):
                    first = second = 0.0
                    for k in range(len(posterior)):
                        score = by_level[row, level + side, c, k]
                        first += basis[m, k] * score
                        second += basis[m + 1, k] * score
                    out[m, place] += share * first
                    out[m + 1, place] += share * second


@compiled(reorders=True)
def _coefficients(scores: _Scores, first: int, last: int, size: int) -> Floats:
    out = np.zeros((last - first, scores.degree, size))
    work = np.empty((scores.degree + 3, len(scores.nodes)))
    for run in range(first, last):
        _add_coefficients(scores, run, work, out[run - first])
    return out


def _missing_dense(scores: _Scores, size: int) -> Floats:
    """`_missing` as matrix products, which is quicker when learners answer many of the items."""
    total, count = np.zeros((size, size)), len(scores.runs.weight)

    def stretch(first: int) -> Floats:
        return _coefficients(scores, first, min(first + _STRETCH, count), size).reshape(-1, size)

    for flat in in_threads(stretch, range(0, count, _STRETCH)):
        total += flat.T @ flat
    return total


@compiled(reorders=True)
def _missing(scores: _Scores, size: int, block: int) -> Floats:
    """(size, block): the missing information within each block of so many parameters."""
    runs, place, degree = scores.runs, scores.place, scores.degree
    out, work = np.zeros((size, block)), np.empty((degree + 3, len(scores.nodes)))
    spread, terms = np.zeros((degree, size)), np.empty((size, degree))
    owner, seen_in = np.empty(size, np.int64), np.full(size, -1)
    for run in range(len(runs.weight)):
        _add_coefficients(scores, run, work, spread)
        count, stop = 0, runs.start[run + 1]
        for at in range(runs.start[run], stop + 1):
            row = runs.item[at] if at < stop else len(scores.table.top) + runs.group[run]
            for parameter in place[row]:
                if parameter >= 0 and seen_in[parameter] != run:
                    seen_in[parameter], owner[count] = run, parameter
                    for m in range(degree):
                        terms[count, m], spread[m, parameter] = spread[m, parameter], 0.0
                    count += 1
        for e in range(count):
            first = owner[e] // block * block
            for f in range(max(e - block + 1, 0), min(e + block, count)):
                if first <= owner[f] < first + block:
                    product = 0.0
                    for m in range(degree):
                        product += terms[e, m] * terms[f, m]
                    out[owner[e], owner[f] - first] += product
    return out
