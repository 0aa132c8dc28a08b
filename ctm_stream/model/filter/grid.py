"""The steps of the filter on one grid: move on to the next answer, then condition on it."""

import math
from typing import NamedTuple

from ctm_stream.model.levels import level_of
from ctm_stream.numerics.jit import inlined
from ctm_stream.numerics.simd import Grid, Record, at_least, exp, load, log, shifted, total

FLOOR = 1e-22
"""No cell falls below this, so a product with a likelihood is never denormal, or lost for good."""
DAY = 86_400.0
_OTHER_CLOCK = 40 * 365 * DAY
"""Times that lie this far apart are on different clocks, such as a file's own count from 0."""
_SHORT_TERM_DAYS = 0.01
"""The time constant of `Spacing.short_term`: about a quarter of an hour."""
_LEAST_STRENGTH, _MOST_STRENGTH = -8.0, 20.0
_HARDER, _EASIER = 0.5, 0.02
"""How far a failure moves a skill's difficulty toward 1, and a success toward 0."""
_DIFFICULTY_UNIT = 65535


class Move(NamedTuple):
    """The chance of each thing that may happen to mastery between two answers."""

    jump: float
    leap: float
    fall: float
    drift: float


@inlined
def normalised(grid: Grid) -> Grid:
    return at_least(grid * (1.0 / total(grid)), FLOOR)


@inlined
def mean(grid: Grid, shared: Record) -> float:
    return float(total(grid * load(shared.theta)))


@inlined
def deviation(grid: Grid, centre: float, shared: Record) -> float:
    offset = load(shared.theta) - centre
    return math.sqrt(total(grid * offset * offset))


@inlined
def scored(right: Grid, wrong: Grid, score: float) -> Grid:
    """P^s (1 − P)^(1 − s), from the chances P of a right answer and 1 − P of a wrong one."""
    if score >= 1:
        return right
    if score <= 0:
        return wrong
    return wrong * exp(log(right / wrong) * score)


@inlined
def _step_chances(item: Record, step: int) -> tuple[Grid, Grid]:
    """The chances of reaching a graded item's step, and of missing it."""
    against = exp(0.0 - at_least(load(item.log_odds) - item.harder[step], -80.0))
    reached = 1.0 / (1.0 + against)
    rise = item.upper - item.lower
    return reached * rise + item.lower, against * reached * rise + (1 - item.upper)


@inlined
def _level_chance(item: Record, level: int) -> Grid:
    reached, missed = _step_chances(item, max(level - 1, 0))
    if level == 0 or level == item.top:
        return at_least(reached if level else missed, 1e-12)
    next_reached, next_missed = _step_chances(item, level)
    return at_least(reached * next_missed - next_reached * missed, 1e-12)


@inlined
def likelihood(item: Record, score: float) -> Grid:
    """The chance of a score on an item at each level of mastery, as `model/levels.py` defines it.

    For an item that is not plain, it is only proportional to that chance.
    """
    above, below, part = load(item.right), load(item.wrong), float(score)
    if item.top > 1:
        level, part = level_of(score, item.top)
        below = above = _level_chance(item, level)
        if part > 0:
            above = _level_chance(item, level + 1)
    fit = scored(above, below, part)
    if item.power == 1:
        return fit
    # Dividing by the most that it could be keeps its power within the range of a float.
    most = part**part * (1 - part) ** (1 - part)
    fit = exp(at_least(log(fit * (1 / most)) * item.power, -80.0))
    return at_least(fit * (1.0 / total(fit)), 1e-12)


@inlined
def part_of(item: Record, share: float) -> Grid:
    """The chance of passing one skill's part of an item, which is passed if all parts are.

    With n skills it is P^(1/n), so that a learner who is alike on all of them passes with chance P.
    """
    return exp(log(load(item.right)) * share)


@inlined
def shared_likelihood(part: Grid, others: float, score: float) -> Grid:
    """The likelihood for one skill of an item, whose other parts are passed with this chance."""
    right = at_least(part * others, 1e-9)
    return scored(right, at_least(1.0 - right, 1e-9), score)


@inlined
def from_below(grid: Grid, decay: float) -> Grid:
    """Cell k gets the sum over j < k of grid[j] · decay^(k − j − 1)."""
    grid = shifted(grid, 1)
    grid = grid + shifted(grid, 1) * decay
    grid = grid + shifted(grid, 2) * decay**2
    grid = grid + shifted(grid, 4) * decay**4
    grid = grid + shifted(grid, 8) * decay**8
    grid = grid + shifted(grid, 16) * decay**16
    return grid + shifted(grid, 32) * decay**32


@inlined
def from_above(grid: Grid, decay: float) -> Grid:
    """Cell k gets the sum over j > k of grid[j] · decay^(j − k − 1)."""
    grid = shifted(grid, -1)
    grid = grid + shifted(grid, -1) * decay
    grid = grid + shifted(grid, -2) * decay**2
    grid = grid + shifted(grid, -4) * decay**4
    grid = grid + shifted(grid, -8) * decay**8
    grid = grid + shifted(grid, -16) * decay**16
    return grid + shifted(grid, -32) * decay**32


@inlined
def jumped(grid: Grid, shared: Record) -> Grid:
    """After a jump up of exponential size, drawn from those that stay under the ceiling."""
    leaving = grid * load(shared.jump_scale)
    landing = leaving + from_below(leaving, shared.jump_decay) * shared.jump_decay
    return landing * load(shared.jump_room)


@inlined
def leapt(grid: Grid, rules: Record) -> Grid:
    """After a leap to a fresh draw from the learned level, where that is higher."""
    return grid * load(rules.learned_head) + from_below(grid, 1.0) * load(rules.learned)


@inlined
def fallen(grid: Grid, rules: Record) -> Grid:
    """After a fall to a fresh draw from the skill's prior, where that is lower."""
    return grid * load(rules.prior_tail) + from_above(grid, 1.0) * load(rules.prior)


@inlined
def drifted(grid: Grid, chance: float, shared: Record) -> Grid:
    """After a step to either neighbour. A step off the scale stays where it is."""
    sides = shifted(grid, 1) + shifted(grid, -1) + grid * load(shared.ends)
    return grid * (1 - chance) + sides * (chance / 2)


@inlined
def mixed(grid: Grid, other: Grid, share: float) -> Grid:
    return grid * (1 - share) + other * share


@inlined
def in_one_sitting(last: Record, sitting: int) -> bool:
    return bool(sitting != 0 and sitting == last.sitting)


@inlined
def log_gap(since: float, now: float) -> float:
    """log(1 + days), and 0 where either time is unknown."""
    return math.log1p((now - since) / DAY) if 0 < now - since < _OTHER_CLOCK else 0.0


@inlined
def fading(skill: Record, gap: float, shared: Record) -> float:
    """log(1 + days / stability): a gap from `log_gap`, as this skill's forgetting feels it."""
    spacing = shared.spacing
    if gap == 0 or (skill.strength == 0 and spacing.first == 1 and spacing.short_term == 0):
        return gap
    days = math.expm1(gap)
    if spacing.short_term > 0:
        days -= spacing.short_term * math.expm1(-days / _SHORT_TERM_DAYS)
    return math.log1p(days * math.exp(-skill.strength) / spacing.first)


@inlined
def review(skill: Record, score: float, faded: float, shared: Record) -> None:
    """Change a skill's stability and difficulty by a timed answer; see `dynamics.Spacing`.

    `faded` is from `fading`. A partial score is in part a success and in part a failure.
    The answer is already in the skill's `streak`.
    """
    spacing, strength = shared.spacing, float(skill.strength)
    difficulty = skill.difficulty / _DIFFICULTY_UNIT
    gain = spacing.practice + spacing.growth * (faded if spacing.bend == 1 else faded**spacing.bend)
    if skill.streak == 1:
        gain += spacing.relearning
    if gain > 0 and score > 0:
        slowing = spacing.damping * strength + spacing.hindrance * difficulty
        gain = math.log1p(gain * math.exp(-slowing))
    strength += score * gain - (1 - score) * ((1 - spacing.kept) * strength + spacing.setback)
    strength = min(max(strength, _LEAST_STRENGTH), _MOST_STRENGTH)
    skill.strength = strength if abs(strength) > 1e-9 else 0.0
    difficulty += (1 - score) * _HARDER * (1 - difficulty) - score * _EASIER * difficulty
    skill.difficulty = round(difficulty * _DIFFICULTY_UNIT)


@inlined
def chances(rules: Record, answers: int, gap: float, faded: float) -> Move:
    """The move that follows so many answers, across a gap from `log_gap` and from `fading`."""
    jump, leap = rules.learn, rules.leap
    if rules.early > 0:
        jump = 1 - (1 - jump) * (1 + 1 / answers) ** -rules.early
    if rules.study > 0 and gap > 0:
        idle = math.exp(-rules.study * gap)
        jump, leap = 1 - (1 - jump) * idle, 1 - (1 - leap) * idle
    return Move(jump, leap, 1 - (1 - rules.lapse) * math.exp(-rules.forget * faded), rules.drift)


@inlined
def moved(grid: Grid, move: Move, rules: Record, shared: Record) -> Grid:
    """From just after one answer to just before the next. It is linear in the grid."""
    grid = mixed(grid, jumped(grid, shared), move.jump)
    if move.leap > 0:
        grid = mixed(grid, leapt(grid, rules), move.leap)
    grid = mixed(grid, fallen(grid, rules), move.fall)
    return drifted(grid, move.drift, shared)


@inlined
def unmoved(grid: Grid, move: Move, rules: Record, shared: Record) -> Grid:
    """The part of a grid that no jump, leap or fall of `moved` takes out of its cell."""
    grid = mixed(grid, grid * load(shared.jump_scale) * load(shared.jump_room), move.jump)
    grid = mixed(grid, grid * load(rules.learned_head), move.leap)
    return mixed(grid, grid * load(rules.prior_tail), move.fall)


@inlined
def started(learner: Record, rules: Record, shared: Record) -> Grid:
    """The prior on a new skill, given the learner's overall grid, by a Gaussian copula.

    For the bank's own prior the copula is a table. A skill with a population of its own would
    need a table each, so there the learner's normal score is taken to be normally distributed.
    """
    if learner.answers == 0 or shared.static:
        return normalised(load(rules.prior))
    if rules.own_population:
        overall, scores = load(learner.overall), load(shared.normal_score)
        centre = total(overall * scores)
        variance = 1 - shared.correlation**2 * (1 + centre**2 - total(overall * scores * scores))
        own = load(rules.normal_score)
        offset = own - shared.correlation * centre
        density = (own * own - offset * offset * (1 / variance)) * 0.5
        return normalised(load(rules.prior) * exp(at_least(density, -25.0)))
    grid = load(shared.prior) * 0.0
    for k in range(len(learner.overall)):
        grid = grid + load(shared.transfer[k].cells) * learner.overall[k]
    return normalised(grid)


@inlined
def quantile(cells: Record, share: float) -> float:
    """Of a posterior that is flat within each cell."""
    below = 0.0
    for k in range(len(cells)):
        if below + cells[k] >= share:
            return float((k + (share - below) / cells[k]) / len(cells))
        below += cells[k]
    return 1.0
