"""Adaptive tests in memory, each one sitting of one trait."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
from msgspec.structs import replace

from ctm_stream.adaptive.exposure import Cap, Tally
from ctm_stream.adaptive.policy import DEFAULT_LENGTH, Policy, checked
from ctm_stream.adaptive.pool import Pools
from ctm_stream.adaptive.selection import allowed, balanced, check_content, turn_of
from ctm_stream.adaptive.skill_test import Estimate, Reason, SkillTest
from ctm_stream.errors import InputError
from ctm_stream.model.bank import Bank
from ctm_stream.model.filter.state import SKILL
from ctm_stream.model.filter.tables import THETA, Model
from ctm_stream.model.rules import Rules
from ctm_stream.model.skill_ids import composed_bank, composed_rules, skill_id
from ctm_stream.psychometrics.ability import Ability, Method, ability
from ctm_stream.psychometrics.information import to_mastery


class Tester:
    """Gives tests from a bank. They share its tables and its counts of exposure.

    With no `skill`, all items measure one trait, and skills are only areas of content.
    `estimator` is the estimate that items are matched to by the methods that match them to one.

    >>> test = Tester(bank, Policy(precision=0.08)).start()  # doctest: +SKIP
    >>> while (item := test.next()) is not None:  # doctest: +SKIP
    ...     test.answer(item, ask(item))
    """

    __test__ = False  # Not one of pytest's, whatever its name suggests.

    def __init__(
        self,
        bank: Bank,
        policy: Policy | None = None,
        *,
        skill: str | None = None,
        rules: Rules | None = None,
        estimator: Method = "eap",
        seed: int = 0,
    ) -> None:
        self.bank, self.estimator, self.seed = bank, estimator, seed
        self.policy = policy = checked(policy or Policy())
        self.pools = Pools(Model(composed_bank(bank), rules and composed_rules(rules)))
        self.pool = self.pools.of(skill and skill_id(skill))
        if not self.pool:
            about = "" if skill is None else f" for the skill {skill!r}"
            raise InputError(f"The bank has no usable item{about}.")
        check_content(self.pools, policy)
        self.allowed = allowed(self.pool, policy)
        self.cap = None if policy.max_rate is None else Cap(Tally(), "", policy.max_rate)
        self._started = 0

    def start(self, seen: Iterable[str] = ()) -> "AdaptiveTest":
        """A test for a learner who has met the items `seen` before."""
        self._started += 1
        if self.cap:
            self.cap.begin()
        return AdaptiveTest(self, f"{self.seed}:{self._started}", seen)


class AdaptiveTest:
    def __init__(self, tester: Tester, name: str, seen: Iterable[str]) -> None:
        self._tester, self._name, pool = tester, name, tester.pool
        state = np.zeros(1, SKILL)
        state["posterior"] = pool.model.skills["prior"][pool.skill_row]
        self._skill_test = SkillTest(pool, state, 0, np.zeros(len(pool), bool), pool.among(seen))
        self._offered: str | None = None
        self.scores: dict[str, float] = {}
        """By item, in the order given."""
        self.reason: Reason | None = None
        """Why `next` gave no item."""

    @property
    def mastery(self) -> float:
        """The posterior mean."""
        return self._skill_test.mastery

    @property
    def estimate(self) -> Estimate:
        return self._skill_test.estimate(self._tester.policy)

    def ability(self, method: Method = "eap") -> Ability:
        """By any of the usual estimators, on the bank's own scale."""
        pool, bank = self._tester.pool, self._tester.bank
        given = tuple(bank.items[pool.rows[pool.places[item]]] for item in self.scores)
        return ability(replace(bank, items=given), self.scores, method)

    def next(self) -> str | None:
        """The item to ask, which stays the same until an answer; or None, with `reason` set."""
        if self._offered is None:
            policy = self._tester.policy
            full = len(self.scores) >= (policy.length or DEFAULT_LENGTH)
            self.reason = self._skill_test.settled(policy) or ("length" if full else self._choose())
        return self._offered

    def answer(self, item: str, score: float) -> None:
        """Takes the answer to any item that this test has not had, whether offered or not."""
        place = self._skill_test.pool.places.get(item)
        if place is None:
            raise InputError(f"Item {item!r} is not one that this test can use.")
        if item in self.scores:
            raise InputError(f"Item {item!r} has been answered in this test already.")
        if not 0 <= score <= 1:
            raise InputError(f"The score on {item!r} must be from 0 to 1, not {score}.")
        self.scores[item] = score = float(score)
        self._skill_test.answer(place, score)
        self._offered = None

    def _choose(self) -> Reason | None:
        tester, skill_test, policy = self._tester, self._skill_test, self._tester.policy
        turn = turn_of(self._name, skill_test.answers, self._level())
        masks = (skill_test.seen, skill_test.given) if policy.repeats else (skill_test.seen,)
        offers = chain.from_iterable(
            balanced(
                tester.pools, skill_test, policy, turn, tester.allowed & ~mask, skill_test.given
            )
            for mask in masks
        )
        offer = next(offers, None)
        if offer is None:
            return "exhausted"
        if tester.cap and (offer := tester.cap.take(chain([offer], offers))) is None:
            return "capped"
        self._offered = offer.item
        return None

    def _level(self) -> float | None:
        """None where the posterior mean serves, as it does while the estimate is at an end."""
        if self._tester.estimator == "eap" or not self.scores:
            return None
        found = self.ability(self._tester.estimator)
        if np.isnan(found.error):
            return None
        return float(to_mastery(self._tester.bank, found.estimate).clip(THETA[0], THETA[-1]))
