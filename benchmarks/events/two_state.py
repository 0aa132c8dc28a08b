"""How far `mastered` is from the true moment, for learners who follow BKT's own model.

python -m benchmarks.events.two_state [SEED]

The error is the number of answers between true and called mastery, and an early call counts five
times. BKT is given the true parameters, and the threshold that does best on the same learners.
"""

import sys

import numpy as np

from benchmarks.events import scenarios as made
from benchmarks.events.firsts import NEVER, pairs_of
from benchmarks.events.report import show
from ctm_stream.calibration.fit import calibrate

LEARNERS, ANSWERS, ITEMS = 1000, 50, 50
SETTINGS = (
    # Known at the start, learn, guess, slip.
    (0.15, 0.35, 0.18, 0.10),
    (0.25, 0.08, 0.30, 0.06),
    (0.10, 0.20, 0.15, 0.18),
    (0.10, 0.30, 0.40, 0.08),
    (0.20, 0.10, 0.50, 0.14),
    (0.40, 0.05, 0.25, 0.12),
)


def simulated(random, start, learn, guess, slip):
    """The responses, their scores as a table, and how many answers each gave before knowing."""
    before = np.where(random.random(LEARNERS) < start, 0, random.geometric(learn, LEARNERS))
    knows = np.arange(ANSWERS) >= before[:, None]
    score = random.random(knows.shape) < np.where(knows, 1 - slip, guess)
    item = random.random((LEARNERS, ITEMS)).argsort(1)[:, :ANSWERS]
    return made.responses_of(made.true_bank(random, ITEMS), item, score), score, before


def error(called, before):
    """`called` is the answer, counted from 0, after which mastery was called."""
    late = np.where(called == NEVER, ANSWERS, called + 1) - np.minimum(before, ANSWERS)
    return np.where(late < 0, -5 * late, late).mean()


def bkt_error(score, before, start, learn, guess, slip):
    known, path = np.full(len(score), start), []
    for right in score.T:
        knew = known * np.where(right, 1 - slip, slip)
        known = knew / (knew + (1 - known) * np.where(right, guess, 1 - guess))
        path.append(known := known + (1 - known) * learn)
    passes = (np.array(path) >= bar for bar in (*np.arange(0.5, 0.99, 0.02), 0.99, 0.995))
    return min(error(np.where(each.any(0), each.argmax(0), NEVER), before) for each in passes)


def ratio(random, setting, fit=calibrate, rules=None):
    responses, score, before = simulated(random, *setting)
    called = pairs_of(responses, fit(responses), rules).first["mastered"]
    return error(called, before) / bkt_error(score, before, *setting)


def main(seed=0):
    print("Our error over BKT's, by known at the start, learn, guess and slip")
    ratios = []
    for setting in SETTINGS:
        ratios.append(ratio(np.random.default_rng(int(seed)), setting))
        show(str(setting), ratios[-1])
    show("geometric mean", np.exp(np.log(ratios).mean()), most=1.5)


if __name__ == "__main__":
    main(*sys.argv[1:])
