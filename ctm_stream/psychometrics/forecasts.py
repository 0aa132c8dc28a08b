"""Each answer beside what the learner's other answers predict for it.

An answer has no part in its own forecast, so under a true model the forecasts are exactly
calibrated, however short, sparse or adaptive the test. Item fit and DIF both rest on this.
"""

from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.static.design import Runs
from ctm_stream.calibration.static.estep import left_out
from ctm_stream.model.bank import Bank
from ctm_stream.model.responses import Responses
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.psychometrics.information import to_mastery
from ctm_stream.psychometrics.sitting import Sitting


class Forecasts(NamedTuple):
    item: Ints
    """A place in the bank."""
    score: Floats
    mastery: Floats
    chance: Floats
    """The expected score."""
    variance: Floats
    """Of the score around that. For a right-or-wrong answer it is chance × (1 − chance)."""
    weight: Floats
    """1, or 1/k for each of the k copies of an answer on k skills."""

    def as_run(self) -> Runs:
        return Runs.one(self.item, self.score)


def from_the_rest(sitting: Sitting) -> Forecasts:
    """Within one sitting: from all the other answers on the skill, earlier and later."""
    runs = sitting.design.runs
    rest = left_out(runs, sitting.counted, *sitting.grid(128), sitting.counts)
    weight = 1 / sitting.design.copies[runs.item]
    variance = rest.noise / sitting.curves.weight[runs.item] + rest.doubt
    mastery = to_mastery(sitting.bank, rest.mastery)
    return Forecasts(runs.item, runs.score, mastery, rest.chance, variance, weight)


def from_the_past(bank: Bank, responses: Responses) -> Forecasts:
    """With learning: the stream's own predictions, from the earlier answers."""
    from ctm_stream.model.effort import unaided
    from ctm_stream.model.filter.layout import run
    from ctm_stream.model.filter.tables import Model

    scored = run(Model(bank), responses)
    place = {item.id: n for n, item in enumerate(bank.items)}
    item = np.array([place.get(label.in_bank, -1) for label in responses.labels], np.int32)
    item, outcome, links = item[responses.label], scored.outcome, scored.layout.answers.link_start
    mastery = np.add.reduceat(outcome.before, links[:-1]) / np.diff(links)
    used = (item >= 0) & ~outcome.retry & ~scored.layout.answers.rapid
    score, chance = unaided(responses.score, responses.hints)[used], outcome.predicted[used]
    item, mastery, variance = item[used], mastery[used], chance * (1 - chance)
    # Partial scores vary less than a coin does. Each item's own residuals say by how much.
    partial = np.bincount(item, (score > 0) & (score < 1)) > 0
    ratio = np.bincount(item, (score - chance) ** 2) / np.maximum(np.bincount(item, variance), 1e-9)
    variance = variance * np.where(partial, ratio.clip(0.01, 1), 1.0)[item]
    return Forecasts(item, score, mastery, chance, variance, np.ones(len(score)))
