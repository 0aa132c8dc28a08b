"""From the likelihood of each gain to estimates, for one learner or for the mean of many.

The members of a group gain g ~ Normal(mean, spread). The likelihood of the mean is then

    L(mean) = average over spreads of  Π over members of  Σ over g of  L_member(g) · Normal(g)
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ctm_stream.model.gains.likelihood import GAINS, Evidence
from ctm_stream.numerics.arrays import Floats, Ints

PRIOR_SD = 0.35
"""Before any answer, a gain is as likely as a loss, and Normal with this SD."""
TAIL = 0.05
"""An interval leaves out this much on each side."""
_SPREADS = np.array([0.04, 0.12, 0.24])
_AT_ONCE = 4096
_Z = NormalDist().inv_cdf(1 - TAIL)

_NORMALS = np.exp(-0.5 * ((GAINS[:, None, None] - GAINS) / _SPREADS[:, None]) ** 2)
_NORMALS = np.maximum(_NORMALS / _NORMALS.sum(0), 1e-12).reshape(len(GAINS), -1).astype(np.float32)


class Estimates(NamedTuple):
    start: Floats
    end: Floats
    gain: Floats
    lower: Floats
    """With `upper`, a 90% interval for the gain."""
    upper: Floats


def pooled(members: Evidence, group: Ints) -> Evidence:
    """The evidence about each group's mean. Groups are numbered from 0, and none is empty."""
    sizes, order = np.bincount(group), np.argsort(group, kind="stable")
    logs = np.zeros((len(sizes), _NORMALS.shape[1]))
    for at in range(0, len(order), _AT_ONCE):
        some = order[at : at + _AT_ONCE]
        groups, firsts = np.unique(group[some], return_index=True)
        each = np.log(np.maximum(members.likelihood[some], 1e-12) @ _NORMALS)
        logs[groups] += np.add.reduceat(each, firsts, dtype=float)
    by_spread = np.exp(logs - logs.max(1, keepdims=True)).reshape(-1, len(_SPREADS), len(GAINS))
    likelihood = by_spread.mean(1)
    likelihood /= likelihood.max(1, keepdims=True)
    alone = np.flatnonzero(sizes[group] == 1)
    likelihood[group[alone]] = members.likelihood[alone]
    return Evidence(likelihood, np.bincount(group, members.level) / sizes)


def estimates(found: Evidence, error: Floats | float = 0.0) -> Estimates:
    """`error` is the SD of a bias that the likelihood does not know of. It widens the interval."""
    posterior = found.likelihood * np.exp(-0.5 * (GAINS / PRIOR_SD) ** 2)
    posterior /= posterior.sum(1, keepdims=True)
    gain, below = posterior @ GAINS, posterior.cumsum(1)
    lower, upper = (_quantile(posterior, below, share) for share in (TAIL, 1 - TAIL))
    lower = gain - np.hypot(gain - lower, _Z * error)
    upper = gain + np.hypot(upper - gain, _Z * error)
    half = np.abs(gain) / 2
    start = found.level.clip(half, 1 - half) - gain / 2
    return Estimates(start, start + gain, gain, lower.clip(-1), upper.clip(max=1))


def _quantile(posterior: Floats, below: Floats, share: float) -> Floats:
    """Of a posterior that is flat within each cell."""
    rows, cell = np.arange(len(posterior)), (below < share).sum(1)
    beyond = (below[rows, cell] - share) / posterior[rows, cell]
    return np.asarray(GAINS[cell] + (0.5 - beyond) * (GAINS[1] - GAINS[0]))
