"""The four-parameter Cognitive Trait Model curve, on mastery θ in [0, 1]."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ctm_stream.numerics.arrays import Floats
from ctm_stream.numerics.jit import compiled


@compiled()
def _log_sigmoid(x: float) -> float:
    return min(x, 0.0) - math.log1p(math.exp(-abs(x)))


@compiled()
def truncated_logistic(theta: float, alpha: float, beta: float) -> float:
    """T(θ), which rises from 0 at θ = 0 to 1 at θ = 1.

    The paper's equation 11, rearranged so that it neither overflows nor cancels:

        T = (1 − exp(−αθ)) / (1 − exp(−α)) · σ(α(θ − β)) / σ(α(1 − β))
    """
    ramp = math.expm1(-alpha * theta) / math.expm1(-alpha)
    return ramp * math.exp(_log_sigmoid(alpha * (theta - beta)) - _log_sigmoid(alpha * (1 - beta)))


@compiled()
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


@compiled()
def curve_at(item: Floats, x: float, logistic: bool) -> tuple[float, float, float, float]:
    """P, 1 − P, P′ and P″ at x, each without cancellation.

    `item` is (α, β, γ, δ) and x is mastery or, if `logistic`, (a, b, c, d) and any real ability.
    """
    slope, location, lower, upper = item[0], item[1], item[2], item[3]
    z = slope * (x - location)
    if logistic:
        small = math.exp(-abs(z))
        share, rest = (1.0, small) if z >= 0 else (small, 1.0)
        share, rest = share / (1 + small), rest / (1 + small)
        rate, turn = slope * share * rest, rest - share
    else:
        up = _log_sigmoid(z)
        below = math.exp(up - _log_sigmoid(slope * (1 - location)))
        above = math.exp(up - z - _log_sigmoid(slope * location))
        whole = math.expm1(-slope)
        share = math.expm1(-slope * x) / whole * below
        rest = math.expm1(-slope * (1 - x)) / whole * above
        rate, turn = -slope / whole * below * above, -math.tanh(z / 2)
    rise = upper - lower
    return lower + rise * share, 1 - upper + rise * rest, rise * rate, rise * rate * slope * turn


@compiled()
def _curve_table(items: Floats, points: Floats, logistic: bool) -> Floats:
    out = np.empty((4, len(items), points.shape[1]))
    for i in range(len(items)):
        for k, x in enumerate(points[i if len(points) > 1 else 0]):
            out[0, i, k], out[1, i, k], out[2, i, k], out[3, i, k] = curve_at(items[i], x, logistic)
    return out


def curve_table(items: ArrayLike, points: ArrayLike, logistic: bool = False) -> Floats:
    """`curve_at` as (4, items, K), at K points for all items or at (items, K) of their own."""
    rows = np.ascontiguousarray(items, np.float64).reshape(-1, 4)
    at = np.atleast_2d(np.ascontiguousarray(points, np.float64))
    if at.ndim > 2 or len(at) not in (1, len(rows)):
        raise ValueError(f"Points of shape {at.shape} do not suit {len(rows)} items.")
    return _curve_table(rows, at, logistic)
