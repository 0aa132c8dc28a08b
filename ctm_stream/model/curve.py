"""The four-parameter Cognitive Trait Model curve, on mastery θ in [0, 1]."""

import math

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from ctm_stream.model.arrays import Floats


@njit(cache=True, nogil=True)
def _log_sigmoid(x: float) -> float:
    return min(x, 0.0) - math.log1p(math.exp(-abs(x)))


@njit(cache=True, nogil=True)
def truncated_logistic(theta: float, alpha: float, beta: float) -> float:
    """T(θ), which rises from 0 at θ = 0 to 1 at θ = 1.

    The paper's equation 11, rearranged so that it neither overflows nor cancels:

        T = (1 − exp(−αθ)) / (1 − exp(−α)) · σ(α(θ − β)) / σ(α(1 − β))
    """
    ramp = math.expm1(-alpha * theta) / math.expm1(-alpha)
    return ramp * math.exp(_log_sigmoid(alpha * (theta - beta)) - _log_sigmoid(alpha * (1 - beta)))


@njit(cache=True, nogil=True)
def _curves(parameters: Floats, theta: Floats) -> Floats:
    out = np.empty((len(parameters), len(theta)))
    for i in range(len(parameters)):
        alpha, beta, gamma, delta = parameters[i]
        for k in range(len(theta)):
            out[i, k] = gamma + (delta - gamma) * truncated_logistic(theta[k], alpha, beta)
    return out


def curves(parameters: ArrayLike, theta: ArrayLike) -> Floats:
    """P(θ) = γ + (δ − γ) T(θ; α, β). Rows of (α, β, γ, δ) and K points give (items, K)."""
    return _curves(
        np.ascontiguousarray(parameters, np.float64).reshape(-1, 4),
        np.ascontiguousarray(theta, np.float64).reshape(-1),
    )


def midpoints(cells: int) -> Floats:
    """The centres of equal cells on [0, 1]."""
    return (np.arange(cells) + 0.5) / cells
