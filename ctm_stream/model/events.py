"""Which events an answer brings about."""

import math

import numpy as np

from ctm_stream.model import standards
from ctm_stream.model.arrays import Records
from ctm_stream.model.changes import report_change, rules_out, watch
from ctm_stream.model.grid import quantile
from ctm_stream.model.lanes import Grid, Record, inlined, load, total
from ctm_stream.model.state import ANNOUNCED, CONFIDENT, DOUBTFUL, MASTERED, STRUGGLING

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


@inlined
def _open(event: Record, kind: int, skill: Record, rules: Record) -> None:
    skill.events[kind] = min(skill.events[kind] + 1, 0xFFFF)
    event.kind = kind
    event.ordinal = skill.events[kind]
    event.lower = quantile(skill.posterior, 0.05)
    event.upper = quantile(skill.posterior, 0.95)
    event.expected_score = total(load(skill.posterior) * standards.expected(skill, rules))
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
        rise, fall = watch(skill, rules, fit, item.calibrated, moves, shared)
        kind = GROWTH if rise > fall else DECLINE
        if max(rise, fall) > shared.evidence and right == (kind == GROWTH):
            _open(events[count], kind, skill, rules)
            report_change(events[count], skill, kind, shared)
            count += 1
            skill.flags &= ~(STRUGGLING if kind == GROWTH else ANNOUNCED | MASTERED)

    posterior = load(skill.posterior)
    high, low = standards.high(skill, rules, shared), standards.low(skill, rules, shared)
    confident = _passes(skill, CONFIDENT, before, high, rules.confidence)
    confident = confident and (shared.static or not rules_out(skill, high, rules.confidence))
    if confident and right and skill.answers >= rules.min_answers:
        if not skill.flags & ANNOUNCED:
            _open(events[count], MASTERY, skill, rules)
            count += 1
        skill.flags |= MASTERED | ANNOUNCED
    elif total(posterior * high) < STILL_MASTERED:
        skill.flags &= ~MASTERED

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
