"""Mastery rolled up a curriculum's hierarchy."""

import math
from collections.abc import Iterable
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from ctm_stream.messages.outgoing import Mastery
from ctm_stream.model.curriculum import Curriculum
from ctm_stream.model.filter.state import SKILL
from ctm_stream.model.filter.summary import summarise
from ctm_stream.model.filter.tables import Model

if TYPE_CHECKING:
    import polars as pl

_NINETY_PERCENT = NormalDist().inv_cdf(0.95)


class GroupMastery(Struct):
    """A learner's mean mastery over all the skills of a group, answered or not."""

    learner: str
    group: str
    name: str
    parent: str | None
    mastery: float
    sd: float
    lower: float
    """With `upper`, a 90% interval."""
    upper: float
    skills: int
    assessed: float
    """The share of the skills that the learner has answered on."""
    mastered: float
    """The share of the skills that they have mastered."""


class Rollup:
    """A skill with no answers counts at the level where learners start on it.

    What answers have not settled is much the same doubt on every skill of a group, so it does not
    average out. With r = a skill's SD / its SD before any answer, two skills' errors are taken to
    have the correlation r r', and the sum has the variance (Σ r sd)² + Σ (1 − r²) sd².
    """

    def __init__(self, curriculum: Curriculum, model: Model) -> None:
        self._curriculum = curriculum
        skills = [skill for skill, groups in curriculum.groups_of.items() if groups]
        skills = [*dict.fromkeys([*skills, *curriculum.members])]
        rows = np.array([*map(model.skill_row, skills)], np.int64)
        start = summarise(model, np.zeros(len(skills), SKILL), rows)
        self._mean = dict(zip(skills, start.mastery.tolist(), strict=True))
        self._sd = dict(zip(skills, start.sd.tolist(), strict=True))
        self._totals = {
            group: (sum(map(self._mean.__getitem__, own)), sum(map(self._sd.__getitem__, own)))
            for group, own in curriculum.members.items()
        }

    def __call__(self, rows: Iterable[Mastery]) -> list[GroupMastery]:
        """For each learner, the groups in which they have answered anything."""
        curriculum = self._curriculum
        found: dict[str, dict[str, list[Mastery]]] = {}
        for row in rows:
            if row.answers and row.skill in self._mean:
                itself = (row.skill,) if row.skill in curriculum.members else ()
                for group in reversed((*itself, *curriculum.groups_of[row.skill])):
                    found.setdefault(row.learner, {}).setdefault(group, []).append(row)
        return [self._mean_of(*pair) for groups in found.values() for pair in groups.items()]

    def _mean_of(self, group: str, assessed: list[Mastery]) -> GroupMastery:
        curriculum = self._curriculum
        count, (total, together), apart = len(curriculum.members[group]), self._totals[group], 0.0
        for row in assessed:
            if row.skill in curriculum.members:  # Answers on a group itself are one more skill.
                count += 1
            else:
                total, together = total - self._mean[row.skill], together - self._sd[row.skill]
            unsettled = min(row.sd / self._sd[row.skill], 1.0)
            total += row.mastery
            together += unsettled * row.sd
            apart += (1 - unsettled**2) * row.sd**2
        mean, sd = total / count, math.sqrt(together**2 + apart) / count
        reach = _NINETY_PERCENT * sd
        lower, upper = max(mean - reach, 0.0), min(mean + reach, 1.0)
        if count == 1:
            lower, upper = assessed[0].lower, assessed[0].upper
        return GroupMastery(
            assessed[0].learner,
            group,
            curriculum.name(group),
            curriculum.skills[group].parent,
            mastery=round(mean, 6),
            sd=round(sd, 6),
            lower=round(lower, 6),
            upper=round(upper, 6),
            skills=count,
            assessed=round(len(assessed) / count, 6),
            mastered=round(sum(row.mastered for row in assessed) / count, 6),
        )


def as_frame(rows: list[GroupMastery]) -> "pl.DataFrame":
    import polars as pl  # A scorer has no other use for it.

    columns = {
        name: [getattr(row, name) for row in rows] for name in GroupMastery.__struct_fields__
    }
    texts = dict.fromkeys(("learner", "group", "name", "parent"), pl.String)
    return pl.DataFrame(columns, schema_overrides=texts)
