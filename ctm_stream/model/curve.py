"""The item curve. Scoring, calibration and analysis all evaluate it here.

An item's chance of success is P = γ + (δ − γ) T, where T rises from 0 to 1. For a CTM item, T is
the logistic curve s(θ) = σ(α(θ − β)), cut to mastery θ in [0, 1] and stretched to fill it. That is
the paper's equation 11, written here in a form that neither overflows nor cancels:

    T = U / (U + D·E),   U = 1 − exp(−αθ),   D = 1 − exp(−α(1 − θ)),   E = exp(−αθ) s(1) / s(0)

A logistic item (a, b, c, d) is the same with nothing cut: U = D = 1 and E = exp(−a(x − b)).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ctm_stream.numerics.arrays import Floats
from ctm_stream.numerics.jit import compiled, inlined

RIGHT, WRONG, BY_LOG_SLOPE, BY_LOCATION = range(4)
"""The rows that `trace_shape` fills."""

_LARGEST_EXPONENT = 700.0
_ITEMS_AT_ONCE = 4096


class _Shape(NamedTuple):
    """What T needs of an item, whatever the point."""

    slope: float
    location: float
    log_odds: float
    """log E at 0."""
    cut_below: float
    """s(0), which is 0 for a logistic item."""
    cut_above: float
    """1 − s(1), likewise."""
    span: float
    """s(1) − s(0)."""
    ramp: float
    """U at θ = 1."""


@inlined
def _log_sigmoid(x: float) -> float:
    return min(x, 0.0) - math.log1p(math.exp(-abs(x)))


@inlined
def _shape(slope: float, location: float, logistic: bool) -> _Shape:
    if logistic:
        return _Shape(slope, location, slope * location, 0.0, 0.0, 1.0, 1.0)
    at_0, at_1 = -slope * location, slope * (1 - location)
    log_0, log_1, ramp = _log_sigmoid(at_0), _log_sigmoid(at_1), -math.expm1(-slope)
    span = ramp * math.exp(log_1 + log_0 - at_0)
    cuts = math.exp(log_0), math.exp(log_1 - at_1)
    return _Shape(slope, location, log_1 - log_0, cuts[0], cuts[1], span, ramp)


@inlined
def _ramps(shape: _Shape, x: float, logistic: bool) -> tuple[float, float]:
    """U and D."""
    if logistic:
        return 1.0, 1.0
    return -math.expm1(-shape.slope * x), -math.expm1(-shape.slope * (1 - x))


@inlined
def _odds(shape: _Shape, x: float) -> float:
    """E."""
    exponent = shape.log_odds - shape.slope * x
    return math.exp(min(max(exponent, -_LARGEST_EXPONENT), _LARGEST_EXPONENT))


@inlined
def _shares(up: float, down: float, odds: float) -> tuple[float, float, float]:
    """T, 1 − T, and E / (U + D·E)², which is a factor of their derivatives."""
    scale = 1 / (up + down * odds)
    return up * scale, down * (odds * scale), (odds * scale) * scale


@compiled()
def curve_at(item: Floats, x: float, logistic: bool) -> tuple[float, float, float, float]:
    """P, 1 − P, P′ and P″ at x.

    `item` is (α, β, γ, δ) and x is mastery or, if `logistic`, (a, b, c, d) and any real ability.
    """
    return _curve_at(_shape(item[0], item[1], logistic), item[2], item[3], x, logistic)


@inlined
def _curve_at(
    shape: _Shape, lower: float, upper: float, x: float, logistic: bool
) -> tuple[float, float, float, float]:
    up, down = _ramps(shape, x, logistic)
    share, rest, factor = _shares(up, down, _odds(shape, x))
    rise = upper - lower
    rate = rise * shape.slope * shape.ramp * factor
    turn = -math.tanh(shape.slope * (x - shape.location) / 2)
    return lower + rise * share, 1 - upper + rise * rest, rate, rate * shape.slope * turn


@compiled(allocates=False)
def trace_shape(slope: float, location: float, nodes: Floats, logistic: bool, out: Floats) -> None:
    """Fill four rows of `out` with T, 1 − T, ∂T/∂(log α) and ∂T/∂β, at equally spaced nodes.

    Calibration spends much of its time here. Equal spacing makes U, D and E geometric series, so
    a node costs no exponential.
    """
    shape, last = _shape(slope, location, logistic), len(nodes) - 1
    spacing = (nodes[last] - nodes[0]) / max(last, 1)
    ratio, gain = math.exp(-slope * spacing), -math.expm1(-slope * spacing)
    ups, downs, odds = out[RIGHT], out[WRONG], out[BY_LOCATION]
    up, down = _ramps(shape, nodes[0], logistic)[0], _ramps(shape, nodes[last], logistic)[1]
    term = _odds(shape, nodes[0])
    for k in range(last + 1):
        ups[k], downs[last - k], odds[k] = up, down, term
        up, down, term = up * ratio + gain, down * ratio + gain, term * ratio
    if abs(shape.log_odds - slope * nodes[0]) + slope * spacing * last > _LARGEST_EXPONENT:
        for k in range(last + 1):  # The series would leave the range of a float.
            odds[k] = _odds(shape, nodes[k])

    pivot = location * (1 - shape.cut_below) + (1 - location) * shape.cut_above
    cut = 0.0 if logistic else 1.0
    for k in range(last + 1):
        x, up, down = nodes[k], ups[k], downs[k]
        share, rest, factor = _shares(up, down, odds[k])
        ramps = x * (1 - up) * down - (1 - x) * (1 - down) * up
        ups[k], downs[k] = share, rest
        out[BY_LOG_SLOPE, k] = slope * (share * rest * (x - pivot) + cut * factor * ramps)
        odds[k] = -slope * shape.span * share * rest


@compiled()
def _curve_table(items: Floats, points: Floats, logistic: bool) -> Floats:
    out = np.empty((4, len(items), points.shape[1]))
    for i in range(len(items)):
        slope, location, lower, upper = items[i]
        shape = _shape(slope, location, logistic)
        for k, x in enumerate(points[i if len(points) > 1 else 0]):
            found = _curve_at(shape, lower, upper, x, logistic)
            out[0, i, k], out[1, i, k], out[2, i, k], out[3, i, k] = found
    return out


def curve_table(items: ArrayLike, points: ArrayLike, logistic: bool = False) -> Floats:
    """`curve_at` as (4, items, K), at K points for all items or at (items, K) of their own."""
    rows = np.ascontiguousarray(items, np.float64).reshape(-1, 4)
    at = np.atleast_2d(np.ascontiguousarray(points, np.float64))
    if at.ndim > 2 or len(at) not in (1, len(rows)):
        raise ValueError(f"Points of shape {at.shape} do not suit {len(rows)} items.")
    return _curve_table(rows, at, logistic)


def curves(parameters: ArrayLike, theta: ArrayLike) -> Floats:
    """(items, K): P alone, from rows of (α, β, γ, δ) and K values of mastery."""
    rows = np.ascontiguousarray(parameters, np.float64).reshape(-1, 4)
    out = np.empty((len(rows), np.size(theta)))
    for first in range(0, len(rows), _ITEMS_AT_ONCE):
        part = slice(first, first + _ITEMS_AT_ONCE)
        out[part] = curve_table(rows[part], np.ravel(theta))[RIGHT]
    return out


@compiled()
def log_odds(slope: float, location: float, points: Floats, logistic: bool) -> Floats:
    """log(T / (1 − T)) at points inside the scale. The location only adds a constant to it."""
    shape, out = _shape(slope, location, logistic), np.empty(len(points))
    for k, x in enumerate(points):
        up, down = _ramps(shape, x, logistic)
        out[k] = math.log(up / down) + slope * x - shape.log_odds
    return out


def midpoints(cells: int) -> Floats:
    """The centres of equal cells on [0, 1]."""
    return (np.arange(cells) + 0.5) / cells
