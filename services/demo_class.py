"""The demo's simulated classes, as they answer during one lesson."""

import numpy as np

from ctm_stream.messages.incoming import Response
from ctm_stream.numerics.arrays import Floats

_SKILLS = {
    "Decimals": (0.0, 0.8),
    "Equations": (0.1, -0.4),
    "Fractions": (0.25, -0.2),
    "Graphs": (0.4, 0.3),
    "Percentages": (0.55, 0.0),
    "Ratios": (0.7, -0.6),
}
"""When each is first taught, as a share of the lesson, and how easy it is, in log-odds."""
LEARNERS = 60
_ITEMS = 20
_FEWEST, _MOST = 5, 20
"""Answers of one learner on one skill."""
_MOVES_ON_AFTER = 7
"""Right answers in a row, after which a learner leaves a skill."""
_ANSWER_TAKES = 0.014
"""Of the lesson, at the usual pace."""
_MISKEYED = "fractions-07"


def _path(random: np.random.Generator, ability: float, insight: float) -> Floats:
    """One learner's log-odds at each answer on a skill. `insight` is their chance, at any answer,
    that it suddenly makes sense. A few know it already."""
    before, after = ability - 1.7, ability / 2 + 2.4
    known = random.random() < 0.2 + 0.1 * ability
    moment = 0 if known else 1 + random.geometric(insight)
    return np.where(np.arange(_MOST) < moment, before, after)


def _scores(random: np.random.Generator, log_odds: Floats) -> list[float]:
    """The answers of a learner who practises until they get a run right, or lose interest."""
    right = random.random(_MOST) < 0.08 + 0.89 / (1 + np.exp(-log_odds))
    runs = np.convolve(right, np.ones(_MOVES_ON_AFTER))[:_MOST] >= _MOVES_ON_AFTER
    patience = _MOST if random.random() < 0.7 else int(random.integers(_FEWEST, _MOST))
    length = min(int(runs.argmax()) + 1 if runs.any() else _MOST, patience)
    return [*map(float, right[:length])]


def lesson(seed: int = 7) -> list[tuple[float, Response]]:
    """Responses, each at its share of the lesson. Some learners know a skill already, most learn
    it, and some stay stuck. One item has the wrong key."""
    random = np.random.default_rng(seed)
    ease = random.normal(0, 0.6, (len(_SKILLS), _ITEMS))
    timed = []
    for learner in range(LEARNERS):
        ability, pace = random.normal(0, 0.7), random.uniform(0.8, 1.3)
        insight = 0.25 if random.random() < 0.85 else 0.02
        for number, (skill, (opens, easy)) in enumerate(_SKILLS.items()):
            order = random.permutation(_ITEMS)
            scores = _scores(random, _path(random, ability + easy, insight) + ease[number, order])
            begins = opens * pace + random.uniform(0, 0.03)
            for turn, score in enumerate(scores):
                item = f"{skill.lower()}-{order[turn] + 1:02}"
                response = Response(
                    learner=f"learner-{learner + 1:02}",
                    item=item,
                    score=1 - score if item == _MISKEYED else score,
                    skills=(skill,),
                    cohort=f"Class {'AB'[2 * learner // LEARNERS]}",
                    attempt=1,
                )
                timed.append((begins + turn * pace * _ANSWER_TAKES, response))
    return sorted((each for each in timed if each[0] < 1), key=lambda each: each[0])
