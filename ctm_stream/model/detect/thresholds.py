"""The rules for events, as the fields of the tables that the compiled code reads."""

from collections.abc import Sequence

import numpy as np

from ctm_stream.model.bank import FEW_ANSWERS, UNCALIBRATED, Bank, Item
from ctm_stream.model.filter.state import CELLS
from ctm_stream.model.rules import Rules, SkillRules
from ctm_stream.numerics.arrays import Floats, Records

SKILL_FIELDS = [
    ("high", "<f4", (CELLS,)),  # How much of each cell lies above the threshold of mastery.
    ("confidence", "<f8"),
    ("min_answers", "<i8"),
    ("retention", "<f8"),
]
SHARED_FIELDS = [
    ("low", "<f4", (CELLS,)),  # How much of each cell lies below the threshold of struggling.
    ("struggling_threshold", "<f8"),
    ("struggling_confidence", "<f8"),
    ("struggling_answers", "<i8"),
    ("change_confidence", "<f8"),
    ("surprise_odds", "<f8"),  # The prior odds of ever rising unexpectedly, and of ever falling.
    ("fitted", "<i8"),  # Whether the bank's dynamics were fitted to learners.
]
_HALF_TRUSTED = 50


def above(threshold: float) -> Floats:
    """How much of each cell lies above a threshold. The top cell always does."""
    cut = min(threshold * CELLS, CELLS - 1)
    return np.asarray(np.clip(np.arange(1, CELLS + 1) - cut, 0.0, 1.0))


def trust(item: Item) -> float:
    """The share of the prior odds of an unexpected change on an item. At 0 it is no evidence.

    Thinly fitted items shrink toward each other, so a step from hard to easy looks like growth. An
    item that is uncalibrated for another reason, such as drift, has a curve that is simply wrong.
    """
    if UNCALIBRATED in item.flags and (FEW_ANSWERS not in item.flags or item.answers is None):
        return 0.0
    return 1.0 if item.answers is None else item.answers**2 / (item.answers**2 + _HALF_TRUSTED**2)


def set_rules(
    skill_rows: Records, shared: Records, skills: Sequence[str], rules: Rules, bank: Bank
) -> None:
    """Fill in those fields. The row after the last of `skills` is that of every other skill."""
    own = [rules.skills.get(name, SkillRules()) for name in skills] + [SkillRules()]
    skill_rows["high"] = [above(each.threshold or rules.threshold) for each in own]
    skill_rows["confidence"] = [each.confidence or rules.confidence for each in own]
    skill_rows["min_answers"] = [each.min_answers or rules.min_answers for each in own]
    skill_rows["retention"] = [each.retention or rules.retention for each in own]
    shared["low"] = 1 - above(rules.struggling_threshold)
    for field in (
        "struggling_threshold",
        "struggling_confidence",
        "struggling_answers",
        "change_confidence",
    ):
        shared[field] = getattr(rules, field)
    bar = rules.change_confidence / (1 - rules.change_confidence)
    shared["surprise_odds"] = bar / rules.evidence
    shared["fitted"] = bank.fit is not None
