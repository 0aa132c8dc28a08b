"""The learners' distribution on a grid of equally spaced nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ctm_stream.model.bank import Bank, Prior
from ctm_stream.model.curve import midpoints
from ctm_stream.numerics.arrays import Bools, Floats

REACH = 6.0
"""A logistic model is integrated this many SDs either side of the mean, past ±R if need be."""
_LEAST_LOG_WEIGHT = -138.0


@dataclass(frozen=True)
class Population:
    """An exponential family on the nodes: weights ∝ exp(shape · statistics).

    Beta has the statistics log θ and log(1 − θ). Normal has x and −x²/2, with x = (2θ − 1)R.
    `shapes` is (groups, 2) throughout, with a row for each group of learners.
    """

    kind: str
    half_range: float
    nodes: Floats
    """On the scale of θ."""
    statistics: Floats
    """(2, nodes)"""
    points: Floats
    """The nodes on the model's own scale: θ again, or x in a logistic model."""

    @classmethod
    def of(cls, bank: Bank, count: int, priors: Sequence[Prior], reach: float = REACH) -> Self:
        """A grid that covers all of these distributions. Its kind is the first one's."""
        kind, nodes = priors[0].kind, midpoints(count)
        if kind == "normal" and bank.is_logistic:
            normal = [prior for prior in priors if prior.kind == kind]
            low = min(prior.first - reach * prior.second for prior in normal)
            high = max(prior.first + reach * prior.second for prior in normal)
            nodes = ((low + (high - low) * nodes) / bank.half_range + 1) / 2
        x = (2 * nodes - 1) * bank.half_range
        points = x if bank.is_logistic else nodes
        if kind == "beta":
            return cls("beta", bank.half_range, nodes, np.log([nodes, 1 - nodes]), points)
        return cls("normal", bank.half_range, nodes, np.array([x, -x * x / 2]), points)

    def shapes(self, priors: Sequence[Prior]) -> Floats:
        """A distribution of the other kind gives the shape that has its mean and SD."""
        first, second = np.transpose([(p.first, p.second) for p in map(self._of_kind, priors)])
        if self.kind == "beta":
            return np.column_stack([first - 1.0, second - 1.0])
        return np.column_stack([first / second**2, 1 / second**2])

    def _of_kind(self, prior: Prior) -> Prior:
        if prior.kind == self.kind:
            return prior
        (mean, sd), width = moments(prior), 2 * self.half_range
        if self.kind == "normal":
            return Prior("normal", (mean - 0.5) * width, sd * width)
        return beta_with(mean / width + 0.5, (sd / width) ** 2)

    def priors(self, shapes: Floats) -> list[Prior]:
        if self.kind == "beta":
            return [Prior("beta", first + 1, second + 1) for first, second in shapes.tolist()]
        return [Prior("normal", first / second, second**-0.5) for first, second in shapes.tolist()]

    def bounded(self, shapes: Floats) -> Floats:
        """The nearest shapes that are proper distributions, and ones that a bank may hold."""
        if self.kind == "beta":
            return np.clip(shapes, -0.8, 998)
        precision = np.clip(shapes[:, 1], 0.01, 100)
        reach = 2 * self.half_range * precision
        return np.column_stack([np.clip(shapes[:, 0], -reach, reach), precision])

    def log_weights(self, shapes: Floats) -> Floats:
        log = shapes @ self.statistics
        log -= log.max(1, keepdims=True)
        return np.asarray(log - np.log(np.exp(log).sum(1, keepdims=True)))

    def weights(self, shapes: Floats) -> Floats:
        """(groups, nodes), each row summing to 1."""
        return np.asarray(np.exp(np.maximum(self.log_weights(shapes), _LEAST_LOG_WEIGHT)))

    def scores(self, shapes: Floats) -> tuple[Floats, Floats]:
        """The log weights' derivatives by the shape, (groups, 2, nodes), and their covariance."""
        weights = self.weights(shapes)
        centred = self.statistics - (weights @ self.statistics.T)[:, :, None]
        return centred, (centred * weights[:, None]) @ centred.transpose(0, 2, 1)

    def derivatives(self, shapes: Floats, counts: Floats) -> tuple[Floats, Floats]:
        """The gradient of Σ counts · log weights for each group, and its information."""
        scores, covariance = self.scores(shapes)
        return np.einsum("gck,gk->gc", scores, counts), covariance * counts.sum(1)[:, None, None]

    def newton(self, gradient: Floats, information: Floats, sizes: Floats, free: Bools) -> Floats:
        """(groups, 2, 2): the inverse of the free information, damped where the step is long."""
        inverse = np.linalg.pinv(information * free[:, :, None] * free[:, None], hermitian=True)
        length = np.einsum("ga,gab,gb->g", gradient, inverse, gradient) / np.maximum(sizes, 1e-9)
        return np.asarray(inverse / (1 + 2 * np.sqrt(abs(length)))[:, None, None])

    def improved(self, shapes: Floats, counts: Floats, free: Bools) -> Floats:
        """One step toward the shapes that best fit the learners' counts at the nodes."""
        gradient, information = self.derivatives(shapes, counts)
        inverse = self.newton(gradient, information, counts.sum(1), free)
        moved = self.bounded(shapes + np.einsum("gab,gb->ga", inverse, gradient))
        return np.where(free, moved, shapes)


def moments(prior: Prior) -> tuple[float, float]:
    """The mean and SD."""
    if prior.kind == "normal":
        return prior.first, prior.second
    size = prior.first + prior.second
    mean = prior.first / size
    return mean, (mean * (1 - mean) / (size + 1)) ** 0.5


def pooled(priors: Sequence[Prior], sizes: Floats) -> Prior:
    """The one distribution that has the mean and SD of these groups taken together."""
    if len({*priors}) == 1:
        return priors[0]
    shares = (sizes + 1e-9) / (sizes + 1e-9).sum()
    means, sds = np.transpose([moments(prior) for prior in priors])
    mean = float(shares @ means)
    variance = float(shares @ (sds**2 + (means - mean) ** 2))
    if priors[0].kind == "normal":
        return Prior("normal", mean, variance**0.5)
    return beta_with(mean, variance)


def beta_with(mean: float, variance: float) -> Prior:
    """The Beta distribution with this mean and variance, or the nearest that a bank may hold."""
    mean = min(max(mean, 0.001), 0.999)
    size = min(max(mean * (1 - mean) / variance - 1, 0.4), 999.0)
    return Prior("beta", mean * size, (1 - mean) * size)
