"""What a refit leaves alone, so that mastery means the same under the next bank."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np
from msgspec.structs import replace

from ctm_stream.calibration.dynamic.screening import DRIFTED
from ctm_stream.model.bank import REVERSED, UNCALIBRATED, Bank, Item, Prior
from ctm_stream.model.dynamics import Dynamics, Rates
from ctm_stream.model.tenants import filed_skills, is_guest, owned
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
"""A skill whose anchors have so many answers is well known."""
_MISFIT = 25.0
_FEW_KNOW = 0.05


def anchor_answers(bank: Bank, items: Sequence[Item]) -> Floats:
    """How many answers stand behind each anchor (infinite for a given item); 0 for the others."""
    settled = bank.fit is None or bank.fit.learners >= SETTLED_LEARNERS
    answers = np.array([math.inf if item.answers is None else item.answers for item in items])
    unfit = {UNCALIBRATED, REVERSED}
    usable = np.array([unfit.isdisjoint(i.flags) and not is_guest(i) for i in items], bool)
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


def pinned_skills(items: Sequence[Item], immovable: Bools) -> set[str]:
    """The skills of these items, whose scale a refit therefore cannot change."""
    return {s for item in compress(items, immovable) for s in filed_skills(item)}


def _alike(old: Rates, new: Rates) -> bool:
    """Whether new rates differ too little to be worth moving everyone's mastery for."""
    names = "learn", "early", "leap", "study", "lapse", "forget"
    before, after = ([getattr(rates, name) for name in names] for rates in (old, new))
    return np.allclose(after, before, rtol=0.25, atol=0.01)


def with_movement(
    start: Bank,
    sampled: Sequence[Item],
    fitted: Dynamics,
    populations: dict[str, Prior],
    rescaled: set[str],
) -> Bank:
    """`start` with the fitted dynamics and populations, less what must stay as it is.

    A skill that the bank knows well keeps its population, unless it was `rescaled`. If it is on a
    scale of the bank's own it keeps its rates too, and so gives the mastery that it gave before.
    """
    items = [*start.with_items(sampled).items]
    answers: Counter[str] = Counter()
    anchors = np.minimum(anchor_answers(start, items), FINAL_SKILL_ANSWERS)
    for item, count in zip(items, anchors.tolist(), strict=True):
        answers.update(dict.fromkeys(filed_skills(item), count))
    final = {skill for skill, count in answers.items() if count >= FINAL_SKILL_ANSWERS} - rescaled
    given = final - start.populations.keys()
    populations = start.populations | {s: p for s, p in populations.items() if s not in final}
    old = start.dynamics
    skills = old.skills | fitted.skills
    for skill in sorted(skills.keys() | given):
        kept = old.skills.get(skill, old.rates)
        if skill in given or (skill in final and _alike(kept, skills[skill])):
            skills[skill] = kept
        elif skill in final or skill not in populations:
            # Where many know the skill from the start, their level is a part of the population.
            level = ("learned", "learned_shape") if kept.known > _FEW_KNOW else ()
            same = {name: getattr(kept, name) for name in ("known", *level)}
            skills[skill] = replace(skills[skill], **same)
    # What holds for every skill stays for the operator's sake, but not for one tenant's.
    common = fitted if all(owned(skill)[1] for skill in given) else old
    dynamics = old if start.static else replace(common, skills=skills)
    return replace(start, dynamics=dynamics, populations=populations)
