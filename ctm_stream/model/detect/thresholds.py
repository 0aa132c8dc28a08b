"""The rules for events, as the fields of the tables that the compiled code reads."""

from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

import numpy as np

from ctm_stream.model.bank import FEW_ANSWERS, UNCALIBRATED, Item
from ctm_stream.model.filter.state import CELLS
from ctm_stream.model.rules import Rules, SkillRules
from ctm_stream.numerics.arrays import Floats, Records

SKILL_FIELDS = [
    ("high", "<f4", (CELLS,)),  # How much of each cell lies above the threshold of mastery.
    ("confidence", "<f8"),
    ("min_answers", "<i8"),
    ("retention", "<f8"),
    ("low", "<f4", (CELLS,)),  # How much of each cell lies below the threshold of struggling.
    ("struggling_threshold", "<f8"),
    ("struggling_confidence", "<f8"),
    ("struggling_answers", "<i8"),
    ("change_confidence", "<f8"),
    ("surprise_odds", "<f8"),  # The prior odds of ever rising unexpectedly, and of ever falling.
]
_ROW = np.dtype(SKILL_FIELDS)
_NONE_OF_ITS_OWN = SkillRules()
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


def set_rules(skill_rows: Records, skills: Sequence[str], rules: Rules) -> None:
    """Fill in those fields. The row after the last of `skills` is that of every other skill."""
    set_each(skill_rows, [(rules, skill) for skill in (*skills, "")])


def set_each(skill_rows: Records, wanted: Sequence[tuple[Rules, str]]) -> None:
    """The same, where each row has its own rules and skill."""
    rows = [_row(_general(rules), rules.skills.get(s, _NONE_OF_ITS_OWN)) for rules, s in wanted]
    fields = np.frombuffer(b"".join(rows), _ROW)
    for name, *_ in SKILL_FIELDS:
        skill_rows[name] = fields[name]


_GENERAL = tuple(name for name in Rules.__struct_fields__ if name != "skills")
_general = attrgetter(*_GENERAL)


@lru_cache(maxsize=4096)
def _row(general: tuple[Any, ...], own: SkillRules) -> bytes:
    rules, row = Rules(**dict(zip(_GENERAL, general, strict=True))), np.zeros(1, _ROW)
    row["high"] = above(own.threshold or rules.threshold)
    row["low"] = 1 - above(rules.struggling_threshold)
    for name in {*_GENERAL}.intersection(_ROW.names or ()):
        row[name] = getattr(own, name, None) or getattr(rules, name)
    bar = rules.change_confidence / (1 - rules.change_confidence)
    row["surprise_odds"] = bar / rules.evidence
    return row.tobytes()
