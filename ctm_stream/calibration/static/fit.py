"""Static calibration: responses in, a bank out."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from ctm_stream.calibration.coordinates import free_columns, natural
from ctm_stream.calibration.static.design import Design, lay_design
from ctm_stream.calibration.static.em import Problem, State, maximise
from ctm_stream.calibration.static.estep import expect, left_out
from ctm_stream.calibration.static.screen import flags_of, trend
from ctm_stream.calibration.static.setup import Settings, begin, frame_of, regrid
from ctm_stream.errors import InputError
from ctm_stream.model.bank import REVERSED, Bank, Fit, ModelName, Prior
from ctm_stream.model.responses import Responses
from ctm_stream.numerics.arrays import Bools, Floats

__all__ = ["Settings", "StaticFit", "fit_static"]

_ROUGH = 0.3
_SCREENINGS = 5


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
    frame = frame_of(model, settings, anchors)
    design = lay_design(responses, frame, catalogue)
    if not design.answers.any():
        raise InputError("There are no responses to calibrate from.")
    whole, point = begin(design, frame, settings)
    report, steps = progress or (lambda _: None), itertools.count(1)

    def tick() -> None:
        report(0.9 - 13.5 / (15 + next(steps)))

    # Rough fits settle the grid and the reversed items; the last fit settles the parameters.
    new = np.asarray(whole.free[:-1].any(1))
    reverse = np.zeros_like(new)
    reverse[: len(frame.items)] = [REVERSED in item.flags for item in frame.items]
    rounds = 0
    for screening in range(1, _SCREENINGS + 1):
        problem = whole.without(reverse)
        state, used, _ = maximise(problem, point, _ROUGH, (settings.rounds - rounds) // 4, tick)
        point, rounds = state.point, rounds + used
        grid = problem.table(point), problem.weights(point), problem.population.nodes
        mastery, _ = left_out(whole.runs, problem.runs, *grid, ~reverse)
        trends = trend(whole.runs, mastery, whole.copies)
        whole = replace(whole, population=regrid(problem, state, frame, settings))
        found = np.where(new, trends.reversed, reverse)
        if (found == reverse).all() or screening == _SCREENINGS:
            break
        reverse = found
    problem = whole.without(reverse)
    left = settings.rounds - rounds
    state, used, converged = maximise(problem, point, settings.tolerance, left, tick)

    errors = np.full((len(new), 4), np.nan)
    if settings.errors:
        from ctm_stream.calibration.static.errors import standard_errors

        errors = np.where((new & ~reverse)[:, None], standard_errors(problem, state), np.nan)
    point = _fit_reversed(whole, state, reverse) if (reverse & new).any() else state.point
    values = natural(point[:-1], model, frame.half_range)
    population = whole.population.prior(point[-1, :2]) if whole.free[-1].any() else frame.prior
    if model == "rasch" and not frame.items:
        reach = float(max(4, math.floor(4 * population.second)))
        frame = msgspec.structs.replace(frame, prior=population, half_range=reach)
    fitted = [
        frame.item_from(
            values[i].tolist(),
            id=design.items[i],
            skills=design.item_skills[i],
            flags=flags_of(design.answers[i], design.right[i], trends.correlation[i], reverse[i]),
            answers=int(design.answers[i]),
            errors=tuple(errors[i].tolist()) if np.isfinite(errors[i]).all() else None,
        )
        for i in range(len(frame.items), len(new))
    ]
    flat = settings.priors_for(model).flat_columns[free_columns(model)].all()
    fit = Fit(
        method="marginal maximum likelihood" if flat else "Bayes-modal EM",
        converged=converged,
        rounds=rounds + used,
        log_likelihood=state.log_likelihood,
        learners=len(np.unique(design.learner[np.diff(design.runs.start) > 0])),
        responses=int(design.answers.sum()),
    )
    report(1.0)
    bank = msgspec.structs.replace(frame, items=(*frame.items, *fitted), fit=fit)
    return StaticFit(bank, population, design, problem, state)


def _fit_reversed(whole: Problem, state: State, reverse: Bools) -> Floats:
    """The best rising curve for each reversed item, against the mastery that the others show."""
    point = state.point.copy()
    if len(common := point[:-1][whole.sharers[:-1] & ~reverse[:, None]]):
        point[whole.sharers] = common[0]
    table = whole.table(point)
    table[reverse.repeat(2)] = 0.5
    counts = expect(whole.runs, table, whole.weights(point))[1]
    free = (whole.free & ~whole.sharers)[:-1] & reverse[:, None]
    point[:-1] = whole.maximised(point[:-1], counts[1::2], counts[0::2] + counts[1::2], free, 50)
    return point
