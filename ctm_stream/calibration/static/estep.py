"""The E-step: each run's posterior on the grid, and the counts that the M-step takes."""

import math

import numpy as np

from ctm_stream.calibration.mstep import trace
from ctm_stream.calibration.static.design import Runs
from ctm_stream.model.curve import curve_table
from ctm_stream.numerics.arrays import Bools, Floats
from ctm_stream.numerics.jit import compiled

LEAST_CHANCE = 1e-14
"""Sixteen of these multiply to no less than 1e-224, so a run rescales every sixteen answers."""


@compiled(reorders=True)
def chances(point: Floats, nodes: Floats, logistic: bool) -> Floats:
    """(2 × items, nodes) from coordinates: row 2i is item i's 1 − P, and row 2i + 1 its P."""
    table, curve = np.empty((2 * len(point), len(nodes))), np.empty((6, len(nodes)))
    for i in range(len(point)):
        trace(point[i], nodes, logistic, curve)
        for k in range(len(nodes)):
            table[2 * i, k] = max(curve[1, k], LEAST_CHANCE)
            table[2 * i + 1, k] = max(curve[0, k], LEAST_CHANCE)
    return table


def chances_of(values: Floats, points: Floats, logistic: bool) -> Floats:
    """The same table from the model's own parameters, at points on the model's own scale."""
    right, wrong, _, _ = curve_table(values, points, logistic)
    return np.asarray(
        np.clip(np.stack([wrong, right], 1).reshape(-1, len(points)), LEAST_CHANCE, 1)
    )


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


@compiled(reorders=True)
def condition(runs: Runs, run: int, table: Floats, weights: Floats, out: Floats) -> float:
    """Fill `out` with one run's posterior, and return its log-likelihood."""
    item, score, count = runs.item, runs.score, len(weights)
    for k in range(count):
        out[k] = weights[k]
    at, stop, log = runs.start[run], runs.start[run + 1], 0.0
    while True:
        pause = min(at + 16, stop)
        while at < pause:
            if at + 4 <= pause and _whole(score, at):
                a, b = 2 * item[at] + int(score[at]), 2 * item[at + 1] + int(score[at + 1])
                c, d = 2 * item[at + 2] + int(score[at + 2]), 2 * item[at + 3] + int(score[at + 3])
                for k in range(count):
                    out[k] *= table[a, k] * table[b, k] * table[c, k] * table[d, k]
                at += 4
                continue
            s, wrong = score[at], 2 * item[at]
            if s * (1 - s) == 0:
                row = wrong + int(s)
                for k in range(count):
                    out[k] *= table[row, k]
            else:
                for k in range(count):
                    out[k] *= table[wrong, k] * (table[wrong + 1, k] / table[wrong, k]) ** s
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
def _whole(score: Floats, at: int) -> bool:
    """Whether the next four scores are all 0 or 1."""
    a, b, c, d = score[at], score[at + 1], score[at + 2], score[at + 3]
    return bool(a * (1 - a) + b * (1 - b) + c * (1 - c) + d * (1 - d) == 0)


@compiled(reorders=True)
def expect(runs: Runs, table: Floats, weights: Floats) -> tuple[float, Floats, Floats]:
    """The marginal log-likelihood; the counts for each row of `table`; learners' counts."""
    count = len(weights)
    counts, learners, posterior = np.zeros(table.shape), np.zeros(count), np.empty(count)
    log_likelihood = 0.0
    for run in range(len(runs.weight)):
        if runs.start[run] == runs.start[run + 1]:
            continue
        weight = runs.weight[run]
        log_likelihood += weight * condition(runs, run, table, weights, posterior)
        for k in range(count):
            posterior[k] *= weight
            learners[k] += posterior[k]
        for at in range(runs.start[run], runs.start[run + 1]):
            s, wrong = runs.score[at], 2 * runs.item[at]
            if s * (1 - s) == 0:
                row = wrong + int(s)
                for k in range(count):
                    counts[row, k] += posterior[k]
            else:
                for k in range(count):
                    counts[wrong, k] += (1 - s) * posterior[k]
                    counts[wrong + 1, k] += s * posterior[k]
    return log_likelihood, counts, learners


@compiled(reorders=True)
def posteriors(runs: Runs, first: int, last: int, table: Floats, weights: Floats) -> Floats:
    """(last − first, nodes): the posteriors of a stretch of runs."""
    out = np.empty((last - first, len(weights)))
    for run in range(first, last):
        condition(runs, run, table, weights, out[run - first])
    return out


@compiled(reorders=True)
def left_out(
    runs: Runs, counted: Runs, table: Floats, weights: Floats, nodes: Floats, counts: Bools
) -> tuple[Floats, Floats]:
    """For each answer, mastery and the chance of success as the run's other answers give them.

    `counted` is `runs` with only the items whose `counts` is true, which alone inform posteriors.
    """
    mastery, chance = np.empty(len(runs.item)), np.empty(len(runs.item))
    posterior, inverse = np.empty(len(nodes)), 1 / table
    for run in range(len(runs.weight)):
        condition(counted, run, table, weights, posterior)
        for at in range(runs.start[run], runs.start[run + 1]):
            s, wrong = runs.score[at], 2 * runs.item[at]
            total = level = right = 0.0
            if counts[runs.item[at]] and s * (1 - s) == 0:
                row = wrong + int(s)
                for k in range(len(nodes)):
                    rest = posterior[k] * inverse[row, k]
                    total, level = total + rest, level + rest * nodes[k]
                    right += rest * table[wrong + 1, k]
            else:
                for k in range(len(nodes)):
                    rest = posterior[k]
                    if counts[runs.item[at]]:
                        rest *= inverse[wrong, k] * (table[wrong, k] * inverse[wrong + 1, k]) ** s
                    total, level = total + rest, level + rest * nodes[k]
                    right += rest * table[wrong + 1, k]
            mastery[at], chance[at] = level / total, right / total
    return mastery, chance
