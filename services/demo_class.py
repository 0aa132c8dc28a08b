"""The demo's simulated classes, as they answer during one lesson."""

import numpy as np
from msgspec.structs import replace

from ctm_stream.formats.incoming import Response
from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses

SKILLS = ("Decimals", "Equations", "Fractions", "Graphs", "Percentages", "Ratios")
LEARNERS = 48
_ITEMS = 10
_ANSWERS = 60
"""Of each learner, on each skill that they finish."""
_OPENS = (0.0, 0.0, 0.05, 0.2, 0.4, 0.65)
"""When each skill is first taught, as a share of the lesson."""
_MISKEYED = "fractions-07"


def lesson(seed: int = 7) -> list[tuple[float, Response]]:
    """Responses, each at its share of the lesson. Some learners know a skill already, most learn
    it, and some stay where they are. One item has the wrong key."""
    random = np.random.default_rng(seed)
    ability, pace = random.beta(1.3, 2.2, LEARNERS), random.uniform(0, 1, LEARNERS)
    keenness = random.choice([0.25, 0.85], LEARNERS, p=[0.25, 0.75])
    timed = []
    for number, (skill, opens) in enumerate(zip(SKILLS, _OPENS, strict=True)):
        bank = simulate_bank(_ITEMS, skills=[skill], seed=seed + number)
        named = (replace(i, id=f"{skill.lower()}-{n:02}") for n, i in enumerate(bank.items, 1))
        start = np.clip(ability + random.normal(0, 0.1, LEARNERS), 0.03, 0.97)
        growth = random.uniform(0.5, 1, LEARNERS) * (random.random(LEARNERS) < keenness)
        answered = simulate_responses(
            replace(bank, items=tuple(named)),
            LEARNERS,
            answers=_ANSWERS,
            mastery=start[:, None],
            growth=growth[:, None],
            start_time=None,
            seed=seed + number,
        ).responses
        begins = opens * (1 + 0.9 * pace) + random.uniform(0, 0.04, LEARNERS)
        moments = begins[:, None] + np.linspace(0, 0.2 + 0.15 * pace, _ANSWERS, axis=1)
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
