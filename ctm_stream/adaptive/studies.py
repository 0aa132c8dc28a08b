"""The second paper's claims, put to simulated tests on logistic banks."""

from typing import NamedTuple

import numpy as np

from ctm_stream.adaptive.policy import Policy
from ctm_stream.adaptive.simulate import simulate_tests
from ctm_stream.adaptive.steps import Selection, step_size
from ctm_stream.adaptive.tester import Tester
from ctm_stream.model.bank import STANDARD_NORMAL, Bank
from ctm_stream.model.curve import curve_table
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.psychometrics.information import fisher_information, values_of

MODELS = {"2PL": (0.0, 1.0), "3PL": (0.2, 1.0), "3PLMU": (0.0, 0.8), "4PL": (0.2, 0.8)}
"""c and d. They mirror each other, so that what is lopsided is the model's doing."""


class Steps(NamedTuple):
    """One entry for each answer with a finite ML estimate on both sides of it."""

    answers: Ints
    """Before this one."""
    real: Floats
    paper: Floats
    exact: Floats
    """The formula with the item's own weight for h(c, d), and observed information for Fisher's."""


class Asymmetry(NamedTuple):
    """The mean bias that two forced answers leave, at ability −1.5 and at 1.5."""

    guesses: float
    slips: float


def rich_bank(c: float, d: float, seed: int = 0) -> Bank:
    """600 items with log a ~ Normal(log 1.5, 0.2), in pairs at ±b up to 3.5."""
    random, bank = np.random.default_rng([seed, 3]), Bank(model="4pl", prior=STANDARD_NORMAL)
    pairs = zip(1.5 * random.lognormal(0, 0.2, 300), random.uniform(0, 3.5, 300), strict=True)
    rows = [(float(a), float(side * b), c, d) for a, b in pairs for side in (-1, 1)]
    items = tuple(bank.item_from(row, id=f"{n:03}") for n, row in enumerate(rows))
    return Bank(model="4pl", prior=STANDARD_NORMAL, static=True, items=items)


def real_steps(bank: Bank, selection: Selection, tests: int, length: int, seed: int = 0) -> Steps:
    """Tests steered by maximum likelihood, with each of its steps beside the formula's.

    The formula wants the test's information at some point between the two estimates. It gets it
    at the earlier one, so that it knows nothing of the step that it predicts.
    """
    tester = Tester(bank, Policy(method=selection, length=length), estimator="ml", seed=seed)
    values = dict(zip((item.id for item in bank.items), values_of(bank), strict=True))
    random, rows = np.random.default_rng([seed, 4]), []
    for ability in random.normal(size=tests):
        test, before = tester.start(), np.inf
        while (item := test.next()) is not None:
            score = float(random.random() < curve_table(values[item], ability, True)[0, 0, 0])
            test.answer(item, score)
            after = test.ability("ml").estimate
            if np.isfinite(before) and np.isfinite(after):
                given = np.array([values[each] for each in test.scores])
                steps = _predicted(given, np.array([*test.scores.values()]), before)
                rows.append((len(given) - 1, after - before, *steps))
            before = after
    answers, real, paper, exact = np.array(rows, np.float64).reshape(-1, 4).T
    return Steps(answers.astype(np.int64), real, paper, exact)


def _predicted(given: Floats, scores: Floats, ability: float) -> tuple[Floats, Floats]:
    right, wrong, rate, bend = curve_table(given, ability, True)[:, :, 0]
    likelihood = np.where(scores > 0, right, -wrong)
    observed = np.sum((rate / likelihood) ** 2 - bend / likelihood)
    a, _, c, d = given[-1]
    last = a, c, d, right[-1], scores[-1]
    expected = fisher_information(given, ability, True).sum()
    return step_size(*last, expected), step_size(*last, observed, exact=True)


def asymmetry(
    c: float, d: float, selection: Selection, learners: int, length: int = 15, seed: int = 0
) -> Asymmetry:
    """A weak learner guesses the first two items, and a strong one slips on them.

    Each bias is net of that of the same learners with no forced answers, which is the prior's pull.
    """
    tester = Tester(rich_bank(c, d, seed), Policy(method=selection, length=length), seed=seed)

    def net(level: float, score: float) -> float:
        forced, free = (
            simulate_tests(tester, learners, level=level, first=first, seed=seed).bias
            for first in ((score, score), ())
        )
        return forced - free

    return Asymmetry(net(-1.5, 1.0), net(1.5, 0.0))
