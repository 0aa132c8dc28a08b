"""The E-step: each run's posterior on the grid, and the counts that the M-step takes.

`priors` is (groups, nodes) throughout: row g is where the runs of group g start.
"""

import math
from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.mstep import trace
from ctm_stream.calibration.static.design import Runs
from ctm_stream.model.curve import RIGHT, WRONG
from ctm_stream.model.levels import CHANCE, ItemCurves, level_of, score_moments
from ctm_stream.numerics.arrays import Bools, Floats, Ints
from ctm_stream.numerics.jit import compiled, inlined

LEAST_CHANCE = 1e-14
"""Sixteen of these multiply to no less than 1e-224, so a run rescales every sixteen answers."""


class Table(NamedTuple):
    """The items on the grid. `model/levels.py` explains the fields."""

    chance: Floats
    """(items, levels, nodes)"""
    top: Ints
    weight: Floats

    @classmethod
    def of(cls, curves: ItemCurves, points: Floats) -> "Table":
        return cls(curves.table(points)[CHANCE].clip(LEAST_CHANCE, 1), curves.top, curves.weight)


class LeftOut(NamedTuple):
    """For each answer, what the other answers of its run say of it."""

    mastery: Floats
    chance: Floats
    """The expected score."""
    noise: Floats
    """The score's variance if mastery were known, at a dispersion of 1."""
    doubt: Floats
    """The further variance that comes of not knowing mastery."""


@compiled(reorders=True)
def chances(point: Floats, nodes: Floats, logistic: bool) -> Floats:
    """(2 × items, nodes) from coordinates: row 2i is item i's 1 − P, and row 2i + 1 its P."""
    table, curve = np.empty((2 * len(point), len(nodes))), np.empty((6, len(nodes)))
    for i in range(len(point)):
        trace(point[i], nodes, logistic, curve)
        for k in range(len(nodes)):
            table[2 * i, k] = max(curve[WRONG, k], LEAST_CHANCE)
            table[2 * i + 1, k] = max(curve[RIGHT, k], LEAST_CHANCE)
    return table


def describe(posterior: Floats, points: Floats) -> Floats:
    """(4, runs): the mean, the SD, and the 5% and 95% points of each row of `posterior`."""
    mean = posterior @ points
    sd = np.sqrt(np.maximum(posterior @ points**2 - mean**2, 0))
    below, rows, ends = posterior.cumsum(1), np.arange(len(posterior)), []
    for share in (0.05, 0.95):
        cell = (below < share).sum(1)
        inside = 0.5 - (below[rows, cell] - share) / posterior[rows, cell]
        ends.append(points[cell] + inside * (points[1] - points[0]))
    return np.array([mean, sd, *ends])


@inlined
def plain_level(table: Table, item: int, score: float) -> int:
    """The level whose row of the table is this answer's likelihood, or −1 if none is."""
    level, part = level_of(score, table.top[item])
    return level if part == 0 and table.weight[item] == 1 else -1


@compiled(reorders=True, allocates=False)
def _likelihood(table: Table, item: int, score: float, out: Floats) -> float:
    """Fill `out` with any answer's likelihood as a share of its peak, and return the peak's log."""
    level, part = level_of(score, table.top[item])
    peak = -math.inf
    for k in range(len(out)):
        out[k] = math.log(table.chance[item, level, k])
        if part:
            out[k] += part * (math.log(table.chance[item, level + 1, k]) - out[k])
        peak = max(peak, out[k])
    for k in range(len(out)):
        out[k] = max(math.exp(table.weight[item] * (out[k] - peak)), LEAST_CHANCE)
    return float(table.weight[item] * peak)


@compiled(reorders=True, allocates=False)
def condition(
    runs: Runs, run: int, table: Table, priors: Floats, out: Floats, scratch: Floats
) -> float:
    """Fill `out` with one run's posterior, and return its log-likelihood."""
    item, score, chance, count = runs.item, runs.score, table.chance, len(out)
    group = runs.group[run]
    for k in range(count):
        out[k] = priors[group, k]
    at, stop, log = runs.start[run], runs.start[run + 1], 0.0
    while True:
        pause = min(at + 16, stop)
        while at < pause:
            h = item[at]
            a = plain_level(table, h, score[at])
            if a >= 0 and at + 4 <= pause:  # Four answers in one pass over the grid.
                i, j, m = item[at + 1], item[at + 2], item[at + 3]
                b, c = plain_level(table, i, score[at + 1]), plain_level(table, j, score[at + 2])
                d = plain_level(table, m, score[at + 3])
                if min(b, c, d) >= 0:
                    for k in range(count):
                        out[k] *= (
                            chance[h, a, k] * chance[i, b, k] * chance[j, c, k] * chance[m, d, k]
                        )
                    at += 4
                    continue
            if a >= 0:
                for k in range(count):
                    out[k] *= chance[h, a, k]
            else:
                log += _likelihood(table, h, score[at], scratch)
                for k in range(count):
                    out[k] *= scratch[k]
            at += 1
        total = 0.0
        for k in range(count):
            total += out[k]
        if total < 1e-20 or at == stop:
            log += math.log(total)
            scale = 1 / total
            for k in range(count):
                # The floor keeps products clear of denormal numbers, which are very slow.
                out[k] = max(out[k] * scale, 1e-60)
            if at == stop:
                return log


@compiled(reorders=True)
def expect(runs: Runs, table: Table, priors: Floats) -> tuple[float, Floats, Floats]:
    """The marginal log-likelihood, and the expected counts at the nodes.

    The counts are of answers, shaped as the table is, and of learners, shaped as `priors` is.
    """
    count = priors.shape[1]
    counts, learners = np.zeros(table.chance.shape), np.zeros(priors.shape)
    posterior, scratch, log_likelihood = np.empty(count), np.empty(count), 0.0
    for run in range(len(runs.weight)):
        if runs.start[run] == runs.start[run + 1]:
            continue
        weight, group = runs.weight[run], runs.group[run]
        log_likelihood += weight * condition(runs, run, table, priors, posterior, scratch)
        for k in range(count):
            posterior[k] *= weight
            learners[group, k] += posterior[k]
        for at in range(runs.start[run], runs.start[run + 1]):
            i = runs.item[at]
            level, part = level_of(runs.score[at], table.top[i])
            lower, upper = table.weight[i] * (1 - part), table.weight[i] * part
            for k in range(count):
                counts[i, level, k] += lower * posterior[k]
            for k in range(count if part else 0):
                counts[i, level + 1, k] += upper * posterior[k]
    return log_likelihood, counts, learners


@compiled(reorders=True)
def posteriors(runs: Runs, first: int, last: int, table: Table, priors: Floats) -> Floats:
    """(last − first, nodes): the posteriors of a stretch of runs."""
    out, scratch = np.empty((last - first, priors.shape[1])), np.empty(priors.shape[1])
    for run in range(first, last):
        condition(runs, run, table, priors, out[run - first], scratch)
    return out


def left_out(
    runs: Runs, counted: Runs, table: Table, priors: Floats, nodes: Floats, counts: Bools
) -> LeftOut:
    """`counted` is `runs` with only the items whose `counts` is true. They alone are evidence."""
    moments = score_moments(table.chance, table.top)
    return LeftOut(*_left_out(runs, counted, table, priors, nodes, counts, *moments))


@compiled(reorders=True)
def _left_out(
    runs: Runs,
    counted: Runs,
    table: Table,
    priors: Floats,
    nodes: Floats,
    counts: Bools,
    mean: Floats,
    variance: Floats,
) -> Floats:
    count, out = len(nodes), np.empty((4, len(runs.item)))
    posterior, scratch, inverse = np.empty(count), np.empty(count), 1 / table.chance
    for run in range(len(runs.weight)):
        condition(counted, run, table, priors, posterior, scratch)
        for at in range(runs.start[run], runs.start[run + 1]):
            i = runs.item[at]
            level = plain_level(table, i, runs.score[at])
            if not counts[i]:
                for k in range(count):
                    scratch[k] = posterior[k]
            elif level >= 0:
                for k in range(count):
                    scratch[k] = posterior[k] * inverse[i, level, k]
            else:
                _likelihood(table, i, runs.score[at], scratch)
                for k in range(count):
                    scratch[k] = posterior[k] / scratch[k]
            total = mastery = chance = square = noise = 0.0
            for k in range(count):
                rest, expected = scratch[k], mean[i, k]
                total, mastery = total + rest, mastery + rest * nodes[k]
                chance, square = chance + rest * expected, square + rest * expected * expected
                noise += rest * variance[i, k]
            chance /= total
            out[0, at], out[1, at] = mastery / total, chance
            out[2, at], out[3, at] = noise / total, max(square / total - chance * chance, 0.0)
    return out
