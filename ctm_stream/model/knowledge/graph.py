"""The skills that can be planned, as arrays, with how likely a newcomer is to know each.

A newcomer has a *level*: their rank among newcomers, from 0 to 1. If they know a skill's
prerequisites, the chance that they know the skill rises with their level, in a step. The step is
placed so that the share of newcomers who know the skill is the one that the bank found.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from ctm_stream.model.curriculum import Curriculum
from ctm_stream.model.curve import midpoints
from ctm_stream.model.filter.tables import Model
from ctm_stream.numerics.arrays import Bools, Floats, Ints

LEVELS = 12
_LEAST, _MOST = 0.005, 0.99
_STEP_WIDTH = 0.06
_NEAREST = 48
"""Of a skill's ancestors, so many are weighed when a placement chooses what to ask."""

_STEPS = np.linspace(-0.4, 1.4, 73)[:, None]
_CURVES = _LEAST + (_MOST - _LEAST) / (1 + np.exp((_STEPS - midpoints(LEVELS)) / _STEP_WIDTH))


class SkillGraph:
    """A skill is known by its place in `skills`, where it comes after all that it needs.

    It has the curriculum's skills and the `others`, which may include groups that have items.
    """

    def __init__(
        self,
        curriculum: Curriculum,
        model: Model,
        others: Iterable[str] = (),
        leak: float | None = None,
    ) -> None:
        self.leak = float(model.bank.prerequisite_leak if leak is None else leak)
        self.curriculum, self.model, others = curriculum, model, dict.fromkeys(others)
        self.skills = [s for s in curriculum.order if s in others or s not in curriculum.members]
        self.listed: Bools = np.arange(len({*self.skills, *others})) < len(self.skills)
        """Whether the curriculum has the skill. With no curriculum, all count as listed."""
        self.listed |= not curriculum
        self.skills += [skill for skill in others if skill not in curriculum.skills]
        self.places = {skill: place for place, skill in enumerate(self.skills)}
        self._names = [*map(curriculum.name, self.skills)]
        self.rows: Ints = np.array([*map(model.skill_row, self.skills)], np.int64)
        self.needs = [[self.places[p] for p in curriculum.needs.get(s, ())] for s in self.skills]
        self.link_from, self.link_to = _pairs(self.needs)
        """For each prerequisite: the skill, and what it needs."""

        self.fitted: Bools = model.skills["own_population"][self.rows] > 0
        """Whether the bank knows where learners start on this skill in particular."""
        depth = self._depths(self._starts(self._depths(np.zeros(len(self)))))
        found = (model.skills["prior"][self.rows] * model.skills["high"][self.rows]).sum(1)
        by_depth = 1 - (depth + 1) / (depth.max(initial=0) + 2)
        self.share: Floats = np.where(self.fitted, found, by_depth)
        """Of newcomers, those who know the skill. Unless it is fitted, it goes by the depth."""

        given = {skill: place for place, skill in enumerate(curriculum.skills)}
        self.position: Ints = np.array([given.get(s, len(given)) for s in self.skills], np.int64)
        """In the curriculum as it was given."""

    def __len__(self) -> int:
        return len(self.skills)

    def _depths(self, starts: Floats) -> Floats:
        """One more than a skill's deepest prerequisite or, if it has none, its start."""
        depths = starts.copy()
        for place, needs in enumerate(self.needs):
            if needs:
                depths[place] = 1 + depths[needs].max()
        return depths

    def _starts(self, depths: Floats) -> Floats:
        """For each skill, the mean depth of those with prerequisites in its nearest group.

        Published graphs leave many advanced skills without prerequisites. Their groups show that
        they do not come first.
        """
        groups_of = [self.curriculum.groups_of.get(skill, ()) for skill in self.skills]
        linked: dict[str, list[float]] = {}
        for groups, needs, depth in zip(groups_of, self.needs, depths.tolist(), strict=True):
            for group in groups if needs else ():
                linked.setdefault(group, []).append(depth)
        means = {group: sum(own) / len(own) for group, own in linked.items()}
        return np.array([next((means[g] for g in own if g in means), 0.0) for own in groups_of])

    def name(self, place: int) -> str:
        return self._names[place]

    def places_of(self, skills: Iterable[str]) -> Ints:
        """With -1 for a skill that the graph lacks."""
        return np.array([self.places.get(skill, -1) for skill in skills], np.int64)

    def among(self, mask: Bools) -> Callable[[str], bool]:
        """A test of whether a skill is one of these. One that the curriculum lacks passes too."""

        def passes(skill: str) -> bool:
            place = self.places.get(skill)
            return place is None or bool(mask[place]) or not self.listed[place]

        return passes

    def ancestors(self, places: Iterable[int]) -> Iterable[int]:
        """All that these skills need, directly or not, the nearest first."""
        queue, seen = [*places], set()
        for place in queue:
            for other in self.needs[place]:
                if other not in seen:
                    seen.add(other)
                    queue.append(other)
                    yield other

    @cached_property
    def related(self) -> tuple[Ints, Ints]:
        """Pairs of a skill and one of its nearest ancestors."""
        return _pairs([[*islice(self.ancestors([n]), _NEAREST)] for n in range(len(self))])

    @cached_property
    def essential(self) -> tuple[Ints, Ints]:
        """The prerequisites that no other implies: skill n's are `to[start[n]:start[n + 1]]`."""
        above: list[int] = []  # Each skill's ancestors, as the bits of a number.
        kept = []
        for needs in self.needs:
            implied = direct = 0
            for other in needs:
                implied, direct = implied | above[other], direct | 1 << other
            kept.append([other for other in needs if not implied >> other & 1])
            above.append(implied | direct)
        return np.cumsum([0, *map(len, kept)]), _pairs(kept)[1]

    @cached_property
    def given_ready(self) -> Floats:
        """(levels, skills): the chance of knowing a skill, for one who knows all that it needs."""
        start, to = self.essential
        curves, known = np.empty((2, len(self), LEVELS))
        for n in range(len(self)):
            ready = self.leak + (1 - self.leak) * known[to[start[n] : start[n + 1]]].prod(0)
            curves[n] = _CURVES[np.abs(_CURVES @ ready / LEVELS - self.share[n]).argmin()]
            known[n] = curves[n] * ready
        return np.ascontiguousarray(curves.T)

    @cached_property
    def earliness(self) -> Floats:
        """Of the newcomers who are ready for a skill, the share that know it, if that is fitted.

        It follows the grade in which a skill is taught. `share` is also low for a skill of an
        early grade that has many prerequisites.
        """
        return np.where(self.fitted, self.given_ready.mean(0), self.share)


def _pairs(lists: Sequence[Sequence[int]]) -> tuple[Ints, Ints]:
    owners = np.repeat(np.arange(len(lists)), np.array([*map(len, lists)], np.int64))
    return owners, np.array([each for own in lists for each in own], np.int64)
