"""Answers until a newcomer knows their grade's skills, placement, and the cost of a wrong graph.

python -m benchmarks.curriculum.learning [--learners N] [--curriculum common-core.csv]
"""

import argparse
from itertools import cycle

import numpy as np
from scipy.stats import mannwhitneyu

from benchmarks.curriculum import world
from benchmarks.events.report import show
from ctm_stream import Curriculum, Skill, Tracker
from ctm_stream.calibration.prerequisites import with_prerequisites

MOST_ANSWERS = 5000


def by_bkt(learner, skill):
    """Practises until BKT, with the world's own guess, slip and learning, is 0.95 sure."""
    known = 0.5
    while known < 0.95:
        right = learner.answer(skill)
        yield
        with_it, without = (0.9, 0.2) if right else (0.1, 0.8)
        known = known * with_it / (known * with_it + (1 - known) * without)
        known += (1 - known) * 0.15


def three_in_a_row(learner, skill):
    streak = 0
    while streak < 3:
        streak = (streak + 1) * learner.answer(skill)
        yield


def in_turn(learner, practise):
    """Through the skills up to their grade in prerequisite order, and round again if need be."""
    for skill in cycle(learner.goal):
        yield from practise(learner, skill)


def placed(tracker, learner, name, learns, **options):
    """A placement test of 30 items."""
    options |= {"placement": True, "sitting": "placement"}
    while not (offer := tracker.next(name, **options)).done:
        tracker.answer(name, offer.item, learner.answer(offer.skill, learns), sitting="placement")
        yield


def by_plan(tracker, learner, **options):
    while True:
        offer = tracker.next("new", **options)
        tracker.answer("new", offer.item, learner.answer(offer.skill), attempt=1)
        yield


def placed_first(tracker, learner):
    """The test's answers count too."""
    yield from placed(tracker, learner, "new", learns=True, goal=learner.goal, length=12)
    yield from by_plan(tracker, learner, goal=learner.goal)


def answers_needed(learner, turns):
    for count in range(MOST_ANSWERS):
        if learner.is_done():
            return count
        next(turns)
    return MOST_ANSWERS


def newcomers(curriculum, kind, count, seed):
    """The same ones each time, as many in each grade."""
    return [kind(curriculum, [seed, 2, n], world.GRADES[n % 4]) for n in range(count)]


def practice(curriculum, kind, bank, count, seed):
    def counts(name, teach):
        found = [answers_needed(x, teach(x)) for x in newcomers(curriculum, kind, count, seed)]
        show(f"Answers, {name}", np.mean(found))
        if MOST_ANSWERS in found:
            print(f"    {found.count(MOST_ANSWERS)} were stopped at {MOST_ANSWERS:,} answers")
        return np.array(found)

    def tracker():
        return Tracker(bank, curriculum=curriculum)

    bkt = counts("BKT at 0.95", lambda x: in_turn(x, by_bkt))
    three = counts("three in a row", lambda x: in_turn(x, three_in_a_row))
    ways = {
        "a placement of 12 items, then the plan": lambda x: placed_first(tracker(), x),
        "the plan alone": lambda x: by_plan(tracker(), x, goal=x.goal),
        "the plan alone, not told the grade": lambda x: by_plan(tracker(), x),
    }
    for name, teach in ways.items():
        ours = counts(name, teach)
        saved = 1 - ours.mean() / bkt.mean()
        error = np.std(ours - (1 - saved) * bkt, ddof=1) / np.sqrt(count) / bkt.mean()
        show(f"  share saved against BKT (standard error {error:.3f})", saved, least=0.2)
        show("  share saved against three in a row", 1 - ours.mean() / three.mean())


def placement(curriculum, kind, bank, count, seed):
    tracker, likelier, listed = Tracker(bank, curriculum=curriculum), [], []
    for number, learner in enumerate(newcomers(curriculum, kind, count, seed)):
        assert len([*placed(tracker, learner, str(number), learns=False)]) == 30
        plan = tracker.plan(str(number))
        behind, ahead = plan.mastered + plan.presumed, plan.ready + plan.blocked
        likelier += [(each.known > 0.5) == learner.knows(each.skill) for each in behind + ahead]
        listed += [learner.knows(each.skill) for each in behind]
        listed += [not learner.knows(each.skill) for each in ahead]
    show("Placement: classed right by `known` above 0.5", np.mean(likelier), least=0.85)
    show("Placement: classed right by the plan's lists", np.mean(listed), least=0.85)


def shuffled(curriculum, seed):
    """The same graph, with the skills put in each other's places."""
    skills = world.in_order(curriculum)
    other = dict(zip(skills, np.random.default_rng(seed).permutation(skills).tolist(), strict=True))
    return Curriculum(
        Skill(other[s], prerequisites=tuple(map(other.get, curriculum.needs[s]))) for s in skills
    )


def wrong_graph(curriculum, kind, bank, count, seed):
    """How well the plan's `known` foretells the first answer on each skill.

    `predicted` is not measured: it reads no curriculum, so a wrong one cannot change it.
    """
    earlier, later = (
        world.earlier_learners(curriculum, kind, n, s) for n, s in [(600, 0), (count, seed)]
    )
    bare = Curriculum(map(Skill, world.in_order(curriculum)))
    aucs = {}
    for name, graph in (
        ("no", bare),
        ("the right", curriculum),
        ("a wrong", shuffled(curriculum, seed)),
    ):
        fitted = with_prerequisites(bank, earlier, graph)
        tracker, known, scores = Tracker(fitted, curriculum=graph), [], []
        for row, (whose, label, score) in enumerate(
            zip(later.learner, later.label, later.score, strict=True)
        ):
            item, (skill,) = later.labels[label][:2]
            if row % world.ANSWERS == 0:
                plan = tracker.plan(str(whose), goal=skill)
                entries = plan.ready + plan.blocked + plan.presumed
                known += [each.known for each in entries if each.skill == skill]
                scores.append(score)
            tracker.answer(str(whose), item, score)
        right = np.array(scores) > 0
        known = np.array(known)
        aucs[name] = (
            mannwhitneyu(known[right], known[~right]).statistic / right.sum() / (~right).sum()
        )
        show(f"AUC of first answers, {name} graph (leak {fitted.prerequisite_leak:g})", aucs[name])
    show("AUC lost to a wrong graph", aucs["no"] - aucs["a wrong"], most=0.002)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learners", type=int, default=40, help="placement has five times as many")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--curriculum", default=world.COMMON_CORE)
    options = parser.parse_args()
    curriculum = world.grades_3_to_6(options.curriculum)
    for kind in world.Sudden, world.Gradual:
        print(f"{kind.__name__} learners")
        bank = world.fitted_bank(curriculum, kind)
        placement(curriculum, kind, bank, 5 * options.learners, options.seed)
        wrong_graph(curriculum, kind, bank, options.learners, options.seed)
        practice(curriculum, kind, bank, options.learners, options.seed)


if __name__ == "__main__":
    main()
