"""Each item's own read-out weights, fitted to what the shared read-out leaves unexplained.

One item follows on from the answer before it, and another owes nothing to it. The weights take one
Newton step from zero, under a normal prior whose spread is the likeliest one for the log. Where
items do not differ in this way, that spread is none.
"""

import numpy as np

from ctm_stream.calibration.static.screen import ENOUGH_ANSWERS
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.numerics.jit import compiled

_LEVEL_PRECISION = 20.0
_PRECISIONS = np.geomspace(30, 30_000, 25)
_LEAST_SPREAD = 0.03
_LEAST_VARIANCE = 0.1
"""Added in every direction before whitening, which would otherwise magnify noise."""


@compiled(allocates=False)
def _add_up(
    x: Floats, chance: Floats, score: Floats, slot: Ints, gradient: Floats, information: Floats
) -> None:
    """The log-likelihood's gradient and information for each slot. Rows of slot −1 are left out."""
    for row in range(len(x)):
        own = slot[row]
        if own < 0:
            continue
        for a in range(x.shape[1]):
            gradient[own, a] += (score[row] - chance[row]) * x[row, a]
            weight = (chance[row] * (1 - chance[row]) + 1e-6) * x[row, a]
            for b in range(x.shape[1]):
                information[own, a, b] += weight * x[row, b]


def _whitening(x: Floats) -> Floats:
    """A matrix that takes the features to nearly uncorrelated ones of unit variance."""
    covariance = np.cov(x, rowvar=False, bias=True)
    spread = np.maximum(np.sqrt(covariance.diagonal()), _LEAST_SPREAD)
    variances, axes = np.linalg.eigh(covariance / np.outer(spread, spread))
    return np.asarray(axes / np.sqrt(variances + _LEAST_VARIANCE) / spread[:, None])


def _shrunk(gradient: Floats, information: Floats) -> Floats:
    """Posterior means, under the one precision for all that has the highest marginal likelihood."""
    sizes, axes = np.linalg.eigh(information)
    along = np.einsum("iab,ia->ib", axes, gradient)
    evidence = [(along**2 / (sizes + each) - np.log1p(sizes / each)).sum() for each in _PRECISIONS]
    if max(evidence) <= 0:
        return np.zeros_like(gradient)
    precision = _PRECISIONS[np.argmax(evidence)]
    return np.asarray(np.einsum("iab,ib->ia", axes, along / (sizes + precision)))


def fit_item_weights(x: Floats, chance: Floats, score: Floats, item: Ints) -> tuple[Ints, Floats]:
    """The items with enough answers, and their weights on the columns of `x`, whose first is 1."""
    enough = np.bincount(item) >= ENOUGH_ANSWERS
    slot, width = np.where(enough, enough.cumsum() - 1, -1)[item], x.shape[1]
    gradient, information = np.zeros((enough.sum(), width)), np.zeros((enough.sum(), width, width))
    _add_up(x, chance, score, slot, gradient, information)

    # An item's curve was fitted to these answers, so its residuals sum to nearly nothing, which
    # would pass for evidence that items do not differ. Slopes are therefore judged within items.
    total, weight, cross = gradient[:, 0], information[:, 0, 0], information[:, 0, 1:]
    means = cross / weight[:, None]
    within = information[:, 1:, 1:] - means[:, :, None] * cross[:, None, :]
    white = _whitening(x[:, 1:])
    slopes = _shrunk((gradient[:, 1:] - means * total[:, None]) @ white, white.T @ within @ white)
    slopes = (slopes @ white.T).round(3)
    level = total / (weight + _LEVEL_PRECISION) - (means * slopes).sum(1)
    return np.flatnonzero(enough), np.column_stack([level.round(3), slopes]) + 0.0
