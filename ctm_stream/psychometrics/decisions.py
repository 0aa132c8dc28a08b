"""Pass or fail at a cut score, and mastery from a raw score. A cut is a mastery, from 0 to 1."""

from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.static.estep import describe, posteriors
from ctm_stream.errors import InputError
from ctm_stream.model.bank import Bank
from ctm_stream.model.levels import CHANCE, ItemCurves
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.psychometrics.ability import estimates, widened
from ctm_stream.psychometrics.information import from_mastery, prior_grid
from ctm_stream.psychometrics.sitting import Sitting

MOST_MARKS = 2000
"""In a table of raw scores."""
_NODES = 256
_STRETCH = 4096


class Classification(NamedTuple):
    """What to expect of passing everyone whose chance is at least a half."""

    passed: float
    """The share of learners who pass."""
    accuracy: float
    """The share who are put on their true side of the cut."""
    consistency: float
    """The share whom two such tests would put on the same side."""


class RawScores(NamedTuple):
    """An entry for each total, from 0 to full marks. Estimates are on the bank's own scale."""

    raw: Ints
    share: Floats
    """Of the bank's population, who would get this total."""
    estimate: Floats
    error: Floats
    lower: Floats
    """With `upper`, a 90% interval."""
    upper: Floats
    chance_to_pass: Floats
    """NaN with no cut."""

    def __repr__(self) -> str:
        ends = f"{self.estimate[0]:.2f} to {self.estimate[-1]:.2f}"
        return f"RawScores(0 to {self.raw[-1]} marks, estimates {ends})"


def chance_to_pass(sitting: Sitting, cut: float) -> Floats:
    """For each run of `sitting.design`: the posterior chance that mastery is at least `cut`."""
    sitting.check_linked()
    bank, (runs, place) = sitting.bank, sitting.counted.merged()
    plain = estimates(bank, sitting.priors, runs, "eap")
    # Widening a posterior about its mean is the same as bringing the cut nearer to that mean.
    narrower = plain.error / np.maximum(widened(bank, sitting.priors, runs, plain).error, 1e-300)
    cuts = plain.estimate + (_on_scale(bank, cut) - plain.estimate) * narrower
    (table, priors, points), chance = sitting.grid(_NODES), np.empty(len(cuts))
    for first in range(0, len(cuts), _STRETCH):
        rows = slice(first, min(first + _STRETCH, len(cuts)))
        chance[rows] = _above(posteriors(runs, first, rows.stop, table, priors), points, cuts[rows])
    return chance[place]


def classification(chances: Floats) -> Classification:
    """From each learner's chance to pass."""
    return Classification(
        passed=float(np.mean(chances >= 0.5)),
        accuracy=float(np.mean(np.maximum(chances, 1 - chances))),
        consistency=float(np.mean(chances**2 + (1 - chances) ** 2)),
    )


def raw_scores(bank: Bank, cut: float | None = None) -> RawScores:
    """The posterior given only the total on all of the bank's items (Lord and Wingersky, 1984).

    A right answer is one mark, and a graded item gives its level.
    """
    curves = ItemCurves.of(bank)
    if partial := [item.id for item in bank.items if item.dispersion != 1]:
        raise InputError(
            f"A table of raw scores needs whole marks, and {partial[0]!r} has partial scores."
        )
    if (full := int(curves.top.sum())) > MOST_MARKS:
        raise InputError(f"A table of raw scores takes up to {MOST_MARKS:,} marks, not {full:,}.")
    points, weights = prior_grid(bank, _NODES)
    joint = weights[None]
    for chance, top in zip(curves.table(points)[CHANCE], curves.top.tolist(), strict=True):
        longer = np.zeros((len(joint) + top, len(points)))
        for level in range(top + 1):
            longer[level : level + len(joint)] += joint * chance[level]
        joint = np.maximum(longer, 1e-280)
    share = joint.sum(1)
    posterior = joint / share[:, None]
    passing = np.full(full + 1, np.nan)
    if cut is not None:
        passing = _above(posterior, points, np.full(full + 1, _on_scale(bank, cut)))
    estimate, error, lower, upper = describe(posterior, points)
    return RawScores(np.arange(full + 1), share, estimate, error, lower, upper, passing)


def _on_scale(bank: Bank, cut: float) -> float:
    if not 0 < cut < 1:
        raise InputError(f"The cut is a mastery between 0 and 1, such as 0.7, not {cut:g}.")
    return float(from_mastery(bank, cut))


def _above(posterior: Floats, points: Floats, cuts: Floats) -> Floats:
    """Each row's mass above its cut, taking it to be flat within each cell."""
    inside = ((points - cuts[:, None]) / (points[1] - points[0]) + 0.5).clip(0, 1)
    return np.asarray((posterior * inside).sum(1).clip(0, 1))
