"""Answers until a newcomer knows their grade's skills, placement, and the cost of a wrong graph.

python -m benchmarks.curriculum.learning [--learners N] [--kind sudden] [--curriculum FILE]

The default seed is the one that is reported. Tune on another.
"""

import argparse

import numpy as np
from scipy.stats import mannwhitneyu

from benchmarks.curriculum import teaching, world
from benchmarks.events.report import show
from ctm_stream import Curriculum, Skill, Tracker, calibrate, score_responses
from ctm_stream.calibration.prerequisites import with_prerequisites

KINDS = {"sudden": world.Sudden, "gradual": world.Gradual}
EARLIER_LEARNERS = 600
_RUNS = 10
"""Of each newcomer under the other methods, which are quick to run and vary most with luck."""
_PARTS = 10
"""Of the learners on whom AUC is judged. Its standard error comes from their spread."""


def mean_and_error(name, values, **target):
    """The values are a newcomer's each, so the error is taken within grades."""
    by_grade = np.reshape(values, (-1, len(world.GRADES)))
    error = np.sqrt(by_grade.var(0, ddof=1).mean() / by_grade.size)
    show(f"{name} (SE {error:.3f})", by_grade.mean(), **target)


def practice(newcomers, tracker, priors):
    def counts(name, teach, runs=1):
        learners = [(n, x.again()) for n, x in newcomers(name) for _ in range(runs)]
        found = np.reshape(
            [teaching.answers_needed(x, teach(x, n)) for n, x in learners], (-1, runs)
        )
        mean_and_error(f"Answers, {name}", found.mean(1))
        print(f"    the median is {np.median(found):.0f}, and the most {found.max():,}")
        return found.mean(1)

    def told(learner, name):
        return teaching.by_plan(learner, tracker, name, goal=learner.goal)

    def not_told(learner, name):
        return teaching.by_plan(learner, tracker, name)

    ways = {
        "BKT, priors of 0.5": lambda x, _: teaching.by_bkt(x, {}),
        "BKT, fitted priors": lambda x, _: teaching.by_bkt(x, priors),
        "three in a row": lambda x, _: teaching.three_in_a_row(x),
    }
    others = {name: counts(name, teach, _RUNS) for name, teach in ways.items()}
    for name, teach in ("the plan", told), ("the plan, not told the grade", not_told):
        ours = counts(name, teach)
        for other, theirs in others.items():
            # Each learner's part in the ratio of the two means, to first order.
            ratio = ours.mean() / theirs.mean()
            saved = 1 - ratio - (ours - ratio * theirs) / theirs.mean()
            target = {"least": 0.2} if teach is told and other.startswith("BKT") else {}
            mean_and_error(f"  saved against {other}", saved, **target)


def placement(newcomers, tracker):
    """Against what each knows when the test ends. It is not told their grade."""
    truths, likelier, listed = [], [], []
    for name, learner in newcomers("placed", times=2):
        assert len([*teaching.placement_test(learner, tracker, name)]) == 30
        plan = tracker.plan(name)
        behind = plan.mastered + plan.presumed
        entries = sorted(behind + plan.ready + plan.blocked, key=lambda each: each.skill)
        met = {each.skill for each in behind}
        truths.append([learner.knows(each.skill) for each in entries])
        likelier.append([each.known > 0.5 for each in entries])
        listed.append([each.skill in met for each in entries])
    truths = np.array(truths)
    mean_and_error("Placement, by the plan's lists", (truths == listed).mean(1), least=0.85)
    mean_and_error("Placement, by `known` above 0.5", (truths == likelier).mean(1), least=0.85)
    mean_and_error(
        "No test, each skill as most have it", (truths == (truths.mean(0) > 0.5)).mean(1)
    )


def shuffled(curriculum, seed):
    """The same graph, with the skills put in each other's places."""
    skills = world.in_order(curriculum)
    other = dict(zip(skills, np.random.default_rng(seed).permutation(skills).tolist(), strict=True))
    return Curriculum(
        Skill(other[s], prerequisites=tuple(map(other.get, curriculum.needs[s]))) for s in skills
    )


def auc(predicted, score):
    right, wrong = predicted[score > 0], predicted[score == 0]
    return mannwhitneyu(right, wrong).statistic / len(right) / len(wrong)


def wrong_graph(banks, later):
    """The AUC of `predicted` on other learners. A graph bears most on a skill's first answer."""
    predicted = {
        name: score_responses(later, bank, curriculum=graph).predicted
        for name, (bank, graph) in banks.items()
    }
    for which, step in ("all answers", 1), ("first answers", world.ANSWERS):
        parts = np.array_split(np.arange(0, len(later), step), _PARTS)
        aucs = {
            name: np.array([auc(own[rows], later.score[rows]) for rows in parts])
            for name, own in predicted.items()
        }
        show(f"AUC of {which}, no graph", aucs["no"].mean())
        for name, target in ("the right", {}), ("a wrong", {"least": -2}):
            gain = 1000 * (aucs[name] - aucs["no"])
            error = gain.std(ddof=1) / np.sqrt(_PARTS)
            show(f"  thousandths gained by {name} graph (SE {error:.2f})", gain.mean(), **target)


def measure(curriculum, kind, count, seed):
    def newcomers(way, times=1):
        learners = world.newcomers(curriculum, kind, times * count, seed)
        return [(f"{way} {n}", learner) for n, learner in enumerate(learners)]

    earlier = world.earlier_learners(curriculum, kind, EARLIER_LEARNERS)
    plain = calibrate(earlier)
    graphs = {"no": Curriculum(), "the right": curriculum, "a wrong": shuffled(curriculum, seed)}
    banks = {name: (with_prerequisites(plain, earlier, g), g) for name, g in graphs.items()}
    wrong_graph(banks, world.earlier_learners(curriculum, kind, 300, seed))
    tracker = Tracker(banks["the right"][0], curriculum=curriculum)
    placement(newcomers, tracker)
    practice(newcomers, tracker, teaching.bkt_priors(earlier))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learners", type=int, default=50, help="in each grade; at least 2")
    parser.add_argument("--kind", choices=KINDS, help="by default both")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--curriculum", default=world.COMMON_CORE)
    options = parser.parse_args()
    curriculum = world.grades_3_to_6(options.curriculum)
    for name in [options.kind] if options.kind else KINDS:
        print(f"Learners of the {name} kind")
        measure(curriculum, KINDS[name], options.learners * len(world.GRADES), options.seed)


if __name__ == "__main__":
    main()
