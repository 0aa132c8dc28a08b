"""A bank and its rules, compiled into the tables that the filter reads."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from ctm_stream.model.bank import REVERSED, UNCALIBRATED, Bank
from ctm_stream.model.curve import curves, midpoints
from ctm_stream.model.detect.thresholds import set_regions
from ctm_stream.model.dynamics import Dynamics, Rates
from ctm_stream.model.filter.state import CELLS, COARSE
from ctm_stream.model.predict.readout import ITEM_WEIGHTS, READOUT, set_item_weights, set_readout
from ctm_stream.model.priors import prior_cells, transfer_matrix
from ctm_stream.model.responses import GENERAL
from ctm_stream.model.rules import Rules, SkillRules
from ctm_stream.numerics.arrays import Floats, Ints, Records

DEFAULT_ITEM = (6.0, 0.45, 0.1, 0.95)
"""α, β, γ and δ of an item when the bank holds none."""
LEAST_CHANCE = 1e-9
RULER_UNIT = 255
_HALF_TRUSTED = 50
"""An item that was fitted to so many answers needs twice the evidence of a change.

Such items shrink toward each other, so that a step from hard ones to easy ones looks like growth.
"""

THETA = midpoints(CELLS)
_GRID = ("<f4", (CELLS,))
_RATES = [(name, "<f8") for name in Rates.__struct_fields__]

ITEM_ROW = np.dtype(
    [
        ("right", *_GRID),
        ("wrong", *_GRID),
        ("weights", *ITEM_WEIGHTS),  # Its own, in the read-out.
        ("chance", "<f4"),  # Of success, for a learner of whom nothing is known.
        ("doubt", "<f4"),  # 1 for an item that was fitted to nothing, and 0 for a given one.
        ("trust", "<f4"),  # The detectors' prior chance of a change here is cut to this share.
        ("counts", "?"),
        ("calibrated", "?"),
    ],
    align=True,
)
SKILL_ROW = np.dtype(
    [
        ("expected", *_GRID),  # The mean curve of the skill's items.
        ("high", *_GRID),  # How much of each cell lies above the threshold of mastery...
        ("low", *_GRID),  # ...and below that of struggling.
        ("tilt", *_GRID),  # A factor on the start. It is 1 except while a refit measures it.
        *_RATES,
        ("ruler", "<f8"),  # The mean of `expected`, less what refits have moved it by.
        ("confidence", "<f8"),
        ("min_answers", "<i8"),
        ("threshold", "<f8"),
        ("listed", "<i8"),  # Whether the bank says which items the skill has.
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
        ("readout", READOUT),
        ("jump_decay", "<f8"),
        *_RATES,  # Of the overall grid.
        ("evidence", "<f8"),
        ("struggling_answers", "<i8"),
        ("struggling_threshold", "<f8"),
        ("static", "?"),
        ("exact", "?"),  # The plain hidden Markov model, as calibration's E-step needs it.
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
        members: dict[str, list[int]] = defaultdict(list)
        for row, item in enumerate(bank.items):
            if REVERSED not in item.flags:
                for skill in item.skills or (GENERAL,):
                    members[skill].append(row)
        names = sorted(
            {*members, *bank.dynamics.skills, *bank.dynamics.ruler_shifts, *rules.skills}
        )
        self._skills = {name: row for row, name in enumerate(names)}
        self.label_cache: dict[Any, Any] = {}
        """For `links.lay_out`, which bounds it."""

        # Each curve with its two ends, γ and δ.
        points = np.concatenate([[0.0], THETA, [1.0]])
        chance = curves([(i.alpha, i.beta, i.gamma, i.delta) for i in bank.items], points)
        usable = members.get(GENERAL) or sorted({row for rows in members.values() for row in rows})
        typical = chance[usable].mean(0) if usable else curves(DEFAULT_ITEM, points)[0]
        groups = [members.get(name, []) for name in names] + [[]]
        expected = np.array([chance[rows].mean(0) if rows else typical for rows in groups])
        sizes = np.array([[len(rows)] for rows in groups])
        unknown = (expected * sizes + typical * 2) / (sizes + 2)

        self.shared = _shared(bank, rules)
        self.skills = _skill_rows(rules, names, expected)
        set_regions(self.skills, self.shared)
        self.skills["listed"] = sizes[:, 0] > 0
        shifts = [bank.dynamics.ruler_shifts.get(name, 0.0) for name in names] + [0.0]
        self.skills["ruler"] = np.clip(expected.mean(1) - shifts, 0, 1) * RULER_UNIT
        self.items = _item_rows(bank, len(unknown))
        self.set_curves(slice(None), np.concatenate([chance, unknown])[:, 1:-1])
        self.set_dynamics(bank.dynamics)
        set_item_weights(self.items, self._items, bank.dynamics.readout)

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

    def set_curves(self, rows: Ints | slice, chance: Floats) -> None:
        """Only calibration, on a model of its own, calls this or `set_dynamics` later."""
        self.items["right"][rows] = np.maximum(chance, LEAST_CHANCE)
        self.items["wrong"][rows] = np.maximum(1 - chance, LEAST_CHANCE)
        self.items["chance"][rows] = np.einsum(
            "ik,k", chance, self.shared["prior"][0].astype(float)
        )

    def set_dynamics(self, dynamics: Dynamics) -> None:
        shared = self.shared
        rates = [dynamics.skills.get(name, dynamics.rates) for name in self._skills]
        for field in Rates.__struct_fields__:
            self.skills[field] = [getattr(each, field) for each in (*rates, dynamics.rates)]
            shared[field] = getattr(dynamics.overall, field)
        decay = math.exp(-1 / (CELLS * dynamics.jump))
        shared["jump_decay"] = decay
        shared["jump_scale"] = (1 - decay) / (1 - decay ** np.arange(CELLS, 0, -1))
        prior = shared["prior"][0].astype(float)
        shared["transfer"]["cells"] = transfer_matrix(prior, dynamics.transfer)
        set_readout(shared["readout"], dynamics.readout)


def doubt(answers: Floats) -> Floats:
    return np.asarray(1 / np.sqrt(1 + answers / 4))


def _item_rows(bank: Bank, unknown: int) -> Records:
    rows = np.zeros(len(bank.items) + unknown, ITEM_ROW)
    rows["counts"], rows["doubt"] = True, 1
    known = rows[: len(bank.items)]
    known["counts"] = [REVERSED not in item.flags for item in bank.items]
    known["calibrated"] = [UNCALIBRATED not in item.flags for item in bank.items]
    answers = [math.inf if item.answers is None else item.answers for item in bank.items]
    known["doubt"] = doubt(np.array(answers, float))
    known["trust"] = 1 / (1 + (_HALF_TRUSTED / np.maximum(np.array(answers, float), 1)) ** 2)
    return rows


def _skill_rows(rules: Rules, names: list[str], expected: Floats) -> Records:
    rows = np.zeros(len(expected), SKILL_ROW)
    rows["expected"] = expected[:, 1:-1]
    own = [rules.skills.get(name, SkillRules()) for name in names] + [SkillRules()]
    rows["confidence"] = [each.confidence or rules.confidence for each in own]
    rows["min_answers"] = [each.min_answers or rules.min_answers for each in own]
    rows["threshold"] = [each.threshold or rules.threshold for each in own]
    rows["tilt"] = 1
    return rows


def _shared(bank: Bank, rules: Rules) -> Records:
    shared = np.zeros(1, SHARED)
    prior = prior_cells(bank.prior, bank.half_range)
    shared["theta"] = THETA
    shared["coarse_theta"] = midpoints(COARSE)
    shared["ends"][0, [0, -1]] = 1
    shared["prior"] = prior
    shared["prior_tail"] = np.cumsum(prior[::-1])[::-1]
    shared["evidence"] = rules.evidence
    shared["struggling_answers"] = rules.struggling_answers
    shared["struggling_threshold"] = rules.struggling_threshold
    shared["static"] = bank.static
    return shared
