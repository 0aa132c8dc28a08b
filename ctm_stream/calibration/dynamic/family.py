"""The family of curves in which items are estimated, and the way from it to the bank's own.

On the absolute scale an easy item is a concave curve and a hard one convex, and the CTM's four
parameters all change on the way from one to the other. A normal prior on them cannot say that items
differ mainly in difficulty. So 4P items are estimated as logistic curves in logit θ, where it can,
and the bank gets the nearest CTM curve to each.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from ctm_stream.calibration.coordinates import free_columns, natural, to_coordinates, typical
from ctm_stream.calibration.mstep import fit_items
from ctm_stream.calibration.static.estep import chances
from ctm_stream.model.bank import LOGISTIC_MODELS, ModelName
from ctm_stream.model.curve import curves, midpoints
from ctm_stream.model.filter.state import COARSE
from ctm_stream.numerics.arrays import Floats

NODES = midpoints(COARSE)
_HALF_RANGE = 4.3
"""In logit θ, `NODES` stand for equal steps between ± this."""
_PLACES = (logit(NODES) / _HALF_RANGE + 1) / 2
_TO_LOGIT_NODES = np.maximum(1 - np.abs(_PLACES[:, None] - NODES) * COARSE, 0)
"""Shares out each cell of θ between the two nearest nodes of logit θ."""

_DIAGONAL_CTM = np.array([math.log(4.0), 0.0, -3.0, 3.0])
_DIAGONAL_LOGISTIC = np.array([math.log(1.2 * 2 * _HALF_RANGE), 0.5, -4.0, 4.0])
"""Middling items on the absolute scale, in coordinates: each is passed with about chance θ."""
_MATCHED_ANSWERS = 2000
"""A curve is matched as if by so many answers, against a weak prior that keeps it off the edges."""


@dataclass(frozen=True)
class Family:
    bank_model: ModelName
    in_logits: bool
    usual: Floats
    """(4,): a middling item."""

    @classmethod
    def of(cls, model: ModelName, *, absolute: bool) -> "Family":
        if absolute and model == "4p":
            return cls(model, True, _DIAGONAL_LOGISTIC)
        usual = np.where(free_columns(model) & absolute, _DIAGONAL_CTM, typical(model))
        return cls(model, False, usual)

    @property
    def model(self) -> ModelName:
        """Whose coordinates the estimates are in."""
        return "4pl" if self.in_logits else self.bank_model

    def at_nodes(self, counts: Floats) -> Floats:
        """Counts over the 32 cells of θ, as counts at the M-step's nodes."""
        return counts @ _TO_LOGIT_NODES if self.in_logits else counts

    def curves(self, point: Floats, theta: Floats) -> Floats:
        """(items, len(theta)): the chance of success at equally spaced values of θ."""
        if not self.in_logits:
            return chances(point, theta, self.model in LOGISTIC_MODELS)[1::2]
        a, b, c, d = natural(point, "4pl", _HALF_RANGE).T[:, :, None]
        return np.asarray(c + (d - c) / (1 + np.exp(np.minimum(a * (b - logit(theta)), 50))))

    def from_parameters(self, parameters: Floats) -> Floats:
        """The points of items that are given as rows of (α, β, γ, δ)."""
        if not self.in_logits:
            point = to_coordinates(parameters, self.model)
            return np.where(free_columns(self.model), point, self.usual)
        curve = curves(parameters, NODES)
        start = np.tile(self.usual, (len(curve), 1))
        start[:, 1] -= logit(curve.mean(1).clip(0.02, 0.98)) / (2 * _HALF_RANGE)
        total = np.full_like(curve, _MATCHED_ANSWERS / COARSE)
        counts = self.at_nodes(curve * total), self.at_nodes(total)
        return fit_items(*counts, NODES, start, "4pl", start, 1.0, steps=12).coordinates

    def to_bank(self, point: Floats, levels: Floats) -> Floats:
        """The points in the bank's own coordinates, matched most closely where `levels` is high."""
        if not self.in_logits:
            return point
        curve, total = self.curves(point, NODES), levels * _MATCHED_ANSWERS
        start = np.tile(_DIAGONAL_CTM, (len(curve), 1))
        start[:, 1] = 6 * (0.5 - curve.mean(1))
        return fit_items(curve * total, total, NODES, start, "4p", start, 0.3, steps=15).coordinates
