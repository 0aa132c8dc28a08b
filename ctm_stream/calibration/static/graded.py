"""Items with ordered levels, in the coordinates that a static fit moves them in.

A graded item's row has the four columns of `coordinates.py`, then the log of each gap between
neighbouring steps, so that any point keeps the steps in order. Its location is the mean of its
steps, and it has no asymptotes: nobody guesses a rubric.

A CTM step's β is 2σ(v) − ½, where v is its coordinate. It may lie outside [0, 1] because a rubric's
outer levels can be rarer than any β inside allows, and the slope would steepen to make up for that.
"""

import math

import numpy as np
from scipy.special import expit

from ctm_stream.calibration.coordinates import natural
from ctm_stream.calibration.mstep import BY_LOWER, BY_UPPER, sigmoid, trace
from ctm_stream.model.bank import LOGISTIC_MODELS, ModelName
from ctm_stream.model.curve import BY_LOCATION, BY_LOG_SLOPE, RIGHT, WRONG, trace_shape
from ctm_stream.model.levels import between
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.numerics.jit import compiled

SLOPE, LOCATION, LOWER, UPPER, FIRST_GAP = range(5)
GAP_BOUNDS = -10.0, 2.0
GAP_PRECISION = 1 / 1.5**2
"""Of the Normal prior on a log gap. It matters only for a level that hardly anyone reached."""

_LEAST_CHANCE = 1e-100


def usual_gap(logistic: bool) -> float:
    """The log gap at which its prior is centred: 1 in b, or about 0.2 in β."""
    return math.log(1 / 8 if logistic else 0.4)


def own_values(point: Floats, top: Ints, model: ModelName, half_range: float) -> Floats:
    """(items, 4 + most steps): the model's four parameters, then each step's location."""
    most = point.shape[1] - FIRST_GAP + 1
    real = np.arange(most) < top[:, None]
    gaps = np.exp(point[:, FIRST_GAP:]) * real[:, 1:]
    offsets = np.concatenate([np.zeros((len(point), 1)), gaps.cumsum(1)], axis=1)
    places = offsets + (point[:, LOCATION] - (offsets * real).sum(1) / top)[:, None]
    if model in LOGISTIC_MODELS:
        steps = (2 * places - 1) * half_range
    else:
        steps = np.where(top[:, None] > 1, 2 * expit(places) - 0.5, expit(places))
    values = natural(point[:, :FIRST_GAP], model, half_range)
    values[:, LOCATION] = (steps * real).sum(1) / top
    return np.concatenate([values, steps], axis=1)


@compiled(reorders=True, allocates=False)
def _trace_step(step: Floats, nodes: Floats, logistic: bool, out: Floats) -> None:
    """As `mstep.trace`, for one step of a graded item."""
    location, rate = step[LOCATION], 1.0
    if not logistic:
        share = sigmoid(step[LOCATION])
        location, rate = 2 * share - 0.5, 2 * share * (1 - share)
    trace_shape(math.exp(step[SLOPE]), location, nodes, logistic, out)
    for k in range(len(nodes)):
        out[BY_LOCATION, k] *= rate
        out[BY_LOWER, k] = out[BY_UPPER, k] = 0.0


@compiled(reorders=True)
def trace_levels(
    point: Floats, top: Ints, levels: int, nodes: Floats, logistic: bool
) -> tuple[Floats, Floats]:
    """Each level's chance, and the derivatives of its log by each coordinate.

    They are (items, levels, nodes) and (items, levels, columns, nodes), and 0 above an item's top.
    """
    count, width = len(nodes), point.shape[1]
    chance = np.zeros((len(point), levels, count))
    scores = np.zeros((len(point), levels, width, count))
    curve, below, step = np.empty((6, count)), np.empty((2, count)), np.empty(FIRST_GAP)
    for i in range(len(point)):
        steps = top[i]
        for c in range(FIRST_GAP):
            step[c] = point[i, c]
        for g in range(steps - 1):
            step[LOCATION] -= math.exp(point[i, FIRST_GAP + g]) * (steps - 1 - g) / steps
        for k in range(count):
            below[RIGHT, k], below[WRONG, k] = 1.0, 0.0
        for level in range(steps):
            if steps == 1:
                trace(step, nodes, logistic, curve)
            else:
                _trace_step(step, nodes, logistic, curve)
            for k in range(count):
                reached, missed = curve[RIGHT, k], curve[WRONG, k]
                chance[i, level, k] = between(below[RIGHT, k], below[WRONG, k], reached, missed)
                below[RIGHT, k], below[WRONG, k] = reached, missed
            # What raises this step's curve moves chance from this level to the next.
            for c in range(FIRST_GAP + steps - 1):
                row, factor = BY_LOG_SLOPE + c, 1.0
                if c >= FIRST_GAP:
                    g = c - FIRST_GAP
                    row = BY_LOCATION
                    factor = math.exp(point[i, c]) * ((g < level) - (steps - 1 - g) / steps)
                for k in range(count):
                    scores[i, level, c, k] -= factor * curve[row, k]
                    scores[i, level + 1, c, k] += factor * curve[row, k]
            if level + 1 < steps:
                step[LOCATION] += math.exp(point[i, FIRST_GAP + level])
        for k in range(count):
            chance[i, steps, k] = below[RIGHT, k]
        for level in range(steps + 1):
            for c in range(width):
                for k in range(count):
                    scores[i, level, c, k] /= max(chance[i, level, k], _LEAST_CHANCE)
    return chance, scores


def derivatives(
    point: Floats, top: Ints, counts: Floats, nodes: Floats, logistic: bool
) -> tuple[Floats, Floats]:
    """The gradient of Σ counts · log chance, and its Fisher information, for each item."""
    chance, scores = trace_levels(point, top, counts.shape[1], nodes, logistic)
    scores = scores.transpose(0, 2, 1, 3).reshape(*point.shape, -1)
    expected = (counts.sum(1, keepdims=True) * chance).reshape(len(point), 1, -1)
    gradient = scores @ counts.reshape(len(point), -1, 1)
    return gradient[:, :, 0], (scores * expected) @ scores.transpose(0, 2, 1)
