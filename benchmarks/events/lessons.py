"""What one learner is told within a lesson: on day one, when stuck, and after a relapse.

python -m benchmarks.events.lessons [LEARNERS [SEED]]
"""

import sys
from dataclasses import replace

import numpy as np

from benchmarks.events import scenarios as made
from benchmarks.events.firsts import pairs_of
from benchmarks.events.report import show
from ctm_stream.calibration.fit import calibrate
from ctm_stream.model.bank import EMPTY_BANK
from ctm_stream.model.responses import Label


def scripted(bank, scores):
    """One learner, or one for each row of scores, on items drawn at random."""
    scores = np.atleast_2d(scores)
    item = np.random.default_rng(0).integers(len(bank.items), size=scores.shape)
    return made.responses_of(bank, item, scores)


def answers_to_mastery(responses, bank=EMPTY_BANK, rules=None):
    """For each learner; 0 if they never get there."""
    return pairs_of(responses, bank, rules).first["mastered"] + 1


def struggling(random, truth, bank, path, learners):
    responses = made.answered(random, truth, made.alike(learners, path))
    return pairs_of(responses, bank).reached("struggling").mean()


def named_across_skills(random, truth, bank, level, learners, skills=8, answers=3):
    """The share who are told that they struggle on some skill, with few answers on each."""
    one = made.answered(random, truth, made.alike(learners, [level] * skills * answers))
    labels = [Label(item.id, (f"skill-{n}",)) for n in range(skills) for item in truth.items]
    skill = np.tile(np.arange(skills).repeat(answers), learners)
    spread = replace(one, labels=labels, label=one.label + skill * len(truth.items))
    return pairs_of(spread, bank).reached("struggling").reshape(learners, -1).any(1).mean()


def declines_after_growth(random, truth, bank, learners):
    """Learners grow, and from the answer after their event give 11 wrong ones."""
    responses = made.answered(random, truth, made.alike(learners, [0.2] * 8 + [0.85] * 42))
    grew = pairs_of(responses, bank).first["growth"]
    since = np.tile(np.arange(50), learners) - grew[responses.learner]
    responses.score[since > 0] = 0
    kept = (since <= 11) & ((grew >= 0) & (grew < 39))[responses.learner]
    return pairs_of(responses.take(kept), bank).reached("decline").mean()


def fitted_to_a_class(random, truth):
    """From 100 learners with 20 answers, most of whom learn: about 10 answers an item."""
    start = random.beta(2, 3, (100, 1))
    path = start + (1 - start) * random.uniform(0, 0.7, (100, 1)) * np.linspace(0, 1, 20)
    return calibrate(made.answered(random, truth, path))


def main(learners=1000, seed=0):
    random = np.random.default_rng(seed)
    truth = made.true_bank(random)
    print("Day one, with an empty bank")
    show("right answers in a row", answers_to_mastery(scripted(truth, [1] * 30))[0], 1, 7)
    show("scores of 0.95", answers_to_mastery(scripted(truth, [0.95] * 30))[0], 1, 20)
    orders = random.random((learners, 60)).argsort(1) >= 6
    show("54 right of 60: mastered", np.mean(answers_to_mastery(scripted(truth, orders)) > 0), 1)
    banks = {"given": truth, "fitted to a class": fitted_to_a_class(random, truth)}
    for name, bank in (banks | {"empty": EMPTY_BANK}).items():
        print(f"With the bank {name}, the share who are told")
        for what, path in {
            "struggling by answer 8, stuck at 0.15": [0.15] * 8,
            "struggling, from 0.15 to 0.85 over 8 answers": np.linspace(0.15, 0.85, 8),
            "struggling, from 0.15 to 0.85 over 16 answers": np.linspace(0.15, 0.85, 16),
            "struggling, steady at 0.7 over 20 answers": [0.7] * 20,
        }.items():
            show(what, struggling(random, truth, bank, path, learners))
        for level in 0.15, 0.7:
            named = named_across_skills(random, truth, bank, level, learners)
            show(f"struggling, at {level} on 8 skills with 3 answers each", named)
        if name in banks:
            declined = declines_after_growth(random, truth, bank, learners)
            show("decline, after growth and then 11 wrong answers", declined)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
