"""How well a test tells apart the learners who took it."""

from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.static.design import Runs
from ctm_stream.calibration.static.groups import sitting_name
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.psychometrics.ability import estimates
from ctm_stream.psychometrics.doubt import from_items
from ctm_stream.psychometrics.sitting import Sitting

FEWEST_LEARNERS = 5
_MOST_ITEMS = 0.75
_ENOUGH_TO_CORRECT = 20
"""With fewer learners, correcting the bias would by itself make noise look reliable."""


class Reliability(NamedTuple):
    skill: str
    sitting: str | None
    learners: int
    reliability: float
    """The share of these learners' true variance that their estimates explain."""
    alpha: float
    """Cronbach's α of their marks. NaN unless they answered much the same items, two or more."""


def reliability(sitting: Sitting) -> list[Reliability]:
    """For each skill and sitting that five learners took.

    It is 1 − mean error² / variance, where the variance is that of these learners and the errors
    allow for the items' own. So similar learners get a low figure, however good the items are.
    """
    design, runs = sitting.design, sitting.counted
    keys, when = np.unique(design.sitting, return_inverse=True)
    codes, group = np.unique(design.skill * len(keys) + when, return_inverse=True)
    skill, key = codes // len(keys), keys[codes % len(keys)]
    answered = np.flatnonzero(np.diff(runs.start) > 0)
    runs = runs._replace(group=group).chosen(answered).merged()[0]
    sizes = np.bincount(runs.group, runs.weight, len(codes))

    priors = [sitting.bank.prior_of(design.skills[n]) for n in skill.tolist()]
    # A fit to these very learners has their spread already. To fit it again, on slopes that have
    # taken up some of their noise, would count that noise as signal.
    strangers = np.bincount(runs.group[runs.run], ~sitting.fitted_here[runs.item], len(codes)) > 0
    refit = strangers | (np.bincount(skill, sizes > 0)[skill] > 1)
    priors = sitting.refitted(runs, priors, refit, imagined=0.0)
    found = estimates(sitting.bank, priors, runs, "eap")
    errors = found.error**2 + from_items(sitting.bank, runs, found.estimate, found.error)

    def mean(values: Floats) -> Floats:
        return np.bincount(runs.group, runs.weight * values, len(codes)) / np.maximum(sizes, 1)

    variance = mean(found.estimate**2 + found.error**2) - mean(found.estimate) ** 2
    # One over a sample's variance is too large on average, by (n − 1) / (n − 3).
    unbiased = np.where(sizes >= _ENOUGH_TO_CORRECT, 1 - 2 / np.maximum(sizes - 1, 1), 1.0)
    shares = np.maximum(1 - unbiased * mean(errors) / np.maximum(variance, 1e-12), 0)
    alphas = cronbach_alpha(runs, sitting.curves.top, len(codes))
    return [
        Reliability(
            design.skills[skill[n]],
            sitting_name(design, int(key[n])),
            round(sizes[n]),
            float(shares[n]),
            float(alphas[n]),
        )
        for n in np.flatnonzero(sizes >= FEWEST_LEARNERS)
    ]


def cronbach_alpha(runs: Runs, top: Ints, groups: int) -> Floats:
    """Per group: k c / (v + (k − 1) c), from the items' mean variance v and mean covariance c.

    k is the mean number of answers, so a few may be missing. Totals on different items, as in an
    adaptive test, cannot be compared, and get NaN.
    """
    run, lengths = runs.run, np.diff(runs.start)
    marks, weight = runs.score * top[runs.item], runs.weight[run]
    cells, cell = np.unique(runs.group[run] * len(top) + runs.item, return_inverse=True)
    residual = marks - (np.bincount(cell, weight * marks) / np.bincount(cell, weight))[cell]
    sums, squares = (np.bincount(run, each, len(lengths)) for each in (residual, residual**2))
    learners, answers, pairs, own, shared = (
        np.bincount(runs.group, runs.weight * each, groups)
        for each in (1.0, lengths, lengths * (lengths - 1), squares, sums**2 - squares)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        length, variance, covariance = answers / learners, own / answers, shared / pairs
        alpha = length * covariance / (variance + (length - 1) * covariance)
    same_items = length >= _MOST_ITEMS * np.bincount(cells // len(top), minlength=groups)
    return np.where(np.isfinite(alpha) & same_items, alpha, np.nan)
