"""Items that suit a learner's plan: for the skills that it chooses, or those that are named."""

from collections.abc import Iterator, Mapping, Sequence, Set
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ctm_stream.adaptive.advice import Advice, Course, Past, Take
from ctm_stream.adaptive.next_step import placement, practice
from ctm_stream.adaptive.plan import Planner
from ctm_stream.adaptive.policy import Policy
from ctm_stream.adaptive.pool import Pools
from ctm_stream.adaptive.selection import Offer, Turn
from ctm_stream.adaptive.skill_test import Reason
from ctm_stream.model.curriculum import Curriculum
from ctm_stream.model.knowledge.graph import SkillGraph
from ctm_stream.numerics.arrays import Bools


class Syllabus(NamedTuple):
    """A curriculum together with the items that there are for it."""

    graph: SkillGraph
    members: Mapping[str | None, Set[str]]
    """The `Pools.members` that it was made from."""
    has_items: Bools
    shared: Mapping[str, list[str]]
    """The skills of each item that has several."""


def syllabus_of(curriculum: Curriculum, pools: Pools, last: Syllabus | None = None) -> Syllabus:
    """Keeps what it can of the `last` one for the same curriculum and pools."""
    members = pools.members
    if last and last.members is members:
        return last
    skills = sorted(skill for skill in members if skill is not None)
    same = last and last.members.keys() == members.keys()
    graph = last.graph if last and same else SkillGraph(curriculum, pools.model, skills)
    skills_of: dict[str, list[str]] = {}
    for skill in skills:
        for item in members[skill]:
            skills_of.setdefault(item, []).append(skill)
    has_items = np.array([s in members or pools.is_borrowed(s) for s in graph.skills], bool)
    shared = {item: own for item, own in skills_of.items() if len(own) > 1}
    return Syllabus(graph, members, has_items, shared)


class NamedCourse(Course):
    """Practice on skills that the caller names, with no item that needs an untaught one.

    If nothing else is left, an item may also need a ready skill, or one that these build on.
    """

    def __init__(
        self,
        pools: Pools,
        policy: Policy,
        past: Past,
        syllabus: Syllabus,
        planner: Planner,
        *,
        skills: Sequence[str],
    ) -> None:
        super().__init__(pools, policy, past, skills)
        self._syllabus, self._planner = syllabus, planner

    def _offers(self, turn: Turn) -> Iterator[Offer]:
        graph, shared, planner = self._syllabus.graph, self._syllabus.shared, self._planner
        named = [graph.places[skill] for skill in self._skills if skill in graph.places]
        first, last = planner.met.copy(), planner.met | planner.ready
        first[named] = last[[*named, *graph.ancestors(named)]] = True
        for taught in graph.among(first), graph.among(last):
            for offer in super()._offers(turn):
                if all(map(taught, shared.get(offer.item, ()))):
                    yield offer


class PlannedCourse(Course):
    """Practice or a placement test over a whole syllabus."""

    def __init__(
        self,
        pools: Pools,
        policy: Policy,
        past: Past,
        syllabus: Syllabus,
        planner: Planner,
        *,
        placing: bool = False,
    ) -> None:
        # The plan decides when a skill is done with, and a check may go back to a mastered one.
        super().__init__(pools, replace(policy, decide=False), past, ())
        self._skills = syllabus.graph.skills
        self._syllabus, self._planner, self._ends = syllabus, planner, policy.decide and not placing
        choose = placement if placing else partial(practice, extra=not policy.decide)
        self._steps = partial(choose, planner, syllabus.has_items)
        self._why: dict[str | None, str] = {}

    def advise(self, name: str, take: Take | None = None) -> Advice:
        advice = super().advise(name, take)
        if advice.offer is None:
            return advice
        return advice._replace(why=self._why[advice.offer.skill_test.pool.skill])

    def _by_need(self) -> list[int]:
        return [*np.flatnonzero(self._planner.wanted & self._syllabus.has_items).tolist()]

    def _settled(self) -> Reason | None:
        skills = self._by_need()
        if self._ends and skills and self._planner.met[skills].all():
            return "decision"
        return super()._settled()

    def _offers(self, turn: Turn) -> Iterator[Offer]:
        shared, places = self._syllabus.shared, self._syllabus.graph.places
        for skill, why, taught in self._steps():
            for again in (False, True) if self._policy.repeats else (False,):
                for offer in self._offers_of(places[skill], again, turn):
                    if all(other == skill or taught(other) for other in shared.get(offer.item, ())):
                        self._why.setdefault(skill, why)
                        yield offer
