"""Simulated learners whose dynamics are known, to check what calibration recovers."""

from dataclasses import replace

import numpy as np

from benchmarks.events import scenarios as made
from ctm_stream.model.bank import Bank, Item
from ctm_stream.model.filter.layout import run
from ctm_stream.model.filter.summary import summarise
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import Label

DIAGONAL = Bank(
    items=tuple(
        Item(id=f"item-{n:02}", alpha=3.0, beta=beta, gamma=0.02, delta=0.98, skills=(made.SKILL,))
        for n, beta in enumerate(np.linspace(0, 1, 30).tolist())
    )
)
"""Items whose mean curve is about the diagonal, so that their mastery is on the absolute scale."""


def jumping(random, learn, jump, count, answers):
    """(count, answers): mastery that rises by exponential jumps, of those that stay below 1."""
    path = [random.beta(2, 2, count)]
    for _ in range(answers - 1):
        size = -jump * np.log1p(random.random(count) * np.expm1((path[-1] - 1) / jump))
        path.append(path[-1] + size * (random.random(count) < learn))
    return np.transpose(path)


def two_state(random, learn, guess, slip, known=0.1, count=1000, answers=50):
    """Bayesian Knowledge Tracing's learners, and how many answers each gave before learning."""
    before = np.where(random.random(count) < known, 0, random.geometric(learn, count))
    chance = np.where(np.arange(answers) >= before[:, None], 1 - slip, guess)
    item = random.integers(len(DIAGONAL.items), size=chance.shape)
    return made.responses_of(DIAGONAL, item, random.random(chance.shape) < chance), before


def two_skills(random, count=300, answers=60, share=0.06):
    """Learners who never change, over two months. A share of their answers needs both skills."""
    level, items = random.beta(1, 1, (2, count, 1)), len(DIAGONAL.items)
    kind = random.choice(3, (count, answers), p=[(1 - share) / 2, (1 - share) / 2, share])
    item = random.integers(items, size=kind.shape)
    a, b = (made.scores(random, DIAGONAL, item, each.repeat(answers, 1)) for each in level)
    responses = made.responses_of(DIAGONAL, kind * items + item, np.choose(kind, [a, b, a & b]))
    kinds = ("a",), ("b",), ("a", "b")
    labels = [Label("".join(s) + each.id, s) for s in kinds for each in DIAGONAL.items]
    return replace(responses, labels=labels, time=np.tile(np.arange(answers) * 86_400.0, count))


def pre_and_post(random, count, told_by="time", items=12):
    """Two tests that lie two months apart, with a mean gain of 0.25; and mastery at the second."""
    first = random.beta(3, 5, count)
    second = np.minimum(first + random.gamma(3, 0.25 / 3, count), 0.98)
    post = np.arange(2 * items) >= items
    responses = made.answered(random, DIAGONAL, np.where(post, second[:, None], first[:, None]))
    if told_by == "sitting":
        return replace(responses, sitting=np.tile(1 + post, count).astype(np.uint32)), second
    time = np.arange(2 * items) * 60.0 + post * 60 * 86_400
    return replace(responses, time=np.tile(time, count)), second


def coverage(bank, responses, level):
    """The share of learners whose final 90% interval holds their true mastery."""
    model = Model(bank)
    found = summarise(
        model, run(model, responses).skills, np.full(len(level), model.skill_row(made.SKILL))
    )
    return np.mean((found.lower <= level) & (level <= found.upper))
