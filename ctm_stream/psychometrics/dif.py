"""Differential item functioning: items that are harder for one cohort at the same mastery.

This is the logistic regression test of Swaminathan and Rogers (1990), matching on each answer's
forecast log-odds where they match on the total score, so missing answers and sparse designs work.
Each cohort gets its own distribution of mastery, so that a weaker cohort alone is no DIF.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, expit, logit

from ctm_stream.calibration.mstep import sigmoid
from ctm_stream.calibration.static.design import Runs
from ctm_stream.calibration.static.estep import Table, left_out
from ctm_stream.calibration.static.population import Population
from ctm_stream.errors import InputError
from ctm_stream.numerics.arrays import Bools, Floats, Ints
from ctm_stream.numerics.jit import compiled
from ctm_stream.psychometrics.item_fit import FALSE_DISCOVERIES, adjusted
from ctm_stream.psychometrics.sitting import Sitting, own_shapes

FEWEST_ANSWERS = 20
"""In each of the two cohorts, for an item to be tested."""
MOST_COHORTS = 1000
_DELTA = 2.35
_PURIFICATIONS = 4


class Dif(NamedTuple):
    """One cohort against the reference. Per item of the bank; NaN where it was not tested."""

    cohort: str
    reference: str
    answers: Floats
    reference_answers: Floats
    delta: Floats
    """On the ETS scale, 2.35 × the log odds ratio: negative where the cohort finds it harder."""
    error: Floats
    p_uniform: Floats
    """This and the next are adjusted for the number of items."""
    p_nonuniform: Floats
    gap: Floats
    """The mean distance between the two cohorts' chances of success."""

    def __repr__(self) -> str:
        return f"Dif({self.cohort!r} against {self.reference!r}, {self.flagged.sum():,} flagged)"

    @property
    def grade(self) -> list[str]:
        """ETS's classes: A negligible, B moderate, C large; empty where not tested."""
        size = abs(self.delta)
        moderate = (self.p_uniform < FALSE_DISCOVERIES) & (size >= 1)
        large = moderate & (size >= 1.5) & (size - 1.645 * self.error > 1)
        return list(np.select([np.isnan(size), large, moderate], ["", "C", "B"], "A").tolist())

    @property
    def nonuniform(self) -> Bools:
        return (self.p_nonuniform < FALSE_DISCOVERIES) & (self.gap > 0.05)

    @property
    def flagged(self) -> Bools:
        return np.asarray(np.isin(self.grade, ["B", "C"]) | self.nonuniform)


def dif(sitting: Sitting, cohorts: Sequence[str | None], reference: str | None = None) -> list[Dif]:
    """Each cohort against `reference`, by default the largest. `cohorts` is by learner."""
    names = list(dict.fromkeys(name for name in cohorts if name is not None))
    if not 2 <= len(names) <= MOST_COHORTS:
        raise InputError(
            f"DIF needs a cohort column with 2 to {MOST_COHORTS:,} cohorts, not {len(names):,}."
        )
    index = {name: n for n, name in enumerate(names)}
    code = np.array([len(names) if name is None else index[name] for name in cohorts])
    sizes = np.bincount(code)[: len(names)]
    reference = names[sizes.argmax()] if reference is None else reference
    if reference not in index:
        raise InputError(f"There is no cohort {reference!r}; there are {', '.join(names[:12])}.")
    of_run, runs = code[sitting.design.learner], sitting.design.runs
    base = _Cohort(sitting, runs.chosen(np.flatnonzero(of_run == index[reference])))
    found = []
    for name in names:
        if name != reference and min(sizes[index[name]], sizes[index[reference]]) >= FEWEST_ANSWERS:
            focal = _Cohort(sitting, runs.chosen(np.flatnonzero(of_run == index[name])))
            found.append(_purified(sitting, base, focal, name, reference))
    if not found:
        raise InputError(
            f"DIF needs {FEWEST_ANSWERS} learners in {reference!r} and in another cohort."
        )
    return found


class _Cohort:
    def __init__(self, sitting: Sitting, runs: Runs) -> None:
        self.runs = runs.merged()[0]
        self._grid = Population.of(sitting.bank, 96, sitting.priors, reach=7.0)
        self._table = Table.of(sitting.curves, self._grid.points)
        self._shapes = self._grid.shapes(sitting.priors)
        self._known: dict[bytes, tuple[Floats, Floats]] = {}
        self.weight = self.runs.weight[self.runs.run] / sitting.design.copies[self.runs.item]

    def forecasts(self, matching: Bools) -> tuple[Floats, Floats]:
        """Each answer's log-odds, from the matching items and the cohort's own distribution.

        Beside them, its precision: how many right-or-wrong answers it is as steady as.
        """
        if (key := matching.tobytes()) not in self._known:
            grid, counted = self._grid, self.runs.keeping(matching[self.runs.item])
            self._shapes = own_shapes(counted, self._table, grid, self._shapes)
            weights = grid.weights(self._shapes)
            rest = left_out(self.runs, counted, self._table, weights, grid.nodes, matching)
            chance = rest.chance.clip(1e-6, 1 - 1e-6)
            variance = rest.noise / self._table.weight[self.runs.item] + rest.doubt
            precision = chance * (1 - chance) / np.maximum(variance, 1e-6)
            self._known = dict([*self._known.items()][:1]) | {key: (logit(chance), precision)}
        return self._known[key]


def _purified(sitting: Sitting, base: _Cohort, focal: _Cohort, name: str, reference: str) -> Dif:
    """Test, take the flagged items out of the matching, and test again until they settle."""
    items, matching = len(sitting.counts), sitting.counts
    for _ in range(_PURIFICATIONS):
        found = _compare(base, focal, matching, items, name, reference)
        clean = sitting.counts & ~found.flagged
        if (clean == matching).all() or clean.sum() < sitting.counts.sum() / 2:
            break
        matching = clean
    return found


def _compare(
    base: _Cohort, focal: _Cohort, matching: Bools, items: int, name: str, reference: str
) -> Dif:
    item = np.concatenate([base.runs.item, focal.runs.item])
    score = np.concatenate([base.runs.score, focal.runs.score])
    weight = np.concatenate([base.weight, focal.weight])
    odds, precision = np.concatenate([base.forecasts(matching), focal.forecasts(matching)], axis=1)
    member = np.repeat([0.0, 1.0], [len(base.weight), len(focal.weight)])
    own, others = (np.bincount(item, weight * side, items) * 1.0 for side in (member, 1 - member))
    answers = np.maximum(own + others, 1)
    centred = odds - (np.bincount(item, weight * odds, items) / answers)[item]
    terms = np.array([np.ones(len(item)), centred, member, member * centred])
    uniform, spread = _regress(item, items, score, weight * precision, odds, terms[:3])
    full, full_spread = _regress(item, items, score, weight * precision, odds, terms)

    level = odds + full[item, 0] + full[item, 1] * centred
    gaps = abs(expit(level + full[item, 2] + full[item, 3] * centred) - expit(level))
    untested = np.where(np.minimum(own, others) >= FEWEST_ANSWERS, 0, np.nan)
    return Dif(
        name,
        reference,
        answers=own,
        reference_answers=others,
        delta=_DELTA * uniform[:, 2] + untested,
        error=_DELTA * np.sqrt(spread[:, 2]) + untested,
        p_uniform=adjusted(chdtrc(1, uniform[:, 2] ** 2 / spread[:, 2]) + untested),
        p_nonuniform=adjusted(chdtrc(1, full[:, 3] ** 2 / full_spread[:, 3]) + untested),
        gap=np.bincount(item, weight * gaps, items) / answers + untested,
    )


@compiled(reorders=True)
def _regress(
    item: Ints, items: int, score: Floats, weight: Floats, offset: Floats, terms: Floats
) -> tuple[Floats, Floats]:
    """A logistic regression for each item: coefficients and their variances, (items, terms).

    A Normal(0, 5²) prior keeps them finite where a cohort got an item all right or all wrong.
    """
    size = len(terms)
    fitted, variances = np.zeros((items, size)), np.empty((items, size))
    settled = np.zeros(items, np.bool_)
    for _ in range(50):
        gradient, information = -fitted / 25, np.zeros((items, size, size))
        for at, i in enumerate(item):
            if settled[i]:
                continue
            level = offset[at]
            for a in range(size):
                level += fitted[i, a] * terms[a, at]
            p = sigmoid(level)
            for a in range(size):
                gradient[i, a] += weight[at] * (score[at] - p) * terms[a, at]
                for b in range(size):
                    information[i, a, b] += weight[at] * p * (1 - p) * terms[a, at] * terms[b, at]
        for i in np.flatnonzero(~settled):
            inverse = np.linalg.inv(information[i] + np.eye(size) / 25)
            step, variances[i] = inverse @ gradient[i], np.diag(inverse)
            longest = np.abs(step).max()
            fitted[i] += step / max(longest, 1.0)
            settled[i] = longest < 1e-5
        if settled.all():
            break
    return fitted, variances
