"""The next item for a learner with a history: which skill, which item, or why there is none."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from ctm_stream.adaptive.policy import DEFAULT_LENGTH, Policy
from ctm_stream.adaptive.pool import Pools
from ctm_stream.adaptive.selection import (
    Offer,
    Turn,
    allowed,
    balanced,
    check_content,
    most_owed,
    offers,
    turn_of,
)
from ctm_stream.adaptive.skill_test import Reason, SkillTest
from ctm_stream.model.filter.state import SKILL
from ctm_stream.model.filter.summary import starting, summarise
from ctm_stream.model.responses import GENERAL, Label
from ctm_stream.numerics.arrays import Bools, Ints, Records

Take = Callable[[Iterator[Offer]], Offer | None]


class Past(NamedTuple):
    """What is known of one learner."""

    overall: Records
    """Their one LEARNER record."""
    skills: Sequence[str]
    states: Records
    """A SKILL record for each of `skills`."""
    seen: Ints
    """The `text_key` of every item that they have tried."""
    sitting: Sequence[Label] | None
    """The answers of the sitting, if there is one. If not, the test is their whole history."""
    recent: Callable[[], Sequence[str]]
    """The items of their latest answers, oldest first. Only a repeat needs them."""


class Advice(NamedTuple):
    offer: Offer | None
    reason: Reason | None
    skill_test: SkillTest | None
    """The skill of the offer or, where the test is of one skill, that one."""
    answers: int
    why: str | None = None
    """Where a plan chose the skill: the reason, for a teacher to read."""


class Course:
    """One learner's test, of the skills given or else of the policy's content or else of all."""

    def __init__(self, pools: Pools, policy: Policy, past: Past, skills: Sequence[str]) -> None:
        check_content(pools, policy)
        self._pools, self._policy, self._past = pools, policy, past
        self._open = not (skills or policy.content)
        self._skills = [*dict.fromkeys(skills or policy.content or pools.skills)]
        self._within = len(skills) == 1
        """Content then divides the one skill's items, and does not choose the skill."""
        self._begun = {past.skills[n]: n for n in np.flatnonzero(past.states["answers"]).tolist()}
        self._skill_tests: dict[int, SkillTest] = {}
        self._sat = {label.item: label.skills for label in past.sitting or ()}
        self.answers = self._answers()

    def advise(self, name: str, take: Take | None = None) -> Advice:
        """`name` seeds all chance. `take` picks among the offers, by default the first."""
        policy, answers = self._policy, self.answers
        only = self._skill_test(0) if len(self._skills) == 1 else None
        length = policy.length or (None if self._past.sitting is None else DEFAULT_LENGTH)
        if length and answers >= length:
            return Advice(None, self._settled() or "length", only, answers)
        in_order = self._offers(turn_of(name, answers))
        offer = next(in_order, None)
        if offer is None:
            some = any(self._pools.of(skill) for skill in self._skills)
            reason: Reason = self._settled() or ("exhausted" if some else "no_items")
            return Advice(None, reason, only, answers)
        if take and (offer := take(chain([offer], in_order))) is None:
            return Advice(None, "capped", only, answers)
        return Advice(offer, None, offer.skill_test, answers)

    def _record_of(self, skill: str) -> int | None:
        """The place among the learner's states of the one that stands for this skill."""
        if skill not in self._begun and GENERAL in self._begun and self._pools.is_borrowed(skill):
            return self._begun[GENERAL]
        return self._begun.get(skill)

    def _states_of(self, skills: Sequence[str]) -> Records:
        """A skill that is new to the learner has the prior that the filter would start it with."""
        past, model = self._past, self._pools.model
        states = np.zeros(len(skills), SKILL)
        for n, skill in enumerate(skills):
            if (place := self._record_of(skill)) is None:
                begun = [self._begun[s] for s in model.needs.get(skill, ()) if s in self._begun]
                needs = past.states[begun] if begun else None
                row = model.skill_row(skill)
                states["posterior"][n] = starting(model, past.overall, row, needs)
            else:
                states[n] = past.states[place]
        return states

    def _skill_test(self, n: int) -> SkillTest:
        if n not in self._skill_tests:
            pool = self._pools.of(self._skills[n])
            given = pool.among(self._sat)
            seen = given | _within(pool.keys, self._past.seen)
            if self._pools.families and len(pool) > 1:
                # A family is never used up, so the one answered last rests for a turn.
                last = pool.among(self._pools.families.intersection(self._past.recent()[-1:]))
                seen |= last & (~seen & ~last).any()
            self._skill_tests[n] = SkillTest(
                pool, self._states_of([self._skills[n]]), self._count(n), given, seen
            )
        return self._skill_tests[n]

    def _count(self, n: int) -> int:
        if self._past.sitting is None:
            place = self._record_of(self._skills[n])
            return 0 if place is None else int(self._past.states["answers"][place])
        return len(self._sat_in(self._skills[n]))

    def _sat_in(self, skill: str) -> set[str]:
        places = self._pools.of(skill).places
        return {item for item, skills in self._sat.items() if skill in skills or item in places}

    def _answers(self) -> int:
        if self._past.sitting is None:
            if self._open:
                return int(self._past.states["answers"].sum())
            return sum(map(self._count, range(len(self._skills))))
        return len(self._sat if self._open else set().union(*map(self._sat_in, self._skills)))

    def _settled(self) -> Reason | None:
        """The reason, if every skill that the test is about has one."""
        reason = None
        for n in self._by_need():
            if (reason := self._skill_test(n).settled(self._policy)) is None:
                break
        return reason

    def _by_need(self) -> list[int]:
        """For practice the weakest first, and for measurement the least certain."""
        skills, policy, model = self._skills, self._policy, self._pools.model
        if len(skills) < 2:
            return [*range(len(skills))]
        if policy.content:
            places = {skill: n for n, skill in enumerate(skills)}
            content = {skill: policy.content.get(skill, 0.0) for skill in skills}
            counts = {skill: self._count(n) for skill, n in places.items()}
            owed = most_owed(content, counts) if any(content.values()) else []
            return [places[skill] for skill in owed]
        found = summarise(model, self._states_of(skills), np.array([*map(model.skill_row, skills)]))
        practice = policy.method == "practice"
        keys = (found.expected_score, found.mastered) if practice else (-found.sd,)
        order: list[int] = np.lexsort(keys).tolist()
        return order

    def _offers(self, turn: Turn) -> Iterator[Offer]:
        """Practice repeats items of the neediest skill. A test tries every other skill first."""
        policy, order = self._policy, self._by_need()
        if turn.number < len(policy.start.items):
            first = str(policy.start.items[turn.number])
            order.sort(key=lambda n: first not in self._pools.of(self._skills[n]).places)
        rounds = (False, True) if policy.repeats else (False,)
        pairs = ((n, again) for again in rounds for n in order)
        if policy.method == "practice":
            pairs = ((n, again) for n in order for again in rounds)
        for n, again in pairs:
            yield from self._offers_of(n, again, turn)

    def _offers_of(self, n: int, again: bool, turn: Turn) -> Iterator[Offer]:
        """One skill's unseen items or, with `again`, its seen ones."""
        policy, skill_test = self._policy, self._skill_test(n)
        if not skill_test.pool or skill_test.settled(policy):
            return
        left = allowed(skill_test.pool, policy) & ~skill_test.given
        taken = skill_test.seen if self._past.sitting is None else skill_test.given
        for mask in self._repeats(skill_test, left) if again else [left & ~skill_test.seen]:
            if self._within:
                yield from balanced(self._pools, skill_test, policy, turn, mask, taken)
            else:
                yield from offers(skill_test, policy, turn, mask)

    def _repeats(self, skill_test: SkillTest, left: Bools) -> list[Bools]:
        """The seen items in two lots. The half that came last waits for the other."""
        left, pool = left & skill_test.seen, skill_test.pool
        if not left.any():
            return []
        latest = dict.fromkeys(reversed(self._past.recent()))
        own = [item for item in latest if item in pool.places and left[pool.places[item]]]
        resting = pool.among(own[: (np.count_nonzero(left) + 1) // 2])
        return [left & ~resting, resting]


def _within(keys: Ints, others: Ints) -> Bools:
    """`np.isin`, several times quicker at these sizes."""
    if not len(others):
        return np.zeros(len(keys), bool)
    ordered = np.sort(others)
    return np.asarray(ordered.take(ordered.searchsorted(keys), mode="clip") == keys)
