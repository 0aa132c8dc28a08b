"""Standard errors from the observed information, by Louis's identity.

    observed information = the M-step's curvature − Σ over runs of Cov(score | the run's answers)

A run's score is a smooth function of θ, so its covariance comes from its first few coefficients
in the polynomials that are orthonormal under the run's posterior.
"""

import math

import numpy as np
from scipy.linalg import lapack

from ctm_stream.calibration.coordinates import bounds, natural
from ctm_stream.calibration.mstep import trace
from ctm_stream.calibration.static.design import Runs
from ctm_stream.calibration.static.em import Problem, State
from ctm_stream.calibration.static.estep import condition, posteriors
from ctm_stream.numerics.arrays import Bools, Floats
from ctm_stream.numerics.jit import compiled

MOST_JOINT_ITEMS = 1_500
"""Past this, each item's errors take the other items as known."""
_STRETCH = 256


def covariances(problem: Problem, state: State) -> Floats:
    """(items, 4, 4), of the coordinates: 0 where fixed, and NaN where the data do not settle it."""
    point, runs, nodes = state.point, problem.runs, problem.population.nodes
    items, shape, lengths = point[:-1], point[-1, :2], np.diff(runs.start)
    dense = len(runs.item) > 0.2 * len(items) * np.count_nonzero(lengths)
    joint = len(items) <= MOST_JOINT_ITEMS
    scores = _scores(items, nodes, problem.logistic)
    scores[-1, 0, :2] = problem.population.scores(shape)[0]
    table, weights = problem.table(point), problem.weights(point)
    degree = 4 if len(runs.item) > 200_000 else 8
    if joint and dense:
        information = -_missing_dense(runs, table, weights, nodes, scores, degree, problem.free)
    else:
        information = -_missing(runs, table, weights, nodes, scores, degree, joint)

    bend = state.information.copy()
    for c, nudge in enumerate(np.eye(4) * 1e-5):
        behind, ahead = (
            problem.derivatives(items + side * nudge, state.right, state.total)[0]
            for side in (-1, 1)
        )
        bend[:-1, c] = (behind - ahead) / 2e-5
    own = np.arange(len(point))
    information[own, own if joint else 0] += bend

    # An asymptote on its bound is fixed there. A slope or location on its bound is unknown.
    low, high = bounds(problem.model)
    edge = problem.free & ((point < low + 1e-3) | (point > high - 1e-3))
    edge |= problem.free & (np.arange(4) >= 2) & (abs(point) > 9)
    edge[-1] = False
    lost = edge[:, :2].any(1)
    used = problem.free & ~edge & ~lost[:, None]
    found = _joint(information, used, problem.sharers) if joint else _apart(information[:, 0], used)
    found[lost] = np.nan
    return np.asarray(found[:-1] * problem.copies[:, None, None])


def standard_errors(problem: Problem, state: State) -> Floats:
    """(items, 4), of the model's own parameters, by the delta method."""
    items, scale = state.point[:-1, None], (problem.model, problem.population.half_range)
    nudges = np.eye(4) * 1e-4
    rates = (natural(items + nudges, *scale) - natural(items - nudges, *scale)) / 2e-4
    return np.asarray(
        np.einsum("iap,iab,ibp->ip", rates, covariances(problem, state), rates) ** 0.5
    )


def _joint(upper: Floats, used: Bools, sharers: Bools) -> Floats:
    """Invert the whole matrix, given as blocks of which each pair of items has its sum in two."""
    item, column = np.nonzero(used)
    matrix = upper[item[:, None], item, column[:, None], column]
    matrix = (matrix + matrix.T) * np.where(item[:, None] == item, 0.5, 1.0)
    tied = np.flatnonzero(sharers[used])
    keep, place = np.ones(len(item), bool), np.zeros(used.shape, np.int64)
    if len(tied):
        matrix[tied[0]] = matrix[tied].sum(0)
        matrix[:, tied[0]] = matrix[:, tied].sum(1)
        keep[tied[1:]] = False
        matrix = matrix[np.ix_(keep, keep)]
    places = keep.cumsum() - 1
    places[tied] = places[tied[:1]]
    place[used] = places
    if not len(matrix):
        return np.zeros((len(used), 4, 4))
    factor, failed = lapack.dpotrf(matrix)
    if failed:
        return np.full((len(used), 4, 4), np.nan)
    inverse = lapack.dpotri(factor)[0]
    a, b = place[:, :, None], place[:, None]
    return np.asarray(
        inverse[np.minimum(a, b), np.maximum(a, b)] * used[:, :, None] * used[:, None]
    )


def _apart(blocks: Floats, used: Bools) -> Floats:
    both = used[:, :, None] & used[:, None]
    blocks = np.where(both, (blocks + blocks.swapaxes(1, 2)) / 2, np.eye(4))
    sound = (np.linalg.eigvalsh(blocks)[:, 0] > 1e-9)[:, None, None]
    return np.where(sound, np.linalg.inv(np.where(sound, blocks, np.eye(4))) * both, np.nan)


@compiled(reorders=True)
def _scores(items: Floats, nodes: Floats, logistic: bool) -> Floats:
    """(items + 1, 2, 4, nodes): the derivatives of log(1 − P) and of log P."""
    out, curve = np.zeros((len(items) + 1, 2, 4, len(nodes))), np.empty((6, len(nodes)))
    for i in range(len(items)):
        trace(items[i], nodes, logistic, curve)
        for c in range(4):
            for k in range(len(nodes)):
                out[i, 0, c, k] = -curve[2 + c, k] / curve[1, k]
                out[i, 1, c, k] = curve[2 + c, k] / curve[0, k]
    return out


@compiled(reorders=True)
def _basis(posterior: Floats, nodes: Floats, out: Floats) -> None:
    """Row m: the posterior times its orthonormal polynomial of degree m + 1 (Stieltjes)."""
    before, now, norm = np.zeros(len(nodes)), np.ones(len(nodes)), 0.0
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


@compiled(reorders=True)
def _bases(posterior: Floats, nodes: Floats, degree: int) -> Floats:
    out = np.empty((len(posterior), degree, len(nodes)))
    for run in range(len(posterior)):
        _basis(posterior[run], nodes, out[run])
    return out


def _missing_dense(
    runs: Runs,
    table: Floats,
    weights: Floats,
    nodes: Floats,
    scores: Floats,
    degree: int,
    free: Bools,
) -> Floats:
    """`_missing` as matrix products, which is quicker when learners answer many of the items."""
    item, column = np.nonzero(free)
    total, lengths = np.zeros((len(item), len(item))), np.diff(runs.start)
    for first in range(0, len(lengths), _STRETCH):
        last = min(first + _STRETCH, len(lengths))
        count, rows = last - first, slice(runs.start[first], runs.start[last])
        bases = _bases(posteriors(runs, first, last, table, weights), nodes, degree)
        bases *= np.sqrt(runs.weight[first:last])[:, None, None]
        cell = np.repeat(np.arange(count) * len(free), lengths[first:last]) + runs.item[rows]
        terms = np.zeros((count, degree, len(item)))
        for side, share in enumerate((1 - runs.score[rows], runs.score[rows])):
            held = np.bincount(cell, share, count * len(free)).reshape(count, 1, -1) * 1.0
            held[:, 0, -1] = lengths[first:last] > 0
            projected = bases.reshape(-1, len(nodes)) @ scores[item, side, column].T
            terms += projected.reshape(terms.shape) * held[:, :, item]
        flat = terms.reshape(count * degree, -1)
        total += flat.T @ flat
    out = np.zeros((len(free), len(free), 4, 4))
    out[item[:, None], item, column[:, None], column] = total * np.where(
        item[:, None] == item, 1, 0.5
    )
    return out


@compiled(reorders=True)
def _missing(
    runs: Runs,
    table: Floats,
    weights: Floats,
    nodes: Floats,
    scores: Floats,
    degree: int,
    joint: bool,
) -> Floats:
    """The missing information in blocks, (items + 1, items + 1 or else 1, 4, 4)."""
    last = len(scores) - 1
    out = np.zeros((last + 1, last + 1 if joint else 1, 16))
    longest = np.diff(runs.start).max() + 1
    posterior, basis = np.empty(len(nodes)), np.empty((degree, len(nodes)))
    terms, owner = np.empty((longest, degree, 4)), np.empty(longest, np.int64)
    slot = np.full(last + 1, -1)
    for run in range(len(runs.weight)):
        start, stop = runs.start[run], runs.start[run + 1]
        if start == stop:
            continue
        condition(runs, run, table, weights, posterior)
        _basis(posterior, nodes, basis)
        count, root = 0, math.sqrt(runs.weight[run])
        for at in range(start, stop + 1):
            i, s = (runs.item[at], runs.score[at]) if at < stop else (last, 0.0)
            if slot[i] < 0:
                slot[i], owner[count], terms[count] = count, i, 0.0
                count += 1
            for side in range(2):
                share = root * (s if side else 1 - s)
                for m in range(degree if share else 0):
                    t0 = t1 = t2 = t3 = 0.0
                    for k in range(len(nodes)):
                        t0 += basis[m, k] * scores[i, side, 0, k]
                        t1 += basis[m, k] * scores[i, side, 1, k]
                        t2 += basis[m, k] * scores[i, side, 2, k]
                        t3 += basis[m, k] * scores[i, side, 3, k]
                    for c, term in enumerate((t0, t1, t2, t3)):
                        terms[slot[i], m, c] += share * term
        for e in range(count):
            slot[owner[e]] = -1
            for f in range(e, count if joint else e + 1):
                i, j = owner[e], owner[f] if joint else 0
                for a in range(4):
                    t0 = t1 = t2 = t3 = 0.0
                    for m in range(degree):
                        x = terms[e, m, a]
                        t0, t1 = t0 + x * terms[f, m, 0], t1 + x * terms[f, m, 1]
                        t2, t3 = t2 + x * terms[f, m, 2], t3 + x * terms[f, m, 3]
                    for c, term in enumerate((t0, t1, t2, t3)):
                        out[i, j, 4 * a + c] += term
    return out.reshape((last + 1, out.shape[1], 4, 4))
