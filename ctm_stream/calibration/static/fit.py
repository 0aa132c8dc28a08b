"""Static calibration: responses in, a bank out."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from ctm_stream.calibration.coordinates import free_columns, from_natural, natural, typical
from ctm_stream.calibration.mstep import fit_items
from ctm_stream.calibration.static.design import Design, lay_design
from ctm_stream.calibration.static.em import Problem, State, maximise
from ctm_stream.calibration.static.estep import chances, expect, left_out
from ctm_stream.calibration.static.population import Population
from ctm_stream.calibration.static.priors import Priors
from ctm_stream.calibration.static.screen import Trend, flags_of, trend
from ctm_stream.errors import InputError
from ctm_stream.model.arrays import Bools, Floats
from ctm_stream.model.bank import REVERSED, UNCALIBRATED, Bank, Fit, ModelName, Prior
from ctm_stream.model.curve import curve_table
from ctm_stream.model.responses import Responses

MOST_NODES = 512
_ROUGH = 0.3


@dataclass(frozen=True, kw_only=True)
class Settings:
    priors: Priors | None = None
    """None for the default ones. `Priors()` is flat, which gives marginal maximum likelihood."""
    slope: float | None = None
    """1P's α, where it is not 10."""
    shared_upper: bool = False
    """One upper asymptote for all items."""
    errors: bool = True
    tolerance: float = 1e-3
    rounds: int = 2000
    nodes: int | None = None
    """None for as many as the test's information calls for."""


@dataclass(frozen=True)
class StaticFit:
    bank: Bank
    population: Prior
    """These learners' distribution. It is estimated with anchors and for the Rasch model."""
    design: Design
    problem: Problem
    state: State


def fit_static(
    responses: Responses,
    model: ModelName = "4p",
    settings: Settings | None = None,
    *,
    anchors: Bank | None = None,
    catalogue: Mapping[str, tuple[str, ...]] | None = None,
    progress: Callable[[float], None] | None = None,
) -> StaticFit:
    """Fit every item, by Bayes-modal EM or marginal maximum likelihood.

    The calibrated items of `anchors` keep their parameters and set the scale; the bank that comes
    back holds them all. Reversed items are flagged, and play no part in fitting the others.
    """
    settings = settings or Settings()
    priors = settings.priors or Priors.named("default", model)
    frame = _frame(model, priors, anchors)
    design = lay_design(responses, frame, catalogue)
    if not design.answers.any():
        raise InputError("There are no responses to calibrate from.")
    problem, point = _begin(design, frame, priors, settings)
    everything, spent = problem.runs, 0

    def tick() -> None:
        nonlocal spent
        spent += 1
        if progress:
            progress(0.9 * spent / (spent + 15))

    reverse = np.zeros(len(design.items), bool)
    reverse[: len(frame.items)] = [REVERSED in item.flags for item in frame.items]
    free, rounds, converged = problem.free, 0, False
    # Rough fits settle the grid and the reversed items, and the last one settles the parameters.
    for attempt in range(5):
        counted = np.append(~reverse, True)[:, None]
        runs = everything.keeping(~reverse[everything.item]) if reverse.any() else everything
        problem = replace(problem, runs=runs, free=free & counted)
        state, used, _ = maximise(problem, point, _ROUGH, (settings.rounds - rounds) // 4, tick)
        point, rounds = state.point, rounds + used
        grid = _grid(problem, state, frame, settings)
        problem = replace(problem, population=grid)
        table, weights = (
            chances(point[:-1], grid.nodes, frame.is_logistic),
            grid.weights(point[-1, :2]),
        )
        mastery, _ = left_out(everything, runs, table, weights, grid.nodes, ~reverse)
        trends = trend(everything, mastery, problem.copies)
        found = np.where(free[:-1].any(1), trends.reversed, reverse)
        if (found == reverse).all() or attempt == 4:
            break
        reverse = found
    state, used, converged = maximise(
        problem, point, settings.tolerance, settings.rounds - rounds, tick
    )

    errors = np.full((len(design.items), 4), np.nan)
    if settings.errors:
        from ctm_stream.calibration.static.errors import standard_errors

        errors = standard_errors(problem, state)
    errors[reverse | (design.answers == 0)] = np.nan
    point = state.point
    if (reverse & free[:-1].any(1)).any():
        point = _fit_reversed(problem, replace(problem, runs=everything, free=free), state, reverse)
    population = grid.prior(point[-1, :2]) if free[-1].any() else frame.prior
    fit = Fit(
        method="marginal maximum likelihood"
        if not np.any(np.hstack([*map(np.ravel, problem.penalty)]))
        else "Bayes-modal EM",
        converged=converged,
        rounds=rounds + used,
        log_likelihood=state.log_likelihood,
        learners=len(np.unique(design.learner[np.diff(design.runs.start) > 0])),
        responses=int(design.answers.sum()),
    )
    values = natural(point[:-1], model, frame.half_range)
    if model == "rasch" and not free[-1, 0] and free[-1, 1]:
        reach = max(frame.half_range, math.floor(4 * population.second))
        frame = msgspec.structs.replace(frame, prior=population, half_range=float(reach))
    bank = _bank(frame, design, values, errors, trends, reverse, fit)
    if progress:
        progress(1.0)
    return StaticFit(bank, population, design, problem, state)


def _frame(model: ModelName, priors: Priors, anchors: Bank | None) -> Bank:
    """The bank to be, with only its anchors in it."""
    frame = Bank(model=model, static=True, prior=priors.population(model))
    if anchors is None or not anchors.items:
        return frame
    if anchors.is_logistic != frame.is_logistic:
        raise InputError(f"A {anchors.model} bank cannot anchor a {model} fit: one is logistic.")
    held = tuple(item for item in anchors.items if UNCALIBRATED not in item.flags)
    return msgspec.structs.replace(anchors, items=held, model=model, version=anchors.version + 1)


def _begin(
    design: Design, frame: Bank, priors: Priors, settings: Settings
) -> tuple[Problem, Floats]:
    """The problem, and a start at which each item has about its observed rate of success."""
    model, held = frame.model, len(frame.items)
    point = np.tile(typical(model, frame.half_range), (len(design.items) + 1, 1))
    free = np.tile(free_columns(model), (len(point), 1))
    if settings.slope is not None:
        if model != "1p" or not 0.05 <= settings.slope <= 600:
            raise InputError("Only the 1p model takes a fixed slope, from 0.05 to 600.")
        point[:, 0] = math.log(settings.slope)
    if settings.shared_upper and not free[0, 3]:
        raise InputError(f"The {model} model has no upper asymptote to share.")
    anchored = bool(design.answers[:held].any())
    if held and not anchored:
        raise InputError("No response is to a calibrated item of the anchors, so nothing links.")
    given = np.reshape([frame.values_of(item) for item in frame.items], (-1, 4))
    point[:held], free[:held] = from_natural(given, model, frame.half_range), False
    free[:-1][design.answers == 0] = False
    free[-1] = anchored, anchored or model == "rasch", False, False
    population = Population.of(frame, settings.nodes or (32 if frame.is_logistic else 64))
    point[-1] = *population.shape(frame.prior), 0, 0

    shared = 0 if model == "1pl" else 3 if settings.shared_upper else None
    penalty = priors.penalty(model, frame.half_range)
    problem = Problem(
        model, design.runs.merged()[0], population, penalty, design.copies, free, shared
    )
    weights = population.weights(point[-1, :2])
    ladder = np.tile(point[-2], (41, 1)) if not free[:-1].any() else np.tile(point[held], (41, 1))
    ladder[:, 1] = np.linspace(0.9, 0.1, 41) if frame.is_logistic else np.linspace(2.5, -2.5, 41)
    rates = chances(ladder, population.nodes, frame.is_logistic)[1::2] @ weights
    observed = (design.right + 0.5) / (design.answers + 1)
    point[held:-1, 1] = np.interp(observed, rates, ladder[:, 1])[held:]
    return problem, point


def _grid(problem: Problem, state: State, frame: Bank, settings: Settings) -> Population:
    """A grid around the learners with nodes at most 1.4 posterior SDs apart, in a typical run."""
    old = problem.population
    prior = old.prior(state.point[-1, :2])
    if settings.nodes:
        return Population.of(frame, settings.nodes, prior)
    values = natural(state.point[:-1], frame.model, 0.5) + [0, 0.5 * frame.is_logistic, 0, 0]
    right, wrong, rate, _ = curve_table(values, old.nodes, frame.is_logistic)
    answers, lengths = state.total.sum(1), np.diff(problem.runs.start)
    mean = answers @ (rate * rate / (right * wrong + 1e-9)) / max(answers.sum(), 1)
    length = (lengths * lengths) @ problem.runs.weight / max(answers.sum(), 1)
    weights = old.weights(state.point[-1, :2])
    information = length * mean[weights > 0.1 * weights.max()].max()
    information += 1 / (weights @ old.nodes**2 - (weights @ old.nodes) ** 2 + 1e-6)
    span = 2 * np.ptp(Population.of(frame, 2, prior).nodes)
    steepest = np.quantile(values[:, 0], 0.95)
    count = 16 * math.ceil(span * max(math.sqrt(information) / 1.4, steepest / 1.5) / 16)
    return Population.of(frame, min(max(count, len(old.nodes)), MOST_NODES), prior)


def _fit_reversed(counted: Problem, whole: Problem, state: State, reverse: Bools) -> Floats:
    """The best rising curve for each reversed item, against the mastery that the others show."""
    grid, point = counted.population, state.point.copy()
    table = chances(point[:-1], grid.nodes, counted.logistic)
    table[reverse.repeat(2)] = 0.5
    _, right, total, _ = expect(whole.runs, table, grid.weights(point[-1, :2]))
    mean, precision, shapes = whole.prior
    free = (whole.free & ~whole.sharers)[:-1] & reverse[:, None]
    point[:-1] = fit_items(
        *(right, total, grid.nodes, point[:-1], whole.model, mean, precision),
        steps=50,
        free=free,
        shapes=shapes,
    ).coordinates
    if counted.sharers.any():
        point[whole.sharers] = point[counted.sharers][0]
    return point


def _bank(
    frame: Bank,
    design: Design,
    values: Floats,
    errors: Floats,
    trends: Trend,
    reverse: Bools,
    fit: Fit,
) -> Bank:
    items = list(frame.items)
    for i in range(len(items), len(design.items)):
        answers = int(design.answers[i])
        item = frame.item_from(
            values[i].tolist(),
            id=design.items[i],
            skills=design.item_skills[i],
            flags=flags_of(answers, design.right[i], trends.correlation[i], reverse[i]),
            answers=answers,
            errors=tuple(errors[i].tolist()) if np.isfinite(errors[i]).all() else None,
        )
        items.append(item)
    return msgspec.structs.replace(frame, items=tuple(items), fit=fit)
