"""Events over long runs of answers: how few steady learners get one, and how many changes do.

python -m benchmarks.events.detection [LEARNERS [SEED]]
"""

import sys
from collections import Counter

import numpy as np

from benchmarks.events import scenarios as made
from benchmarks.events.firsts import pairs_of
from benchmarks.events.live import in_turns, run_live
from benchmarks.events.report import show
from ctm_stream.calibration.fit import calibrate
from ctm_stream.model.bank import EMPTY_BANK
from ctm_stream.model.curve import curve_table
from ctm_stream.scoring.offline import score_responses


def events_of(responses, bank, kind):
    """Each learner's first event of a kind, by their number, and how many each got."""
    scores = score_responses(responses, bank)
    found = [
        (int(responses.learner[row]), event.data)
        for row, event in zip(scores.event_rows, scores.events, strict=True)
        if event.type == f"ctm.{kind}"
    ]
    return dict(reversed(found)), Counter(learner for learner, _ in found)


def reached(responses, bank, kind):
    return pairs_of(responses, bank).reached(kind).mean()


def paths(random, learners):
    """Each with its target for growth: for a change, the least that release 0.2.0 found."""
    few = {"most": 0.05}
    return {
        "steady over 300, from the prior": (made.steady(random.beta(2, 2, learners), 300), few),
        **{
            f"steady at {at}": (made.alike(learners, [at] * 300), few)
            for at in (0.1, 0.3, 0.5, 0.9)
        },
        **{
            name: (made.alike(learners, path), {"least": least})
            for name, path, least in (
                ("0.3 to 0.8 at answer 20 of 60", [0.3] * 20 + [0.8] * 40, 0.962),
                ("0.2 to 0.9 evenly over 60", np.linspace(0.2, 0.9, 60), 0.865),
                ("0.3 to 0.8 at answer 260 of 300", [0.3] * 260 + [0.8] * 40, 0.995),
                ("0.4 to 0.6 at answer 80 of 200", [0.4] * 80 + [0.6] * 120, 0.68),
            )
        },
    }


def changes(random, truth, banks, learners):
    made_up = [
        (name, made.answered(random, truth, path), made.answered(random, truth, 1 - path), target)
        for name, (path, target) in paths(random, learners).items()
    ]
    for kind, bank in banks.items():
        print(f"Growth, and decline on the mirrored path, with the bank {kind}")
        for name, up, down, target in made_up:
            show(
                f"{name} (decline {reached(down, bank, 'decline'):.3f})",
                reached(up, bank, "growth"),
                **target,
            )
    step = made.answered(random, truth, made.alike(learners, [0.3] * 20 + [0.8] * 40))
    events = events_of(step, truth, "growth")[0].values()
    for field in ("from_mastery", "to_mastery", "first_answer", "last_answer"):
        values = np.percentile([getattr(event, field) for event in events], [10, 50, 90])
        print(f"  The step's {field}, at 10%, 50% and 90%: {values.round(2)}")


def order_of_items(random, truth, banks, learners):
    print("Growth of steady learners given 30 hard items and then 30 easy ones")
    mastery = made.steady(random.beta(2, 2, learners), 60)
    responses = made.answered(random, truth, mastery, made.hard_then_easy(random, truth, learners))
    thin = {
        f"fitted to {each} answers an item": calibrate(
            made.answered(random, truth, made.steady(random.beta(2, 2, 10 * each), 20))
        )
        for each in (3, 10, 30)
    }
    for name, bank in (banks | thin | {"empty": EMPTY_BANK}).items():
        show(f"the bank {name}", reached(responses, bank, "growth"), most=0.05)
    print("With a bank that is fitted to the class itself")
    for size, classes in ((25, 8), (50, 6), (200, 3)):
        shares = np.zeros(4)
        for _ in range(classes):
            item = made.hard_then_easy(random, truth, size)
            mastery = made.steady(random.beta(2, 2, size), 60)
            shuffled = made.answered(random, truth, mastery, item)
            fixed = made.answered(random, truth, mastery, item[[0] * size])
            offline = [reached(each, calibrate(each), "growth") for each in (shuffled, fixed)]
            live = [run_live(each, 0.5).reached["growth"] for each in (in_turns(shuffled), fixed)]
            shares += *offline, *(len(grown) / size for grown in live)
        ways = "shuffled", "in one order", "live, in turns", "live, one by one"
        for way, share in zip(ways, shares / classes, strict=True):
            show(f"classes of {size}, {way}", share, most=0.05)


def mastery(random, truth, banks, learners):
    print("Mastered, of steady learners: reached, and truly passing 70% of the items")
    levels = random.beta(2, 2, learners)
    passing = curve_table([item.parameters for item in truth.items], levels)[0].mean(0) >= 0.7
    for answers in 60, 300:
        responses = made.answered(random, truth, made.steady(levels, answers))
        for name, bank in (banks | {"empty": EMPTY_BANK}).items():
            called = pairs_of(responses, bank).reached("mastered")
            show(f"{answers} answers, the bank {name}: {called.mean():.1%}", passing[called].mean())


def banks_of(random):
    """The true bank, and it and three fits to 1,000 learners by name."""
    truth = made.true_bank(random)
    start = random.beta(2, 2, 1000)[:, None]
    growing = start + (1 - start) * random.uniform(0, 0.8, (1000, 1)) * np.linspace(0, 1, 60)
    banks = {
        "given": truth,
        "fitted to steady": calibrate(made.answered(random, truth, made.steady(start[:, 0], 60))),
        "fitted to growing": calibrate(made.answered(random, truth, growing)),
    }
    jumps = (np.arange(60) >= random.uniform(5, 55, (1000, 1))) & (random.random((1000, 1)) < 0.5)
    mixed = np.where(jumps, np.maximum(start, 0.85), start)
    banks["fitted to half who jump"] = calibrate(made.answered(random, truth, mixed))
    return truth, banks


def main(learners=2000, seed=0):
    truth, banks = banks_of(np.random.default_rng(seed))
    for number, part in enumerate((changes, order_of_items, mastery), 1):
        part(np.random.default_rng([seed, number]), truth, banks, learners)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
