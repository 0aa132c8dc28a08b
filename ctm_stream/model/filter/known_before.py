"""What the first answers on a skill say of whether the learner knew it before practising it.

`model/knowledge` combines this over the graph of prerequisites. Two stories are compared: the
skill was known all along, or it was not, and may have been learned after any of the answers.
"""

import math

import numpy as np

from ctm_stream.numerics.arrays import Floats, Records
from ctm_stream.numerics.jit import inlined
from ctm_stream.numerics.simd import Record, load, total

FIRST_ANSWERS = 5
"""On a skill, so many answers bear on whether it was known already."""
_LEARN = 0.15
"""The chance, after each of those, that the skill has been learned there and then."""
_LOG_UNITS, _SHARE_UNITS = 1024, 65535


@inlined
def weigh_first_answer(
    skill: Record, rules: Record, item: Record, score: float, share: float
) -> None:
    """Call it before the answer is counted. A miss on an item of several skills is shared."""
    if skill.answers >= FIRST_ANSWERS:
        return
    prior, right = load(rules.prior), load(item.right)
    high = prior * load(rules.high)
    low = prior - high
    knowing = min(max((total(high * right) + 1e-12) / (total(high) + 1e-12), 0.02), 0.98)
    guessing = min(max((total(low * right) + 1e-12) / (total(low) + 1e-12), 0.02), 0.98)
    missed = (1 - score) * share
    fit = (guessing / knowing) ** score * ((1 - guessing) / (1 - knowing)) ** missed
    learned = skill.learned_since / _SHARE_UNITS
    unlearned = (1 - learned) * fit
    skill.known_before -= round(_LOG_UNITS * math.log(learned + unlearned))
    learned = (learned + _LEARN * unlearned) / (learned + unlearned)
    skill.learned_since = round(_SHARE_UNITS * learned)


def evidence_of(skills: Records) -> Floats:
    """For each SKILL record, the likelihood ratio for "known already"."""
    return np.asarray(np.exp(skills["known_before"] / _LOG_UNITS))
