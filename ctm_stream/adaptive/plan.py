"""Where one learner stands in a curriculum: what is ready, due, blocked and behind them."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ctm_stream.errors import InputError
from ctm_stream.model.filter.known_before import FIRST_ANSWERS, evidence_of
from ctm_stream.model.filter.state import LEARNER, MASTERED, SKILL, STRUGGLING
from ctm_stream.model.filter.summary import project
from ctm_stream.model.knowledge.frontier import infer
from ctm_stream.model.knowledge.graph import SkillGraph
from ctm_stream.model.responses import Responses
from ctm_stream.model.review import due_times
from ctm_stream.numerics.arrays import Bools, Floats, Ints, Records

STINT = 8
"""Answers in a row on one skill, after which a wrong one means that the learner is stuck."""
LATEST = 8 * STINT
"""Answers among which the runs on one skill are looked for."""
_REST = 12
"""Answers on other skills before one that the learner was stuck on is offered first again."""
_LEANING = 0.6
"""To be taken as known, a skill needs this chance from the answers on other skills alone."""


class Progress(NamedTuple):
    """What a plan needs to know of a learner."""

    skills: Sequence[str]
    states: Records
    """A stored SKILL record for each of `skills`."""
    latest: Responses
    """At least their `LATEST` answers, oldest first."""
    at: float
    """The time for which reviews are due; NaN if there is none."""


class PlannedSkill(Struct):
    skill: str
    name: str
    why: str
    known: float
    """The chance that the learner knows it, from their answers on it and on other skills."""
    answers: int
    due: float | None
    """When a mastered skill is due for review, in Unix seconds."""
    missing: list[str]
    """Of a blocked skill: the prerequisites that are in the way."""


class Plan(Struct):
    """Each skill is in one list."""

    learner: str
    ready: list[PlannedSkill]
    """All that they need is met. The best to take next is first."""
    due: list[PlannedSkill]
    """They were mastered, and it is time to review them. The longest overdue is first."""
    blocked: list[PlannedSkill]
    mastered: list[PlannedSkill]
    presumed: list[PlannedSkill]
    """They are taken as known, mostly from answers on other skills."""


class Run(NamedTuple):
    """Answers in a row on one skill."""

    place: int
    length: int
    since: int
    """Answers since its last one."""


class Planner:
    """Every array has an entry for each skill of the graph.

    A prerequisite is *met* if it is mastered, even if it is due, or if it is presumed.
    With a `goal` of skills or groups, only they and all that they need are planned.
    """

    def __init__(self, graph: SkillGraph, progress: Progress, goal: Sequence[str] = ()) -> None:
        self.graph, self._latest, model = graph, progress.latest, graph.model
        states = np.zeros(len(graph), SKILL)
        places = graph.places_of(progress.skills)
        states[places[places >= 0]] = progress.states[places >= 0]
        self.answers: Ints = states["answers"].astype(np.int64)
        self.mastered: Bools = states["flags"] & MASTERED > 0
        self.struggling: Bools = states["flags"] & STRUGGLING > 0
        self.streak: Ints = states["streak"].astype(np.int64)
        self.due_at = due_times(model, states, graph.rows)
        self.wanted = _within(graph, goal) if goal else graph.listed | (self.answers > 0)

        self.frontier = infer(graph, evidence_of(states))
        self.presumed = self._presumed(self.frontier.known)
        self._states, self._at = states, progress.at
        self.known = self._known(states)
        """As of each skill's last answer."""
        self.met = self.mastered | self.presumed
        self.blocked = self.lacking(self.met) & ~self.met
        self.ready = ~self.met & ~self.blocked
        self.due: Bools = self.due_at <= progress.at

    def _known(self, states: Records) -> Floats:
        """From a skill's own answers once it has enough, and until then from the whole graph."""
        rules, rows = self.graph.model.skills, self.graph.rows
        own = np.einsum("sk,sk->s", states["posterior"], rules["high"][rows])
        early = self.answers < rules["min_answers"][rows]
        return np.where(self.presumed | early, self.frontier.known, own)

    def lacking(self, met: Bools) -> Bools:
        """The skills that have a prerequisite outside `met`."""
        graph = self.graph
        return np.bincount(graph.link_from[~met[graph.link_to]], minlength=len(graph)) > 0

    def _presumed(self, known: Floats) -> Bools:
        """A skill's own answers never suffice: that verdict is `mastered`, with its own rules.

        The rest must come from a skill that builds on it or, where the bank knows how many
        newcomers know the skill, from the learner's level.
        """
        graph = self.graph
        informed = graph.fitted & (self.answers.sum() > self.answers)
        passed = np.flatnonzero(self.frontier.evidence > 1).tolist()
        informed[[*graph.ancestors(passed)]] = True
        likely = known >= graph.model.skills["confidence"][graph.rows]
        likely &= self.frontier.known_from_others >= _LEANING
        doubted = self.struggling | (self.streak < 0) | (self.answers > FIRST_ANSWERS)
        return np.asarray(informed & likely & ~doubted & ~self.mastered)

    @cached_property
    def runs(self) -> list[Run]:
        """The latest runs, the last first. An item of several skills continues any of them."""
        runs: list[Run] = []
        common: list[int] = []
        length = 0
        recent = self._latest.label[-LATEST:][::-1].tolist()
        for since, label in enumerate(recent):
            skills = self._latest.labels[label].skills
            own = [self.graph.places[skill] for skill in skills if skill in self.graph.places]
            if kept := [place for place in common if place in own]:
                common, length = kept, length + 1
                continue
            if common:
                runs.append(Run(self._subject(common), length, since - length))
            common, length = own, 1
        if common:
            runs.append(Run(self._subject(common), length, len(recent) - length))
        return runs

    def _subject(self, places: list[int]) -> int:
        """Of the skills that a run's items share, the one that it was practice on."""
        return max(places, key=lambda place: (not self.met[place], place))

    def is_stuck(self, run: Run) -> bool:
        return bool(run.length >= STINT and self.streak[run.place] < 0)

    def in_order(self, mask: Bools) -> list[int]:
        """The best to take next first: begun skills, then those that are usually learned early.

        One that the learner was lately stuck on comes last, and of those the latest.
        """
        graph, resting = self.graph, np.zeros(len(self.graph))
        for run in reversed(self.runs):
            if run.since < _REST and self.is_stuck(run):
                resting[run.place] = _REST - run.since
        begun = (self.answers > 1) | (self.streak > 0)
        order = np.lexsort((graph.position, -graph.earliness, ~begun, resting))
        found: list[int] = order[(mask & self.wanted)[order]].tolist()
        return found

    def overdue(self) -> list[int]:
        """The skills that are due, from the longest overdue."""
        return sorted(np.flatnonzero(self.due & self.wanted).tolist(), key=self.due_at.__getitem__)

    def missing(self, place: int) -> list[int]:
        return [other for other in self.graph.needs[place] if not self.met[other]]

    def why(self, place: int) -> str:
        """Why the skill is in its list."""
        name, needs = self.graph.name(place), self.graph.needs[place]
        if self.due[place]:
            return f"{name} was mastered, and is due for review before it is forgotten."
        if self.mastered[place]:
            return f"{name} is mastered."
        if self.presumed[place]:
            return f"{name} is very likely known already, judging by answers on other skills."
        if self.blocked[place]:
            return f"{name} needs {self.names(self.missing(place))} first."
        if self.answers[place]:
            return f"{name} has been started, and is not mastered yet."
        if needs:
            return f"{name} is ready to learn: it builds on {self.names(needs)}, now in place."
        return f"{name} is ready to learn: it needs no other skill first."

    def names(self, places: Sequence[int]) -> str:
        names = [*map(self.graph.name, places[:3])]
        if len(places) > len(names):
            names.append(f"{len(places) - len(names)} more")
        return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))

    def plan(self, learner: str) -> Plan:
        graph, answers = self.graph, self.answers.tolist()
        faded = project(graph.model, np.zeros(1, LEARNER), self._states, graph.rows, self._at)
        known = self._known(faded).round(6).tolist()
        due = [time if math.isfinite(time) else None for time in self.due_at.tolist()]

        def entries(places: list[int]) -> list[PlannedSkill]:
            return [
                PlannedSkill(
                    graph.skills[n],
                    graph.name(n),
                    self.why(n),
                    known[n],
                    answers[n],
                    due[n],
                    [graph.skills[other] for other in self.missing(n)] if self.blocked[n] else [],
                )
                for n in places
            ]

        def listed(mask: Bools) -> list[PlannedSkill]:
            return entries(np.flatnonzero(mask & self.wanted).tolist())

        return Plan(
            learner,
            ready=entries(self.in_order(self.ready)),
            due=entries(self.overdue()),
            blocked=listed(self.blocked),
            mastered=listed(self.mastered & ~self.due),
            presumed=listed(self.presumed),
        )


def _within(graph: SkillGraph, goal: Sequence[str]) -> Bools:
    places = set()
    for name in dict.fromkeys(goal):
        if name not in graph.places and name not in graph.curriculum.members:
            raise InputError(f"The goal {name[:80]!r} is no skill or group of the curriculum")
        skills = name, *graph.curriculum.members.get(name, ())
        places |= {graph.places[skill] for skill in skills if skill in graph.places}
    mask = np.zeros(len(graph), bool)
    mask[[*places, *graph.ancestors(places)]] = True
    return mask
