"""Logistic items, P = c + (d − c) σ(a(x − b)), as the CTM items that they are on [−R, R]."""

import math
from typing import TypeAlias

Four: TypeAlias = tuple[float, float, float, float]


def _sigmoid(x: float) -> float:
    return math.exp(min(x, 0.0)) / (1 + math.exp(-abs(x)))


def _ends(a: float, b: float, half_range: float) -> tuple[float, float]:
    return _sigmoid(a * (-half_range - b)), _sigmoid(a * (half_range - b))


def from_logistic(parameters: Four, half_range: float) -> Four:
    """(a, b, c, d) as (α, β, γ, δ): α = 2Ra, β = (b + R) / 2R, γ = P(−R) and δ = P(R)."""
    a, b, c, d = parameters
    gamma, delta = (min(c + (d - c) * end, d) for end in _ends(a, b, half_range))
    return 2 * half_range * a, (b + half_range) / (2 * half_range), gamma, delta


def to_logistic(parameters: Four, half_range: float) -> Four:
    """The inverse, up to rounding. A CTM item that no logistic one gave has c < 0 or d > 1."""
    alpha, beta, gamma, delta = parameters
    a, b = alpha / (2 * half_range), (2 * beta - 1) * half_range
    low, high = _ends(a, b, half_range)
    if high == low:  # Flat over the whole range, so the far asymptote has left no trace.
        return (a, b, gamma, 1.0) if b > 0 else (a, b, 0.0, delta)
    rise = (delta - gamma) / (high - low)
    c, d = gamma - rise * low, delta + rise * (1 - high)
    return a, b, 0.0 if abs(c) < 1e-9 else c, 1.0 if abs(1 - d) < 1e-9 else d
