"""Which events an answer brings about."""

import math

import numpy as np

from ctm_stream.model.detect import changes, verdicts
from ctm_stream.model.filter.grid import Move, quantile
from ctm_stream.model.filter.state import DUE, GROWN, MASTERED, STRUGGLING, UNTOLD, is_right
from ctm_stream.numerics.arrays import Records
from ctm_stream.numerics.jit import inlined
from ctm_stream.numerics.simd import Grid, Record, load, total

EVENT_KINDS = ("growth", "decline", "mastered", "struggling", "guessing")
GROWTH, DECLINE, MASTERY, STRUGGLE, GUESSING = range(5)
GUESSES_IN_A_RUN = 3

EVENT = np.dtype(
    [
        *((name, "<i8") for name in ("row", "link", "kind", "ordinal")),
        *((name, "<f8") for name in ("mastery", "sd", "lower", "upper", "expected_score")),
        *((name, "<f8") for name in ("from_mastery", "to_mastery", "evidence", "confidence")),
        *((name, "<i8") for name in ("first_answer", "last_answer")),
    ]
)

_MOST = 0xFFFF
"""Where the record's counts stop."""


@inlined
def _count(skill: Record, kind: int) -> None:
    skill.events[kind] = min(skill.events[kind] + 1, _MOST)


@inlined
def _open(event: Record, kind: int, confidence: float, skill: Record, rules: Record) -> None:
    event.kind, event.ordinal, event.confidence = kind, skill.events[kind], min(confidence, 1.0)
    event.lower = quantile(skill.posterior, 0.05)
    event.upper = quantile(skill.posterior, 0.95)
    event.expected_score = total(load(skill.posterior) * load(rules.expected))
    event.from_mastery = event.to_mastery = event.evidence = math.nan
    event.first_answer = 1
    event.last_answer = skill.answers


@inlined
def report_guessing(skill: Record, rules: Record, event: Record) -> None:
    _count(skill, GUESSING)
    _open(event, GUESSING, 1.0, skill, rules)


@inlined
def detect(
    learner: Record,
    skill: Record,
    rules: Record,
    item: Record,
    shared: Record,
    before: Grid,
    fit: Grid,
    score: float,
    move: Move,
    moves: bool,
    events: Records,
    count: int,
) -> int:
    """Follow a counted answer, writing up to two events from `count` on. Returns the new count.

    `before` is the last posterior, and `fit` the answer's likelihood. `move` led up to the answer,
    unless `moves` is false: it is the first one, or in the same sitting as the last.
    """
    if skill.answers == 1:
        changes.begin(skill, before, shared)
    if moves:
        skill.steps = min(skill.steps + 1, _MOST)
        changes.expect(skill, move, rules, shared)

    # An item that the bank has never seen may simply be easier or harder than the last.
    if item.trust > 0 and not shared.static:
        if moves and skill.watched > 0:
            changes.allow_for_surprise(skill, item, rules, shared)
        changes.observe(skill, fit)
        skill.watched = min(skill.watched + 1, _MOST)
        side = changes.RISE if is_right(score) else changes.FALL
        chance = changes.chance_of(skill, side, shared)
        if chance >= rules.change_confidence:
            grew = side == changes.RISE
            kind = GROWTH if grew else DECLINE
            _count(skill, kind)
            _open(events[count], kind, chance, skill, rules)
            changes.report(events[count], skill, side, rules, shared)
            count += 1
            skill.flags &= ~(STRUGGLING if grew else MASTERED | GROWN)
            skill.flags |= GROWN if grew else 0
    elif skill.watched > 0 or skill.events[GROWTH] + skill.events[DECLINE] > 0:
        skill.watched = min(skill.watched + 1, _MOST)

    stood = skill.flags
    if verdicts.judge_mastery(skill, rules, score):
        if not stood & MASTERED:
            _count(skill, MASTERY)
        _open(events[count], MASTERY, verdicts.chance_mastered(skill, rules), skill, rules)
        count += 1
    practice = skill.watched if skill.events[GROWTH] + skill.events[DECLINE] else skill.answers
    if verdicts.judge_struggling(skill, learner, practice, rules):
        if not stood & STRUGGLING:
            _count(skill, STRUGGLE)
        _open(events[count], STRUGGLE, verdicts.chance_struggling(skill, rules), skill, rules)
        count += 1
    if skill.flags & UNTOLD:
        skill.flags = skill.flags & ~UNTOLD | DUE
    return count
