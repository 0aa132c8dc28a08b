"""Estimates of ability from one sitting: EAP, MAP, maximum likelihood and Warm's."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

import msgspec
import numpy as np

from ctm_stream.calibration.static.design import Runs
from ctm_stream.calibration.static.estep import Table, describe, posteriors
from ctm_stream.calibration.static.population import Population
from ctm_stream.errors import InputError
from ctm_stream.model.bank import ALL_RIGHT, ALL_WRONG, REVERSED, Bank, Prior
from ctm_stream.model.levels import BEND, CHANCE, RATE, ItemCurves, level_of, levels_at
from ctm_stream.model.responses import GENERAL
from ctm_stream.numerics.arrays import Floats
from ctm_stream.numerics.jit import compiled
from ctm_stream.psychometrics import doubt
from ctm_stream.psychometrics.information import from_mastery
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

    def __repr__(self) -> str:
        with np.printoptions(precision=3, threshold=6):
            return (
                f"Abilities({len(self.flag):,} rows, estimate={self.estimate}, error={self.error})"
            )


class Ability(NamedTuple):
    estimate: float
    error: float
    lower: float
    upper: float
    flag: str


def abilities(sitting: Sitting, method: Method = "eap", *, observed: bool = False) -> Abilities:
    """For each learner, sitting and skill of `sitting.design`.

    The errors of modes come from Fisher's information or, with `observed`, the observed one.
    Errors and intervals are widened by the bank's own standard errors, where it has them.
    """
    sitting.check_linked()
    runs, place = sitting.counted.merged()
    given = sitting.bank, sitting.priors, runs
    found = widened(*given, estimates(*given, method, observed))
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
    skills = {skill for name in scores for skill in items[name].skills or (GENERAL,)}
    prior = bank.prior_of(skills.pop()) if len(skills) == 1 else bank.prior
    part = msgspec.structs.replace(bank, items=tuple(items[name] for name in used))
    runs = Runs.one(np.arange(len(used)), np.array([*used.values()], np.float64))
    *figures, flag = widened(part, [prior], runs, estimates(part, [prior], runs, method, observed))
    estimate, error, lower, upper = np.ravel(figures).tolist()
    return Ability(estimate, error, lower, upper, flag[0])


def prior_terms(bank: Bank, priors: Sequence[Prior]) -> Floats:
    """A row for each prior, as `prior_at` takes it.

    A fitted Beta may have a shape below 1, and so an infinite density at an end, which would be
    every learner's mode. Such a shape is taken as 1.
    """
    least = 1.0 if bank.fit else 0.0
    low, high = from_mastery(bank, [0.0, 1.0])
    middle, unit = (low + high) / 2, (high - low) / (2 * bank.half_range)
    return np.array(
        [
            (max(prior.first, least) - 1, max(prior.second, least) - 1, low, high, 0, 0)
            if prior.kind == "beta"
            else (0, 0, low, high, middle + prior.first * unit, (prior.second * unit) ** -2)
            for prior in priors
        ]
    )


def estimates(
    bank: Bank,
    priors: Sequence[Prior],
    runs: Runs,
    method: Method,
    observed: bool = False,
) -> Abilities:
    """For runs of answers to the bank's items, where `priors` has one for each group.

    The items' parameters are taken as exact.
    """
    if method not in get_args(Method):
        raise InputError(f"The method is eap, map, ml or wle, not {method!r}.")
    curves, grid = ItemCurves.of(bank), Population.of(bank, 256, priors, reach=8.0)
    points, weights = grid.points, grid.weights(grid.shapes(priors))
    count, answers = len(runs.weight), np.diff(runs.start)
    figures, edge = np.empty((4, count)), np.zeros(count, bool)
    ends = np.array([-np.inf, np.inf] if bank.is_logistic else [0.0, 1.0])
    if method == "eap":
        table = Table.of(curves, points)
        for first in range(0, count, _STRETCH):
            last = min(first + _STRETCH, count)
            figures[:, first:last] = describe(posteriors(runs, first, last, table, weights), points)
    else:
        estimate, error, ends = _modes(bank, priors, curves, runs, method, observed)
        edge = np.isin(estimate, ends)
        figures[:] = estimate, error, estimate - _Z90 * error, estimate + _Z90 * error
        figures[:, answers == 0] = describe(weights, points)[:, runs.group[answers == 0]]
    estimate, error, lower, upper = figures
    right = np.bincount(runs.run, runs.score, count)
    cases = [answers == 0, right == answers, right == 0, edge]
    flag = np.select(cases, [NO_ANSWERS, ALL_RIGHT, ALL_WRONG, BOUNDARY], "")
    return Abilities(estimate, error, lower.clip(*ends), upper.clip(*ends), flag.tolist())


def widened(bank: Bank, priors: Sequence[Prior], runs: Runs, found: Abilities) -> Abilities:
    """The same estimates, with errors and intervals that allow for the bank's own errors."""
    estimate, error = found.estimate, found.error
    ends = (-np.inf, np.inf) if bank.is_logistic else (0.0, 1.0)
    with np.errstate(invalid="ignore"):
        added = doubt.from_items(bank, runs, estimate, error)
        added += doubt.from_scale(bank, priors, runs, estimate, error)
        if not added.any():
            return found
        wider = np.sqrt(1 + added / np.maximum(error**2, _TINY))
        lower, upper = (estimate + (end - estimate) * wider for end in (found.lower, found.upper))
    return found._replace(error=error * wider, lower=lower.clip(*ends), upper=upper.clip(*ends))


def _modes(
    bank: Bank,
    priors: Sequence[Prior],
    curves: ItemCurves,
    runs: Runs,
    method: Method,
    observed: bool,
) -> tuple[Floats, Floats, Floats]:
    """Estimates, errors, and the two ends of the scale."""
    terms = prior_terms(bank, priors) * (method == "map")
    if bank.is_logistic and not (method == "map" and any(p.kind == "beta" for p in priors)):
        farthest = abs(curves.steps[:, :, 1]).max(initial=0)
        reach = min(max(3 * bank.half_range, farthest + 4), 50)
        ends, points = np.array([-np.inf, np.inf]), np.linspace(-reach, reach, 256)
    else:
        ends = from_mastery(bank, [0.0, 1.0])
        points = from_mastery(bank, np.linspace(1e-9, 1 - 1e-9, 128))
    chance, rate, bend = curves.table(points)
    chance, weight = np.maximum(chance, _TINY), curves.weight[:, None, None]
    score = weight * rate / chance
    scan = _Scan(points, weight * np.log(chance), (score * rate).sum(1), (score * bend).sum(1))
    mode, expected, seen = _search(runs, curves, scan, terms, method == "wle")
    estimate = np.select([mode == -np.inf, mode == np.inf], list(ends), mode)
    information = seen if observed else expected
    return estimate, np.where(information > 0, information, np.nan) ** -0.5, ends


class _Scan(NamedTuple):
    """Each item at a row of points."""

    points: Floats
    log_chance: Floats
    """(items, levels, points)"""
    information: Floats
    skew: Floats
    """Σ P′P″ / P over the levels, which Warm's estimator needs."""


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
    runs: Runs, run: int, curves: ItemCurves, prior: Floats, warm: bool, x: float
) -> tuple[float, float, float]:
    """The estimating function at x, Fisher's information, and the observed information."""
    _, slope, from_prior = prior_at(prior, x)
    expected = seen = skew = 0.0
    levels = np.empty((3, curves.steps.shape[1] + 1))
    for at in range(runs.start[run], runs.start[run + 1]):
        i = runs.item[at]
        levels_at(curves, i, x, levels)
        mark, weight = runs.score[at] * curves.top[i], curves.weight[i]
        for level in range(curves.top[i] + 1):
            chance = max(levels[CHANCE, level], _TINY)
            rate, bend = levels[RATE, level], levels[BEND, level]
            score, share = rate / chance, weight * max(1 - abs(mark - level), 0.0)
            slope += share * score
            seen += share * (score * score - bend / chance)
            expected += weight * score * rate
            skew += weight * score * bend
    if warm and expected > 0:
        slope += skew / (2 * expected)
    return slope, expected + from_prior, seen + from_prior


@compiled(reorders=True)
def _search(runs: Runs, curves: ItemCurves, scan: _Scan, priors: Floats, warm: bool) -> Floats:
    """(3, runs): the highest mode, ∓∞ past the points, and both informations there.

    A scan of the points finds the highest of several modes, which guessing and slipping cause.
    Warm's weight has no closed form, so it is integrated along the scan.
    """
    points, count = scan.points, len(scan.points)
    out, log_priors = np.full((3, len(runs.weight)), np.nan), np.empty((len(priors), count))
    for group in range(len(priors)):
        for k in range(count):
            log_priors[group, k] = prior_at(priors[group], points[k])[0]
    for run in range(len(runs.weight)):
        prior, height = priors[runs.group[run]], log_priors[runs.group[run]].copy()
        expected, skew = np.full(count, 1e-300), np.zeros(count)
        for at in range(runs.start[run], runs.start[run + 1]):
            i = runs.item[at]
            level, part = level_of(runs.score[at], curves.top[i])
            for k in range(count):
                height[k] += (1 - part) * scan.log_chance[i, level, k]
            for k in range(count if part else 0):
                height[k] += part * scan.log_chance[i, level + 1, k]
            for k in range(count if warm else 0):
                expected[k] += scan.information[i, k]
                skew[k] += scan.skew[i, k]
        if warm:
            pull = skew / (2 * expected) * (points[1] - points[0])
            height += np.cumsum(pull) - pull / 2
        k = int(np.argmax(height))
        near = far = _equation(runs, run, curves, prior, warm, points[k])[0]
        step = 1 if near > 0 or (near == 0 and k > 0) else -1
        while far * step >= 0 and 0 <= k + step < count:
            k, near = k + step, far
            far = _equation(runs, run, curves, prior, warm, points[k])[0]
        if far * step >= 0:
            out[0, run] = step * np.inf
            continue
        # The Illinois method, between the two points that the root lies between.
        a, b = points[k - step], points[k]
        for _ in range(100):
            x = (a * far - b * near) / (far - near)
            slope, out[1, run], out[2, run] = _equation(runs, run, curves, prior, warm, x)
            out[0, run] = x
            if abs(slope) <= 1e-8 * math.sqrt(abs(out[2, run])) or abs(b - a) < 1e-12:
                break
            a, near = (b, far) if slope * far < 0 else (a, near / 2)
            b, far = x, slope
    return out
