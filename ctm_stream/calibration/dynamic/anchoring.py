"""What a refit leaves alone, so that mastery means the same under the next bank."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from ctm_stream.calibration.dynamic.screening import DRIFTED
from ctm_stream.model.bank import REVERSED, UNCALIBRATED, Bank, Item, Prior
from ctm_stream.model.dynamics import Dynamics
from ctm_stream.model.filter.tables import RULER_UNIT, Model
from ctm_stream.model.responses import GENERAL, Responses
from ctm_stream.numerics.arrays import Bools, Floats

SETTLED_LEARNERS = 100
"""A bank that was fitted to fewer learners has no scale worth keeping."""
ANCHOR_ANSWERS = 30
FIRM_ANSWERS = 80
"""An anchor with fewer is too rough to keep, and is fitted again as its answers grow."""
FINAL_ANSWERS = 200
"""A firm anchor with fewer takes one more step toward a new fit."""
STEP_SHARE = 0.4
"""The whole way would move mastery by all of the old fit's error. This much of it still halves the
variance of that error."""
FINAL_SKILL_ANSWERS = 3000
"""The rates of a skill whose anchors have so many answers stay as they are."""
_MISFIT = 25.0
_LOWEST_START, _LOWEST_UNSURE_START = 0.2, 0.38
"""Where later items are others, the early ones may just be hard. Any lower than the second, and
easy ones that follow are fitted as growth."""
_SAME_ITEMS = 0.9
"""The share of all answers that must be to items which someone met early, to rule that out."""
_EARLY_ANSWERS = 15
_WEAK_START = 0.47
"""Learners who get less than this share of their early answers right start low on the scale."""


def anchor_answers(bank: Bank, items: Sequence[Item]) -> Floats:
    """How many answers stand behind each anchor (infinite for a given item); 0 for the others."""
    settled = bank.fit is None or bank.fit.learners >= SETTLED_LEARNERS
    answers = np.array([math.inf if item.answers is None else item.answers for item in items])
    usable = np.array([not {UNCALIBRATED, REVERSED} & {*item.flags} for item in items], bool)
    return np.where(
        usable & (answers >= ANCHOR_ANSWERS) & (settled | np.isinf(answers)), answers, 0.0
    )


def better_known(items: Sequence[Item], answers: Floats) -> Bools:
    """Items that were fitted to clearly more answers than the sample has of them."""
    return np.array([item.answers or 0 for item in items]) > 1.25 * answers


def outgrown(items: Sequence[Item], anchors: Floats, answers: Floats, misfit: Floats) -> Bools:
    """Rough anchors that the sample knows better, and any that it contradicts.

    One that has drifted stays rough for longer, so that a false alarm is undone.
    """
    enough = np.where([DRIFTED in item.flags for item in items], FINAL_ANSWERS, FIRM_ANSWERS)
    rough = (anchors < enough) & (answers >= 1.3 * anchors)
    return np.asarray(rough | (misfit > _MISFIT * (1 + answers / np.maximum(anchors, 1))))


def due_last_step(anchors: Floats, answers: Floats) -> Bools:
    firm = (anchors >= FIRM_ANSWERS) & (anchors < FINAL_ANSWERS)
    return np.asarray(firm & (answers >= 4 * anchors))


def measured_skills(model: Model, anchors: Floats, answers: Floats) -> Bools:
    """The skill rows on which anchors take enough of the answers to say where the learners are."""
    sums = np.zeros((len(model.skills), 2))
    for item, anchor, count in zip(model.bank.items, anchors > 0, answers, strict=True):
        for skill in item.skills or (GENERAL,):
            sums[model.skill_row(skill)] += count * anchor, count
    return np.asarray(sums[:, 0] > 0.2 * sums[:, 1])


def kept_dynamics(start: Bank, fitted: Dynamics) -> Dynamics:
    """The fitted dynamics, less every change that would move mastery on a settled skill."""
    old = start.dynamics
    answers: Counter[str] = Counter()
    anchors = np.minimum(anchor_answers(start, start.items), FINAL_SKILL_ANSWERS)
    for item, count in zip(start.items, anchors.tolist(), strict=True):
        answers.update(dict.fromkeys(item.skills or (GENERAL,), count))
    final = [skill for skill, count in answers.items() if count >= FINAL_SKILL_ANSWERS]
    if not final:
        return replace(fitted, skills=old.skills | fitted.skills)
    kept = {skill: old.skills.get(skill, old.rates) for skill in final}
    return replace(old, skills=old.skills | fitted.skills | kept)


def continuing(start: Bank, bank: Bank) -> Bank:
    """The bank, marked so that the detectors of growth carry on from `start`."""
    old, new = Model(start), Model(bank)
    shifts = {}
    for skill in sorted({skill for item in bank.items for skill in item.skills or (GENERAL,)}):
        move = new.skills["ruler"][new.skill_row(skill)] - old.skills["ruler"][old.skill_row(skill)]
        shift = bank.dynamics.ruler_shifts.get(skill, 0.0) + move.item() / RULER_UNIT
        shifts[skill] = round(shift, 4)
    return replace(bank, dynamics=replace(bank.dynamics, ruler_shifts=shifts))


def with_room_to_grow(bank: Bank, responses: Responses) -> Bank:
    """The bank that a live refit starts from: with a lower prior, if its learners start weak.

    A service's first answers often come from a class that has yet to be taught. Putting that class
    in the middle of the scale would squeeze every item, and all of its growth, into the top half.
    """
    if bank.static or bank.prior.kind != "beta" or bank.prior.first != Prior().first:
        return bank
    if anchor_answers(bank, bank.items).any():
        return bank
    order = np.argsort(responses.learner, kind="stable")
    whose = responses.learner[order]
    early = order[np.arange(len(order)) - np.searchsorted(whose, whose) < _EARLY_ANSWERS]
    early = early[responses.attempt[early] < 2]
    success = (responses.score[early].sum() + 0.5 * 20) / (len(early) + 20)
    same = np.isin(responses.label, responses.label[early]).mean() >= _SAME_ITEMS
    lowest = _LOWEST_START if same else _LOWEST_UNSURE_START
    mean = min(max(0.5 - 1.4 * (_WEAK_START - success.item()), lowest), 0.5)
    return replace(bank, prior=Prior(second=round(Prior().first * (1 - mean) / mean, 2)))
