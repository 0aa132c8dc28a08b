"""Groups of learners that each get their own distribution: a cohort, at a sitting, on a skill."""

from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.static.design import Design
from ctm_stream.errors import InputError
from ctm_stream.model.bank import Prior
from ctm_stream.numerics.arrays import Bools, Ints

FEWEST_LEARNERS = 10
"""A skill's smaller groups are taken together as one."""
IMAGINED_LEARNERS = 2.0
"""So many learners from the whole population join each group, which steadies a small one."""


class Group(NamedTuple):
    skill: str
    cohort: str | None
    sitting: str | None
    learners: int
    population: Prior


class Grouping(NamedTuple):
    of_run: Ints
    skill: Ints
    """This and the rest are per group."""
    cohort: list[str | None]
    sitting: list[str | None]
    size: Ints
    """Learners who answered."""

    def references(self, share: float) -> Bools:
        """Each skill's largest groups: the first, and more until they hold this share of it."""
        order = np.lexsort((-self.size, self.skill))
        totals = np.bincount(self.skill, self.size)
        ahead = self.size[order].cumsum() - self.size[order]
        ahead = ahead - (totals.cumsum() - totals)[self.skill[order]]
        chosen = np.empty(len(order), np.bool_)
        chosen[order] = ahead <= (share * totals - 1e-9).clip(0)[self.skill[order]]
        return chosen


def grouping(design: Design) -> Grouping:
    form, answered = design.form, np.diff(design.runs.start) > 0
    if not (form.cohorts or design.sitting.any()) and len(design.skills) == 1:
        one = np.zeros(1, np.int64)
        return Grouping(design.skill, one, [None], [None], one + answered.sum())
    cohorts: list[str | None] = [None, *sorted({*form.cohorts.values()})]
    cohort = np.zeros(len(design.learner), np.int64)
    if form.cohorts:
        number = {name: n for n, name in enumerate(cohorts)}
        cohort = np.array([number[form.cohorts.get(who)] for who in design.learners])[
            design.learner
        ]
    keys, sitting = np.unique(np.append(0, design.sitting), return_inverse=True)
    shape = len(design.skills), len(cohorts), len(keys)
    code = np.ravel_multi_index((design.skill, cohort, sitting[1:]), shape)
    place = np.unique(code, return_inverse=True)[1]
    small = (np.bincount(place, answered) < FEWEST_LEARNERS)[place]
    codes, of_run = np.unique(
        np.where(small, design.skill * (shape[1] * shape[2]), code), return_inverse=True
    )
    skill, cohort, sitting = np.unravel_index(codes, shape)
    return Grouping(
        of_run,
        skill,
        [cohorts[n] for n in cohort.tolist()],
        [sitting_name(design, key) for key in keys[sitting].tolist()],
        np.bincount(of_run, answered).astype(np.int64),
    )


def sitting_name(design: Design, key: int) -> str | None:
    return design.form.sittings.get(key, str(key)) if key else None


def check_linked(design: Design, on_scale: Bools) -> None:
    """Refuse where a learner took a skill at two sittings that no chain of shared items joins.

    `on_scale` marks the items whose scale was set elsewhere, which join each other.
    """
    keys, sitting = np.unique(design.sitting, return_inverse=True)
    if len(keys) < 2:
        return
    from scipy.sparse import coo_array  # Slow to import, and seldom needed.
    from scipy.sparse.csgraph import connected_components

    # A graph whose nodes are the forms (a skill at a sitting), the items, and the outside scale.
    runs, items = design.runs, len(design.items)
    forms, form = np.unique(design.skill * len(keys) + sitting, return_inverse=True)
    known, outside = len(forms) + np.flatnonzero(on_scale), len(forms) + items
    ends = (
        np.concatenate([form[runs.run], known]),
        np.concatenate([len(forms) + runs.item, np.full(len(known), outside)]),
    )
    graph = coo_array((np.ones(len(ends[0]), np.bool_), ends), shape=(outside + 1,) * 2)
    part = connected_components(graph, directed=False)[1][form]
    order = np.lexsort((design.skill, design.learner))
    order = order[np.diff(runs.start)[order] > 0]
    first, second = order[:-1], order[1:]
    apart = (design.learner[first] == design.learner[second]) & (part[first] != part[second])
    for n in np.flatnonzero(apart & (design.skill[first] == design.skill[second]))[:1]:
        one, other = (sitting_name(design, int(design.sitting[r])) for r in (first[n], second[n]))
        raise InputError(
            f"The sittings {one!r} and {other!r} share no item on the skill "
            f"{design.skills[design.skill[first[n]]]!r}, so a gain cannot be told from an easier "
            "form. Use a bank in which both forms are already on one scale, or take each sitting "
            "by itself. If they are parts of one test, leave the sitting column out with --ignore."
        )
