"""Where learners start, on the grid."""

from collections.abc import Iterable
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from ctm_stream.model.bank import Prior
from ctm_stream.model.curve import midpoints
from ctm_stream.model.filter.grid import FLOOR
from ctm_stream.model.filter.state import CELLS
from ctm_stream.numerics.arrays import Floats

_THETA = midpoints(CELLS)
_OUTLIERS = 0.005
_SCORES = np.linspace(-4, 4, 401)
_RANKS = np.array([NormalDist().cdf(score) for score in _SCORES])


def _normalised(log: Floats) -> Floats:
    cells = np.exp(log - log.max(-1, keepdims=True))
    return np.asarray(np.maximum(cells / cells.sum(-1, keepdims=True), FLOOR))


def beta_cells(first: ArrayLike, second: ArrayLike) -> Floats:
    """(..., 64): Beta densities at the cells' centres, each scaled to sum to 1."""
    first, second = np.asarray(first)[..., None], np.asarray(second)[..., None]
    return _normalised((first - 1) * np.log(_THETA) + (second - 1) * np.log1p(-_THETA))


def prior_cells(prior: Prior, half_range: float) -> Floats:
    """(64,): the same for a bank's prior, which may be normal."""
    if prior.kind == "beta":
        return beta_cells(prior.first, prior.second)
    return _normalised(-0.5 * (((2 * _THETA - 1) * half_range - prior.first) / prior.second) ** 2)


def with_outliers(cells: Floats) -> Floats:
    """The same with a few learners anywhere, so that a narrow population rules nobody out."""
    return cells * (1 - _OUTLIERS) + _OUTLIERS / CELLS


def ranks(cells: Floats) -> Floats:
    """The share of a population that lies below each cell's centre."""
    return np.asarray(np.cumsum(cells, -1) - cells / 2)


def normal_scores(cells: Floats) -> Floats:
    """Those ranks as quantiles of the standard normal distribution, within ±4."""
    return np.asarray(np.interp(ranks(cells), _RANKS, _SCORES))


def transfer_matrix(prior: Floats, correlation: float) -> Floats:
    """Row g: the start on a new skill at overall level g, by a Gaussian copula on the prior."""
    z = np.array([NormalDist().inv_cdf(rank) for rank in ranks(prior).clip(1e-9, 1 - 1e-9)])
    log = z**2 / 2 - (z - correlation * z[:, None]) ** 2 / (2 * (1 - correlation**2))
    rows = prior * np.exp(log - log.max(1, keepdims=True))
    return np.asarray(np.maximum(rows / rows.sum(1, keepdims=True), 1e-12))


def typical_population(populations: Iterable[Prior]) -> Prior | None:
    """The Beta with the mean and variance of these together: the start on a skill never seen."""
    betas = [(each.first, each.second) for each in populations if each.kind == "beta"]
    if not betas:
        return None
    first, second = np.array(betas).T
    means = first / (first + second)
    mean, variance = means.mean(), (means * (1 - means) / (first + second + 1)).mean() + means.var()
    shape = mean * (1 - mean) / variance - 1
    return Prior("beta", float(mean * shape), float((1 - mean) * shape))
