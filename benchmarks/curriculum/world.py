"""Simulated newcomers to grades 3 to 6 of the Common Core, and the answers of earlier ones."""

from copy import copy
from pathlib import Path

import numpy as np

from ctm_stream import Curriculum, Skill, read_curriculum
from ctm_stream.model.responses import Label, Responses

COMMON_CORE = Path(__file__).parents[3] / "shared/data/common-core.csv"
GRADES = "3456"
ITEMS = 8
"""Of each skill."""
ANSWERS = 6
"""Of an earlier learner on each of their skills."""
GUESS, KNOWING = 0.2, 0.9
"""The chances of a right answer, without the skill and with it."""
LEARN, LEARN_UNREADY = 0.15, 0.02
"""The chances of learning it after an answer, with all its prerequisites and without."""


def grades_3_to_6(path):
    entries = [s for s in read_curriculum(path).skills.values() if s.id.split(".")[0] in GRADES]
    kept = {skill.id for skill in entries}
    return Curriculum(
        Skill(s.id, s.name, s.parent, tuple(p for p in s.prerequisites if p in kept))
        for s in entries
    )


def in_order(curriculum):
    """Each skill after its prerequisites, and lower grades as early as that allows."""
    order = {}

    def add(skill):
        if skill not in order:
            for other in curriculum.needs[skill]:
                add(other)
            order[skill] = None

    for skill in sorted(curriculum.skills.keys() - curriculum.members.keys()):
        add(skill)
    return [*order]


class Sudden:
    """Knows a skill or does not, and learns it at one stroke."""

    def __init__(self, curriculum, seed, grade=None):
        self.needs, self.random = curriculum.needs, np.random.default_rng(seed)
        self.grade = grade or self.random.choice([*GRADES])
        self.level = {}
        for skill in in_order(curriculum):
            chance = 0.97 if skill[0] < self.grade else 0.5 if skill[0] == self.grade else 0.0
            self.level[skill] = self.start(self.random.random() < chance * self.is_ready(skill))
        self.goal = [skill for skill in self.level if skill[0] <= self.grade]
        self.to_learn = {skill for skill in self.goal if not self.knows(skill)}

    def again(self):
        """A learner who starts as this one stands now, and has other luck."""
        other = copy(self)
        other.level, other.to_learn = dict(self.level), set(self.to_learn)
        (other.random,) = self.random.spawn(1)
        return other

    def start(self, known):
        return float(known)

    def knows(self, skill):
        return self.level[skill] >= 0.75

    def is_ready(self, skill):
        return all(map(self.knows, self.needs[skill]))

    def is_done(self):
        return 10 * len(self.to_learn) <= len(self.goal)

    def answer(self, skill):
        right = self.random.random() < GUESS + (KNOWING - GUESS) * self.level[skill]
        self.learn(skill, LEARN if self.is_ready(skill) else LEARN_UNREADY)
        if self.knows(skill):
            self.to_learn.discard(skill)
        return float(right)

    def learn(self, skill, rate):
        if self.random.random() < rate:
            self.level[skill] = 1.0


class Gradual(Sudden):
    """Has a level from 0 to 1, knows a skill from 0.75, and closes a share of the gap each time."""

    def start(self, known):
        return self.random.uniform(0.85, 1.0) if known else self.random.uniform(0.0, 0.4)

    def learn(self, skill, rate):
        self.level[skill] += (1 - self.level[skill]) * rate * self.random.uniform(0.0, 2.0)


def earlier_learners(curriculum, kind, learners, seed=0):
    """Each works on 40 skills drawn from all four grades, in order."""
    skills, rows = in_order(curriculum), []
    for number in range(learners):
        learner = kind(curriculum, [seed, 1, number])
        for place in np.sort(learner.random.choice(len(skills), 40, replace=False)):
            for item in learner.random.choice(ITEMS, ANSWERS, replace=False):
                rows.append((number, place * ITEMS + item, learner.answer(skills[place])))
    whose, label, score = np.array(rows).T
    return Responses(
        learners=[f"earlier-{number}" for number in range(learners)],
        labels=[Label(f"{skill}/{n}", (skill,)) for skill in skills for n in range(ITEMS)],
        learner=whose.astype(np.int64),
        label=label.astype(np.int64),
        score=score.copy(),
        time=np.full(len(rows), np.nan),
    )


def newcomers(curriculum, kind, count, seed):
    """The same ones each time, as many in each grade."""
    return [kind(curriculum, [seed, 2, n], GRADES[n % len(GRADES)]) for n in range(count)]
