"""Simulated memories of one card, and a year of keeping them. The peer's Python imports this too.

A memory has `chance(days)` of recall so long after its last review, and `review(days, right)`.
"""

import math
import random

DAY, YEAR = 86_400, 365
START = 1_700_000_000
STEP = 601 / DAY
"""Between the tries of one session."""


class Fsrs:
    """FSRS-6's published equations and default weights, with Again and Good."""

    def __init__(self, ease):
        self.stability, self.difficulty, self.first = 0.0, 0.0, 1 / (1 + math.exp(1 - ease))

    def chance(self, days):
        return (1 + 0.9803 * days / self.stability) ** -0.1542 if self.stability else self.first

    def review(self, days, right):
        s, d, lost = self.stability, self.difficulty, 1 - self.chance(days)
        if not s:
            self.stability, self.difficulty = (2.3065, 2.118) if right else (0.212, 6.4133)
            return
        if round(days, 6) < 1:  # A whole day may come out a hair short in floating point.
            factor = math.exp(0.5425 * (0.0912 - 2 * (not right))) * s**-0.0658
            self.stability = s * (max(factor, 1) if right else factor)
        elif right:
            self.stability = s * (1 + 6.503 * (11 - d) * s**-0.1666 * math.expm1(0.796 * lost))
        else:
            fresh = 1.4835 * d**-0.0614 * ((s + 1) ** 0.2629 - 1) * math.exp(1.6483 * lost)
            self.stability = min(fresh, s / 1.0507)
        self.difficulty = min(max(d + (not right) * 6.0388 * (10 - d) / 9, 1), 10)


class HalfLife:
    """Exponential forgetting. A success lengthens the half-life, and more so if it was hard."""

    def __init__(self, ease):
        self.life, self.ease = 0.0, ease

    def chance(self, days):
        return 0.05 + 0.93 * 2 ** (-days / self.life) if self.life else 0.3

    def review(self, days, right):
        if not self.life:
            self.life = (8 if right else 4) * math.exp(self.ease)
        elif right:
            self.life *= 1 + 5 * math.exp(self.ease / 2) * math.sqrt(1 - 2 ** (-days / self.life))
        else:
            self.life = self.life * 0.4 + 2


MEMORIES = {"FSRS-6": Fsrs, "half-life": HalfLife}


def year(world, cards, schedule, seed):
    """Every card is new on the first day. Returns the reviews, and the mean chance of recall.

    `schedule(card, time, right)` takes a review, and gives the time of that card's next one.
    The reviews are rows of (card, time, right), and the mean is over every card and day.
    """
    reviews, held = [], 0.0
    for card in range(cards):
        dice = random.Random(f"{seed} {card}")
        memory, last, now = MEMORIES[world](dice.gauss(0, 0.6)), 0.0, 0.0
        while now < YEAR:
            right = dice.random() < memory.chance(now - last)
            memory.review(now - last, right)
            reviews.append((card, START + now * DAY, right))
            due = (schedule(*reviews[-1]) - START) / DAY
            last, now = now, max(due, now + STEP)
            noons = range(math.ceil(last - 0.5), math.ceil(min(now, YEAR) - 0.5))
            held += sum(memory.chance(day + 0.5 - last) for day in noons)
    return reviews, held / cards / YEAR


def boxes(seed):
    """The schedule of the earlier log: Leitner's boxes, kept to loosely."""
    dice, box = random.Random(seed), {}

    def schedule(card, time, right):
        box[card] = box.get(card, 0) + 1 if right else 0
        return time + right * DAY * math.ceil(2.2 ** (box[card] - 1) * dice.lognormvariate(0, 0.6))

    return schedule
