"""Which events an answer brings about."""

import math

import numpy as np

from ctm_stream.model.detect import thresholds
from ctm_stream.model.detect.changes import (
    chance_stayed_within,
    chance_within,
    report_change,
    watch,
)
from ctm_stream.model.filter.grid import quantile
from ctm_stream.model.filter.state import ANNOUNCED, CONFIDENT, DOUBTFUL, MASTERED, STRUGGLING
from ctm_stream.numerics.arrays import Records
from ctm_stream.numerics.jit import inlined
from ctm_stream.numerics.simd import Grid, Record, load, total

EVENT_KINDS = ("growth", "decline", "mastered", "struggling")
GROWTH, DECLINE, MASTERY, STRUGGLE = range(4)

EVENT = np.dtype(
    [
        *((name, "<i8") for name in ("row", "link", "kind", "ordinal")),
        *((name, "<f8") for name in ("mastery", "sd", "lower", "upper", "expected_score")),
        *((name, "<f8") for name in ("from_mastery", "to_mastery", "evidence")),
        *((name, "<i8") for name in ("first_answer", "last_answer")),
    ]
)

STILL_MASTERED = 0.3
"""A skill stays mastered until the chance that it is falls below this."""
STRUGGLING_ON, STRUGGLING_OFF = 0.9, 0.3
_DETECTORS_RISK, _RUN_RISK = 1 / 4, 1 / 2
"""Shares of 1 − confidence. Both tests ignore the prior, under which few are near the top."""
_LOST = 1e-3
"""After a decline, mastery may be announced again once its chance has been as low as this."""


@inlined
def _open(event: Record, kind: int, skill: Record, rules: Record) -> None:
    skill.events[kind] = min(skill.events[kind] + 1, 0xFFFF)
    event.kind = kind
    event.ordinal = skill.events[kind]
    event.lower = quantile(skill.posterior, 0.05)
    event.upper = quantile(skill.posterior, 0.95)
    event.expected_score = total(load(skill.posterior) * thresholds.expected(skill, rules))
    event.from_mastery = event.to_mastery = event.evidence = math.nan
    event.first_answer = 1
    event.last_answer = skill.answers


@inlined
def _passes(skill: Record, bit: int, before: Grid, region: Grid, bar: float) -> bool:
    """Whether the posterior is in a region, unless a new bank or rule alone has put it there."""
    passes = total(load(skill.posterior) * region) >= bar
    bar_moved = skill.answers > 1 and not skill.flags & bit and total(before * region) >= bar
    skill.flags = skill.flags | bit if passes else skill.flags & ~bit
    return bool(passes and not bar_moved)


@inlined
def _confirmed(skill: Record, rules: Record, high: Grid) -> bool:
    """Whether the filter's belief in mastery rests on more than a lucky run.

    The detectors say so, or else a run that a learner on the threshold would hardly have had by
    now. A run serves where it is the whole history, or on items that the detectors pass over.
    """
    risk = 1 - rules.confidence
    grown = skill.events[GROWTH] > skill.events[DECLINE]  # Then they are hardly a steady learner.
    if chance_within(skill, high) >= 1 - risk * (1.0 if grown else _DETECTORS_RISK):
        return True
    if skill.streak < (1 if skill.skipped else skill.answers):
        return False
    success = thresholds.passing_score(skill, rules)
    runs = 1 + (skill.answers - skill.streak) * (1 - success)
    return bool(runs * success**skill.streak <= risk * _RUN_RISK)


@inlined
def detect(
    skill: Record,
    rules: Record,
    item: Record,
    shared: Record,
    before: Grid,
    fit: Grid,
    score: float,
    moves: bool,
    events: Records,
    count: int,
) -> int:
    """Follow a counted answer, writing up to two events from `count` on. Returns the new count."""
    right, rise = score > 0.5, 0.0
    if not shared.static:
        rise, fall = watch(skill, rules, item, fit, moves, shared)
        kind = GROWTH if rise > fall else DECLINE
        if max(rise, fall) > shared.evidence and right == (kind == GROWTH):
            _open(events[count], kind, skill, rules)
            report_change(events[count], skill, kind, shared)
            count += 1
            skill.flags &= ~(STRUGGLING if kind == GROWTH else MASTERED)

    posterior = load(skill.posterior)
    high, low = thresholds.high(skill, rules, shared), thresholds.low(skill, rules, shared)
    confident = _passes(skill, CONFIDENT, before, high, rules.confidence)
    confident = confident and right and skill.answers >= rules.min_answers
    if confident and (shared.static or _confirmed(skill, rules, high)):
        if not skill.flags & ANNOUNCED:
            _open(events[count], MASTERY, skill, rules)
            count += 1
        skill.flags |= MASTERED | ANNOUNCED
    elif total(posterior * high) < STILL_MASTERED:
        skill.flags &= ~MASTERED
        declined = skill.events[DECLINE] >= skill.events[MASTERY] > 0
        if declined and chance_stayed_within(skill, high) < _LOST:
            skill.flags &= ~ANNOUNCED

    doubtful = _passes(skill, DOUBTFUL, before, low, STRUGGLING_ON)
    practice = skill.watched if skill.events[GROWTH] + skill.events[DECLINE] else skill.answers
    if doubtful and not right and rise < 1 and practice >= shared.struggling_answers:
        if not skill.flags & STRUGGLING:
            _open(events[count], STRUGGLE, skill, rules)
            count += 1
        skill.flags |= STRUGGLING
    elif total(posterior * low) < STRUGGLING_OFF:
        skill.flags &= ~STRUGGLING
    return count
