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
    weight: Floats
    """1, or 1/k for each of the k copies of an answer on k skills."""

    def as_run(self) -> Runs:
        return Runs(np.array([0, len(self.item)]), self.item, self.score, np.ones(1))


def from_the_rest(sitting: Sitting) -> Forecasts:
    """Within one sitting: from all the other answers on the skill, earlier and later."""
    runs = sitting.design.runs
    level, chance = left_out(runs, sitting.counted, *sitting.grid(128), sitting.counts)
    weight = 1 / sitting.design.copies[runs.item]
    return Forecasts(runs.item, runs.score, to_mastery(sitting.bank, level), chance, weight)


def from_the_past(bank: Bank, responses: Responses) -> Forecasts:
    """With learning: the stream's own predictions, from the earlier answers."""
    from ctm_stream.model.filter.layout import run
    from ctm_stream.model.filter.tables import Model

    scored = run(Model(bank), responses)
    place = {item.id: n for n, item in enumerate(bank.items)}
    item = np.array([place.get(label.item, -1) for label in responses.labels], np.int32)
    item, outcome, links = item[responses.label], scored.outcome, scored.layout.answers.link_start
    mastery = np.add.reduceat(outcome.before, links[:-1]) / np.diff(links)
    used = (item >= 0) & ~outcome.retry
    score, chance = responses.score[used], outcome.predicted[used]
    return Forecasts(item[used], score, mastery[used], chance, np.ones(len(score)))
