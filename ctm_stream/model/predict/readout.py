"""From an answer's features to its chance: a linear term, a hidden layer and the item's term."""

import math
from collections.abc import Iterable

import numpy as np

from ctm_stream.model.dynamics import HIDDEN, ITEM_FEATURES, Readout
from ctm_stream.model.predict.features import NAMES
from ctm_stream.numerics.arrays import Records
from ctm_stream.numerics.jit import inlined
from ctm_stream.numerics.simd import Grid, Record, at_least, load, total

_LAYER = ("<f4", (HIDDEN,))
_EACH = ("<f4", (len(NAMES),))

READOUT = np.dtype(
    [
        ("hidden", [("weights", *_LAYER)], (len(NAMES),)),
        ("output", *_LAYER),
        ("direct", *_EACH),
        ("low", *_EACH),
        ("high", *_EACH),
    ]
)

ITEM_WEIGHTS = ("<f4", (len(ITEM_FEATURES),))
ITEM_COLUMNS = tuple(map(NAMES.index, ITEM_FEATURES))

_MOST_ODDS = 9.0


def set_readout(table: Records, readout: Readout) -> None:
    """Fill an array of one `READOUT`. Features that the read-out does not name weigh nothing."""
    table[:] = np.zeros(1, READOUT)
    table["output"][0, : len(readout.output)] = readout.output
    for k, name in enumerate(NAMES):
        if feature := readout.features.get(name):
            table["hidden"]["weights"][0, k, : len(feature.hidden)] = feature.hidden
            for field in ("direct", "low", "high"):
                table[field][0, k] = getattr(feature, field)


def set_item_weights(rows: Records, items: Iterable[str], readout: Readout) -> None:
    """Give these items' rows their own weights, where the read-out has any."""
    weights = readout.items or {}
    for row, item in enumerate(items):
        if item in weights:
            rows["weights"][row] = weights[item]


@inlined
def layers(x: Record, net: Record) -> tuple[float, Grid]:
    """The log-odds, and the hidden layer's activity."""
    odds, hidden = 0.0, load(net.output) * 0.0
    for k in range(len(x.all)):
        value = min(max(x.all[k], net.low[k]), net.high[k])
        odds += value * net.direct[k]
        hidden = hidden + load(net.hidden[k].weights) * value
    hidden = at_least(hidden, 0.0)
    return odds + total(hidden * load(net.output)), hidden


@inlined
def read_out(x: Record, net: Record, item: Record) -> float:
    odds, _ = layers(x, net)
    for place in range(len(ITEM_COLUMNS)):
        k = ITEM_COLUMNS[place]
        odds += min(max(x.all[k], net.low[k]), net.high[k]) * item.weights[place]
    return 1 / (1 + math.exp(-min(max(odds, -_MOST_ODDS), _MOST_ODDS)))
