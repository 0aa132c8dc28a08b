"""What the read-out sees of an answer before its score, and the running averages behind that.

A *surprise* is a score less the filter's chance. A *lead* is a score less the item's chance for
an unknown learner. Odds are log-odds, less the item's own (`ease`).
"""

import math

import numpy as np

from ctm_stream.model.filter.grid import deviation, log_gap, mean
from ctm_stream.model.filter.state import is_right
from ctm_stream.numerics.jit import inlined
from ctm_stream.numerics.simd import Grid, Record, load, total

_SURPRISE_RATES = (1.0, 0.5, 0.2, 0.05, 0.01)
_SUCCESS_RATES = (1.0, 0.35, 0.1)
_LEAD_RATES = (0.1, 0.02, 0.002)
_SKILL_UNIT = 32767
_MEAN_LEAD = 4
"""Its place in a skill's `recent`."""
_KEPT_SCORES = 8
_LOWER_QUARTER, _UPPER_QUARTER = 16, 47
"""The cells a quarter of the way in from either end of the scale."""

_GROUPS = {
    "surprise": 5,
    "success": 3,
    "lead": 3,
    "skill_recent": 5,
    "try_success": 2,
    "item_scores": 3,
}
_SINGLES = (
    *("one", "ease", "slope", "doubt", "skills", "retry"),
    *("overall_odds", "overall_mastery", "answers", "pause", "gap", "recent_ease"),
    *("first_surprise", "repeat_surprise", "switching"),
    *("item_seen", "item_tries", "item_lead", "item_gap", "item_absence"),
    *("item_run", "retry_success", "recent_pause"),
    *("skill_odds", "skill_mastery", "skill_sd", "skill_answers", "skill_new", "skill_gap"),
    *(
        "skill_pause",
        "skill_absence",
        "skill_same",
        "skill_rights",
        "skill_wrongs",
        "skill_weakest",
    ),
)
NAMES = (*_SINGLES, *(f"{name}_{k}" for name, size in _GROUPS.items() for k in range(size)))
_STARTS = {name: NAMES.index(name) for name in _SINGLES} | {
    g: NAMES.index(f"{g}_0") for g in _GROUPS
}

FEATURES = np.dtype(
    {
        "names": ["all", *_STARTS],
        "formats": [("<f4", len(NAMES)), *(("<f4", _GROUPS.get(name, ())) for name in _STARTS)],
        "offsets": [0, *(4 * start for start in _STARTS.values())],
    }
)
"""The features by name, and the same bytes again as the array `all`."""


@inlined
def _odds(chance: float) -> float:
    chance = min(max(chance, 1e-4), 1 - 1e-4)
    return math.log(chance / (1 - chance))


@inlined
def _pause(since: float, now: float) -> float:
    """The short end of a gap, which `log_gap` cannot see: log(1 + seconds / 5), up to an hour."""
    return math.log1p(min(now - since, 3600.0) / 5) if now > since else 0.0


@inlined
def describe_row(
    x: Record,
    learner: Record,
    memory: Record,
    item: Record,
    overall: Grid,
    time: float,
    retry: bool,
    shared: Record,
) -> None:
    """Start a row's features with those of the item and the learner."""
    for k in range(len(x.all)):
        x.all[k] = 0
    x.one, x.ease, x.doubt, x.retry = 1, _odds(item.chance), item.doubt, retry
    x.slope = item.by_rank[_UPPER_QUARTER] - item.by_rank[_LOWER_QUARTER]
    if learner.answers > 0:
        x.overall_odds = _odds(total(overall * load(item.by_rank))) - x.ease
        x.overall_mastery = mean(overall, shared) - 0.5
        x.answers = math.log1p(learner.answers)
        x.pause, x.gap = _pause(learner.time, time), log_gap(learner.time, time)
        x.recent_ease, x.switching = learner.ease, learner.switching
        x.first_surprise, x.repeat_surprise = learner.first_surprise, learner.repeat_surprise
        for k in range(len(_SURPRISE_RATES)):
            x.surprise[k] = learner.surprise[k]
        for k in range(len(_SUCCESS_RATES)):
            x.success[k], x.lead[k] = learner.success[k], learner.lead[k]
    x.retry_success, x.recent_pause = learner.retry_success, learner.pause
    x.try_success[0], x.try_success[1] = learner.try_success[0], learner.try_success[1]
    if memory.tries > 0:
        absence = (learner.tries - memory.turn) & 0xFFFF
        x.item_seen, x.item_tries = 1, math.log(memory.tries)
        x.item_absence = math.log1p(absence)
        x.item_run = math.log1p(learner.run) if absence == 0 else 0.0
        x.item_gap = _pause(memory.time, time) / 3 + log_gap(memory.time, time)
        for k in range(min(memory.tries, _KEPT_SCORES)):
            right = (memory.scores >> k) & 1
            x.item_lead += (right - item.chance) * 0.3 * 0.75**k
            if k < len(x.item_scores):
                x.item_scores[k] = right - 0.5


@inlined
def describe_link(
    x: Record,
    learner: Record,
    skill: Record,
    now: Grid,
    chance: float,
    time: float,
    share: float,
    shared: Record,
) -> None:
    """Add one skill's share to the features that average over the row's skills."""
    mastery, odds = mean(now, shared), _odds(chance) - x.ease
    x.skills = 1 - share
    x.skill_odds += share * odds
    x.skill_weakest = min(x.skill_weakest, odds)
    x.skill_mastery += share * (mastery - 0.5)
    x.skill_sd += share * deviation(now, mastery, shared)
    if skill.answers == 0:
        x.skill_new += share
        return
    absence = (learner.answers - skill.turn) & 0xFFFF
    x.skill_answers += share * math.log1p(skill.answers)
    x.skill_gap += share * log_gap(skill.time, time)
    x.skill_pause += share * _pause(skill.time, time)
    x.skill_absence += share * math.log1p(absence)
    x.skill_same += share * (absence == 0)
    x.skill_rights += share * min(max(skill.streak, 0), 6)
    x.skill_wrongs += share * min(max(-skill.streak, 0), 6)
    for k in range(len(skill.recent)):
        x.skill_recent[k] += share * skill.recent[k] / _SKILL_UNIT


@inlined
def mean_lead(skill: Record) -> float:
    """Over the learner's answers on the skill, or about the latest 50 of them."""
    return float(skill.recent[_MEAN_LEAD] / _SKILL_UNIT)


@inlined
def _towards(average: float, value: float, rate: float) -> float:
    """A running average's next value, which never decays into a denormal."""
    average += rate * (value - average)
    return average if abs(average) > 1e-9 else 0.0


@inlined
def remember_link(
    skill: Record, learner: Record, item: Record, score: float, chance: float
) -> None:
    """Take a counted answer into a skill's averages, before it is added to its `answers`."""
    surprise, success, lead = score - chance, score - 0.5, score - np.float64(item.chance)
    values = surprise, surprise, success, success, lead
    rates = 1.0, 0.25, 0.5, 0.15, max(1 / (skill.answers + 3), 0.02)
    for k in range(len(rates)):
        skill.recent[k] = round(_towards(skill.recent[k], values[k] * _SKILL_UNIT, rates[k]))
    streak = max(skill.streak, 0) + 1 if is_right(score) else min(skill.streak, 0) - 1
    skill.streak = min(max(streak, -100), 100)
    skill.turn = (learner.answers + 1) & 0xFFFF


@inlined
def remember_row(
    x: Record, learner: Record, item: Record, score: float, chance: float, time: float
) -> None:
    """The same for the learner's averages."""
    surprise, least = score - chance, 1 / (learner.answers + 5)
    for k in range(len(_SURPRISE_RATES)):
        rate = max(_SURPRISE_RATES[k], least)
        learner.surprise[k] = _towards(learner.surprise[k], surprise, rate)
    for k in range(len(_SUCCESS_RATES)):
        learner.success[k] = _towards(learner.success[k], score - 0.5, _SUCCESS_RATES[k])
        learner.lead[k] = _towards(learner.lead[k], score - item.chance, max(_LEAD_RATES[k], least))
    learner.ease = _towards(learner.ease, x.ease, 0.4)
    learner.switching = _towards(learner.switching, 1 - x.skill_same, 0.2)
    learner.first_surprise = _towards(learner.first_surprise, surprise, 0.1 * (1 - x.skill_same))
    learner.repeat_surprise = _towards(learner.repeat_surprise, surprise, 0.1 * x.item_seen)
    pause = _pause(learner.time, time) if learner.answers > 0 else 0.0
    learner.pause = _towards(learner.pause, pause, 0.3)


@inlined
def remember_try(
    learner: Record, memory: Record, key: int, score: float, time: float, retry: bool
) -> None:
    """What is kept of every try, whether or not it counts."""
    if retry:
        learner.retry_success = _towards(learner.retry_success, score - 0.5, 0.1)
    learner.try_success[0] = _towards(learner.try_success[0], score - 0.5, 0.5)
    learner.try_success[1] = _towards(learner.try_success[1], score - 0.5, 0.08)
    learner.run = learner.run + 1 if learner.item_key == key else 1
    learner.item_key, learner.score = key, score
    learner.tries += 1
    memory.time, memory.turn = time, learner.tries & 0xFFFF
    memory.tries = min(memory.tries + 1, 0xFF)
    memory.scores = (memory.scores << 1 | is_right(score)) & 0xFF
