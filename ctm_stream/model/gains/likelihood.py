"""How likely one learner's answers on one skill are, for each gain that they may have made.

Mastery is taken to move in a straight line from `start` to `end`. With u an answer's position,

    L(g) = Σ over start of  P(start | g) · Π over answers of  P(score | start + g · u)

P(start | g) treats the two ends alike. The bank's belief that learners learn is left out on
purpose: it would show a gain for a class that made none.
"""

from typing import NamedTuple

import numpy as np

from ctm_stream.model.curve import midpoints
from ctm_stream.model.filter.layout import Layout
from ctm_stream.model.filter.state import COARSE
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.gains.window import Window
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.numerics.jit import compiled

GAINS = np.arange(1 - COARSE, COARSE) / COARSE
"""The gains that a likelihood is held on."""


class Evidence(NamedTuple):
    """One row for each learner and skill, or for each group of them."""

    likelihood: Floats
    """(rows, GAINS), each row up to a factor."""
    level: Floats
    """Mastery halfway between the start and the end."""


def evidence(model: Model, layout: Layout, answers: Window) -> Evidence:
    """For each pair in the window, in the order of their slots."""
    bounds = np.flatnonzero(np.diff(answers.slot, prepend=-1, append=-1))
    items, item = np.unique(layout.answers.item[answers.row], return_inverse=True)
    right = model.items["right"][items].reshape(-1, COARSE, 2).mean(2, dtype=float)
    pairs = max(len(bounds) - 1, 0)
    found = Evidence(np.empty((pairs, len(GAINS)), np.float32), np.empty(pairs))
    score = layout.answers.score[answers.row]
    _fill(right.clip(1e-9, 1 - 1e-9), item, score, answers.position, bounds, *_PATHS, *found)
    return found


def _paths() -> tuple[Floats, Floats]:
    """(GAINS, start cells): each path's prior chance given its gain, and its halfway level."""
    start = midpoints(COARSE)
    end = start + GAINS[:, None]
    prior = np.where((end > 0) & (end < 1), np.abs(start * (1 - start) * end * (1 - end)), 0)
    prior **= 0.25
    return prior / prior.sum(1, keepdims=True), (start + end) / 2


_PATHS = _paths()


@compiled(reorders=True)
def _fill(
    right: Floats,
    item: Ints,
    score: Floats,
    position: Floats,
    bounds: Ints,
    prior: Floats,
    halfway: Floats,
    likelihood: Floats,
    level: Floats,
) -> None:
    """Plain loops, since array expressions take several times as long to compile."""
    gains, cells = prior.shape
    paths = np.empty((gains, cells))
    padded = np.ones(3 * cells)  # A path that leaves the scale has no prior, and reads the ones.
    for pair in range(len(level)):
        for gain in range(gains):
            for k in range(cells):
                paths[gain, k] = prior[gain, k]
        scale = 1.0
        for at in range(bounds[pair], bounds[pair + 1]):
            curve, mark = right[item[at]], score[at]
            for k in range(cells):
                if 0 < mark < 1:
                    padded[cells + k] = scale * curve[k] ** mark * (1 - curve[k]) ** (1 - mark)
                else:
                    padded[cells + k] = scale * (curve[k] if mark > 0 else 1 - curve[k])
            whole = 0.0
            for gain in range(gains):
                fit = padded[cells + round((gain + 1 - cells) * position[at]) :]
                for k in range(cells):
                    paths[gain, k] *= fit[k]
                    whole += paths[gain, k]
            scale = 1 / whole  # The next answer applies it, so that nothing underflows.
        level[pair] = 0.0
        for gain in range(gains):
            whole = weighted = 0.0
            for k in range(cells):
                whole += paths[gain, k]
                weighted += paths[gain, k] * halfway[gain, k]
            likelihood[pair, gain] = whole * scale
            level[pair] += weighted * scale
