"""Learners of one skill who follow given paths of mastery."""

import numpy as np

from ctm_stream.model.bank import Bank, Item
from ctm_stream.model.curve import curve_table
from ctm_stream.model.responses import Label, Responses

SKILL = "skill"


def true_bank(random, items=200, difficulty=(0.1, 0.9), gamma=0.1):
    """Given parameters and default dynamics: α from 5 to 12, and δ 0.95."""
    alpha, beta = random.uniform(5, 12, items), np.sort(random.uniform(*difficulty, items))
    return Bank(
        items=tuple(
            Item(id=f"item-{i:04}", alpha=a, beta=b, gamma=gamma, delta=0.95, skills=(SKILL,))
            for i, (a, b) in enumerate(zip(alpha.tolist(), beta.tolist(), strict=True))
        )
    )


def steady(levels, answers):
    return np.repeat(np.asarray(levels, float)[:, None], answers, axis=1)


def alike(learners, path):
    return np.tile(np.asarray(path, float), (learners, 1))


def responses_of(bank, item, score, prefix="learner"):
    """From (learners, answers) tables, one learner after another. Every row is a first attempt."""
    learners, answers = item.shape
    return Responses(
        learners=[f"{prefix}-{n}" for n in range(learners)],
        labels=[Label(each.id, each.skills) for each in bank.items],
        learner=np.repeat(np.arange(learners), answers),
        label=item.ravel(),
        score=score.ravel().astype(float),
        time=np.full(item.size, np.nan),
        sitting=np.zeros(item.size, np.uint32),
        attempt=np.ones(item.size, np.uint8),
    )


def scores(random, bank, item, mastery):
    parameters = np.array([each.parameters for each in bank.items])
    chance = curve_table(parameters[item.ravel()], mastery.reshape(-1, 1))[0].reshape(item.shape)
    return random.random(item.shape) < chance


def answered(random, bank, mastery, item=None, prefix="learner"):
    """Responses of learners whose mastery is (learners, answers), to random items if none given."""
    if item is None:
        item = random.integers(len(bank.items), size=mastery.shape)
    return responses_of(bank, item, scores(random, bank, item, mastery), prefix)


def hard_then_easy(random, bank, learners, answers=60):
    """Items from the hardest quarter of a `true_bank`, then as many from the easiest."""
    quarter = len(bank.items) // 4
    item = random.random((learners, quarter)).argsort(1)[:, : answers // 2]
    return np.hstack([len(bank.items) - 1 - item, item])


def joined(first, second):
    """One lot of learners after another, on the same labels."""
    columns = ("label", "score", "time", "sitting", "attempt")
    return Responses(
        learners=first.learners + second.learners,
        labels=first.labels,
        learner=np.concatenate([first.learner, second.learner + len(first.learners)]),
        **{c: np.concatenate([getattr(first, c), getattr(second, c)]) for c in columns},
    )
