"""One skill's part of a test: the estimate, what has been given, and whether that is enough."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ctm_stream.adaptive.policy import Policy
from ctm_stream.adaptive.pool import Pool
from ctm_stream.model.bank import Bank
from ctm_stream.model.detect.thresholds import above
from ctm_stream.model.detect.verdicts import judge_mastery
from ctm_stream.model.filter.forward import conditioned
from ctm_stream.model.filter.grid import deviation, likelihood, mean
from ctm_stream.model.filter.state import MASTERED
from ctm_stream.model.filter.summary import summarise
from ctm_stream.numerics.arrays import Bools, Floats, Records
from ctm_stream.numerics.jit import compiled
from ctm_stream.numerics.simd import load, store
from ctm_stream.psychometrics.information import from_mastery, to_mastery

Reason: TypeAlias = Literal["length", "precision", "decision", "exhausted", "capped", "no_items"]


class Estimate(NamedTuple):
    mastery: float
    sd: float
    lower: float
    """With `upper`, a 90% interval."""
    upper: float
    mastered: bool | None
    """None while it is too soon to say."""
    ability: float | None
    """With `ability_sd`, the estimate on the scale of a logistic bank."""
    ability_sd: float | None


def span(bank: Bank) -> float:
    """The length of the bank's own scale."""
    return 2 * bank.half_range if bank.is_logistic else 1.0


@compiled(allocates=False)
def _moments(states: Records, shared_rows: Records) -> tuple[float, float]:
    grid, shared = load(states[0].posterior), shared_rows[0]
    centre = mean(grid, shared)
    return centre, deviation(grid, centre, shared)


@compiled(allocates=False)
def _condition(
    states: Records,
    shared_rows: Records,
    skill_rows: Records,
    item_rows: Records,
    skill_row: int,
    row: int,
    score: float,
) -> tuple[float, float]:
    state, item = states[0], item_rows[row]
    before, fit = load(state.posterior), likelihood(item, score)
    store(state.posterior, conditioned(before, before, fit, score, 0.0, shared_rows[0]))
    state.answers += 1
    judge_mastery(state, skill_rows[skill_row], score)
    return _moments(states, shared_rows)


@dataclass
class SkillTest:
    pool: Pool
    state: Records
    """One record of the filter's, which holds the posterior."""
    answers: int
    """In this test."""
    given: Bools
    """In this sitting, so never again."""
    seen: Bools
    """At any time."""

    def __post_init__(self) -> None:
        self.posterior: Floats = self.state["posterior"][0]
        self.mastery, self.sd = _moments(self.state, self.pool.model.shared)

    def answer(self, place: int, score: float) -> None:
        """The filter's update within a sitting."""
        model = self.pool.model
        tables = model.shared, model.skills, model.items
        rows = self.pool.skill_row, self.pool.rows[place]
        self.mastery, self.sd = _condition(self.state, *tables, *rows, score)
        self.given[place] = self.seen[place] = True
        self.answers += 1

    def mastered(self, policy: Policy) -> bool | None:
        """Yes is the skill's own verdict, which events and reads give too, unless there is a `cut`.

        Where few reach the level, the prior alone is sure that a learner has not. So a no needs
        the answers themselves to be that sure too, as they would be from even odds.
        """
        model = self.pool.model
        rules = model.skills[self.pool.skill_row]
        if policy.cut is None and self.state["flags"][0] & MASTERED:
            return True
        if self.answers < max(policy.min_length, rules["min_answers"]):
            return None
        high = (
            rules["high"]
            if policy.cut is None
            else above(float(to_mastery(model.bank, policy.cut)))
        )
        chance = float(self.posterior @ high)
        if policy.cut is not None and chance >= rules["confidence"]:
            return True
        prior = min(float(rules["prior"] @ high), 0.5)
        odds = rules["confidence"] / (1 - rules["confidence"])
        return False if (1 - chance) * prior >= odds * chance * (1 - prior) else None

    def settled(self, policy: Policy) -> Reason | None:
        """Why this skill needs no more items. Practice is settled by mastery, never by its lack."""
        if self.answers < policy.min_length:
            return None
        if policy.decide:
            mastered = self.mastered(policy)
            if mastered or (mastered is not None and policy.method != "practice"):
                return "decision"
        if policy.precision is None:
            return None
        return "precision" if self.sd * span(self.pool.model.bank) <= policy.precision else None

    def estimate(self, policy: Policy) -> Estimate:
        model, bank = self.pool.model, self.pool.model.bank
        found = summarise(model, self.state, np.array([self.pool.skill_row]))
        ability = ability_sd = None
        if bank.is_logistic:
            ability, ability_sd = float(from_mastery(bank, self.mastery)), self.sd * span(bank)
        interval = found.lower.item(), found.upper.item()
        return Estimate(
            self.mastery, self.sd, *interval, self.mastered(policy), ability, ability_sd
        )
