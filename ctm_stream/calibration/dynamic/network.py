"""Fitting the read-out, by Adam on the log loss with a normal prior on the weights."""

import math
from typing import NamedTuple

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from ctm_stream.calibration.dynamic.item_weights import fit_item_weights
from ctm_stream.model.dynamics import HIDDEN, Feature, Readout
from ctm_stream.model.predict.features import NAMES
from ctm_stream.model.predict.readout import ITEM_COLUMNS, READOUT, layers, set_readout
from ctm_stream.numerics.arrays import Floats, Ints, Records
from ctm_stream.numerics.jit import compiled, inlined
from ctm_stream.numerics.prefetch import prefetch
from ctm_stream.numerics.simd import at_least, load, store

_BATCH = 128
_RATE = 0.003
_PASSES = 14
_VISITS = 300_000, 5_000_000
"""The fewest and the most rows that are visited, over all passes."""
_DIRECT_PRECISION, _HIDDEN_PRECISION = 100.0, 15.0
_LEAST_SPREAD = 0.15
"""Standardising magnifies no feature beyond this, or rare ones would be fitted to noise."""
_ONE = NAMES.index("one")


@inlined
def _adam(flat: Floats, rate: np.float32, average: np.float32) -> None:
    """One step, in float32 so that it vectorises. `result` is a running average of the weights."""
    weights, slopes, momentum, squares = flat[0], flat[1], flat[2], flat[3]
    result, usual, pull = flat[4], flat[5], flat[6]
    tiny = np.float32(1e-12)
    for p in range(len(weights)):
        slope = slopes[p] + pull[p] * (weights[p] - usual[p])
        slope = slope if abs(slope) > tiny else tiny
        momentum[p] += np.float32(0.1) * (slope - momentum[p])
        squares[p] += np.float32(0.01) * (slope * slope - squares[p])
        weights[p] -= rate * momentum[p] / (np.sqrt(squares[p]) + np.float32(1e-6))
        result[p] += average * (weights[p] - result[p])
        slopes[p] = 0


@compiled(allocates=False)
def _descend(
    features: Records,
    score: Floats,
    order: Ints,
    nets: Records,
    flat: Floats,
    rate: float,
    average: float,
) -> None:
    """One pass. `flat` is `nets` as seven rows of numbers, which `_adam` names."""
    net, slopes = nets[0], nets[1]
    for i in range(len(order)):
        prefetch(features[order[min(i + 2, len(order) - 1)]])
        x = features[order[i]]
        odds, hidden = layers(x, net)
        error = (1 / (1 + math.exp(-odds)) - score[order[i]]) / _BATCH
        store(slopes.output, load(slopes.output) + hidden * error)
        back = hidden / at_least(hidden, 1e-20) * load(net.output) * error
        for k in range(len(x.all)):
            slopes.direct[k] += error * x.all[k]
            store(slopes.hidden[k].weights, load(slopes.hidden[k].weights) + back * x.all[k])
        if i % _BATCH == _BATCH - 1:
            _adam(flat, np.float32(rate), np.float32(average))


@compiled(allocates=False)
def _predict(features: Records, nets: Records, chance: Floats) -> None:
    for row in range(len(features)):
        odds, _ = layers(features[row], nets[0])
        chance[row] = 1 / (1 + math.exp(-odds))


class Examples(NamedTuple):
    """What the read-out is fitted to, a row for each response."""

    features: Records
    score: Floats
    item: Ints
    """An index into `items`."""
    items: list[str]


def fit_readout(examples: Examples) -> Readout:
    """Overwrites the features. With few rows the result stays near the default read-out."""
    features, score, item, items = examples
    x = features.view(np.float32).reshape(len(features), -1)
    own = x.take(ITEM_COLUMNS, axis=1)
    low, high = x.min(0).astype(float), x.max(0).astype(float)
    varies = high - low > 1e-6
    centre = x.mean(0, dtype=float)
    scale = varies / np.maximum(x.std(0, dtype=float), _LEAST_SPREAD)
    x -= centre.astype(np.float32)
    x *= scale.astype(np.float32)
    x[:, _ONE] = 1

    nets = np.zeros(7, READOUT)
    net, result, usual, pull = (nets[k : k + 1] for k in (0, 4, 5, 6))
    set_readout(usual, Readout())
    default = usual["direct"][0].astype(float)
    usual["direct"] = np.divide(default, scale, out=np.zeros_like(scale), where=varies)
    usual["direct"][0, _ONE] = default @ centre
    usual["low"], usual["high"] = -1e6, 1e6
    pull["direct"] = _DIRECT_PRECISION / len(x)
    pull["hidden"]["weights"] = pull["output"] = _HIDDEN_PRECISION / len(x)
    random = np.random.default_rng(0)
    net[:] = usual
    net["hidden"]["weights"] = random.normal(0, 0.1, (len(NAMES), HIDDEN))
    net["output"] = random.normal(0, 0.03, HIDDEN)
    result[:] = net

    flat = nets.view(np.float32).reshape(len(nets), -1)
    rows = int(np.clip(_PASSES * len(x), *_VISITS))
    order = np.concatenate([random.permutation(len(x)) for _ in range(-(-rows // len(x)))])[:rows]
    stages = np.array_split(order, 20)
    for stage, part in enumerate(stages):
        rate = _RATE * (1 - stage / len(stages))
        _descend(features, score, part, nets, flat, rate, 10 * _BATCH / rows)

    _predict(features, result, chance := np.empty(len(x)))
    rows_with, weights = fit_item_weights(own, chance, score, item)
    named = {items[i]: tuple(each) for i, each in zip(rows_with, weights.tolist(), strict=True)}
    readout = _on_raw_features(result[0], centre, scale, low, high, default)
    return replace(readout, items=named or UNSET)


def _on_raw_features(
    net: Records, centre: Floats, scale: Floats, low: Floats, high: Floats, default: Floats
) -> Readout:
    """Undo the standardising, and drop the hidden units that the prior has switched off."""
    weights = np.column_stack([net["direct"], net["hidden"]["weights"]]).astype(float)
    raw = weights * scale[:, None]
    raw[_ONE] = weights[_ONE] - centre @ raw
    # A feature that never varied keeps its default weight, and is free to vary later.
    unseen = (scale == 0) & (default != 0)
    raw[unseen, 0] = default[unseen]
    raw[_ONE, 0] -= default[unseen] @ centre[unseen]
    low[unseen], high[unseen] = Feature().low, Feature().high
    output = net["output"].astype(float)
    live = np.abs(output) > 1e-3
    return Readout(
        features={
            name: Feature(
                low=round(low[k].item(), 4),
                high=round(high[k].item(), 4),
                direct=round(raw[k, 0].item(), 5),
                hidden=tuple(raw[k, 1:][live].round(5).tolist()),
            )
            for k, name in enumerate(NAMES)
            if raw[k].any()
        },
        output=tuple(output[live].round(5).tolist()),
    )
