"""How often a class's gain is shown, and how often intervals hold the true gain.

python -m benchmarks.events.gains [CLASSES [SEED]]
"""

import sys
from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks.events import scenarios as made
from benchmarks.events.report import show
from ctm_stream.calibration.fit import calibrate
from ctm_stream.model.bank import EMPTY_BANK
from ctm_stream.model.filter.tables import Model
from ctm_stream.scoring.gains import whole_gains

SIZE, ANSWERS = 25, 12
STEADILY = np.linspace(0, 1, ANSWERS)
AT_ONCE = np.arange(ANSWERS) >= ANSWERS // 2


def classes_of(random, truth, count, gain, shape=STEADILY, item=None):
    """Responses of so many classes, and each learner's true gain, whose mean is `gain`."""
    learners = count * SIZE
    start, gains = (
        0.05 + 0.55 * random.beta(2, 2, learners),
        gain * random.uniform(0.6, 1.4, learners),
    )
    return made.answered(random, truth, start[:, None] + gains[:, None] * shape, item), gains


def gains_of(bank, responses):
    """The rows of the one skill: by learner in their order, and by class."""
    cohort = pl.Series(responses.learner // SIZE).cast(pl.String)
    found = whole_gains(Model(bank), responses, np.zeros(len(responses), bool), cohort)
    learners, classes = (table.filter(skill=made.SKILL) for table in found)
    return learners.sort(pl.col("learner").str.extract(r"(\d+)").cast(int)), classes


def shown(bank, responses):
    """The share of classes whose interval lies above 0."""
    return (gains_of(bank, responses)[1]["lower"] > 0).mean()


def covered(table, truth):
    return np.mean((table["lower"].to_numpy() <= truth) & (truth <= table["upper"].to_numpy()))


def shown_by_own_fit(random, truth, count, gain, item=None):
    """Each class is scored with a bank that was fitted to it alone."""
    each = (classes_of(random, truth, 1, gain, item=item)[0] for _ in range(count))
    return np.mean([shown(calibrate(responses), responses) for responses in each])


def two_months_apart(random, truth, count):
    """A pre-test and a post-test of ten items each, with nothing but their times to tell them."""
    after = np.arange(20) >= 10
    responses, gains = classes_of(random, truth, count, 0.25, after)
    time = np.tile(np.arange(20) * 60.0 + after * 60 * 86_400, count * SIZE)
    return replace(responses, time=time), gains


def main(count=200, seed=0):
    random = np.random.default_rng(seed)
    truth, few = made.true_bank(random), made.true_bank(random, ANSWERS)
    easier = made.hard_then_easy(random, truth, count * SIZE, ANSWERS)
    shuffled = random.random((SIZE, ANSWERS)).argsort(1)
    print(f"Classes of {SIZE} with {ANSWERS} answers each: the share in which a gain is shown")
    for name, bank in ("calibrated items", truth), ("unseen items in random order", EMPTY_BANK):
        for how, shape in ("steadily", STEADILY), ("at once", AT_ONCE):
            responses = classes_of(random, truth, count, 0.25, shape)[0]
            show(f"0.25 gained {how}, {name}", shown(bank, responses), least=0.8)
        show(f"still, {name}", shown(bank, classes_of(random, truth, count, 0)[0]), most=0.1)
    for name, bank in ("calibrated", truth), ("unseen", EMPTY_BANK):
        responses = classes_of(random, truth, count, 0, item=easier)[0]
        show(f"still, from hard to easy {name} items", shown(bank, responses), most=0.1)
    for gain, target in (0.25, {"least": 0.8}), (0, {"most": 0.1}):
        share = shown_by_own_fit(random, few, count // 5, gain, shuffled)
        show(f"{gain} gained, random order, the class's own fit", share, **target)

    fixed = np.tile(random.permutation(ANSWERS), (SIZE, 1))
    share = shown_by_own_fit(random, few, count // 5, 0, fixed)
    show("0 gained, one order for all, the class's own fit", share, most=0.1)

    print("The share of 90% intervals that hold the true gain")
    for name, (responses, gains) in {
        "12 answers": classes_of(random, truth, count, 0.25),
        "tests two months apart": two_months_apart(random, truth, count),
    }.items():
        learners, classes = gains_of(truth, responses)
        show(f"learners, {name}", covered(learners, gains), least=0.85, most=0.95)
        show(f"classes, {name}", covered(classes, 0.25), least=0.85, most=0.95)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
