"""Whether a learner's answers hang together as the bank says that they should."""

import math
from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.static.design import Runs
from ctm_stream.calibration.static.estep import LEAST_CHANCE
from ctm_stream.model.curve import curve_at
from ctm_stream.numerics.arrays import Bools, Floats
from ctm_stream.numerics.jit import compiled
from ctm_stream.psychometrics.ability import abilities, prior_at, prior_terms
from ctm_stream.psychometrics.sitting import Sitting

UNUSUAL_BELOW = -2.33
_FEWEST = 5


class PersonFit(NamedTuple):
    """One entry for each run, at its MAP estimate; NaN with fewer than five answers."""

    lz: Floats
    """Snijders's (2001) lz*: about standard normal, and low for a surprising pattern."""
    infit: Floats
    outfit: Floats

    @property
    def unusual(self) -> Bools:
        return self.lz < UNUSUAL_BELOW


def person_fit(sitting: Sitting) -> PersonFit:
    bank, estimate = sitting.bank, abilities(sitting, "map").estimate
    prior = prior_terms(bank)
    return PersonFit(
        *_statistics(sitting.counted, sitting.values, bank.is_logistic, prior, estimate)
    )


@compiled(reorders=True)
def _statistics(
    runs: Runs, values: Floats, logistic: bool, prior: Floats, estimate: Floats
) -> Floats:
    out = np.full((3, len(estimate)), np.nan)
    for run, x in enumerate(estimate):
        start, stop = runs.start[run], runs.start[run + 1]
        if stop - start < _FEWEST or not math.isfinite(x):
            continue
        statistic = spread = overlap = information = squares = variance = ratios = 0.0
        for at in range(start, stop):
            p, q, rate, _ = curve_at(values[runs.item[at]], x, logistic)
            p, q = max(p, LEAST_CHANCE), max(q, LEAST_CHANCE)
            residual, odds = runs.score[at] - p, math.log(p / q)
            statistic, spread = statistic + residual * odds, spread + p * q * odds * odds
            overlap, information = overlap + rate * odds, information + rate * rate / (p * q)
            squares, variance = squares + residual**2, variance + p * q
            ratios += residual**2 / (p * q)
        # Snijders takes out of the statistic the part that estimating ability has absorbed.
        share = overlap / information
        left = spread - share * overlap
        if left > 1e-6 * spread:
            out[0, run] = (statistic + share * prior_at(prior, x)[1]) / math.sqrt(left)
        out[1, run], out[2, run] = squares / variance, ratios / (stop - start)
    return out
