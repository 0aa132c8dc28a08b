"""Graded items, reliability and chained cohorts, each figure beside its target.

    python -m benchmarks.psychometrics.accuracy

The simulated answers come from a logistic model that is written out here, apart from the product.
The checks on real data need ../shared/data. It exits with 1 if a target is missed.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ctm_stream import calibrate, load_bank, read_responses
from ctm_stream.calibration.static.fit import Settings
from ctm_stream.calibration.static.priors import Priors
from ctm_stream.psychometrics.ability import abilities
from ctm_stream.psychometrics.matrix import from_matrix
from ctm_stream.psychometrics.reliability import reliability
from ctm_stream.psychometrics.sitting import Sitting

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
MIRT_ON_SCIENCE = [
    [1.041, 4.864, 2.640, -1.466],
    [1.226, 2.924, 0.901, -2.266],
    [2.296, 5.238, 2.216, -1.965],
    [1.095, 3.348, 0.992, -1.688],
]
"""a, d1, d2 and d3, from the tests of R's mirt."""
SPREADS = {"noise": 0.0, "narrow": 0.45, "wide": 1.2}


class Figure(NamedTuple):
    name: str
    value: float
    low: float
    high: float
    note: str = ""

    @property
    def met(self):
        return self.low <= self.value <= self.high

    def __str__(self):
        target = f"{self.low:g} to {self.high:g}"
        verdict = "ok" if self.met else "MISSED"
        return f"{self.name:56} {self.value:7.3f}   {target:14} {verdict:7} {self.note}"


def science(data=DATA):
    responses = read_responses(data / "tests/science.csv").responses
    bank = calibrate(responses, "2pl", settings=Settings(priors=Priors()))
    ours = [item.logistic[0] * np.array([1, *np.negative(item.steps)]) for item in bank.items]
    yield Figure(
        "science.csv: largest gap from R mirt",
        abs(np.subtract(ours, MIRT_ON_SCIENCE)).max(),
        0,
        0.02,
    )


def chained_cohorts(data=DATA):
    responses = read_responses(data / "misreads/cohorts-chain.csv").responses
    bank = calibrate(responses, anchors=load_bank(data / "misreads/cohorts-chain-anchors.json"))
    difficulty = {item.id: item.logistic[1] for item in bank.items}
    for first, truth in ((14, 0.94), (22, 1.58)):
        mean = np.mean([difficulty[f"i{n}"] for n in range(first, first + 8)])
        name = f"Chained cohorts: mean b of i{first} to i{first + 7}, less {truth}"
        yield Figure(name, mean - truth, -0.2, 0.2)


def rubric(random, learners, items=6):
    """Marks from 0 to 4, the learners' abilities, and the true model's chances as a function."""
    slope = random.uniform(1.3, 2.3, (items, 1))
    steps = np.linspace(-1.5, 1.5, 4) + random.normal(0, 0.4, (items, 1))

    def reached(x):
        return expit(slope * (x[:, None, None] - steps))

    ability = random.normal(size=learners)
    marks = (random.random((learners, items, 1)) < reached(ability)).sum(2)
    return marks, ability, reached


def truth_on(bank, ability, share_right, unit):
    """A CTM fit's mastery is the true share right. Rasch's unit is the items' mean slope."""
    if not bank.is_logistic:
        return share_right
    return ability * unit if bank.model == "rasch" else ability


def graded(model, seeds=5, learners=2000):
    rows = []
    for seed in range(seeds):
        marks, ability, reached = rubric(np.random.default_rng([seed, 4]), learners)
        responses = from_matrix(marks, max_score=4)
        bank = calibrate(responses, model)
        found = abilities(Sitting.of(bank, responses))

        nodes = np.linspace(-6, 6, 241)
        chance = -np.diff(reached(nodes), prepend=1, append=0)
        posterior = np.exp(np.log(chance[:, np.arange(6), marks]).sum(2).T - nodes**2 / 2)
        truth, at_nodes = (
            truth_on(bank, x, reached(x).mean((1, 2)), bank.prior.second) for x in (ability, nodes)
        )
        best = posterior @ at_nodes / posterior.sum(1)
        ratio = np.sqrt(np.mean((found.estimate - truth) ** 2) / np.mean((best - truth) ** 2))
        rows.append([ratio, np.mean((found.lower < truth) & (truth < found.upper))])
    ratio, covered = np.mean(rows, 0)
    yield Figure(f"Six 0-to-4 items, {model}: RMSE over the true model's", ratio, 0, 1.05)
    yield Figure(f"Six 0-to-4 items, {model}: 90% intervals cover", covered, 0.87, 0.93)


def honesty(model, learners, spread, seeds=20):
    """25 right-or-wrong items. True reliability is the squared correlation with the truth."""
    rows, sd = [], SPREADS[spread]
    for seed in range(seeds):
        random = np.random.default_rng([seed, learners, 25])
        slope, location = 1.2 * random.lognormal(0, 0.3, 25), random.normal(0, 1, 25)
        ability = random.normal(size=learners)
        chance = expit(slope * (sd * ability[:, None] - location))
        scores = random.random(chance.shape) < chance
        sitting = Sitting.of(calibrate(scores, model), scores)
        found, (ours,) = abilities(sitting), reliability(sitting)
        truth = truth_on(sitting.bank, ability, chance.mean(1), sd * slope.mean())
        true = np.corrcoef(found.estimate, ability)[0, 1] ** 2
        covered = np.mean((found.lower < truth) & (truth < found.upper))
        rows.append([ours.reliability, ours.alpha, true, covered])
    ours, alpha, true, covered = np.mean(rows, 0)
    name = f"{model}, {learners:,} learners, {spread}"
    if not sd:
        yield Figure(f"{name}: reliability", ours, 0, 0.25)
        return
    note = f"ours {ours:.2f}, true {true:.2f}, Cronbach's α {alpha:.2f}"
    yield Figure(f"{name}: reliability less the truth", ours - true, -0.08, 0.08, note)
    yield Figure(f"{name}: 90% intervals cover", covered, 0.85, 0.95)


def figures(models):
    if DATA.is_dir():
        yield from science()
        yield from chained_cohorts()
    for model in models:
        yield from graded(model)
        for learners in (30, 100, 1000):
            for spread in SPREADS:
                yield from honesty(model, learners, spread)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["4p", "2p", "2pl", "rasch"])
    missed = 0
    for figure in figures(parser.parse_args().models):
        print(figure, flush=True)
        missed += not figure.met
    raise SystemExit(bool(missed))


if __name__ == "__main__":
    main()
