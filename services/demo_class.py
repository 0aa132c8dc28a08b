"""The demo's simulated classes, as they answer during one lesson."""

import numpy as np
from msgspec.structs import replace

from ctm_stream.messages.incoming import Response
from ctm_stream.model.responses import Responses
from ctm_stream.numerics.arrays import Floats
from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses

_SKILLS = {
    "Decimals": (0.0, 0.15),
    "Equations": (0.0, 0.25),
    "Fractions": (0.03, 0.35),
    "Graphs": (0.2, 0.35),
    "Percentages": (0.4, 0.35),
    "Ratios": (0.62, 0.35),
}
"""When each is first taught and about how long it takes, as shares of the lesson."""
LEARNERS = 48
_ITEMS = 10
_ANSWERS = 60
"""Of each learner, on each skill that they finish."""
_MISKEYED = "fractions-07"


def _answers(skill: str, seed: int, ability: Floats, keenness: Floats) -> Responses:
    """By learner. Each improves a little, and for many there is a moment when it makes sense."""
    random = np.random.default_rng(seed)
    bank = simulate_bank(_ITEMS, skills=[skill], seed=seed)
    named = (replace(item, id=f"{skill.lower()}-{n:02}") for n, item in enumerate(bank.items, 1))
    bank = replace(bank, items=tuple(named))
    start = np.clip(ability + random.normal(0, 0.1, LEARNERS), 0.03, 0.97)
    end = np.maximum(start, random.uniform(0.7, 0.97, LEARNERS))
    # One seed gives both the same items in the same order.
    before, after = (
        simulate_responses(
            bank, LEARNERS, answers=_ANSWERS, mastery=at, growth=0.1, start_time=None, seed=seed
        ).responses
        for at in (start[:, None], end[:, None])
    )
    insight = np.where(random.random(LEARNERS) < keenness, random.uniform(15, 40, LEARNERS), np.inf)
    later = (np.arange(_ANSWERS) > insight[:, None]).ravel()
    before.score[later] = after.score[later]
    return before


def lesson(seed: int = 7) -> list[tuple[float, Response]]:
    """Responses, each at its share of the lesson. Some learners know a skill already, most learn
    it, and some stay where they are. One item has the wrong key."""
    random = np.random.default_rng(seed)
    ability, pace = random.beta(1.4, 2.0, LEARNERS), random.uniform(0, 1, LEARNERS)
    keenness = random.choice([0.25, 0.85], LEARNERS, p=[0.25, 0.75])
    timed = []
    for number, (skill, (opens, lasts)) in enumerate(_SKILLS.items()):
        answered = _answers(skill, seed + number, ability, keenness)
        begins = opens * (1 + 0.9 * pace) + random.uniform(0, 0.02, LEARNERS)
        moments = begins[:, None] + np.linspace(0, lasts * (0.6 + pace), _ANSWERS, axis=1)
        columns = moments.ravel(), answered.learner, answered.label, answered.score
        for moment, learner, label, score in zip(*(c.tolist() for c in columns), strict=True):
            item = answered.labels[label].item
            response = Response(
                learner=answered.learners[learner],
                item=item,
                score=1 - score if item == _MISKEYED else score,
                skills=(skill,),
                cohort=f"Class {'AB'[2 * learner // LEARNERS]}",
                attempt=1,
            )
            timed.append((moment, response))
    return sorted((each for each in timed if each[0] < 1), key=lambda each: each[0])
