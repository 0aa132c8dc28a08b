"""How reviews slow forgetting. The E-step has no gradient for it, so the filter is run again.

The weights take one Fisher-scoring step, with the slopes of each prediction found by differences.
A factor on every skill's `forget` goes with them, since it trades off against the first stability.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple

from ctm_stream.calibration.dynamic.histories import Chunk, go_forward, losses
from ctm_stream.calibration.dynamic.rates import MOST_FORGET
from ctm_stream.model.dynamics import Spacing
from ctm_stream.model.filter.grid import DAY
from ctm_stream.model.filter.tables import Model
from ctm_stream.numerics.arrays import Floats

_FEWEST_REVIEWS, _FEWEST_LEARNERS = 200, 5
_MOST_ITEMS_OF_A_CARD = 1.2
_WEIGHTS = {  # The usual, lowest and highest value, and the SD of the log between banks.
    "first": (1.0, 0.01, 100, 1.5),
    "short_term": (0.01, 1e-4, 1, 2.0),
    "growth": (0.3, 0.01, 500, 1.5),
    "practice": (0.05, 0.01, 500, 2.0),
    "bend": (1.0, 0.2, 3, 0.4),
    "relearning": (0.3, 0.01, 500, 2.0),
    "damping": (0.2, 0.01, 1, 1.0),
    "kept": (0.8, 0.01, 1, 0.5),
    "setback": (0.05, 0.01, 5, 2.0),
    "hindrance": (0.5, 0.01, 8, 1.5),
    "factor": (1.0, 0.1, 10, 1.0),
}
_USUAL, _LOWEST, _HIGHEST = np.log([*_WEIGHTS.values()]).T[:3]
_PRECISION = np.array([sd for *_, sd in _WEIGHTS.values()]) ** -2
_NUDGE, _LONGEST_STEP = 0.02, 0.7
_SETTLED_GAIN = 0.5
"""In log-likelihood."""


class Step(NamedTuple):
    spacing: Spacing
    log_factor: float
    """To be added to the log of every skill's `forget`."""
    settled: bool


def has_reviews(chunks: Sequence[Chunk]) -> bool:
    """Whether enough answers come a day or more after the learner's last one on the skill."""
    reviews = 0
    for chunk in chunks:
        slot, order = chunk.answers.link_slot, np.argsort(chunk.answers.link_slot, kind="stable")
        time = chunk.answers.time.repeat(np.diff(chunk.answers.link_start))
        reviews += int(((np.diff(time[order]) >= DAY) & (np.diff(slot[order]) == 0)).sum())
    return reviews >= _FEWEST_REVIEWS


def are_cards(chunks: Sequence[Chunk]) -> bool:
    """Whether a learner meets about one item of each skill, as with flash cards."""
    items = sum(int(chunk.answers.memory.max()) + 1 for chunk in chunks)
    return items <= _MOST_ITEMS_OF_A_CARD * sum(len(chunk.slot_row) for chunk in chunks)


def are_few_learners(chunks: Sequence[Chunk]) -> bool:
    """Whether most skills have too few learners for rates of their own, as one person's cards do.

    Such rates would fit each history after the fact, and leave its stability nothing to explain.
    """
    learners = np.bincount(np.concatenate([chunk.slot_row for chunk in chunks]))
    return bool(np.median(learners[learners > 0]) < _FEWEST_LEARNERS)


def step_spacing(model: Model, spacing: Spacing, chunks: Sequence[Chunk]) -> Step:
    """One step from `spacing`. Set the model's dynamics afterwards: this leaves trial values."""
    forget = model.skills["forget"].copy()
    score = np.concatenate([chunk.answers.score for chunk in chunks])

    def predicted(point: Floats) -> Floats:
        *weights, factor = np.exp(point).tolist()
        model.shared["spacing"], model.skills["forget"] = tuple(weights), forget * factor
        outcomes = [go_forward(model, chunk) for chunk in chunks]
        return np.concatenate([np.where(each.retry, 0.5, each.predicted) for each in outcomes])

    def loss(point: Floats, chance: Floats) -> float:
        return float(losses(score, chance).sum() + _PRECISION @ (point - _USUAL) ** 2 / 2)

    room = np.log(MOST_FORGET / (np.median(forget) + 1e-12))
    highest = np.append(_HIGHEST[:-1], min(_HIGHEST[-1], room))
    given = np.array([*astuple(spacing), 1])
    point = np.log(np.where(given > 0, given, np.exp(_USUAL))).clip(_LOWEST, highest)
    chance = predicted(point)
    slopes = np.array([chance - predicted(point - each) for each in _NUDGE * np.eye(len(point))])
    slopes /= _NUDGE
    weighted = slopes / np.maximum(chance * (1 - chance), 1e-4)
    pull = weighted @ (score - chance) - _PRECISION * (point - _USUAL)
    information = weighted @ slopes.T + np.diag(_PRECISION)
    # A weight that presses against its limit stays there, and the others allow for that.
    free = np.where(pull > 0, point < highest - 1e-6, point > _LOWEST + 1e-6)
    step = np.zeros(len(point))
    step[free] = np.linalg.solve(information[np.ix_(free, free)], pull[free])
    step *= _LONGEST_STEP / max(np.abs(step).max(), _LONGEST_STEP)

    before, gain = loss(point, chance), 0.0
    for share in 1.0, 0.3:
        trial = np.clip(point + share * step, _LOWEST, highest)
        if (gain := before - loss(trial, predicted(trial))) > 0:
            point = trial
            break
    weights = zip(Spacing.__struct_fields__, np.exp(point[:-1]).round(6).tolist(), strict=True)
    return Step(Spacing(**dict(weights)), float(point[-1]), gain < _SETTLED_GAIN)
