"""The M-step of every calibration: penalised Fisher scoring, one item at a time.

Each item maximises  Σₖ rₖ log P(θₖ) + (nₖ − rₖ) log(1 − P(θₖ)) + log prior  over the coordinates
of `coordinates.py`, given its expected right counts r and total counts n at the nodes θ.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ctm_stream.calibration.coordinates import bounds, free_columns
from ctm_stream.model.bank import LOGISTIC_MODELS, ModelName
from ctm_stream.model.curve import BY_LOCATION, BY_LOG_SLOPE, RIGHT, WRONG, trace_shape
from ctm_stream.numerics.arrays import Bools, Floats
from ctm_stream.numerics.jit import compiled

BY_LOWER, BY_UPPER = 4, 5
"""The rows that `trace` adds to those of `trace_shape`."""

_TINY = 1e-100
_RIDGE = 1e-9
_LONGEST_STEP = 1.5


class ItemFit(NamedTuple):
    coordinates: Floats
    """(items, 4)"""
    covariance: Floats
    """(items, 4, 4): the inverse of the counts' and the prior's information; 0 where fixed."""


def fit_items(
    right: Floats,
    total: Floats,
    nodes: Floats,
    start: Floats,
    model: ModelName,
    mean: ArrayLike = 0.0,
    precision: ArrayLike = 0.0,
    *,
    steps: int = 2,
    free: Bools | None = None,
    shapes: Floats | None = None,
) -> ItemFit:
    """Take up to `steps` steps from `start`, none of which lowers an item's objective.

    `right` and `total` are (items, nodes), and `nodes` are equally spaced values of θ. `mean` and
    `precision`, a Gaussian prior on the coordinates, and `free` broadcast to (items, 4). What is
    not free (by default, what the model fixes) stays as in `start`. See `log_prior` for `shapes`.
    """
    point = np.array(start, np.float64, order="C")
    moving = _spread(free_columns(model) if free is None else free, point, np.bool_)
    shared = model == "1pl" and bool(moving[:, 0].any())
    data = (
        np.ascontiguousarray(right, np.float64),
        np.ascontiguousarray(total, np.float64),
        np.ascontiguousarray(nodes, np.float64),
        model in LOGISTIC_MODELS,
        _spread(mean, point, np.float64),
        _spread(precision, point, np.float64),
        np.zeros((4, 3)) if shapes is None else shapes,
    )
    box = bounds(model)
    np.clip(point, box[0], box[1], out=point, where=moving)
    if shared:
        # One step on the slope that 1PL's items share, before each moves its own location.
        rows = moving[:, 0].copy()
        point[rows, 0] = point[rows, 0].mean()
        gradient, information = derivatives(point, *data)
        step = gradient[rows, 0].sum() / (information[rows, 0, 0].sum() + _RIDGE)
        point[rows, 0] = np.clip(point[rows, 0] + np.clip(step, -0.3, 0.3), *box[:, 0])
        moving[:, 0] = False
    return ItemFit(point, _climb(point, *data, moving, box, steps))


def _spread(values: ArrayLike, like: Floats, kind: type) -> Any:
    return np.array(np.broadcast_to(values, like.shape), kind, order="C")


@compiled(reorders=True)
def sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(-x))


@compiled(reorders=True)
def trace(u: Floats, nodes: Floats, logistic: bool, out: Floats) -> None:
    """Fill the six rows of `out` with P, 1 − P and P's derivative by each coordinate."""
    location = u[1] if logistic else sigmoid(u[1])
    trace_shape(math.exp(u[0]), location, nodes, logistic, out)
    guess, upper, slip = sigmoid(u[2]), sigmoid(u[3]), sigmoid(-u[3])
    lower, rise = guess * upper, sigmoid(-u[2]) * upper
    by_coordinate = rise if logistic else rise * location * (1 - location)
    for k in range(len(nodes)):
        p, rest = lower + rise * out[RIGHT, k], out[WRONG, k]
        out[RIGHT, k] = p + _TINY
        out[WRONG, k] = slip + rise * rest + _TINY
        out[BY_LOG_SLOPE, k] *= rise
        out[BY_LOCATION, k] *= by_coordinate
        out[BY_LOWER, k] = rise * guess * rest
        out[BY_UPPER, k] = p * slip


@compiled(reorders=True)
def log_prior(
    u: Floats, mean: Floats, precision: Floats, shapes: Floats, slope: Floats, bend: Floats
) -> float:
    """One item's log prior, up to a constant; fills its gradient and its curvature.

    Beside the Gaussian on each coordinate, row 0 of `shapes`, (m, τ, j), adds a Normal density on
    α, −τ(α − m)²/2 + j log α, and each other row, (A, B, 0), a Beta, A log σ(u) + B log σ(−u).
    """
    value = 0.0
    for c in range(4):
        gap = u[c] - mean[c]
        value -= 0.5 * precision[c] * gap * gap
        slope[c], bend[c] = -precision[c] * gap, precision[c]
        a, b = shapes[c, 0], shapes[c, 1]
        if a == 0 and b == 0:
            continue
        if c == 0:
            alpha = math.exp(u[0])
            value += shapes[0, 2] * u[0] - 0.5 * b * (alpha - a) ** 2
            slope[0] += shapes[0, 2] - b * (alpha - a) * alpha
            bend[0] += b * alpha * max(alpha, 2 * alpha - a)
        else:
            s = sigmoid(u[c])
            value += (a + b) * math.log(s) - b * u[c]
            slope[c] += a - (a + b) * s
            bend[c] += (a + b) * s * (1 - s)
    return value


@compiled(reorders=True)
def _accumulate(
    curve: Floats, right: Floats, total: Floats, bend: Floats, gradient: Floats, information: Floats
) -> None:
    """Add the counts' score to `gradient`; set `information` to theirs and the prior's."""
    g0 = g1 = g2 = g3 = h00 = h01 = h02 = h03 = h11 = h12 = h13 = h22 = h23 = h33 = 0.0
    for k in range(len(total)):
        p, q = curve[RIGHT, k], curve[WRONG, k]
        d0, d1 = curve[BY_LOG_SLOPE, k], curve[BY_LOCATION, k]
        d2, d3 = curve[BY_LOWER, k], curve[BY_UPPER, k]
        inverse = 1 / (p * q)
        score = (right[k] * q - max(total[k] - right[k], 0.0) * p) * inverse
        w = total[k] * inverse
        g0, g1, g2, g3 = g0 + score * d0, g1 + score * d1, g2 + score * d2, g3 + score * d3
        h00, h01, h02 = h00 + w * d0 * d0, h01 + w * d0 * d1, h02 + w * d0 * d2
        h03, h11, h12 = h03 + w * d0 * d3, h11 + w * d1 * d1, h12 + w * d1 * d2
        h13, h22, h23 = h13 + w * d1 * d3, h22 + w * d2 * d2, h23 + w * d2 * d3
        h33 += w * d3 * d3
    score4 = (g0, g1, g2, g3)
    square = (h00, h01, h02, h03, h01, h11, h12, h13, h02, h12, h22, h23, h03, h13, h23, h33)
    for a in range(4):
        gradient[a] += score4[a]
        for b in range(4):
            information[a, b] = square[4 * a + b]
        information[a, a] += bend[a]


@compiled(reorders=True)
def derivatives(
    point: Floats,
    right: Floats,
    total: Floats,
    nodes: Floats,
    logistic: bool,
    mean: Floats,
    precision: Floats,
    shapes: Floats,
) -> tuple[Floats, Floats]:
    """The objective's gradient, (items, 4), and its Fisher information, (items, 4, 4)."""
    gradient, information = np.empty((len(point), 4)), np.empty((len(point), 4, 4))
    curve, bend = np.empty((6, len(nodes))), np.empty(4)
    for i in range(len(point)):
        trace(point[i], nodes, logistic, curve)
        log_prior(point[i], mean[i], precision[i], shapes, gradient[i], bend)
        _accumulate(curve, right[i], total[i], bend, gradient[i], information[i])
    return gradient, information


@compiled(reorders=True)
def invert(information: Floats, free: Bools, damping: float, out: Floats) -> None:
    """Invert the free part of an information matrix by sweeping; the rest of `out` is 0."""
    size = len(free)
    for a in range(size):
        for b in range(size):
            out[a, b] = information[a, b] if free[a] and free[b] else 0.0
        if free[a]:
            out[a, a] = out[a, a] * (1 + _RIDGE) + _RIDGE + damping
    for c in range(size):
        if free[c]:
            pivot = 1 / out[c, c]
            out[c, c] = 1.0
            for b in range(size):
                out[c, b] *= pivot
            for a in range(size):
                if a != c:
                    factor = out[a, c]
                    out[a, c] = 0.0
                    for b in range(size):
                        out[a, b] -= factor * out[c, b]


@compiled(reorders=True)
def _improves(old: Floats, new: Floats, right: Floats, total: Floats, prior_gain: float) -> bool:
    """Whether the objective rose. A lower bound on each log settles most steps without one."""
    gain = prior_gain
    for k in range(len(total)):
        # log(y/x) ≥ 2(y − x)/(y + x) when y ≥ x, and ≥ (y − x)(y + x)/2xy otherwise.
        for side in range(2):
            x, y = old[side, k], new[side, k]
            count = total[k] - right[k] if side else right[k]
            gain += count * (y - x) * (2.0 if y >= x else y + x) / (y + x if y >= x else 2 * x * y)
    if gain >= 0:
        return True
    gain = prior_gain
    for k in range(len(total)):
        gain += right[k] * math.log(new[RIGHT, k] / old[RIGHT, k])
        gain += (total[k] - right[k]) * math.log(new[WRONG, k] / old[WRONG, k])
    return gain >= 0


@compiled(reorders=True)
def _climb(
    point: Floats,
    right: Floats,
    total: Floats,
    nodes: Floats,
    logistic: bool,
    mean: Floats,
    precision: Floats,
    shapes: Floats,
    free: Bools,
    box: Floats,
    steps: int,
) -> Floats:
    """Move `point` in place, and return the covariances where it ends."""
    covariance = np.empty((len(point), 4, 4))
    curve, trial_curve = np.empty((6, len(nodes))), np.empty((6, len(nodes)))
    gradient, bend, trial, slope = np.empty(4), np.empty(4), np.empty(4), np.empty(4)
    information, inverse, moving = np.empty((4, 4)), np.empty((4, 4)), np.empty(4, np.bool_)
    for i in range(len(point)):
        u, r, n, centre, pull = point[i], right[i], total[i], mean[i], precision[i]
        trace(u, nodes, logistic, curve)
        prior = log_prior(u, centre, pull, shapes, gradient, bend)
        _accumulate(curve, r, n, bend, gradient, information)
        taken, damping = 0, 0.0
        while taken < steps and damping < 1e12:
            for c in range(4):
                held = u[c] <= box[0, c] if gradient[c] < 0 else u[c] >= box[1, c]
                moving[c] = free[i, c] and not held
            invert(information, moving, damping, inverse)
            longest = promise = 0.0
            for a in range(4):
                step = 0.0
                for b in range(4):
                    step += inverse[a, b] * gradient[b]
                longest, promise = max(longest, abs(step)), promise + step * gradient[a]
                trial[a] = min(max(u[a] + step, box[0, a]), box[1, a]) if moving[a] else u[a]
            if promise < 1e-12:
                break
            if longest <= _LONGEST_STEP:
                trace(trial, nodes, logistic, trial_curve)
                trial_prior = log_prior(trial, centre, pull, shapes, slope, bend)
                if _improves(curve, trial_curve, r, n, trial_prior - prior):
                    for c in range(4):
                        u[c], gradient[c] = trial[c], slope[c]
                    curve, trial_curve, prior = trial_curve, curve, trial_prior
                    _accumulate(curve, r, n, bend, gradient, information)
                    taken, damping = taken + 1, 0.0
                    continue
            # Levenberg's damping, starting from about the information along the failed step.
            damping = max(4 * damping, 0.5 * promise / (longest * longest))
        invert(information, free[i], 0.0, covariance[i])
    return covariance
