"""Small curricula and banks, whose skills are single letters."""

import numpy as np

from ctm_stream import Bank, Curriculum, Item, Skill
from ctm_stream.model.responses import Label, Responses


def curriculum_of(needs):
    return Curriculum(Skill(s, f"Skill {s}", None, tuple(p)) for s, p in needs.items())


def bank_of(skills, **fields):
    """An item of "ab" has the skills a and b."""
    items = [
        Item(id=f"{own}-{n}", alpha=6.0, beta=0.55, gamma=0.1, delta=0.95, skills=tuple(own))
        for own in skills
        for n in range(12)
    ]
    return Bank(items=tuple(items), **fields)


def paired_skills(learners=300, seed=0):
    """Each of b, d and f is known only by some of those who know the skill before it."""
    random = np.random.default_rng(seed)
    known = (random.random((learners, 3, 2)) < [0.5, 0.8]).cumprod(2).reshape(learners, 6)
    right = random.random((learners, 6, 4)) < 0.1 + 0.85 * known[..., None]
    return Responses(
        learners=[*map(str, range(learners))],
        labels=[Label(f"{skill}-{n}", (skill,)) for skill in "abcdef" for n in range(4)],
        learner=np.arange(learners).repeat(24),
        label=np.tile(np.arange(24), learners),
        score=right.ravel().astype(float),
        time=np.full(right.size, np.nan),
    )


def in_pairs(pairs):
    """With "ab", b needs a."""
    return curriculum_of(
        dict.fromkeys("abcdef", "") | {after: before for before, after in pairs.split()}
    )
