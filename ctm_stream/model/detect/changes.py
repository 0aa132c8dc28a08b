"""The chance that mastery has risen, or fallen, since the last such event.

The filter's posterior says where mastery is, and not where it was. So the same answers are also
followed on coarse grids that sort the paths of mastery by what has happened on them. Each holds,
over the mastery now, the posterior mass of its paths, and together they sum to 1:

    steady    Nothing has changed.
    shifted   Mastery has moved as the bank has learned that it does. For each cell, `origin` and
              `origin_sd` say where those paths began, and so how far they have come.
    risen     Its last change was a large rise that the bank did not expect...
    fallen    ...or such a fall.

The bank's moves apply only within a lesson's length. Kept up for ever, they would in the end give
every steady learner growth on their word alone. An unexpected change has small prior odds in all,
spread thinly over any number of answers. By Ville's inequality it is then announced for at most
one steady learner in `Rules.evidence`, however long they go on.
"""

from ctm_stream.model.filter.grid import Move, from_above, from_below, mixed, moved, unmoved
from ctm_stream.model.filter.state import COARSE, GROWN, LESSON_STEPS
from ctm_stream.numerics.jit import inlined
from ctm_stream.numerics.simd import (
    Grid,
    Record,
    at_least,
    at_most,
    halved,
    load,
    paired,
    shifted,
    sqrt,
    store,
    total,
)

RISE, FALL = 0, 1
LEAST_CHANGE = 0.1
"""Growth and decline claim a change of at least this much."""

_SKIPPED, _SKIPPED_DOWN = 4, -4
"""An unexpected change passes over at least this many cells, and any longer one is as likely."""
_REACH = (COARSE - _SKIPPED) * (COARSE - _SKIPPED - 1) / 2 / COARSE
"""How many cells it can land on, on average over the scale."""
_FRAGILE = 5.0
"""A fall is this much likelier for a lesson's length after growth, which may not last."""
_FLAT_SHARE = 0.1
"""Of the start. Without it, a learner who is unusual but steady is better explained by a change."""
_UNIT = 0xFFFF


@inlined
def _still_to_come(answers: int) -> float:
    """The share of unexpected changes that come after so many answers. It has a long tail."""
    return 1 / (1 + answers / 60) ** 2


@inlined
def _start(skill: Record, steady: Grid) -> None:
    store(skill.steady, steady * (1 / total(steady)))
    store(skill.shifted, steady * 0.0)
    store(skill.risen, steady * 0.0)
    store(skill.fallen, steady * 0.0)
    skill.watched = skill.allowed_for = 0
    skill.shift_prior = 0


@inlined
def begin(skill: Record, start: Grid, shared: Record) -> None:
    """Start at a skill's first answer, from the filter's prior if the bank has learned it."""
    start = paired(start)
    _start(skill, mixed(start, start * 0.0 + 1 / COARSE, _FLAT_SHARE if shared.fitted else 1.0))


@inlined
def expect(skill: Record, move: Move, rules: Record, shared: Record) -> None:
    """Take the bank's move between two answers, from `steady` into `shifted` and within it."""
    if not shared.fitted or skill.steps > LESSON_STEPS:
        return
    move = Move(move.jump, move.leap, move.fall, 0.0)  # A drift of one cell is no change.
    theta, steady, mass = load(shared.coarse_theta), load(skill.steady), load(skill.shifted)
    origin, spread = load(skill.origin), load(skill.origin_sd)
    stays = paired(unmoved(halved(steady), move, rules, shared))
    leaves = at_least(paired(moved(halved(steady), move, rules, shared)) - stays, 0.0)

    # A move is linear, so it carries each path's origin, and its square, along with its mass.
    first = mass * origin + steady * theta
    second = mass * (origin * origin + spread * spread) + steady * theta * theta
    first = paired(moved(halved(first), move, rules, shared)) - stays * theta
    second = paired(moved(halved(second), move, rules, shared)) - stays * theta * theta
    mass = paired(moved(halved(mass), move, rules, shared)) + leaves
    origin = at_most(at_least(first / mass, 0.0), 1.0)
    store(skill.origin, origin)
    store(skill.origin_sd, sqrt(at_least(at_most(second / mass, 1.0) - origin * origin, 1e-4)))
    store(skill.shifted, mass)
    store(skill.steady, stays)
    skill.shift_prior += (1 - skill.shift_prior) * (1 - total(stays) / total(steady))


@inlined
def _date(skill: Record, side: int, old: Grid, new: Grid, distance: Grid, level: float) -> None:
    """Average when a change began, and from where, over the paths that have come furthest."""
    weight = at_least(distance, 0.0) * distance
    share = total(new * weight) / (total((old + new) * weight) + 1e-30)
    skill.change_answer[side] += share * (skill.answers - skill.change_answer[side])
    skill.change_from[side] = round(skill.change_from[side] * (1 - share) + level * _UNIT * share)


@inlined
def allow_for_surprise(skill: Record, item: Record, rules: Record, shared: Record) -> None:
    """Let a little mass into `risen` and `fallen`, for the answers since that was last done."""
    odds = _still_to_come(min(skill.allowed_for, skill.watched - 1)) - _still_to_come(skill.watched)
    odds *= rules.surprise_odds / _REACH
    theta, usual = load(shared.coarse_theta), load(skill.steady) + load(skill.shifted)
    risen, fallen = load(skill.risen), load(skill.fallen)
    up = from_below(shifted(usual + fallen, _SKIPPED), 1.0) * (odds * item.trust)
    odds *= _FRAGILE if skill.flags & GROWN and skill.watched <= LESSON_STEPS else item.trust
    down = from_above(shifted(usual + risen, _SKIPPED_DOWN), 1.0) * odds
    level = total(usual * theta) / total(usual)
    _date(skill, RISE, risen, up, theta - level, level)
    _date(skill, FALL, fallen, down, level - theta, level)
    store(skill.risen, risen + up)
    store(skill.fallen, fallen + down)
    skill.allowed_for = skill.watched


@inlined
def observe(skill: Record, fit: Grid) -> None:
    """Condition all four grids on an answer's likelihood."""
    steady, mass = load(skill.steady), load(skill.shifted)
    risen, fallen, fit = load(skill.risen), load(skill.fallen), paired(fit)
    fit = fit * (1 / total((steady + mass + risen + fallen) * fit))
    store(skill.steady, steady * fit)
    store(skill.shifted, mass * fit)
    store(skill.risen, risen * fit)
    store(skill.fallen, fallen * fit)


@inlined
def _far_enough(skill: Record, side: int, shared: Record) -> Grid:
    """The part of `shifted` that has come LEAST_CHANGE or more, if its origins are normal."""
    distance = (load(shared.coarse_theta) - load(skill.origin)) * (1.0 if side == RISE else -1.0)
    z = (distance - LEAST_CHANGE) / load(skill.origin_sd)
    ramp = at_most(at_least(z * 0.25 + 0.5, 0.0), 1.0)
    return load(skill.shifted) * ramp * ramp * (3.0 - ramp * 2.0)  # Within 0.03 of Φ(z).


@inlined
def _unexpected(skill: Record, side: int) -> Grid:
    return load(skill.risen) if side == RISE else load(skill.fallen)


@inlined
def chance_of(skill: Record, side: int, shared: Record) -> float:
    """The posterior probability of a RISE or a FALL."""
    return float(total(_far_enough(skill, side, shared) + _unexpected(skill, side)))


@inlined
def report(event: Record, skill: Record, side: int, rules: Record, shared: Record) -> None:
    """Say from what, to what and on which answers, and start afresh."""
    expected, sudden = _far_enough(skill, side, shared), _unexpected(skill, side)
    paths, theta = expected + sudden, load(shared.coarse_theta)
    chance, steady = total(paths), total(load(skill.steady))
    origin = total(expected * load(skill.origin)) + total(sudden) * skill.change_from[side] / _UNIT
    event.from_mastery, event.to_mastery = origin / chance, total(paths * theta) / chance
    began = (
        skill.change_answer[side]
        if total(sudden) > chance / 2
        else skill.answers - skill.watched + 1
    )
    event.first_answer = max(1, round(began))
    prior_odds = skill.shift_prior / max(1 - skill.shift_prior, 1e-6) + rules.surprise_odds
    event.evidence = max(1 - steady, chance) / steady / prior_odds
    # Growth is taken at its word, or a relapse would pass for never having grown. A decline is
    # not, or a false one would be followed by a false growth.
    everything = load(skill.steady) + load(skill.shifted) + load(skill.risen) + load(skill.fallen)
    _start(
        skill, paths if side == RISE else mixed(everything, theta * 0.0 + 1 / COARSE, _FLAT_SHARE)
    )
