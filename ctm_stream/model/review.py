"""When a mastered skill is due for review.

A skill's *retention* is the chance that it has not been forgotten since its last answer. It is due
when that has fallen to the rule `retention`.
"""

import math

import numpy as np

from ctm_stream.model.filter.grid import DAY
from ctm_stream.model.filter.state import MASTERED
from ctm_stream.model.filter.tables import Model
from ctm_stream.numerics.arrays import Floats, Ints, Records

_SHORTEST_DAYS = 1.0
"""Reviewing a fragile skill several times a day costs much, and keeps it for only hours more."""
_LONGEST_DAYS = 40 * 365
"""A skill that would last longer is never due."""


def intervals(model: Model, skills: Records, rows: Ints) -> Floats:
    """The days after its last answer for which each skill keeps the wanted retention, or one."""
    if model.bank.static:
        return np.full(len(skills), math.inf)
    forget, retention = model.skills["forget"][rows], model.skills["retention"][rows]
    spacing = model.bank.dynamics.spacing
    stability = spacing.first * np.exp(skills["strength"], dtype=float)
    with np.errstate(divide="ignore", over="ignore"):
        days = stability * np.expm1(-np.log(retention) / forget) - spacing.short_term
    return np.where(days < _LONGEST_DAYS, np.maximum(days, _SHORTEST_DAYS), math.inf)


def due_times(model: Model, skills: Records, rows: Ints) -> Floats:
    """In Unix seconds, and infinite for a skill that is not mastered, untimed or never due.

    `skills` are stored records, not projected ones, and `rows` are their `Model.skill_row`.
    """
    due = skills["time"] + intervals(model, skills, rows) * DAY
    return np.where((skills["flags"] & MASTERED > 0) & ~np.isnan(due), due, math.inf)
