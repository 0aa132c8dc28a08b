"""Where learners start, on the grid."""

from statistics import NormalDist

import numpy as np

from ctm_stream.model.bank import Prior
from ctm_stream.model.curve import midpoints
from ctm_stream.model.filter.grid import FLOOR
from ctm_stream.model.filter.state import CELLS
from ctm_stream.numerics.arrays import Floats


def prior_cells(prior: Prior, half_range: float) -> Floats:
    """The prior's density at the cells' centres, scaled to sum to 1."""
    theta = midpoints(CELLS)
    if prior.kind == "beta":
        log = (prior.first - 1) * np.log(theta) + (prior.second - 1) * np.log1p(-theta)
    else:
        log = -0.5 * (((2 * theta - 1) * half_range - prior.first) / prior.second) ** 2
    cells = np.exp(log - log.max())
    return np.asarray(np.maximum(cells / cells.sum(), FLOOR))


def transfer_matrix(prior: Floats, correlation: float) -> Floats:
    """Row g: the start on a new skill at overall level g, by a Gaussian copula on the prior."""
    ranks = np.clip(np.cumsum(prior) - prior / 2, 1e-9, 1 - 1e-9)
    z = np.array([NormalDist().inv_cdf(rank) for rank in ranks])
    log = z**2 / 2 - (z - correlation * z[:, None]) ** 2 / (2 * (1 - correlation**2))
    rows = prior * np.exp(log - log.max(1, keepdims=True))
    return np.asarray(np.maximum(rows / rows.sum(1, keepdims=True), 1e-12))
