"""The detectors of growth and decline: has mastery changed since they started?

Three coarse grids hold the likelihood of the answers so far, each over the mastery now: `steady`
if it never changed, `risen` if it once jumped up and `fallen` if it once dropped. All are divided
by the first one's sum, so the sums of the other two are likelihood ratios. For a steady learner
each is at most a martingale of mean 1, and by Ville's inequality ever passes k with chance 1/k.

The start is flat, not the bank's prior, under which a learner at 0.9 is better explained by a
jump than by having been there all along.
"""

from ctm_stream.model.filter.grid import from_above, from_below
from ctm_stream.model.filter.state import COARSE
from ctm_stream.numerics.jit import inlined
from ctm_stream.numerics.simd import Grid, Record, at_least, load, paired, shifted, store, total

_SKIPPED, _SKIPPED_DOWN = 4, -4
"""A change passes over at least this many cells, and any longer one is as likely."""
_JUMPS = (COARSE - _SKIPPED) * (COARSE - _SKIPPED - 1) / 2 / COARSE
"""How many cells a change can reach, on average over the flat start."""
_RULER_TOLERANCE = 5.0
_UNIT = 0xFFFF


@inlined
def _unchanged(answers: int) -> float:
    """The prior chance of no change in so many answers. Its long tail leaves room for late ones."""
    return 1 / (1 + answers / 60) ** 2


@inlined
def _start(skill: Record, steady: Grid) -> None:
    store(skill.steady, steady)
    store(skill.risen, steady * 0.0)
    store(skill.fallen, steady * 0.0)
    skill.watched = skill.spent = 0


@inlined
def _date(skill: Record, side: int, old: float, new: float, level: float) -> None:
    """Average when a change began, and from where, over the paths that now carry weight."""
    share = new / (old + new + 1e-30)
    skill.change_answer[side] += share * (skill.answers - skill.change_answer[side])
    skill.change_from[side] = round(skill.change_from[side] * (1 - share) + level * _UNIT * share)


@inlined
def watch(
    skill: Record, rules: Record, item: Record, fit: Grid, moves: bool, shared: Record
) -> tuple[float, float]:
    """Take in an answer's likelihood. Returns the evidence of a rise and that of a fall.

    The detectors start afresh when a new bank measures the skill differently, or the step from one
    bank to the other would pass for a change in the learner.
    """
    theta = load(shared.coarse_theta)
    if skill.ruler == 0 or abs(skill.ruler - rules.ruler) > _RULER_TOLERANCE:
        _start(skill, theta * 0.0 + 1 / COARSE)
        skill.ruler = max(round(rules.ruler), 1)
    seen = skill.watched
    skill.watched = min(seen + (item.calibrated or seen > 0), _UNIT)
    if not item.calibrated:
        skill.skipped = min(skill.skipped + 3, 8)
        return 0.0, 0.0
    skill.skipped = max(skill.skipped - 1, 0)
    steady, risen, fallen = load(skill.steady), load(skill.risen), load(skill.fallen)
    if moves and seen > 0:
        chance = (_unchanged(min(skill.spent, seen - 1)) - _unchanged(seen)) * item.trust / _JUMPS
        up = from_below(shifted(steady, _SKIPPED), 1.0) * chance
        down = from_above(shifted(steady, _SKIPPED_DOWN), 1.0) * chance
        level = total(steady * theta) / total(steady)
        above, below = at_least(theta - level, 0.0), at_least(level - theta, 0.0)
        _date(skill, 0, total(risen * above * above), total(up * above * above), level)
        _date(skill, 1, total(fallen * below * below), total(down * below * below), level)
        risen, fallen, skill.spent = risen + up, fallen + down, seen
    fit = paired(fit)
    fit = fit * (1 / total(steady * fit))
    store(skill.steady, steady * fit)
    store(skill.risen, risen * fit)
    store(skill.fallen, fallen * fit)
    return total(risen * fit), total(fallen * fit)


@inlined
def report_change(event: Record, skill: Record, side: int, shared: Record) -> None:
    """Say from what, to what and on which answers (side 0 is a rise), and start afresh."""
    changed = load(skill.fallen if side else skill.risen)
    event.evidence = total(changed)
    event.from_mastery = skill.change_from[side] / _UNIT
    event.to_mastery = total(changed * load(shared.coarse_theta)) / event.evidence
    event.first_answer = max(1, round(skill.change_answer[side]))
    _start(skill, changed * (0.9 / event.evidence) + 0.1 / COARSE)


@inlined
def chance_within(skill: Record, region: Grid) -> float:
    """That mastery is in a region, having stayed as it was or risen once.

    The filter expects learning after every answer, so that sooner or later a lucky run of a steady
    learner passes for it. The detectors expect less and less.
    """
    grid = load(skill.steady) * _unchanged(skill.spent) + load(skill.risen)
    return float(total(grid * paired(region)) / (2 * total(grid)))


@inlined
def chance_stayed_within(skill: Record, region: Grid) -> float:
    """That mastery is in a region, if it has not changed since the last event."""
    return float(total(load(skill.steady) * paired(region)) / 2)
