"""The items' log posterior and its gradient, with each learner's θ summed out on the grid."""

import math
from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.mstep import derivatives, kernel
from ctm_stream.calibration.static.design import Runs
from ctm_stream.calibration.static.em import Problem, log_priors
from ctm_stream.calibration.static.estep import chances, expect
from ctm_stream.model.arrays import Bools, Floats, Ints

_LOG_STEEPEST = math.log(600.0)
_LOG_FLATTEST = math.log(1e-8)


class Target(NamedTuple):
    """The sampler's vector holds the free coordinates, with logit(α / 600) in place of log α."""

    runs: Runs
    nodes: Floats
    weights: Floats
    logistic: bool
    mean: Floats
    precision: Floats
    shapes: Floats
    free: Bools
    fixed: Floats
    """(items, 4): the coordinates that are not sampled."""
    place: Ints
    """(items, 4): each free coordinate's place in the vector."""
    slopes: Ints
    """The places that hold a slope."""

    @classmethod
    def of(cls, problem: Problem, point: Floats) -> "Target":
        free, sharers = problem.free[:-1], problem.sharers[:-1]
        label = np.where(sharers, -1, np.arange(free.size).reshape(free.shape))
        place = np.zeros(free.shape, np.int64)
        place[free] = np.unique(label[free], return_inverse=True)[1]
        grid = problem.population.nodes, problem.weights(point), problem.logistic
        slopes = np.unique(place[free[:, 0], 0])
        return cls(problem.runs, *grid, *problem.prior, free, point[:-1].copy(), place, slopes)

    def start(self) -> Floats:
        """The vector of the point that the target was made from."""
        vector = np.zeros(self.place.max() + 1)
        vector[self.place[self.free]] = self.fixed[self.free]
        log_share = np.minimum(vector[self.slopes] - _LOG_STEEPEST, -0.1)
        vector[self.slopes] = log_share - np.log(-np.expm1(log_share))
        return vector

    def scattered(self, random: np.random.Generator) -> Floats:
        """A chain's start: that vector, moved by more than most posteriors' SDs."""
        reach = np.full(self.free.shape, 1.0)
        reach[:, 0], reach[:, 1] = 0.5, 0.1 if self.logistic else 1.0
        vector = self.start()
        moves = np.zeros(len(vector))
        moves[self.place[self.free]] = reach[self.free]
        return vector + moves * random.uniform(-1, 1, len(vector))

    def coordinates(self, vectors: Floats) -> Floats:
        """(..., items, 4) from vectors (..., size)."""
        values = vectors.copy()
        values[..., self.slopes] = _LOG_STEEPEST - np.logaddexp(0, -values[..., self.slopes])
        return np.where(self.free, values[..., self.place], self.fixed)


@kernel
def log_density(
    start: Ints,
    item: Ints,
    score: Floats,
    weight: Floats,
    nodes: Floats,
    weights: Floats,
    logistic: bool,
    mean: Floats,
    precision: Floats,
    shapes: Floats,
    free: Bools,
    fixed: Floats,
    place: Ints,
    slopes: Ints,
    vector: Floats,
) -> tuple[float, Floats]:
    """Takes a `Target`'s fields one by one, since numba is slow to unpack a tuple on each call."""
    values, gradient, value = vector.copy(), np.zeros(len(vector)), 0.0
    for at in slopes:
        log_share = -np.logaddexp(0.0, -vector[at])
        values[at] = _LOG_STEEPEST + log_share
        value += log_share - vector[at]  # The log of d log α / d vector.
        if values[at] < _LOG_FLATTEST:
            return -np.inf, gradient
    point = fixed.copy()
    for i, c in np.ndindex(point.shape):
        if free[i, c]:
            point[i, c] = values[place[i, c]]

    table = chances(point, nodes, logistic)
    log_likelihood, counts, _ = expect(Runs(start, item, score, weight), table, weights)
    right, total = counts[1::2].copy(), counts[0::2] + counts[1::2]
    pull, _ = derivatives(point, right, total, nodes, logistic, mean, precision, shapes)
    for i, c in np.ndindex(point.shape):
        if free[i, c]:
            gradient[place[i, c]] += pull[i, c]
    for at in slopes:
        share = math.exp(values[at] - _LOG_STEEPEST)
        gradient[at] = gradient[at] * (1 - share) - share
    return value + log_likelihood + log_priors(point, mean, precision, shapes, free).sum(), gradient
