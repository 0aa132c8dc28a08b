"""Simulated flash-card logs, from three theories of memory that share nothing with the model.

Each theory gives one learner's reviews of one card, as rows of (days, chance of recall, score).
"""

import math

import numpy as np
from scipy.special import expit

from ctm_stream.model.responses import Label, Responses

DAYS = 120
_MINUTE = 1 / 1440
_DECK = 20


def half_life(random, day, ease):
    """Exponential forgetting. Success lengthens the half-life, and Leitner boxes set the gaps."""
    life, box, chance = 1.5 * math.exp(ease), 0, expit(ease - 0.5)
    while day < DAYS:
        right = random.random() < chance
        yield day, chance, right
        life, box = (life * 2.2, box + 1) if right else (life * 0.8 + 0.3, 0)
        gap = max(round(2**box * random.lognormal(0, 0.7)), 1)
        day, chance = day + gap, 0.05 + 0.93 * 2 ** (-gap / life)


def traces(random, day, ease):
    """Every review leaves a trace that fades by a power law. Gaps are random: minutes to weeks."""
    seen = []
    while day < DAYS:
        strength = sum((day - then) ** -0.4 for then in seen)
        chance = expit(1.6 * math.log(strength + 0.15) + ease)
        yield day, chance, random.random() < chance
        seen.append(day)
        soon = random.random() < 0.35
        day += random.lognormal(2, 1) * _MINUTE if soon else math.ceil(random.lognormal(2, 1))


def scheduled(random, day, ease):
    """Stability grows most after a hard recall. A lapse comes back in minutes until right."""
    stability, interval, chance = 2 * math.exp(ease), 1.0, expit(ease - 1)
    while day < DAYS:
        right = random.random() < chance
        yield day, chance, right
        if right:
            stability *= 1 + 12 * math.exp(ease / 2) * stability**-0.2 * (1.02 - chance)
            interval *= 2.5
        else:
            stability, interval = math.exp(ease / 2) * stability**0.35, 1.0
        while not right:
            day, chance = day + random.uniform(1, 15) * _MINUTE, expit(1.5 + ease)
            yield day, chance, (right := random.random() < chance)
        gap = math.ceil(interval * random.lognormal(0, 0.3) + random.exponential(1.5))
        day, chance = day + gap, (1 + gap / stability / 2) ** -0.5


THEORIES = {"half-life": half_life, "traces": traces, "scheduled": scheduled}
SKILLS = {
    "one": lambda card: "cards",
    "deck": lambda card: f"deck {card // _DECK}",
    "card": lambda card: f"card {card}",
}


def card_log(theory, skills, learners=300, cards=300, each=50, seed=0):
    """The responses, in order of time, and each one's true chance."""
    random, rows = np.random.default_rng(seed), []
    easiness = random.normal(0, 0.6, cards)
    for learner in range(learners):
        ability, hour = random.normal(0, 0.6), random.random()
        for card in random.choice(cards, each, replace=False):
            ease = ability + easiness[card] + random.normal(0, 0.5)
            day = random.integers(DAYS // 2) + hour + random.uniform(0, 20) * _MINUTE
            rows += [(*review, learner, card) for review in THEORIES[theory](random, day, ease)]
    day, chance, score, learner, card = np.array(sorted(rows)).T
    responses = Responses(
        [f"learner {n}" for n in range(learners)],
        [Label(f"card {n}", (SKILLS[skills](n),)) for n in range(cards)],
        learner.astype(np.int64),
        card.astype(np.int64),
        np.ascontiguousarray(score),
        1.7e9 + day * 86_400,
        np.zeros(len(day), np.uint32),
        np.zeros(len(day), np.uint8),
    )
    return responses, chance
