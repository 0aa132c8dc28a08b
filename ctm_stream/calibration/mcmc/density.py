"""The items' log posterior and its gradient, with each learner's θ summed out on the grid.

The sampler's vector holds the free coordinates, two of them changed so that it needs fewer steps:

- A slope is x, where logit(α / 600) = centre + x √(1 + x²/4). That pulls in the long tails that a
  vague prior leaves on either side, and keeps α below 600.
- A lower asymptote gives way to (nearly) the log of the item's rate of failure. The data pin that
  rate down, which in the plain coordinates is a thin, curved ridge.
"""

import math
from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.coordinates import EDGE
from ctm_stream.calibration.mstep import derivatives, sigmoid, trace
from ctm_stream.calibration.static.design import Runs
from ctm_stream.calibration.static.estep import Table, chances, expect
from ctm_stream.calibration.static.problem import RIGHT_LEVEL, WRONG_LEVEL, Problem, log_priors
from ctm_stream.numerics.arrays import Bools, Floats, Ints
from ctm_stream.numerics.jit import compiled

_LOG_STEEPEST = math.log(600.0)
_LOG_FLATTEST = math.log(1e-8)
_SOFTNESS = 0.12


class Chart(NamedTuple):
    """What turns a vector into the items' coordinates."""

    nodes: Floats
    weights: Floats
    logistic: bool
    free: Bools
    mode: Floats
    """(items, 4): the posterior mode, which also holds the coordinates that are not sampled."""
    place: Ints
    """(items, 4): each free coordinate's place in the vector."""

    @classmethod
    def of(cls, problem: Problem, point: Floats) -> "Chart":
        free, sharers = problem.free[problem.items], problem.sharers[problem.items]
        label = np.where(sharers, -1, np.arange(free.size).reshape(free.shape))
        place = np.zeros(free.shape, np.int64)
        place[free] = np.unique(label[free], return_inverse=True)[1]
        grid = problem.population.nodes, problem.weights(point).mean(0), problem.logistic
        return cls(*grid, free, point[problem.items].copy(), place)

    @property
    def size(self) -> int:
        return int(self.place.max()) + 1

    def start(self, random: np.random.Generator) -> Floats:
        """The mode, moved by more than most posteriors' SDs."""
        bare = np.column_stack([self.mode[:, :2], np.tile([-EDGE, EDGE], (len(self.mode), 1))])
        failure = chances(bare, self.nodes, self.logistic)[::2] @ self.weights
        values = self.mode.copy()
        values[:, 0], values[:, 2] = 0, np.log(failure) - np.logaddexp(0, self.mode[:, 2])
        reach = np.array([0.5, 0.05 if self.logistic else 0.5, 0.15, 1.0])
        vector = np.zeros(self.size)
        vector[self.place[self.free]] = (values + reach * random.uniform(-1, 1, bare.shape))[
            self.free
        ]
        return vector

    def coordinates(self, vectors: Floats) -> Floats:
        """(..., items, 4) from vectors (..., size)."""
        points = [_unpack(*self, vector)[0] for vector in vectors.reshape(-1, self.size)]
        return np.reshape(points, (*vectors.shape[:-1], *self.mode.shape))


@compiled(reorders=True)
def _softplus(x: float) -> float:
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))


@compiled(reorders=True)
def _unpack(
    nodes: Floats,
    weights: Floats,
    logistic: bool,
    free: Bools,
    mode: Floats,
    place: Ints,
    vector: Floats,
) -> tuple[Floats, Floats, float]:
    """The coordinates, each item's terms of the chain rule, and the log Jacobian.

    The terms: d log α / dx and its log's derivative; then, with z = log(mean failure without
    asymptotes) − the vector's entry, dz by the two first coordinates, and d logit γ / dz and its
    log's derivative.
    """
    point, terms, log_jacobian = mode.copy(), np.zeros((len(mode), 6)), 0.0
    curve, bare, last_slope = np.empty((6, len(nodes))), np.array([0, 0, -EDGE, EDGE]), -1
    for i in range(len(point)):
        for c in range(4):
            if free[i, c]:
                point[i, c] = vector[place[i, c]]
        if free[i, 0]:
            x, log_share = point[i, 0], min(mode[i, 0] - _LOG_STEEPEST, -0.1)
            root = math.sqrt(1 + x * x / 4)
            bent = log_share - math.log1p(-math.exp(log_share)) + x * root
            pace = (1 + x * x / 2) / root
            point[i, 0], terms[i, 0] = _LOG_STEEPEST - _softplus(-bent), pace * sigmoid(-bent)
            if place[i, 0] != last_slope:  # A shared slope counts once.
                last_slope = place[i, 0]
                log_jacobian += math.log(pace) - _softplus(bent)
                terms[i, 1] = x / (1 + x * x / 2) - x / (4 + x * x) - pace * sigmoid(bent)
        if free[i, 2]:
            bare[0], bare[1] = point[i, 0], point[i, 1]
            trace(bare, nodes, logistic, curve)
            failure = by_slope = by_location = 0.0
            for k in range(len(nodes)):
                failure += weights[k] * curve[1, k]
                by_slope += weights[k] * curve[2, k]
                by_location += weights[k] * curve[3, k]
            # z is −log(1 − γ), but bent near 0 so that every real z gives a γ above 0.
            z = (math.log(failure) - point[i, 2]) / _SOFTNESS
            y, on = _SOFTNESS * _softplus(z), sigmoid(z)
            share = -math.expm1(-y)
            point[i, 2] = math.log(share) + y
            log_jacobian += math.log(on / share)
            terms[i, 2], terms[i, 3] = -by_slope / failure, -by_location / failure
            terms[i, 4], terms[i, 5] = on / share, (1 - on) / _SOFTNESS - on * (1 - share) / share
    return point, terms, log_jacobian


@compiled(reorders=True)
def log_density(
    start: Ints,
    item: Ints,
    score: Floats,
    weight: Floats,
    group: Ints,
    top: Ints,
    item_weight: Floats,
    priors: Floats,
    mean: Floats,
    precision: Floats,
    shapes: Floats,
    nodes: Floats,
    weights: Floats,
    logistic: bool,
    free: Bools,
    mode: Floats,
    place: Ints,
    vector: Floats,
) -> tuple[float, Floats]:
    """Takes the runs, prior and chart field by field: numba is slow to unpack tuples."""
    gradient = np.zeros(len(vector))
    point, terms, value = _unpack(nodes, weights, logistic, free, mode, place, vector)
    if point[:, 0].min() < _LOG_FLATTEST or not math.isfinite(value + point.sum()):
        return -np.inf, gradient
    table = Table(chances(point, nodes, logistic).reshape(len(point), 2, -1), top, item_weight)
    log_likelihood, counts, _ = expect(Runs(start, item, score, weight, group), table, priors)
    right, total = counts[:, RIGHT_LEVEL].copy(), counts[:, WRONG_LEVEL] + counts[:, RIGHT_LEVEL]
    pull, _ = derivatives(point, right, total, nodes, logistic, mean, precision, shapes)
    for i in range(len(point)):
        by_z = pull[i, 2] * terms[i, 4] + terms[i, 5]
        by_x = (pull[i, 0] + by_z * terms[i, 2]) * terms[i, 0] + terms[i, 1]
        for c, term in enumerate((by_x, pull[i, 1] + by_z * terms[i, 3], -by_z, pull[i, 3])):
            if free[i, c]:
                gradient[place[i, c]] += term
    return value + log_likelihood + log_priors(point, mean, precision, shapes, free).sum(), gradient
