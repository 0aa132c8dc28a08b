"""From a user's settings to a problem, its starting point and its grid."""

import math
from dataclasses import dataclass

import msgspec
import numpy as np

from ctm_stream.calibration.coordinates import EDGE, free_columns, from_natural, typical
from ctm_stream.calibration.static.design import Design
from ctm_stream.calibration.static.graded import (
    FIRST_GAP,
    LOCATION,
    LOWER,
    SLOPE,
    UPPER,
    trace_levels,
    usual_gap,
)
from ctm_stream.calibration.static.population import Population, moments
from ctm_stream.calibration.static.priors import Priors
from ctm_stream.calibration.static.problem import Problem, State
from ctm_stream.errors import InputError
from ctm_stream.model.bank import MOST_LEVELS, UNCALIBRATED, Bank, ModelName, Prior
from ctm_stream.model.levels import ItemCurves, score_moments
from ctm_stream.numerics.arrays import Bools, Floats, Ints

MOST_NODES = 512
_RUNGS = 41
_SLOPES_TRIED = {False: np.geomspace(3, 12, 5), True: 8 * np.geomspace(0.1, 3.2, 7)}
"""As α, by whether the model is logistic."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    priors: Priors | None = None
    """None for the default ones. `Priors()` is flat, which gives marginal maximum likelihood."""
    slope: float | None = None
    """1P's α, where it is not 10."""
    shared_upper: bool = False
    """One upper asymptote for all items."""
    errors: bool = True
    """Whether to work out standard errors."""
    tolerance: float = 1e-3
    """Converged means that EM would move no item by more than this many standard errors."""
    rounds: int = 2000
    """The most passes over the responses, give or take a step's retries."""
    nodes: int | None = None
    """None for as many as the test's information calls for."""

    def priors_for(self, model: ModelName) -> Priors:
        return self.priors or Priors.named("default", model)


def frame_of(model: ModelName, settings: Settings, anchors: Bank | None) -> Bank:
    """The bank to be, with only its anchors in it."""
    frame = Bank(model=model, static=True, prior=settings.priors_for(model).population(model))
    if anchors is None or not anchors.items:
        return frame
    if anchors.is_logistic != frame.is_logistic:
        raise InputError(
            f"A {anchors.model} bank cannot anchor a {model} fit: only one is logistic. "
            "Leave the model out, and the anchors' is used."
        )
    held = tuple(item for item in anchors.items if UNCALIBRATED not in item.flags)
    if not held:
        raise InputError("The anchors hold no calibrated item.")
    return msgspec.structs.replace(anchors, items=held, model=model, version=anchors.version + 1)


def check_levels(design: Design, bank: Bank) -> None:
    """Refuse marks that are out of another total than the bank's graded item is."""
    for item in bank.items:
        levels = design.form.levels.get(item.id)
        if item.steps and levels not in (None, len(item.steps) + 1):
            raise InputError(
                f"Item {item.id!r} is marked out of {len(item.steps)} in the bank, "
                f"and out of {(levels or 0) - 1} in the responses."
            )


def anchored_skills(design: Design, frame: Bank) -> Bools:
    """Per skill: whether an anchor was answered on it, which sets its scale."""
    found = np.zeros(len(design.skills), np.bool_)
    if frame.items:
        found[design.skill[design.runs.run[design.runs.item < len(frame.items)]]] = True
    return found


def begin(
    design: Design, frame: Bank, settings: Settings, skip: Bools, shares: list[Prior]
) -> tuple[Problem, Floats]:
    """The problem with one group for each skill, and a point to start from.

    `shares`, if any, is each skill's distribution of true shares right, without the items of
    `skip`. It is where a CTM's learners start, and it centres the prior on the slopes.
    """
    model, held, count = frame.model, len(frame.items), len(design.items)
    priors, anchors = settings.priors_for(model), ItemCurves.of(frame)
    _check(design, frame, settings)
    top = np.array([design.form.levels.get(item, 2) - 1 for item in design.items], np.int64)
    top[:held] = anchors.top
    if not 1 <= top.min() <= top.max() < MOST_LEVELS:
        raise InputError(f"An item may have from 2 to {MOST_LEVELS} levels.")

    unanchored, runs = ~anchored_skills(design, frame), design.runs
    starts = [frame.prior_of(skill) for skill in design.skills]
    spreads = np.full(len(starts), np.nan)
    for skill in np.flatnonzero(unanchored).tolist() if shares else ():
        starts[skill] = starts[skill] if frame.is_logistic else shares[skill]
        spreads[skill] = moments(shares[skill])[1] if priors.fits_slope else np.nan
    population = Population.of(frame, settings.nodes or (32 if frame.is_logistic else 64), starts)
    shapes = population.shapes(starts)

    point = np.zeros((count + len(starts), FIRST_GAP + top.max() - 1))
    point[:count] = _usual_item(model, frame.half_range, settings, point.shape[1])
    point[:count][top > 1, LOWER : UPPER + 1] = -EDGE, EDGE
    point[count:, :2] = shapes
    free = np.zeros(point.shape, np.bool_)
    free[:count, :FIRST_GAP] = free_columns(model)
    free[:count][top > 1, LOWER : UPPER + 1] = False
    free[:count, FIRST_GAP:] = np.arange(1, top.max()) < top[:, None]
    free[:count][design.answers == 0], free[:held] = False, False

    penalty = priors.penalty(model, frame.half_range)
    mean, skill_of = np.tile(penalty.mean, (count, 1)), np.zeros(count, np.int64)
    if len(starts) > 1:
        skill_of[runs.item] = design.skill[runs.run]
    ladder = _Ladder(point[:count], top, population, frame.is_logistic)
    rates = (design.right + 0.5) / (design.answers + 1)
    order = np.argsort(skill_of, kind="stable")
    members = np.split(order, np.bincount(skill_of, minlength=len(starts)).cumsum()[:-1])
    for rows, weights, spread in zip(members, population.weights(shapes), spreads, strict=True):
        counted = design.answers[rows] * ~skip[rows]
        if np.isfinite(spread) and counted.any() and free_columns(model)[SLOPE]:
            slope = ladder.slope_for(spread, rows, rates[rows], counted, weights)
            point[rows, SLOPE] = mean[rows, SLOPE] = slope
        if len(rows):
            point[rows, LOCATION] = ladder.place(rows, point[rows[0], SLOPE], rates[rows], weights)[
                0
            ]
    if model == "1pl":
        point[:count, SLOPE] = mean[:, SLOPE] = point[:count, SLOPE].mean()
    point[:held, :FIRST_GAP] = from_natural(anchors.steps[:, 0], model, frame.half_range)

    if model == "rasch" and not held:  # Until groups are told apart, one spread serves all skills.
        runs, free[count, 1] = runs._replace(group=np.zeros_like(runs.group)), True
    problem = Problem(
        model=model,
        runs=runs.merged()[0],
        top=top,
        weight=np.concatenate([anchors.weight, np.ones(count - held)]),
        copies=design.copies,
        penalty=penalty._replace(mean=mean),
        population=population,
        imagined=shapes,
        imagined_learners=0.0,
        free=free,
        shared=SLOPE if model == "1pl" else UPPER if settings.shared_upper else None,
        anchors=anchors,
    )
    return problem, point


def _check(design: Design, frame: Bank, settings: Settings) -> None:
    if settings.slope is not None and (frame.model != "1p" or not 0.05 <= settings.slope <= 600):
        raise InputError("Only the 1p model takes a fixed slope, from 0.05 to 600.")
    if settings.shared_upper and not free_columns(frame.model)[UPPER]:
        raise InputError(f"The {frame.model} model has no upper asymptote to share.")
    if frame.items and not design.answers[: len(frame.items)].any():
        raise InputError("No response is to a calibrated item of the anchors, so nothing links.")
    check_levels(design, frame)


def _usual_item(model: ModelName, half_range: float, settings: Settings, width: int) -> Floats:
    usual = np.full(width, usual_gap(Bank(model=model).is_logistic))
    usual[:FIRST_GAP] = typical(model, half_range)
    if settings.slope is not None:
        usual[SLOPE] = math.log(settings.slope)
    return usual


class _Ladder:
    """Usual items from hard to easy, among which a real item finds its place by its mean score."""

    def __init__(self, usual: Floats, top: Ints, population: Population, logistic: bool) -> None:
        self._usual, self._top, self._logistic = usual.copy(), top, logistic
        self._nodes = population.nodes
        self._locations = (
            np.linspace(0.95, 0.05, _RUNGS) if logistic else np.linspace(3, -3, _RUNGS)
        )
        self._curves: dict[tuple[int, float], Floats] = {}

    def place(
        self, rows: Ints, log_slope: float, rates: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """At this slope: the locations that give these mean scores, and the items' curves there."""
        locations, curves = np.empty(len(rows)), np.empty((len(rows), len(weights)))
        for top in np.unique(self._top[rows]).tolist():
            these = self._top[rows] == top
            rungs = self._rungs(int(rows[these][0]), log_slope)
            rung = np.interp(rates[these], rungs @ weights, np.arange(_RUNGS))
            locations[these] = np.interp(rung, np.arange(_RUNGS), self._locations)
            curves[these] = rungs[rung.round().astype(int)]
        return locations, curves

    def slope_for(
        self, spread: float, rows: Ints, rates: Floats, answers: Ints, weights: Floats
    ) -> float:
        """The log slope at which these items' mean curve gives true scores this SD."""
        tried, found = np.log(_SLOPES_TRIED[self._logistic]), []
        for log_slope in tried.tolist():
            curve = answers @ self.place(rows, log_slope, rates, weights)[1] / answers.sum()
            found.append(math.log(weights @ (curve - weights @ curve) ** 2 + 1e-12) / 2)
        return float(np.interp(math.log(spread), np.maximum.accumulate(found), tried))

    def _rungs(self, like: int, log_slope: float) -> Floats:
        top = np.full(_RUNGS, self._top[like])
        if (key := (int(top[0]), log_slope)) not in self._curves:
            point = np.tile(self._usual[like], (_RUNGS, 1))
            point[:, SLOPE], point[:, LOCATION] = log_slope, self._locations
            chance = trace_levels(point, top, key[0] + 1, self._nodes, self._logistic)[0]
            self._curves[key] = score_moments(chance, top)[0]
        return self._curves[key]


def regrid(problem: Problem, state: State, frame: Bank, settings: Settings) -> Population:
    """A grid around the learners, with nodes at most 1.4 of a typical posterior's SDs apart."""
    old, used = problem.population, state.learners.sum(1) > 0
    shapes = problem.shapes(state.point)[used if used.any() else slice(None)]
    priors: list[Prior] = old.priors(shapes)
    if settings.nodes:
        return Population.of(frame, settings.nodes, priors)
    weights, chance = old.weights(shapes), problem.table(state.point).chance
    spacing = old.nodes[1] - old.nodes[0]
    # Fisher's information is Σ P′² / P, which is 4 Σ ((√P)′)².
    each = 4 * (np.gradient(np.sqrt(chance), spacing, axis=2) ** 2).sum(1)
    answers, lengths = state.counts.sum((1, 2)), np.diff(problem.runs.start)
    total = max(lengths @ problem.runs.weight, 1)
    length = (lengths * lengths) @ problem.runs.weight / total
    crowded = (weights > 0.1 * weights.max(1, keepdims=True)).any(0)
    information = length * (answers @ each / total)[crowded].max()
    information += 1 / ((weights @ old.nodes**2 - (weights @ old.nodes) ** 2).min() + 1e-6)
    span = 2 * np.ptp(Population.of(frame, 2, priors).nodes)
    # A steep curve needs close nodes too, however short the test.
    steep = float(np.quantile(np.exp(state.point[problem.items, SLOPE]), 0.95))
    count = 16 * math.ceil(span * max(math.sqrt(information) / 1.4, steep / 1.5) / 16)
    count = min(max(count, len(old.nodes)), MOST_NODES)
    return Population.of(frame, count, priors)
