"""The unconstrained coordinates in which every estimator moves an item.

    column   CTM models     logistic models
    0        log α          log α, where α = 2Ra
    1        logit β        β = (b + R) / 2R
    2        logit(γ / δ)   logit(c / d)
    3        logit δ        logit d

Any point is a rising curve, and R plays no part. An asymptote at 0 or 1 is at ∓`EDGE`.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from ctm_stream.model.bank import LOGISTIC_MODELS, ModelName
from ctm_stream.model.logistic import from_logistic, to_logistic
from ctm_stream.numerics.arrays import Bools, Floats

EDGE = 40.0

_FREE: dict[ModelName, tuple[int, ...]] = {
    "1p": (1,),
    "2p": (0, 1),
    "3p": (0, 1, 2),
    "4p": (0, 1, 2, 3),
    "rasch": (1,),
    "1pl": (0, 1),
    "2pl": (0, 1),
    "3pl": (0, 1, 2),
    "3plu": (0, 1, 3),
    "4pl": (0, 1, 2, 3),
}


def free_columns(model: ModelName) -> Bools:
    """Which of the four coordinates the model estimates. 1PL's slope is one for all items."""
    return np.isin(np.arange(4), _FREE[model])


def bounds(model: ModelName) -> Floats:
    """(2, 4): the box that a fit stays in, so that even a flat prior gives finite values."""
    location = (-5.0, 6.0) if model in LOGISTIC_MODELS else (-12.0, 12.0)
    box = [(math.log(0.05), math.log(600)), location, (-14.0, 5.0), (-5.0, 14.0)]
    return np.ascontiguousarray(np.transpose(box))


def typical(model: ModelName, half_range: float = 4.0) -> Floats:
    """(4,): a middling item, with whatever the model fixes at its fixed value."""
    free = free_columns(model)
    logistic = model in LOGISTIC_MODELS
    slope = 2 * half_range if logistic else 10.0 if model == "1p" else 6.0
    lower, upper = (-1.7 if free[2] else -EDGE), (3.0 if free[3] else EDGE)
    return np.array([math.log(slope), 0.5 if logistic else 0.0, lower, upper])


def natural(coordinates: ArrayLike, model: ModelName, half_range: float = 4.0) -> Floats:
    """(..., 4) in the model's own terms: (α, β, γ, δ), or (a, b, c, d) if it is logistic."""
    u = np.asarray(coordinates, np.float64)
    slope, upper = np.exp(u[..., 0]), expit(u[..., 3])
    lower = np.where(u[..., 2] <= -EDGE, 0.0, upper * expit(u[..., 2]))
    if model in LOGISTIC_MODELS:
        slope, location = slope / (2 * half_range), (2 * u[..., 1] - 1) * half_range
    else:
        location = expit(u[..., 1])
    # A fixed slope such as 10 comes back as it was set, not as exp(log(10)).
    return np.stack([np.round(slope, 12), location, lower, upper], axis=-1)


def from_natural(values: ArrayLike, model: ModelName, half_range: float = 4.0) -> Floats:
    """The inverse of `natural`."""
    slope, location, lower, upper = np.moveaxis(np.asarray(values, np.float64), -1, 0)
    if model in LOGISTIC_MODELS:
        slope, location = 2 * half_range * slope, (location / half_range + 1) / 2
    else:
        location = _logit(location)
    share = lower / np.maximum(upper, 1e-300)
    return np.stack([np.log(slope), location, _logit(share), _logit(upper)], axis=-1)


def to_parameters(coordinates: Floats, model: ModelName) -> Floats:
    """(items, 4) rows of (α, β, γ, δ), as `curves` and `Item` take them, for any model."""
    values = natural(coordinates, model)
    if model in LOGISTIC_MODELS:
        return np.reshape([from_logistic(row, 4.0) for row in values.tolist()], (-1, 4))
    return values


def to_coordinates(parameters: ArrayLike, model: ModelName) -> Floats:
    """The inverse of `to_parameters`."""
    values: Floats = np.asarray(parameters, np.float64).reshape(-1, 4)
    if model in LOGISTIC_MODELS:
        values = np.reshape([to_logistic(row, 4.0) for row in values.tolist()], (-1, 4))
    return from_natural(values, model)


def _logit(share: Floats) -> Floats:
    return np.asarray(np.clip(logit(np.clip(share, 0, 1)), -EDGE, EDGE))
