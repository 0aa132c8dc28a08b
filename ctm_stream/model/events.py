"""Which events an answer brings about."""

import math

import numpy as np

from ctm_stream.model.arrays import Records
from ctm_stream.model.grid import from_above, from_below, quantile
from ctm_stream.model.lanes import Grid, Record, inlined, load, paired, store, total
from ctm_stream.model.state import ANNOUNCED, CONFIDENT, MASTERED, STRUGGLING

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
STRUGGLING_ON, STRUGGLING_OFF = 0.9, 0.4


@inlined
def watch(skill: Record, fit: Grid, shared: Record) -> tuple[float, float]:
    """Give an answer's likelihood to the detectors. Returns the evidence of a rise and a fall."""
    fit = paired(fit)
    if skill.watched == 0:
        steady = fit * 0.0 + 1 / 32
        risen = fallen = fit * 0.0
    else:
        steady = load(skill.steady)
        risen = load(skill.risen) + from_below(steady, 1.0) * (0.03 / 16)
        fallen = load(skill.fallen) + from_above(steady, 1.0) * (0.03 / 16)
    scale = fit * (1 / total(steady * fit))
    store(skill.steady, steady * scale)
    store(skill.risen, risen * scale)
    store(skill.fallen, fallen * scale)
    skill.watched += 1
    return total(risen * scale), total(fallen * scale)


@inlined
def _open(event: Record, kind: int, skill: Record, rules: Record) -> None:
    skill.events[kind] = min(skill.events[kind] + 1, 0xFFFF)
    event.kind = kind
    event.ordinal = skill.events[kind]
    event.lower = quantile(skill.posterior, 0.05)
    event.upper = quantile(skill.posterior, 0.95)
    event.expected_score = total(load(skill.posterior) * load(rules.expected))
    event.from_mastery = event.to_mastery = event.evidence = math.nan
    event.first_answer = 1
    event.last_answer = skill.answers


@inlined
def detect(
    skill: Record,
    rules: Record,
    item: Record,
    shared: Record,
    before: Grid,
    fit: Grid,
    score: float,
    events: Records,
    count: int,
) -> int:
    """Follow a counted answer, writing its events from `count` on. Returns the new count."""
    if item.calibrated and not shared.static:
        rise, fall = watch(skill, fit, shared)
        kind = GROWTH if rise > fall else DECLINE
        if max(rise, fall) > shared.evidence and (score > 0.5) == (kind == GROWTH):
            event = events[count]
            _open(event, kind, skill, rules)
            event.evidence = max(rise, fall)
            changed = load(skill.risen) if kind == GROWTH else load(skill.fallen)
            event.from_mastery = total(load(skill.steady) * load(shared.coarse_theta))
            event.to_mastery = total(changed * load(shared.coarse_theta)) / total(changed)
            skill.watched = 0
            count += 1
            if kind == DECLINE:
                skill.flags &= ~ANNOUNCED

    posterior = load(skill.posterior)
    high = total(posterior * load(rules.high))
    confident = high >= rules.confidence
    bar_moved = not skill.flags & CONFIDENT and total(before * load(rules.high)) >= rules.confidence
    if confident and not bar_moved and score > 0.5 and skill.answers >= rules.min_answers:
        if not skill.flags & ANNOUNCED:
            _open(events[count], MASTERY, skill, rules)
            count += 1
        skill.flags |= MASTERED | ANNOUNCED
    elif high < STILL_MASTERED:
        skill.flags &= ~MASTERED
    skill.flags = skill.flags | CONFIDENT if confident else skill.flags & ~CONFIDENT

    low = total(posterior * load(rules.low))
    if low < STRUGGLING_OFF:
        skill.flags &= ~STRUGGLING
    elif low > STRUGGLING_ON and score < 0.5 and skill.answers >= shared.struggling_answers:
        if not skill.flags & STRUGGLING:
            _open(events[count], STRUGGLE, skill, rules)
            count += 1
        skill.flags |= STRUGGLING
    return count
