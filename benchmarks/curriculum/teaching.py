"""Ways to take a simulated learner through their skills. Each yields once for every answer."""

from itertools import cycle

import numpy as np

from benchmarks.curriculum.world import ANSWERS, GUESS, ITEMS, KNOWING, LEARN

MOST_ANSWERS = 5000


def answers_needed(learner, turns):
    for count in range(MOST_ANSWERS):
        if learner.is_done():
            return count
        next(turns)
    return MOST_ANSWERS


def bkt_priors(earlier):
    """Each skill's P(L₀), from the first answers of earlier learners."""
    skill, score = earlier.label[::ANSWERS] // ITEMS, earlier.score[::ANSWERS]
    right = np.bincount(skill, score) / np.bincount(skill)
    known = ((right - GUESS) / (KNOWING - GUESS)).clip(0.01, 0.99)
    return {label.skills[0]: p for label, p in zip(earlier.labels[::ITEMS], known, strict=True)}


def by_bkt(learner, priors):
    """In prerequisite order, and round again if need be, each skill until BKT is 0.95 sure.

    BKT has the world's own guess, slip and learning. Every skill gets at least one answer.
    """
    for skill in cycle(learner.goal):
        known, sure = priors.get(skill, 0.5), False
        while not sure:
            right = learner.answer(skill)
            yield
            with_it, without = (KNOWING, GUESS) if right else (1 - KNOWING, 1 - GUESS)
            known = known * with_it / (known * with_it + (1 - known) * without)
            known += (1 - known) * LEARN
            sure = known >= 0.95


def three_in_a_row(learner):
    for skill in cycle(learner.goal):
        streak = 0
        while streak < 3:
            streak = (streak + 1) * learner.answer(skill)
            yield


def placement_test(learner, tracker, name, **options):
    options |= {"placement": True, "sitting": "placement"}
    while not (offer := tracker.next(name, **options)).done:
        tracker.answer(name, offer.item, learner.answer(offer.skill), sitting="placement")
        yield


def by_plan(learner, tracker, name, **options):
    while True:
        offer = tracker.next(name, **options)
        tracker.answer(name, offer.item, learner.answer(offer.skill), attempt=1)
        yield
