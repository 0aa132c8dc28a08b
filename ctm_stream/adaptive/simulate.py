"""Adaptive tests of simulated learners, who do not learn while they sit them."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ctm_stream.adaptive.policy import DEFAULT_LENGTH
from ctm_stream.adaptive.skill_test import span
from ctm_stream.adaptive.tester import Tester
from ctm_stream.errors import InputError
from ctm_stream.model.bank import Bank
from ctm_stream.model.curve import RIGHT, curve_at
from ctm_stream.model.levels import ItemCurves
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.psychometrics.information import from_mastery, to_mastery
from ctm_stream.psychometrics.simulate import MAX_RESPONSES, simulate_responses


class Study(NamedTuple):
    """Levels and errors are on the bank's own scale."""

    truth: Floats
    path: Floats
    """(learners, longest + 1): the estimate after each answer, held once the test has stopped."""
    sd: Floats
    lower: Floats
    upper: Floats
    mastered: list[bool | None]
    length: Ints
    reason: list[str]
    items: Sequence[str]
    uses: Ints
    """Per item."""

    @property
    def estimate(self) -> Floats:
        return self.path[:, -1]

    @property
    def bias(self) -> float:
        return float(np.mean(self.estimate - self.truth))

    @property
    def rmse(self) -> Floats:
        """After 0, 1, 2 and more items."""
        return np.asarray(np.sqrt(np.mean((self.path - self.truth[:, None]) ** 2, 0)))

    @property
    def coverage(self) -> float:
        """Of the 90% intervals."""
        return float(np.mean((self.lower <= self.truth) & (self.truth <= self.upper)))

    @property
    def exposure(self) -> Floats:
        return self.uses / len(self.truth)

    @property
    def overlap(self) -> float:
        """The share of one test's items that another has too, on average."""
        pairs = self.uses.sum() * (len(self.truth) - 1)
        return float(self.uses @ (self.uses - 1) / pairs) if pairs else 0.0


def simulate_tests(
    tester: Tester,
    learners: int = 1000,
    *,
    level: ArrayLike | None = None,
    first: Sequence[float] = (),
    truth: Bank | None = None,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
) -> Study:
    """Learners are at `level`, or drawn from the bank's prior.

    `first` forces the scores of the first answers: (0, 0) is two early slips. Answers follow the
    items of the same ids in `truth`, if that is given, while the tester goes by its own bank.
    """
    bank, pool, longest = tester.bank, tester.pool, tester.policy.length or DEFAULT_LENGTH
    longest = min(longest, len(pool))
    if not 1 <= learners * longest <= MAX_RESPONSES:
        raise InputError(f"A simulation holds from 1 to {MAX_RESPONSES:,} responses.")
    mastery = _mastery(bank, learners, level, seed)
    truth = truth or bank
    curves, true = ItemCurves.of(truth), {item.id: row for row, item in enumerate(truth.items)}
    if missing := [item for item in pool.items if item not in true]:
        raise InputError(f"The true bank has no item {missing[0]!r}.")

    random = np.random.default_rng([seed, 2])
    path, figures = np.empty((learners, longest + 1)), np.empty((3, learners))
    uses: Counter[str] = Counter()
    lengths, reasons, decisions = [], [], []
    for n, theta in enumerate(mastery.tolist()):
        test, draws = tester.start(), random.random(longest).tolist()
        steps, x = [test.mastery], float(from_mastery(truth, theta))
        while (item := test.next()) is not None:
            at = len(test.scores)
            own = curves.steps[true[item], : curves.top[true[item]]]
            reached = sum(draws[at] < curve_at(step, x, curves.logistic)[RIGHT] for step in own)
            test.answer(item, first[at] if at < len(first) else reached / len(own))
            steps.append(test.mastery)
        path[n] = steps + steps[-1:] * (longest + 1 - len(steps))
        found = test.estimate
        figures[:, n] = found.sd, found.lower, found.upper
        uses.update(test.scores.keys())
        lengths.append(len(test.scores))
        reasons.append(str(test.reason))
        decisions.append(found.mastered)
        if progress and n % 50 == 0:
            progress(n / learners)
    return Study(
        from_mastery(bank, mastery),
        from_mastery(bank, path[:, : max(lengths) + 1]),
        figures[0] * span(bank),
        from_mastery(bank, figures[1]),
        from_mastery(bank, figures[2]),
        decisions,
        np.array(lengths),
        reasons,
        pool.items,
        np.array([uses[item] for item in pool.items]),
    )


def _mastery(bank: Bank, learners: int, level: ArrayLike | None, seed: int) -> Floats:
    if level is None:
        one = Bank(items=bank.items[:1], prior=bank.prior, half_range=bank.half_range)
        return simulate_responses(one, learners, seed=seed).start[:, 0]
    low, high = from_mastery(bank, [0, 1])
    levels = np.broadcast_to(np.asarray(level, np.float64), learners)
    if not np.all((low <= levels) & (levels <= high)):
        raise InputError(f"A level must be on the bank's scale, from {low:g} to {high:g}.")
    return to_mastery(bank, levels)
