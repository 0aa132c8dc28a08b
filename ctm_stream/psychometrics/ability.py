"""Estimates of ability from one sitting: EAP, MAP, maximum likelihood and Warm's."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from ctm_stream.calibration.static.design import Runs
from ctm_stream.calibration.static.estep import chances_of, describe, posteriors
from ctm_stream.errors import InputError
from ctm_stream.model.bank import ALL_RIGHT, ALL_WRONG, REVERSED, Bank
from ctm_stream.model.curve import curve_at, curve_table
from ctm_stream.numerics.arrays import Floats
from ctm_stream.numerics.jit import compiled
from ctm_stream.psychometrics.information import from_mastery, prior_grid
from ctm_stream.psychometrics.sitting import Sitting

Method: TypeAlias = Literal["eap", "map", "ml", "wle"]

NO_ANSWERS = "no_answers"
BOUNDARY = "boundary"
_Z90 = 1.6448536269514722
_STRETCH = 4096
_TINY = 1e-150


class Abilities(NamedTuple):
    """One entry for each run, on the bank's own scale.

    Where the likelihood keeps rising to an end of the scale, the estimate is that end (0 or 1, or
    ∓∞ in a logistic bank), and its error and interval are NaN. With no answers, the prior stands.
    """

    estimate: Floats
    error: Floats
    lower: Floats
    """With `upper`, a 90% interval: the posterior's for EAP, otherwise ± 1.645 errors."""
    upper: Floats
    flag: list[str]
    """no_answers, all_right, all_wrong, boundary, or empty."""


class Ability(NamedTuple):
    estimate: float
    error: float
    lower: float
    upper: float
    flag: str


def abilities(sitting: Sitting, method: Method = "eap", *, observed: bool = False) -> Abilities:
    """For each learner and skill of `sitting.design`.

    The errors of modes come from Fisher's information or, with `observed`, the observed one.
    """
    runs, place = sitting.counted.merged()
    found = _estimate(sitting.bank, sitting.values, runs, method, observed)
    estimate, error, lower, upper = (column[place] for column in found[:4])
    return Abilities(estimate, error, lower, upper, [found.flag[n] for n in place])


def ability(
    bank: Bank, scores: Mapping[str, float], method: Method = "eap", *, observed: bool = False
) -> Ability:
    """For one learner's scores by item, all taken as one skill."""
    items = {item.id: item for item in bank.items}
    for name, score in scores.items():
        if name not in items:
            raise InputError(f"Item {name!r} is not in the bank.")
        if not 0 <= score <= 1:
            raise InputError(f"The score on {name!r} must be from 0 to 1, not {score}.")
    used = {name: score for name, score in scores.items() if REVERSED not in items[name].flags}
    values = np.reshape([bank.values_of(items[name]) for name in used], (-1, 4))
    item, given = np.arange(len(used), dtype=np.int32), np.array([*used.values()], np.float64)
    runs = Runs(np.array([0, len(used)]), item, given, np.ones(1))
    *figures, flag = _estimate(bank, values, runs, method, observed)
    estimate, error, lower, upper = np.ravel(figures).tolist()
    return Ability(estimate, error, lower, upper, flag[0])


def empirical_reliability(estimates: Floats, errors: Floats) -> float:
    """Of EAP estimates: their variance, as a share of that plus the mean posterior variance."""
    return float(estimates.var() / (estimates.var() + np.mean(errors**2)))


def prior_terms(bank: Bank) -> Floats:
    """The bank's prior as `prior_at` takes it."""
    low, high = from_mastery(bank, [0.0, 1.0])
    prior, unit = bank.prior, (high - low) / (2 * bank.half_range)
    if prior.kind == "beta":
        return np.array([prior.first - 1, prior.second - 1, low, high, 0, 0])
    mean = (low + high) / 2 + prior.first * unit
    return np.array([0, 0, low, high, mean, (prior.second * unit) ** -2])


def _estimate(bank: Bank, values: Floats, runs: Runs, method: Method, observed: bool) -> Abilities:
    if method not in get_args(Method):
        raise InputError(f"The method is eap, map, ml or wle, not {method!r}.")
    points, weights = prior_grid(bank, 256)
    count, answers = len(runs.weight), np.diff(runs.start)
    figures, edge = np.empty((4, count)), np.zeros(count, bool)
    if method == "eap":
        table = chances_of(values, points, bank.is_logistic)
        for first in range(0, count, _STRETCH):
            last = min(first + _STRETCH, count)
            figures[:, first:last] = describe(posteriors(runs, first, last, table, weights), points)
    else:
        estimate, error, ends = _modes(bank, values, runs, method, observed)
        edge = np.isin(estimate, ends)
        figures[:] = estimate, error, estimate - _Z90 * error, estimate + _Z90 * error
        figures[2:] = figures[2:].clip(*ends)
        figures[:, answers == 0] = describe(weights[None], points)
    right = np.bincount(runs.run, runs.score, count)
    cases = [answers == 0, right == answers, right == 0, edge]
    flag = np.select(cases, [NO_ANSWERS, ALL_RIGHT, ALL_WRONG, BOUNDARY], "")
    return Abilities(figures[0], figures[1], figures[2], figures[3], flag.tolist())


def _modes(
    bank: Bank, values: Floats, runs: Runs, method: Method, observed: bool
) -> tuple[Floats, Floats, Floats]:
    """Estimates, errors, and the two ends of the scale."""
    prior = prior_terms(bank) if method == "map" else np.zeros(6)
    if bank.is_logistic and not (method == "map" and bank.prior.kind == "beta"):
        reach = min(max(3 * bank.half_range, abs(values[:, 1]).max(initial=0) + 4), 50)
        ends, points = np.array([-np.inf, np.inf]), np.linspace(-reach, reach, 256)
    else:
        ends = from_mastery(bank, [0.0, 1.0])
        points = from_mastery(bank, np.linspace(1e-9, 1 - 1e-9, 128))
    right, wrong, rate, bend = curve_table(values, points, bank.is_logistic)
    right, wrong = np.maximum(right, _TINY), np.maximum(wrong, _TINY)
    weight = rate / (right * wrong)
    tables = np.stack([np.log(right), np.log(wrong), weight * rate, weight * bend], 1)
    found = _search(runs, values, bank.is_logistic, points, tables, prior, method == "wle")
    estimate = np.select([found[0] == -np.inf, found[0] == np.inf], list(ends), found[0])
    information = found[2 if observed else 1]
    return estimate, np.where(information > 0, information, np.nan) ** -0.5, ends


@compiled(reorders=True)
def prior_at(prior: Floats, x: float) -> tuple[float, float, float]:
    """The log density, its slope, and minus its curvature."""
    a, b, low, high, mean, precision = prior
    log, slope, bend = -0.5 * precision * (x - mean) ** 2, precision * (mean - x), precision
    if a != 0 or b != 0:
        log += a * math.log(x - low) + b * math.log(high - x)
        slope += a / (x - low) - b / (high - x)
        bend += a / (x - low) ** 2 + b / (high - x) ** 2
    return log, slope, bend


@compiled(reorders=True)
def _equation(
    runs: Runs, run: int, values: Floats, logistic: bool, prior: Floats, warm: bool, x: float
) -> tuple[float, float, float]:
    """The estimating function at x, Fisher's information, and the observed information."""
    _, slope, from_prior = prior_at(prior, x)
    expected = seen = skew = 0.0
    for at in range(runs.start[run], runs.start[run + 1]):
        p, q, rate, bend = curve_at(values[runs.item[at]], x, logistic)
        p, q, s = max(p, _TINY), max(q, _TINY), runs.score[at]
        slope += rate * (s / p - (1 - s) / q)
        expected += (rate / p) * (rate / q)
        skew += (rate / p) * (bend / q)
        seen += s * (rate / p) ** 2 + (1 - s) * (rate / q) ** 2 - bend * (s / p - (1 - s) / q)
    if warm and expected > 0:
        slope += skew / (2 * expected)
    return slope, expected + from_prior, seen + from_prior


@compiled(reorders=True)
def _search(
    runs: Runs,
    values: Floats,
    logistic: bool,
    points: Floats,
    tables: Floats,
    prior: Floats,
    warm: bool,
) -> Floats:
    """(3, runs): the highest mode, ∓∞ past the points, and both informations there.

    A scan of the points finds the highest of several modes, which guessing and slipping cause.
    Warm's weight has no closed form, so it is integrated along the scan.
    """
    out, count = np.full((3, len(runs.weight)), np.nan), len(points)
    log_prior = np.array([prior_at(prior, x)[0] for x in points])
    for run in range(len(runs.weight)):
        height, expected, skew = log_prior.copy(), np.full(count, 1e-300), np.zeros(count)
        for at in range(runs.start[run], runs.start[run + 1]):
            i, s = runs.item[at], runs.score[at]
            for k in range(count):
                height[k] += s * tables[i, 0, k] + (1 - s) * tables[i, 1, k]
            for k in range(count if warm else 0):
                expected[k] += tables[i, 2, k]
                skew[k] += tables[i, 3, k]
        if warm:
            pull = skew / (2 * expected) * (points[1] - points[0])
            height += np.cumsum(pull) - pull / 2
        k = int(np.argmax(height))
        near = far = _equation(runs, run, values, logistic, prior, warm, points[k])[0]
        step = 1 if near > 0 or (near == 0 and k > 0) else -1
        while far * step >= 0 and 0 <= k + step < count:
            k, near = k + step, far
            far = _equation(runs, run, values, logistic, prior, warm, points[k])[0]
        if far * step >= 0:
            out[0, run] = step * np.inf
            continue
        # The Illinois method, between the two points that the root lies between.
        a, b = points[k - step], points[k]
        for _ in range(100):
            x = (a * far - b * near) / (far - near)
            slope, out[1, run], out[2, run] = _equation(runs, run, values, logistic, prior, warm, x)
            out[0, run] = x
            if abs(slope) <= 1e-8 * math.sqrt(abs(out[2, run])) or abs(b - a) < 1e-12:
                break
            a, near = (b, far) if slope * far < 0 else (a, near / 2)
            b, far = x, slope
    return out
