"""The learners' distribution on a grid of equally spaced nodes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ctm_stream.model.bank import Bank, Prior
from ctm_stream.model.curve import midpoints
from ctm_stream.numerics.arrays import Bools, Floats

REACH = 6.0
"""A logistic model is integrated this many SDs either side of the mean, past ±R if need be."""


@dataclass(frozen=True)
class Population:
    """An exponential family on the nodes: weights ∝ exp(shape · statistics).

    Beta has the statistics log θ and log(1 − θ). Normal has x and −x²/2, with x = (2θ − 1)R.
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
    def of(cls, bank: Bank, count: int, prior: Prior | None = None, reach: float = REACH) -> Self:
        prior, nodes = prior or bank.prior, midpoints(count)
        if prior.kind == "normal" and bank.is_logistic:
            nodes = (
                (prior.first + (2 * nodes - 1) * reach * prior.second) / bank.half_range + 1
            ) / 2
        x = (2 * nodes - 1) * bank.half_range
        points = x if bank.is_logistic else nodes
        if prior.kind == "beta":
            return cls("beta", bank.half_range, nodes, np.log([nodes, 1 - nodes]), points)
        return cls("normal", bank.half_range, nodes, np.array([x, -x * x / 2]), points)

    def shape(self, prior: Prior) -> Floats:
        if self.kind == "beta":
            return np.array([prior.first - 1, prior.second - 1])
        return np.asarray(np.array([prior.first, 1]) / prior.second**2)

    def prior(self, shape: Floats) -> Prior:
        first, second = self.bounded(shape).tolist()
        if self.kind == "beta":
            return Prior("beta", first + 1, second + 1)
        return Prior("normal", first / second, second**-0.5)

    def bounded(self, shape: Floats) -> Floats:
        """The nearest shape that is a proper distribution, and one that a bank may hold."""
        if self.kind == "beta":
            return np.clip(shape, -0.8, 200)
        precision = np.clip(shape[1], 0.01, 100)
        reach = 2 * self.half_range * precision
        return np.array([np.clip(shape[0], -reach, reach), precision])

    def weights(self, shape: Floats) -> Floats:
        log = shape @ self.statistics
        weights = np.exp(log - log.max())
        return np.asarray(weights / weights.sum())

    def scores(self, shape: Floats) -> tuple[Floats, Floats]:
        """The log weights' derivatives by the shape, (2, nodes), and their covariance."""
        weights = self.weights(shape)
        centred = self.statistics - (self.statistics @ weights)[:, None]
        return centred, (centred * weights) @ centred.T

    def improved(self, shape: Floats, counts: Floats, free: Bools) -> Floats:
        """A damped Newton step toward the shape that best fits learners' counts at the nodes."""
        scores, information = self.scores(shape)
        gradient = scores[free] @ counts / counts.sum()
        step = np.zeros(2)
        step[free] = np.linalg.lstsq(information[np.ix_(free, free)], gradient)[0]
        return self.bounded(shape + step / (1 + 2 * np.sqrt(abs(step[free] @ gradient))))
