"""A bank and its rules, compiled into the tables that the filter reads."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from ctm_stream.model.arrays import Floats, Records
from ctm_stream.model.bank import REVERSED, UNCALIBRATED, Bank
from ctm_stream.model.curve import curves, midpoints
from ctm_stream.model.dynamics import Rates
from ctm_stream.model.priors import prior_cells, transfer_matrix
from ctm_stream.model.rules import Rules, SkillRules
from ctm_stream.model.state import CELLS, COARSE

DEFAULT_ITEM = (6.0, 0.45, 0.1, 0.95)
"""α, β, γ and δ of an item when the bank holds none."""
LEAST_CHANCE = 1e-9

THETA = midpoints(CELLS)
_GRID = ("<f4", (CELLS,))
_RATES = [(name, "<f8") for name in Rates.__struct_fields__]

ITEM_ROW = np.dtype(
    [("right", *_GRID), ("wrong", *_GRID), ("counts", "?"), ("calibrated", "?")], align=True
)
SKILL_ROW = np.dtype(
    [
        ("expected", *_GRID),  # The mean curve of the skill's items.
        ("high", *_GRID),  # How much of each cell lies above the threshold of mastery...
        ("low", *_GRID),  # ...and below that of struggling.
        *_RATES,
        ("confidence", "<f8"),
        ("min_answers", "<i8"),
    ]
)
SHARED = np.dtype(
    [
        ("theta", *_GRID),
        ("ends", *_GRID),
        ("prior", *_GRID),
        ("prior_tail", *_GRID),  # The prior's mass in this cell and above.
        ("jump_scale", *_GRID),
        ("transfer", [("cells", *_GRID)], (CELLS,)),
        ("coarse_theta", "<f4", (COARSE,)),
        ("jump_decay", "<f8"),
        *_RATES,  # Of the overall grid.
        ("evidence", "<f8"),
        ("struggling_answers", "<i8"),
        ("static", "?"),
    ],
    align=True,
)


class Model:
    """Immutable, and of a fixed size: unknown items and skills share rows of priors.

    Items' rows follow the bank's order. After them comes an unknown item's row for each skill.
    The last skill row is that of every unknown skill.
    """

    def __init__(self, bank: Bank, rules: Rules | None = None) -> None:
        self.bank = bank
        self.rules = rules = rules or Rules()
        self._items = {item.id: row for row, item in enumerate(bank.items)}
        members: dict[str | None, list[int]] = defaultdict(list)
        for row, item in enumerate(bank.items):
            if REVERSED not in item.flags:
                for skill in item.skills or (None,):
                    members[skill].append(row)
        named = {*members, *bank.dynamics.skills, *rules.skills}
        names = sorted(name for name in named if name is not None)
        self._skills = {name: row for row, name in enumerate(names)}
        self.label_cache: dict[Any, Any] = {}
        """For `links.lay_out`, which bounds it."""

        # Each curve with its two ends, γ and δ.
        points = np.concatenate([[0.0], THETA, [1.0]])
        chance = curves([(i.alpha, i.beta, i.gamma, i.delta) for i in bank.items], points)
        usable = members.get(None) or sorted({row for rows in members.values() for row in rows})
        typical = chance[usable].mean(0) if usable else curves(DEFAULT_ITEM, points)[0]
        groups = [members.get(name, []) for name in names] + [[]]
        expected = np.array([chance[rows].mean(0) if rows else typical for rows in groups])
        sizes = np.array([[len(rows)] for rows in groups])
        unknown = (expected * sizes + typical * 2) / (sizes + 2)

        self.items = _item_rows(bank, np.concatenate([chance, unknown])[:, 1:-1])
        self.skills = _skill_rows(bank, rules, names, expected)
        self.shared = _shared(bank, rules)

    def item_row(self, item: str, skills: tuple[str, ...]) -> int:
        row = self._items.get(item)
        if row is not None:
            return row
        return len(self.bank.items) + (self.skill_row(skills[0]) if skills else len(self._skills))

    def skill_row(self, skill: str) -> int:
        return self._skills.get(skill, len(self._skills))

    def item_skills(self, item: str) -> tuple[str, ...]:
        """The skills that the bank gives an item, which may be none."""
        row = self._items.get(item)
        return () if row is None else self.bank.items[row].skills


def set_curves(rows: Records, chance: Floats) -> None:
    rows["right"] = np.maximum(chance, LEAST_CHANCE)
    rows["wrong"] = np.maximum(1 - chance, LEAST_CHANCE)


def _item_rows(bank: Bank, chance: Floats) -> Records:
    rows = np.zeros(len(chance), ITEM_ROW)
    set_curves(rows, chance)
    rows["counts"] = True
    known = rows[: len(bank.items)]
    known["counts"] = [REVERSED not in item.flags for item in bank.items]
    known["calibrated"] = [UNCALIBRATED not in item.flags for item in bank.items]
    return rows


def _share_above(curve: Floats, threshold: float) -> Floats:
    """How much of each cell lies where the curve, rescaled from its ends, passes a threshold."""
    level = curve[0] + threshold * (curve[-1] - curve[0])
    cut = np.interp(level, np.maximum.accumulate(curve), [0.0, *THETA, 1.0])
    return np.clip(np.arange(1, CELLS + 1) - min(cut * CELLS, CELLS - 1), 0, 1)


def _skill_rows(bank: Bank, rules: Rules, names: list[str], expected: Floats) -> Records:
    rows = np.zeros(len(expected), SKILL_ROW)
    rows["expected"] = expected[:, 1:-1]
    own = [rules.skills.get(name, SkillRules()) for name in names] + [SkillRules()]
    rows["confidence"] = [each.confidence or rules.confidence for each in own]
    rows["min_answers"] = [each.min_answers or rules.min_answers for each in own]
    for row, each, curve in zip(rows, own, expected, strict=True):
        row["high"] = _share_above(curve, each.threshold or rules.threshold)
        row["low"] = 1 - _share_above(curve, rules.struggling_threshold)
    dynamics = bank.dynamics
    rates = [dynamics.skills.get(name, dynamics.rates) for name in names] + [dynamics.rates]
    for field in Rates.__struct_fields__:
        rows[field] = [getattr(each, field) for each in rates]
    return rows


def _shared(bank: Bank, rules: Rules) -> Records:
    shared = np.zeros(1, SHARED)
    prior = prior_cells(bank.prior, bank.half_range)
    decay = math.exp(-1 / (CELLS * bank.dynamics.jump))
    shared["theta"] = THETA
    shared["coarse_theta"] = midpoints(COARSE)
    shared["ends"][0, [0, -1]] = 1
    shared["prior"] = prior
    shared["prior_tail"] = np.cumsum(prior[::-1])[::-1]
    shared["jump_decay"] = decay
    shared["jump_scale"] = (1 - decay) / (1 - decay ** np.arange(CELLS, 0, -1))
    shared["transfer"]["cells"] = transfer_matrix(prior, bank.dynamics.transfer)
    for field in Rates.__struct_fields__:
        shared[field] = getattr(bank.dynamics.overall, field)
    shared["evidence"] = rules.evidence
    shared["struggling_answers"] = rules.struggling_answers
    shared["static"] = bank.static
    return shared
