"""What calibration recovers of simulated learners whose dynamics are known.

python -m benchmarks.accuracy.recovery [SEEDS]
"""

import sys

import numpy as np

from benchmarks.accuracy import learners
from benchmarks.events import scenarios as made
from ctm_stream.calibration.fit import calibrate
from ctm_stream.model.bank import EMPTY_BANK
from ctm_stream.model.filter.layout import run
from ctm_stream.model.filter.tables import Model


def jumps(random):
    """learn and jump, for a true 0.02 and 1"""
    path = learners.jumping(random, 0.02, 1.0, 1000, 50)
    dynamics = calibrate(made.answered(random, learners.DIAGONAL, path)).dynamics
    return dynamics.skills[made.SKILL].learn, dynamics.jump


def two_state(random):
    """leap and learned, for a true 0.15 and 0.9"""
    responses, _ = learners.two_state(random, learn=0.15, guess=0.25, slip=0.1)
    rates = calibrate(responses).dynamics.skills[made.SKILL]
    return rates.leap, rates.learned


def guesser(random):
    """The largest move in mastery that one guessing account brings"""
    truth = made.true_bank(random, 40)
    honest = made.answered(random, truth, made.steady(random.beta(2, 2, 200), 50))
    item = random.integers(len(truth.items), size=(1, 3000))
    guesses = made.responses_of(truth, item, random.random(item.shape) < 0.25, "guesser")
    banks = calibrate(honest), calibrate(made.joined(honest, guesses))
    without, with_it = (run(Model(bank), honest).outcome.mastery[49::50] for bank in banks)
    return (np.abs(with_it - without).max(),)


def two_skills(random):
    """forget on either skill, for a true 0"""
    return [each.forget for each in calibrate(learners.two_skills(random)).dynamics.skills.values()]


def post_test(random):
    """Coverage of 90% intervals: fitted to 1,000, fitted to 25, and under the empty bank"""
    large, small = (learners.pre_and_post(random, count) for count in (1000, 25))
    cases = (calibrate(large[0]), large), (calibrate(small[0]), small), (EMPTY_BANK, large)
    return [learners.coverage(bank, *truth) for bank, truth in cases]


def main(seeds=5):
    for trial in (jumps, two_state, guesser, two_skills, post_test):
        found = [trial(np.random.default_rng(seed)) for seed in range(seeds)]
        low, middle, high = np.percentile(found, [0, 50, 100], axis=0).round(3).tolist()
        print(f"{trial.__doc__}: median {middle}, from {low} to {high}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
