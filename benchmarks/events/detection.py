"""Who gets which event, through the pipeline that the stream runs.

python -m benchmarks.events.detection [LEARNERS [SEED]]
"""

import sys
from collections import Counter

import numpy as np

from benchmarks.events import scenarios as made
from benchmarks.events.live import in_turns, run_live
from benchmarks.events.recalibration import cohort
from ctm_stream.calibration.fit import calibrate
from ctm_stream.model.bank import EMPTY_BANK
from ctm_stream.model.rules import Rules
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
    return len(events_of(responses, bank, kind)[0]) / len(responses.learners)


def paths(random, learners):
    return {
        "steady, from the prior": made.steady(random.beta(2, 2, learners), 300),
        **{f"steady at {at}": made.alike(learners, [at] * 300) for at in (0.1, 0.3, 0.5, 0.9)},
        "0.3 to 0.8 at answer 20 of 60": made.alike(learners, [0.3] * 20 + [0.8] * 40),
        "0.2 to 0.9 evenly over 60": made.alike(learners, np.linspace(0.2, 0.9, 60)),
        "0.3 to 0.8 at answer 260 of 300": made.alike(learners, [0.3] * 260 + [0.8] * 40),
        "0.4 to 0.6 at answer 80 of 200": made.alike(learners, [0.4] * 80 + [0.6] * 120),
    }


def changes(random, truth, banks, learners):
    print("Growth; and decline on the mirrored path, by bank:", ", ".join(banks))
    for name, path in paths(random, learners).items():
        up, down = made.answered(random, truth, path), made.answered(random, truth, 1 - path)
        shares = (
            f"{reached(up, b, 'growth'):6.1%} {reached(down, b, 'decline'):6.1%}"
            for b in banks.values()
        )
        print(f"  {name:34}", " | ".join(shares))
    step = made.answered(random, truth, made.alike(learners, [0.3] * 20 + [0.8] * 40))
    events = events_of(step, truth, "growth")[0].values()
    for field in ("from_mastery", "to_mastery", "first_answer", "last_answer"):
        values = np.percentile([getattr(event, field) for event in events], [10, 50, 90])
        print(f"  The step's {field}, at 10%, 50% and 90%: {values.round(2)}")


def order_of_items(random, truth, banks, learners):
    print("Growth of steady learners given 30 hard items and then 30 easy ones")
    mastery = made.steady(random.beta(2, 2, learners), 60)
    responses = made.answered(random, truth, mastery, made.hard_then_easy(random, truth, learners))
    for name, bank in (banks | {"empty": EMPTY_BANK}).items():
        print(f"  {name + ' bank':44} {reached(responses, bank, 'growth'):6.1%}")
    print("  Fitted to the class itself: shuffled, fixed order; live: in turns, one by one")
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
        name = f"classes of {size}"
        print(f"  {name:44}", *(f"{share:6.1%}" for share in shares / classes), flush=True)


def mastery(random, truth, banks, learners):
    static = calibrate(cohort(random, truth, 1000, answers=60), static=True)
    banks = banks | {"static": static, "empty": EMPTY_BANK}
    print("Mastered: share reached, right when it fired, and fired again:", ", ".join(banks))
    start = random.beta(2, 2, learners)[:, None]
    populations = {
        "steady, 60 answers": made.steady(start[:, 0], 60),
        "steady, 300 answers": made.steady(start[:, 0], 300),
        "closing 80% of the gap over 60": start + (1 - start) * np.linspace(0, 0.8, 60),
        "0.2 to 0.9 evenly over 60": made.alike(learners, np.linspace(0.2, 0.9, 60)),
        "steady at 0.9, 60 answers": made.alike(learners, [0.9] * 60),
        "0.9, then 0.3, then 0.9": made.alike(learners, [0.9] * 40 + [0.3] * 30 + [0.9] * 50),
    }
    for name, path in populations.items():
        responses, cells = made.answered(random, truth, path), []
        for bank in banks.values():
            first, counts = events_of(responses, bank, "mastered")
            if not first:
                cells.append(f"{0:6.1%}".ljust(19))
                continue
            levels = [path[learner, event.answers - 1] for learner, event in first.items()]
            right = np.mean(made.rescaled_score(truth, levels) >= Rules().threshold)
            again = np.mean([count > 1 for count in counts.values()])
            cells.append(f"{len(first) / learners:6.1%} {right:6.1%} {again:5.1%}")
        print(f"  {name:34}", " | ".join(cells))
    print("Struggling: share reached, and fired again, over 60 answers")
    for level in (0.1, 0.3, 0.5, 0.7):
        responses = made.answered(random, truth, made.alike(learners, [level] * 60))
        counts = events_of(responses, truth, "struggling")[1]
        again = sum(count > 1 for count in counts.values())
        print(f"  steady at {level} {len(counts) / learners:28.1%} {again / learners:6.1%}")


def banks_of(random):
    """The true bank, and it and two fits to 1,000 learners by name."""
    truth = made.true_bank(random)
    start = random.beta(2, 2, 1000)[:, None]
    growing = start + (1 - start) * random.uniform(0, 0.8, (1000, 1)) * np.linspace(0, 1, 60)
    banks = {
        "given": truth,
        "fitted to steady": calibrate(made.answered(random, truth, made.steady(start[:, 0], 60))),
        "fitted to growing": calibrate(made.answered(random, truth, growing)),
    }
    return truth, banks


def main(learners=2000, seed=0):
    truth, banks = banks_of(np.random.default_rng(seed))
    for number, part in enumerate((changes, order_of_items, mastery), 1):
        part(np.random.default_rng([seed, number]), truth, banks, learners)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
