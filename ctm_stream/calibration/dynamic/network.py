"""Fitting the read-out, by Adam on the log loss with a normal prior on the weights."""

import math

import numpy as np

from ctm_stream.model.arrays import Floats, Ints, Records
from ctm_stream.model.dynamics import HIDDEN, Feature, Readout
from ctm_stream.model.features import NAMES
from ctm_stream.model.lanes import at_least, kernel, load, store
from ctm_stream.model.readout import READOUT, layers, set_readout

_BATCH = 128
_ONE = NAMES.index("one")


@kernel
def _descend(
    features: Records,
    score: Floats,
    order: Ints,
    nets: Records,
    flat: Floats,
    rate: float,
    average: float,
) -> None:
    """One pass. `flat` is `nets` as rows of numbers, which are as `fit_readout` names them."""
    net, slopes = nets[0], nets[1]
    for i in range(len(order)):
        x = features[order[i]]
        odds, hidden = layers(x, net)
        error = (1 / (1 + math.exp(-odds)) - score[order[i]]) / _BATCH
        store(slopes.output, load(slopes.output) + hidden * error)
        back = hidden / at_least(hidden, 1e-20) * load(net.output) * error
        for k in range(len(x.all)):
            slopes.direct[k] += error * x.all[k]
            store(slopes.hidden[k].weights, load(slopes.hidden[k].weights) + back * x.all[k])
        if i % _BATCH == _BATCH - 1:
            f32 = np.float32
            for p in range(flat.shape[1]):
                slope = flat[1, p] + flat[6, p] * (flat[0, p] - flat[5, p])
                slope = slope if abs(slope) > f32(1e-12) else f32(1e-12)
                flat[2, p] += f32(0.1) * (slope - flat[2, p])
                flat[3, p] += f32(0.01) * (slope * slope - flat[3, p])
                flat[0, p] -= f32(rate) * flat[2, p] / (np.sqrt(flat[3, p]) + f32(1e-6))
                flat[4, p] += f32(average) * (flat[0, p] - flat[4, p])
                flat[1, p] = 0


def fit_readout(features: Records, score: Floats) -> Readout:
    """Overwrites the features. With few rows the result stays near the default read-out."""
    x = features.view(np.float32).reshape(len(features), -1)
    low, high = x.min(0).astype(float), x.max(0).astype(float)
    varies = high - low > 1e-6
    centre = x.mean(0, dtype=float)
    scale = varies / np.maximum(x.std(0, dtype=float), 0.05)
    x -= centre.astype(np.float32)
    x *= scale.astype(np.float32)
    x[:, _ONE] = 1

    nets = np.zeros(7, READOUT)
    net, _slopes, _momentum, _squares, result, usual, pull = (nets[k : k + 1] for k in range(7))
    set_readout(usual, Readout())
    default = usual["direct"][0].astype(float)
    usual["direct"] = np.divide(default, scale, out=np.zeros_like(scale), where=varies)
    usual["direct"][0, _ONE] = default @ centre
    usual["low"], usual["high"] = -1e6, 1e6
    pull["direct"] = 100 / len(x)
    pull["hidden"]["weights"] = pull["output"] = 60 * (len(x) / 1e5) ** 0 / len(x)
    random = np.random.default_rng(int(0))
    net[:] = usual
    net["hidden"]["weights"] = random.normal(0, 0.1, (len(NAMES), HIDDEN))
    net["output"] = random.normal(0, 0.03, HIDDEN)
    result[:] = net

    flat = nets.view(np.float32).reshape(len(nets), -1)
    rows = int(np.clip(20 * len(x), 400_000, 5_000_000))
    order = np.concatenate([random.permutation(len(x)) for _ in range(-(-rows // len(x)))])[:rows]
    stages = np.array_split(order, 20)
    for stage, part in enumerate(stages):
        rate = 0.004 * (1 - stage / len(stages))
        _descend(features, score, part, nets, flat, rate, 10 * _BATCH / rows)

    # Back from standardised features to the raw ones.
    weights = np.column_stack([result["direct"][0], result["hidden"]["weights"][0]]).astype(float)
    raw = weights * scale[:, None]
    raw[_ONE] = weights[_ONE] - centre @ raw
    # A feature that never varied keeps its default weight, and is free to vary later.
    unseen = ~varies & (default != 0)
    raw[unseen, 0] = default[unseen]
    raw[_ONE, 0] -= default[unseen] @ centre[unseen]
    low[unseen], high[unseen] = Feature().low, Feature().high
    output = result["output"][0].astype(float)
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
