"""Whether refits keep the scale, and notice items that change.

python -m benchmarks.events.recalibration
"""

import numpy as np
from msgspec.structs import replace

from benchmarks.events import scenarios as made
from ctm_stream.calibration.dynamic.screening import DRIFTED
from ctm_stream.calibration.fit import calibrate
from ctm_stream.calibration.refit import refit
from ctm_stream.model.bank import REVERSED
from ctm_stream.model.curve import curve_table
from ctm_stream.model.links import run
from ctm_stream.model.tables import THETA, Model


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


def scale(random):
    print("The largest move of a fixed set of answers; refits published; items flagged as drifted")
    truth = made.true_bank(random, 60)
    fixed = probes(random, truth)
    for learners in (0, 200):
        history = cohort(random, truth, learners or 200)
        first = calibrate(history) if learners else truth
        name = f"fitted to {learners} learners" if learners else "given"
        for what, rounds in (("Beta(2, 2) to Beta(5, 2)", 5), ("adaptive selection", 50)):
            bank, seen, published = first, history, 0
            for turn in range(rounds):
                if rounds == 5:
                    new = cohort(random, truth, 600, (5, 2), prefix=f"shifted-{turn}")
                else:
                    new = adaptive_cohort(random, truth, bank, 40, f"adaptive-{turn}")
                seen = made.joined(seen, new)
                fitted = refit(seen, bank).bank
                bank, published = fitted or bank, published + (fitted is not None)
            figures = f"{moved(fixed, first, bank):.4f} {published:3} of {rounds:2}"
            print(f"  {name:24} {what:26} {figures} {len(flagged(bank, DRIFTED)):3}", flush=True)


def drift(random, trials=5):
    print("After 500 answers an item: flags on shifted items, on miskeyed ones, and false ones")
    for start in ("given", "fitted"):
        counts = np.zeros(3)
        for _ in range(trials):
            truth = made.true_bank(random, 100, (0.2, 0.8))
            history = cohort(random, truth, 2000, answers=25)
            bank = truth if start == "given" else calibrate(history)
            *shifted, miskeyed = random.choice(100, 9, replace=False).tolist()
            items = list(truth.items)
            for i in shifted:
                step = (
                    0.2
                    if items[i].beta < 0.3
                    else -0.2
                    if items[i].beta > 0.7
                    else random.choice([-0.2, 0.2])
                )
                items[i] = replace(items[i], beta=items[i].beta + step)
            new = cohort(random, replace(truth, items=tuple(items)), 2000, answers=25, prefix="new")
            # The key names one of three distractors.
            rows = new.label == miskeyed
            new.score[rows] = (1 - new.score[rows]) * (random.random(rows.sum()) < 1 / 3)
            bank = refit(made.joined(history, new), bank).bank or bank
            drifted, backwards = flagged(bank, DRIFTED), flagged(bank, REVERSED)
            changed = {items[i].id for i in shifted}
            false = (drifted | backwards) - changed - {items[miskeyed].id}
            counts += len(drifted & changed) / 8, items[miskeyed].id in backwards, len(false) / 91
        print(f"  {start:8}", *(f"{share:7.1%}" for share in counts / trials), flush=True)


if __name__ == "__main__":
    drift(np.random.default_rng(0))
    scale(np.random.default_rng(1))
