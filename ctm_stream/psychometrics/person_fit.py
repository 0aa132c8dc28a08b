"""Whether a learner's answers hang together as the bank says that they should."""

import math
from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.static.design import Runs
from ctm_stream.calibration.static.estep import LEAST_CHANCE
from ctm_stream.model.levels import CHANCE, RATE, ItemCurves, levels_at
from ctm_stream.numerics.arrays import Bools, Floats
from ctm_stream.numerics.jit import compiled
from ctm_stream.psychometrics.ability import estimates, prior_at, prior_terms
from ctm_stream.psychometrics.sitting import Sitting

UNUSUAL_BELOW = -2.33
_FEWEST = 5


class PersonFit(NamedTuple):
    """For each run, at its MAP estimate. NaN with under five answers, or at an end of the scale."""

    lz: Floats
    """Snijders's (2001) lz*: about standard normal, and low for a surprising pattern.

    Graded items enter it as in Sinharay (2016).
    """
    infit: Floats
    outfit: Floats

    def __repr__(self) -> str:
        return f"PersonFit({len(self.lz):,} rows, {self.unusual.sum():,} unusual)"

    @property
    def unusual(self) -> Bools:
        return self.lz < UNUSUAL_BELOW


def person_fit(sitting: Sitting) -> PersonFit:
    bank, (runs, place) = sitting.bank, sitting.counted.merged()
    modal = estimates(bank, sitting.priors, runs, "map")
    modes = np.where(np.isnan(modal.error), np.nan, modal.estimate)
    found = _statistics(runs, sitting.curves, prior_terms(bank, sitting.priors), modes)
    return PersonFit(*found[:, place])


@compiled(reorders=True)
def _statistics(runs: Runs, curves: ItemCurves, priors: Floats, estimate: Floats) -> Floats:
    out, levels = np.full((3, len(estimate)), np.nan), np.empty((3, curves.steps.shape[1] + 1))
    for run, x in enumerate(estimate):
        start, stop = runs.start[run], runs.start[run + 1]
        if stop - start < _FEWEST or not math.isfinite(x):
            continue
        statistic = spread = overlap = information = squares = variance = ratios = 0.0
        for at in range(start, stop):
            i = runs.item[at]
            levels_at(curves, i, x, levels)
            mark, weight = runs.score[at] * curves.top[i], curves.weight[i]
            log_seen = log_mean = log_square = mean = square = 0.0
            for level in range(curves.top[i] + 1):
                chance, rate = max(levels[CHANCE, level], LEAST_CHANCE), levels[RATE, level]
                log = math.log(chance)
                log_seen += max(1 - abs(mark - level), 0.0) * log
                log_mean, log_square = log_mean + chance * log, log_square + chance * log * log
                mean, square = mean + chance * level, square + chance * level * level
                overlap += weight * rate * log
                information += weight * rate * rate / chance
            statistic += weight * (log_seen - log_mean)
            spread += weight * (log_square - log_mean * log_mean)
            noise = max(square - mean * mean, LEAST_CHANCE) / weight
            squares, variance = squares + (mark - mean) ** 2, variance + noise
            ratios += (mark - mean) ** 2 / noise
        # Snijders takes out of the statistic the part that estimating ability has absorbed.
        share = overlap / information
        left = spread - share * overlap
        if left > 1e-6 * spread:
            pull = prior_at(priors[runs.group[run]], x)[1]
            out[0, run] = (statistic + share * pull) / math.sqrt(left)
        out[1, run], out[2, run] = squares / variance, ratios / (stop - start)
    return out
