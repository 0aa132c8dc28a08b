"""Whether a skill is mastered, and whether its learner is struggling: one verdict for every use.

Each is a flag in the skill's record. It is set when the posterior is sure enough of it, and stays
set until the posterior is fairly sure of the opposite, so that it does not flap.
"""

from ctm_stream.model.filter.state import DUE, LESSON_STEPS, MASTERED, STRUGGLING, UNTOLD, is_right
from ctm_stream.numerics.jit import inlined
from ctm_stream.numerics.simd import Record, load, total

CLEARS_BELOW = 0.3
"""A verdict stands until its chance falls below this."""
_WRONG_IN_A_ROW = 2
"""A beginner who has just got one right may be on the way, so struggling takes this many."""
_MOST_CAUTION = 10.0
_OVER_TEN_ANSWERS = 2
"""The place in a learner's `success` of the average over about ten answers, less one half."""


@inlined
def chance_mastered(skill: Record, rules: Record) -> float:
    return float(total(load(skill.posterior) * load(rules.high)))


@inlined
def chance_struggling(skill: Record, rules: Record) -> float:
    return float(total(load(skill.posterior) * load(rules.low)))


@inlined
def _bar(skill: Record, confidence: float) -> float:
    """The chance that a verdict needs.

    The filter allows for a change at every step, so in the end a steady learner's lucky run would
    pass for one. So the risk allowed shrinks for a run that began later than a lesson's length.
    """
    lessons = max((skill.steps - abs(skill.streak)) / LESSON_STEPS, 1.0)
    return float(1 - (1 - confidence) / min(lessons**2, _MOST_CAUTION))


@inlined
def _update(skill: Record, flag: int, chance: float, earned: bool) -> bool:
    """Returns whether the verdict is to be announced."""
    stood = skill.flags & flag != 0
    news = earned and (not stood or skill.flags & DUE != 0)
    if earned:
        skill.flags |= flag
    elif chance < CLEARS_BELOW:
        skill.flags &= ~flag
    if news:
        skill.flags &= ~(UNTOLD | DUE)
    return news


@inlined
def judge_mastery(skill: Record, rules: Record, score: float) -> bool:
    """After an answer has counted. Returns whether mastery is to be announced."""
    chance = chance_mastered(skill, rules)
    enough = is_right(score) and skill.answers >= rules.min_answers
    return _update(skill, MASTERED, chance, enough and chance >= _bar(skill, rules.confidence))


@inlined
def judge_struggling(skill: Record, learner: Record, practice: int, rules: Record) -> bool:
    """The same for struggling. `practice` is the answers since the last growth or decline.

    Practice on other skills serves too, for a learner who has lately been low on those.
    """
    chance, elsewhere = chance_struggling(skill, rules), learner.answers + 1 - skill.answers
    if learner.success[_OVER_TEN_ANSWERS] + 0.5 < rules.struggling_threshold:
        practice = max(practice, elsewhere)
    stuck = practice >= rules.struggling_answers and -skill.streak >= _WRONG_IN_A_ROW
    return _update(
        skill, STRUGGLING, chance, stuck and chance >= _bar(skill, rules.struggling_confidence)
    )
