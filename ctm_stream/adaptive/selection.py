"""The items of one skill that may come next, best first.

All chance comes from the turn's seed, so the same turn always gives the same order.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ctm_stream.adaptive.criteria import merit
from ctm_stream.adaptive.policy import DEFAULT_LENGTH, Policy
from ctm_stream.adaptive.pool import Pool, Pools
from ctm_stream.adaptive.skill_test import SkillTest
from ctm_stream.errors import InputError
from ctm_stream.model.filter.state import CELLS
from ctm_stream.model.filter.tables import THETA
from ctm_stream.model.responses import text_key
from ctm_stream.numerics.arrays import Bools, Floats, Ints
from ctm_stream.numerics.jit import compiled
from ctm_stream.psychometrics.information import to_mastery


class Turn(NamedTuple):
    number: int
    """How many answers the test has so far."""
    seed: int
    """Below 2**63."""
    level: float | None = None
    """An estimate of mastery to match items to, in place of the posterior mean."""


class Offer(NamedTuple):
    skill_test: SkillTest
    place: int

    @property
    def item(self) -> str:
        return self.skill_test.pool.items[self.place]


def turn_of(test: str, number: int, level: float | None = None) -> Turn:
    return Turn(number, text_key(f"{number}:{test}") >> 1, level)


def allowed(pool: Pool, policy: Policy) -> Bools:
    mask = np.ones(len(pool), bool) if policy.only is None else pool.among(policy.only)
    return mask & ~pool.among(policy.exclude) if policy.exclude else mask


def check_content(pools: Pools, policy: Policy) -> None:
    for skill in policy.content:
        if not pools.has(skill):
            raise InputError(f"`content` names the skill {skill[:80]!r}, which has no items")


def most_owed(content: dict[str, float], counts: dict[str, int]) -> list[str]:
    """The areas of content, from the one that would fall furthest below its proportion."""
    per_weight = (sum(counts.values()) + 1) / sum(content.values())
    wanted = [area for area, weight in content.items() if weight]
    return sorted(wanted, key=lambda area: counts[area] - content[area] * per_weight)


def balanced(
    pools: Pools, skill_test: SkillTest, policy: Policy, turn: Turn, offered: Bools, taken: Bools
) -> Iterator[Offer]:
    """`offers`, area by area of the policy's content. `taken` is what the test has had."""
    if not policy.content:
        yield from offers(skill_test, policy, turn, offered)
        return
    areas = {skill: pools.area(skill_test.pool, skill) for skill in policy.content}
    counts = {skill: int(np.count_nonzero(area & taken)) for skill, area in areas.items()}
    for skill in most_owed(policy.content, counts):
        yield from offers(skill_test, policy, turn, offered & areas[skill])


def offers(skill_test: SkillTest, policy: Policy, turn: Turn, offered: Bools) -> Iterator[Offer]:
    """Each item of `offered`. Uncalibrated ones come last, except on a turn that tries one."""
    pool, start = skill_test.pool, policy.start
    if turn.number < len(start.items):
        place = pool.places.get(str(start.items[turn.number]))
        if place is not None and offered[place]:
            yield Offer(skill_test, place)
    tiers = [offered]
    if pool.uncalibrated is not None:
        tiers = [offered & pool.calibrated, offered & pool.uncalibrated]
        begun = turn.number >= len(start.items) + start.random + (start.level is not None)
        if begun and turn.seed < policy.trial_share * 2**63:
            yield from _best_first(skill_test, np.zeros(len(pool)), tiers.pop(), turn.seed, 1)
    for tier in tiers:
        worth = _worth(skill_test, policy, turn, tier)
        yield from _best_first(skill_test, worth, tier, turn.seed, policy.randomesque)


def _worth(skill_test: SkillTest, policy: Policy, turn: Turn, offered: Bools) -> Floats:
    pool, start, posterior = skill_test.pool, policy.start, skill_test.posterior
    chosen = turn.number - len(start.items) - start.random
    if -start.random <= chosen < 0:
        if start.difficulty is None:
            return np.zeros(len(pool))
        difficulty: Floats = pool.parameters[:, 1]
        low, high = to_mastery(pool.model.bank, start.difficulty)
        return np.asarray(-np.abs(difficulty - difficulty.clip(low, high)))
    level = skill_test.mastery
    if chosen == 0 and start.level is not None:
        at = float(np.clip(to_mastery(pool.model.bank, start.level), THETA[0], THETA[-1]))
        posterior = np.zeros(CELLS, np.float32)
        cell = min(int(at * CELLS), CELLS - 2)
        posterior[cell : cell + 2] = 0.5
        level = (cell + 1) / CELLS if policy.method == "variance" else at
    elif turn.level is not None and policy.method != "variance":
        level = turn.level
    done = turn.number / (policy.length or DEFAULT_LENGTH)
    return merit(pool, policy, posterior, level, offered, done)


@compiled(reorders=True)
def _uniform(seed: int, place: int) -> float:
    """SplitMix64's output function, as a number in [0, 1)."""
    z = np.uint64(seed) + np.uint64(place + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@compiled(reorders=True)
def _best(worth: Floats, offered: Bools, seed: int) -> int:
    """What `_order` puts first when each group is one item, without sorting; or −1."""
    best, most, luck = -1, -1e300, 1.0
    for place in range(len(worth)):
        if worth[place] >= most and offered[place]:
            draw = _uniform(seed, place)
            if worth[place] > most or draw < luck:
                best, most, luck = place, worth[place], draw
    return best


@compiled(reorders=True)
def _draws(seed: int, places: Ints) -> Floats:
    out = np.empty(len(places))
    for n in range(len(places)):
        out[n] = _uniform(seed, places[n])
    return out


def _order(worth: Floats, places: Ints, seed: int, group: int) -> list[int]:
    """From the best down with ties broken at random, and each `group` in a row shuffled."""
    order = places[np.lexsort((_draws(seed, places), -worth[places]))]
    if group > 1:
        ranks = np.arange(len(order))
        order = order[np.argsort(ranks // group + _draws(seed ^ 1, ranks))]
    listed: list[int] = order.tolist()
    return listed


def _best_first(
    skill_test: SkillTest, worth: Floats, offered: Bools, seed: int, group: int
) -> Iterator[Offer]:
    """Most turns take the first, so the rest are sorted only when they are asked for."""
    if group == 1:
        if (best := _best(worth, offered, seed)) < 0:
            return
        yield Offer(skill_test, best)
        first = [best]
    else:
        places = np.flatnonzero(offered)
        if len(places) > group:
            values = worth[places]
            places = places[values >= np.partition(values, -group)[-group]]
        first = _order(worth, places, seed, group)[:group]
        yield from (Offer(skill_test, place) for place in first)
    rest = _order(worth, np.flatnonzero(offered), seed, group)[len(first) :]
    yield from (Offer(skill_test, place) for place in rest)
