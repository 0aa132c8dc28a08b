"""Whether refits keep the scale, and notice items that change.

python -m benchmarks.events.recalibration [SEED]
"""

import sys

import numpy as np
from msgspec.structs import replace

from benchmarks.events import scenarios as made
from ctm_stream.calibration.dynamic.screening import DRIFTED
from ctm_stream.calibration.fit import calibrate
from ctm_stream.calibration.refit import refit
from ctm_stream.model.bank import REVERSED
from ctm_stream.model.curve import curve_table
from ctm_stream.model.filter.layout import run
from ctm_stream.model.filter.tables import THETA, Model


def cohort(random, truth, learners, shape=(2, 2), answers=30, prefix="learner"):
    """Steady learners from a Beta distribution, each on distinct items."""
    item = random.random((learners, len(truth.items))).argsort(1)[:, :answers]
    mastery = made.steady(random.beta(*shape, learners), answers)
    return made.answered(random, truth, mastery, item, prefix)


def adaptive_cohort(random, truth, bank, learners, prefix, answers=20):
    """Each next item is among the most informative at the learner's estimate, under `bank`."""
    known = {item.id: item for item in bank.items}
    right, wrong, slope, _ = curve_table([known[item.id].parameters for item in truth.items], THETA)
    information = (slope**2 / (right * wrong)).T
    mastery, everyone = random.beta(2, 2, (learners, 1)), np.arange(learners)
    belief = np.tile(THETA * (1 - THETA), (learners, 1))
    unseen, items, scores = np.ones((learners, len(right))), [], []
    for _ in range(answers):
        item = (belief @ information * unseen * random.uniform(0.8, 1, unseen.shape)).argmax(1)
        score = made.scores(random, truth, item[:, None], mastery)
        belief *= np.where(score, right[item], wrong[item])
        unseen[everyone, item] = 0
        items.append(item)
        scores.append(score[:, 0])
    return made.responses_of(truth, np.transpose(items), np.transpose(scores), prefix)


def probes(random, truth):
    """Fixed sets of 20 answers, from learners across the scale."""
    item = random.random((9, len(truth.items))).argsort(1)[:, :20]
    return made.answered(random, truth, made.steady(np.linspace(0.1, 0.9, 9), 20), item)


def moved(answers, before, after):
    """The largest change in the mastery that any one set of answers ends with."""
    old, new = (run(Model(bank), answers).outcome.mastery[19::20] for bank in (before, after))
    return np.abs(new - old).max()


def flagged(bank, flag):
    return {item.id for item in bank.items if flag in item.flags}


def scale_trial(random, learners, adaptive):
    """From a bank fitted to so many learners, or a given one: the largest move after any refit,
    the refits published, and the items flagged as drifted."""
    truth = made.true_bank(random, 60)
    fixed, seen = probes(random, truth), cohort(random, truth, learners or 200)
    first = bank = calibrate(seen) if learners else truth
    moves = []
    for turn in range(50 if adaptive else 5):
        if adaptive:
            new = adaptive_cohort(random, truth, bank, 40, f"adaptive-{turn}")
        else:
            new = cohort(random, truth, 600, (5, 2), prefix=f"shifted-{turn}")
        seen = made.joined(seen, new)
        if fitted := refit(seen, bank).bank:
            moves.append(moved(fixed, first, bank := fitted))
    return max(moves, default=0.0), len(moves), len(flagged(bank, DRIFTED))


def drift_trial(random, learners, shape=(2, 2)):
    """Of 100 items, 12 shift by 0.2 and one is miskeyed, and then each takes 500 answers.

    The bank is fitted to so many learners, of 25 answers each, or given. Returns the shares flagged
    of the shifted items, of the miskeyed one and of the rest.
    """
    truth = made.true_bank(random, 100, (0.2, 0.8))
    history = cohort(random, truth, learners or 400, answers=25)
    bank = calibrate(history) if learners else truth
    *shifted, miskeyed = random.choice(100, 13, replace=False).tolist()
    items = list(truth.items)
    for i in shifted:
        beta = items[i].beta
        steps = [step for step in (-0.2, 0.2) if 0.1 <= beta + step <= 0.9]
        items[i] = replace(items[i], beta=beta + random.choice(steps))
    new = cohort(random, replace(truth, items=tuple(items)), 2000, shape, 25, "new")
    # The key names one of three distractors.
    rows = new.label == miskeyed
    new.score[rows] = (1 - new.score[rows]) * (random.random(rows.sum()) < 1 / 3)
    bank = refit(made.joined(history, new), bank).bank or bank
    drifted, backwards = flagged(bank, DRIFTED), flagged(bank, REVERSED)
    changed = {items[i].id for i in shifted}
    false = (drifted | backwards) - changed - {items[miskeyed].id}
    return len(drifted & changed) / 12, items[miskeyed].id in backwards, len(false) / 87


def drift(seed, learners, shape, trials=6):
    random = np.random.default_rng([seed, learners, *shape])
    shares = np.mean([drift_trial(random, learners, shape) for _ in range(trials)], 0)
    name = f"{learners // 4} earlier answers" if learners else "given"
    print(f"  {name:20} Beta{shape}", *(f"{share:7.1%}" for share in shares), flush=True)


def scale(seed, learners, adaptive):
    random = np.random.default_rng([seed, learners, adaptive])
    move, published, drifted = scale_trial(random, learners, adaptive)
    name = f"{learners // 2} answers an item" if learners else "given"
    what = "50 under adaptive selection" if adaptive else "5 with Beta(5, 2)"
    print(f"  {name:20} {what:28} {move:.4f} {published:3} {drifted:3}", flush=True)


def main(seed=0):
    print("After 500 answers an item: flags on shifted items, on miskeyed ones, and false ones")
    for learners in (0, 2000, 400):
        for shape in ((2, 2), (5, 2)):
            drift(seed, learners, shape)
    print("The largest move of a fixed set of answers; refits published; items flagged as drifted")
    for learners in (0, 1000, 200, 100):
        for adaptive in (False, True):
            scale(seed, learners, adaptive)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
