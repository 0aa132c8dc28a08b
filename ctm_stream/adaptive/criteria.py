"""What each method makes of each item. Higher is better."""

import numpy as np

from ctm_stream.adaptive.policy import Policy
from ctm_stream.adaptive.pool import Pool
from ctm_stream.model.curve import curve_at
from ctm_stream.numerics.arrays import Bools, Floats
from ctm_stream.numerics.jit import compiled

_NEGLIGIBLE = 1e-9
_CONTENDER = 0.7
_NEXT_STRATUM = 1e3


@compiled(reorders=True)
def forecast(right: Floats, posterior: Floats, mean: float) -> tuple[Floats, Floats]:
    """Each item's chance of success p, and how far its answer is expected to cut the variance.

    By the law of total variance that is the variance of the next mean: Cov(θ, P(θ))² / p(1 − p).
    """
    cells, items = right.shape
    chance, moment = np.zeros(items, np.float32), np.zeros(items, np.float32)
    for k in range(cells):
        weight = np.float32(posterior[k])
        if weight > _NEGLIGIBLE:
            lever, row = np.float32(weight * ((k + 0.5) / cells - mean)), right[k]
            for i in range(items):
                chance[i] += weight * row[i]
                moment[i] += lever * row[i]
    cut = np.empty(items)
    for i in range(items):
        cut[i] = np.float64(moment[i]) ** 2 / max(chance[i] * (1.0 - chance[i]), 1e-6)
    return chance, cut


@compiled(reorders=True)
def _information(table: Floats, parameters: Floats, offered: Bools, level: float) -> Floats:
    """Read off the table between two cells, and then made exact for the items near the best."""
    cells, items = table.shape
    place = min(max(level * cells - 0.5, 0.0), cells - 1.0)
    k = min(int(place), cells - 2)
    out, best = np.empty(items), 0.0
    for i in range(items):
        out[i] = table[k, i] + (place - k) * (table[k + 1, i] - table[k, i])
        best = max(best, out[i] * offered[i])
    for i in range(items):
        if offered[i] and out[i] >= _CONTENDER * best:
            right, wrong, rate, _ = curve_at(parameters[i], level, False)
            out[i] = rate * rate / max(right * wrong, 1e-300)
    return out


def merit(
    pool: Pool, policy: Policy, posterior: Floats, level: float, offered: Bools, done: float
) -> Floats:
    """`level` is the estimate of mastery, and `done` the share of the test that has been given."""
    method = policy.method
    if method == "variance":
        chance, cut = forecast(pool.right, posterior, level)
        if len(pool.graded):  # Their scores' own variance takes the place of p(1 − p).
            mean = chance[pool.graded].astype(np.float64)
            variance = posterior @ pool.graded_square - mean**2
            cut[pool.graded] *= mean * (1 - mean) / np.maximum(variance, 1e-6)
        return cut
    if method == "information":
        information = _information(pool.information, pool.parameters, offered, level)
        if len(pool.graded):
            information[pool.graded] = pool.graded_information(np.array([level]))[:, 0]
        return information
    if method == "practice":
        chance = forecast(pool.right, posterior, level)[0]
        return -np.abs(chance.astype(np.float64) - policy.success)
    if method == "random":
        return np.zeros(len(pool))
    distance: Floats = np.abs(pool.parameters[:, 1] - level)
    if method != "difficulty":
        stage = min(int(done * policy.strata + 1e-9), policy.strata - 1)
        distance += _NEXT_STRATUM * np.abs(pool.strata(policy.strata, method == "blocked") - stage)
    return -distance
