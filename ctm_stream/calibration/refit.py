"""Live recalibration: a new bank, but only if it predicts held-out answers no worse."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ctm_stream.calibration.dynamic.histories import learner_keys, losses
from ctm_stream.calibration.dynamic.screening import DRIFTED, first_answers
from ctm_stream.calibration.fit import fit_from
from ctm_stream.calibration.prerequisites import with_prerequisites
from ctm_stream.calibration.static.screen import ENOUGH_ANSWERS
from ctm_stream.model.bank import REVERSED, UNCALIBRATED, Bank
from ctm_stream.model.curriculum import NO_CURRICULUM, Curriculum
from ctm_stream.model.effort import unaided
from ctm_stream.model.filter.layout import run
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import Responses
from ctm_stream.numerics.arrays import Bools, Ints

FEWEST_RESPONSES = 50
_ONE_IN = 10
_FEWEST_HELD_OUT = 8


class Refit(NamedTuple):
    bank: Bank | None
    """None where the current bank should stay."""
    reason: str
    loss_before: float
    """Mean log loss on the held-out answers."""
    loss_after: float


def held_out(responses: Responses) -> Bools:
    """One learner in ten, by their id, so that no earlier refit has seen them either.

    While those are too few to judge by, the latest tenth of the responses is held out as well,
    less the answers without which an item would stay uncalibrated.
    """
    rows = (learner_keys(responses) % _ONE_IN == 0)[responses.learner]
    if rows.mean() > 0.5:
        rows[:] = False
    if len(np.unique(responses.learner[rows])) >= _FEWEST_HELD_OUT:
        return np.asarray(rows)
    latest = np.arange(len(rows)) >= len(rows) - len(rows) // _ONE_IN
    spare = rows | (latest & ~_needed(responses, np.flatnonzero(~rows)))
    return np.asarray(spare if spare.sum() >= latest.sum() / 2 else rows | latest)


def _needed(responses: Responses, rows: Ints) -> Bools:
    """The first of these rows to each item, where they are just enough to calibrate it."""
    _, item = np.unique([label.in_bank for label in responses.labels], return_inverse=True)
    item = item[responses.label]
    firsts = rows[first_answers(item[rows], responses.learner[rows])]
    which = item[firsts]
    turn = np.arange(len(firsts)) - np.searchsorted(which, which)
    needed = np.zeros(len(responses), bool)
    needed[firsts] = (turn < ENOUGH_ANSWERS) & (np.bincount(which)[which] >= ENOUGH_ANSWERS)
    return needed


def refit(responses: Responses, current: Bank, curriculum: Curriculum = NO_CURRICULUM) -> Refit:
    """Fit the current bank's model to whole histories, whose rows are in order of arrival."""
    if len(responses) < FEWEST_RESPONSES:
        return Refit(None, f"Fewer than {FEWEST_RESPONSES} responses.", math.nan, math.nan)
    judged = held_out(responses)
    used = np.flatnonzero(~judged)
    sample = responses.take(used)
    fitted, valid_from = fit_from(sample, current)

    # Answers from before an item changed say nothing of how well it is predicted now.
    cuts = [
        used[valid_from[label.in_bank]] if label.in_bank in valid_from else 0
        for label in responses.labels
    ]
    recent = np.arange(len(responses)) >= np.array(cuts)[responses.label]
    rows = recent & np.isin(responses.learner, responses.learner[judged])
    trial, judged = responses.take(rows).trimmed(), judged[rows]
    if not judged.any():
        return Refit(None, "No held-out answers to judge a new bank by.", math.nan, math.nan)

    def loss(bank: Bank) -> float:
        predicted = run(Model(bank), trial).outcome.predicted
        return float(losses(unaided(trial.score, trial.hints), predicted)[judged].mean())

    before, afters = loss(current), []
    for bank, what in _candidates(current, fitted):
        afters.append(after := loss(bank))
        if after <= before:
            found = with_prerequisites(bank, responses, curriculum)
            return Refit(found, _reason(what, before, after, judged), before, after)
    return Refit(
        None, _reason("The refit predicts worse", before, afters[0], judged), before, afters[0]
    )


def _reason(what: str, before: float, after: float, judged: Bools) -> str:
    return f"{what}: log loss {before:.4f} to {after:.4f} on {judged.sum():,} held-out answers."


def _candidates(current: Bank, fitted: Bank) -> Iterator[tuple[Bank, str]]:
    """The whole refit; failing that, smaller changes, so that noise elsewhere hides no bad item."""
    yield fitted, "Refitted"
    new = {item.id: item for item in fitted.items}
    alarms = {DRIFTED, REVERSED}
    changed = {i.id for i in current.items if alarms & ({*i.flags} ^ {*new[i.id].flags})}
    if changed:
        items = tuple(new[item.id] if item.id in changed else item for item in current.items)
        yield replace(current, items=items), "Refitted the items that changed"
        items = tuple(
            replace(item, flags=tuple(dict.fromkeys((*item.flags, DRIFTED, UNCALIBRATED))))
            if item.id in changed and DRIFTED in new[item.id].flags
            else item
            for item in current.items
        )
        if items != current.items:
            yield replace(current, items=items), "Flagged the items that drifted"
