"""Static calibration: responses in, a bank out."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import msgspec
import numpy as np
from scipy.sparse import coo_array

from ctm_stream.calibration.coordinates import free_columns
from ctm_stream.calibration.static.design import Design, lay_design
from ctm_stream.calibration.static.em import maximise
from ctm_stream.calibration.static.estep import expect, left_out
from ctm_stream.calibration.static.graded import FIRST_GAP, own_values
from ctm_stream.calibration.static.groups import (
    IMAGINED_LEARNERS,
    Group,
    Grouping,
    check_linked,
    grouping,
)
from ctm_stream.calibration.static.population import beta_with, pooled
from ctm_stream.calibration.static.problem import Problem, State
from ctm_stream.calibration.static.screen import Trend, dispersions, flags_of, trend
from ctm_stream.calibration.static.setup import Settings, anchored_skills, begin, frame_of, regrid
from ctm_stream.errors import InputError
from ctm_stream.model.bank import REVERSED, Bank, Fit, Item, ModelName, Prior
from ctm_stream.model.levels import score_moments
from ctm_stream.model.matrix import ResponsesLike, as_responses
from ctm_stream.numerics.arrays import Bools, Floats

__all__ = ["Settings", "StaticFit", "fit_static"]

_ROUGH = 0.3
_SCREENINGS = 8
_HOLDS_THE_SCALE = 0.25
"""The share of a skill's learners who are in its reference groups."""
_DISPERSION_SETTLED = 0.05


@dataclass(frozen=True, repr=False)
class StaticFit:
    bank: Bank
    population: Prior
    """The distribution of all these learners together."""
    groups: list[Group]
    """And that of each cohort, at each sitting, on each skill."""
    design: Design
    problem: Problem
    state: State

    def __repr__(self) -> str:
        return f"StaticFit({self.bank!r}, {self.population!r}, {len(self.groups)} groups)"


class _Climb:
    """Runs EM within the settings' budget of rounds, and reports progress."""

    def __init__(self, settings: Settings, progress: Callable[[float], None]) -> None:
        self._settings, self._progress, self._steps = settings, progress, itertools.count(1)
        self.rounds = 0

    def roughly(self, problem: Problem, point: Floats) -> State:
        return self._run(problem, point, _ROUGH, (self._settings.rounds - self.rounds) // 4)[0]

    def fully(self, problem: Problem, point: Floats) -> tuple[State, bool]:
        left = self._settings.rounds - self.rounds
        return self._run(problem, point, self._settings.tolerance, left)

    def _run(
        self, problem: Problem, point: Floats, tolerance: float, rounds: int
    ) -> tuple[State, bool]:
        state, used, converged = maximise(problem, point, tolerance, rounds, self._tick)
        self.rounds += used
        return state, converged

    def _tick(self) -> None:
        self._progress(0.9 - 13.5 / (15 + next(self._steps)))


def fit_static(
    responses: ResponsesLike,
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
    settings, report = settings or Settings(), progress or (lambda _: None)
    frame = frame_of(model, settings, anchors)
    design = lay_design(as_responses(responses), frame, catalogue)
    if not design.answers.any():
        raise InputError("There are no responses to calibrate from.")
    new = np.arange(len(design.items)) >= len(frame.items)
    if design.form.sittings:  # A user named them. A service's sample of answers has no names.
        check_linked(design, ~new)

    climb, groups = _Climb(settings, report), grouping(design)
    whole, point, reverse, trends = _screen(design, frame, settings, groups, climb)
    problem = whole.without(reverse)
    state, converged = climb.fully(problem, point)

    point = _fit_reversed(whole, state, reverse) if (reverse & new).any() else state.point
    values = own_values(point[whole.items], whole.top, model, frame.half_range)
    errors = np.full(values.shape, np.nan)
    if settings.errors:
        from ctm_stream.calibration.static.errors import standard_errors

        tested = ~reverse & (design.answers > 0)
        errors = np.where(tested[:, None], standard_errors(problem, state), np.nan)
    priors = whole.population.priors(whole.shapes(point))
    frame = _with_populations(frame, settings, design, groups, priors)

    def fitted(i: int) -> Item:
        steps = slice(FIRST_GAP, FIRST_GAP + whole.top[i] * (whole.top[i] > 1))
        known = np.isfinite(errors[i]).all()
        return frame.item_from(
            values[i, :FIRST_GAP].tolist(),
            id=design.items[i],
            steps=tuple(values[i, steps].tolist()),
            dispersion=round(float(1 / whole.weight[i]), 4),
            skills=design.item_skills[i],
            flags=flags_of(design.answers[i], design.right[i], trends.correlation[i], reverse[i]),
            answers=int(design.answers[i]),
            errors=tuple(errors[i, :FIRST_GAP].tolist()) if known else None,
            step_errors=tuple(errors[i, steps].tolist()) if known else (),
        )

    flat = settings.priors_for(model).flat_columns[free_columns(model)].all()
    fit = Fit(
        method="marginal maximum likelihood" if flat else "Bayes-modal EM",
        converged=converged,
        rounds=climb.rounds,
        log_likelihood=state.log_likelihood,
        learners=int(np.count_nonzero(np.bincount(design.learner, np.diff(design.runs.start)))),
        responses=int(design.answers.sum()),
    )
    items = (*frame.items, *map(fitted, np.flatnonzero(new).tolist()))
    bank = msgspec.structs.replace(frame, items=items, fit=fit)
    skills = [design.skills[n] for n in groups.skill.tolist()]
    named = [*map(Group, skills, groups.cohort, groups.sitting, groups.size.tolist(), priors)]
    report(1.0)
    return StaticFit(bank, pooled(priors, groups.size * 1.0), named, design, problem, state)


def _screen(
    design: Design, frame: Bank, settings: Settings, groups: Grouping, climb: _Climb
) -> tuple[Problem, Floats, Bools, Trend]:
    """Rough fits, until the reversed items, the dispersions and the grid have settled.

    Returns the problem with all items in it, its point, which items are reversed, and their trends.
    """
    new = np.arange(len(design.items)) >= len(frame.items)
    reverse = np.zeros_like(new)
    reverse[~new] = [REVERSED in item.flags for item in frame.items]
    whole, point = _rough_start(design, frame, settings, groups, reverse, climb)
    for screening in range(1, _SCREENINGS + 1):
        problem = whole.without(reverse)
        state = climb.roughly(problem, point)
        point = state.point
        grid = problem.table(point), problem.weights(point), problem.population.nodes
        rest = left_out(whole.runs, problem.runs, *grid, ~reverse)
        trends = trend(whole.runs, rest.mastery, whole.copies)
        whole = replace(whole, population=regrid(problem, state, frame, settings).population)
        if screening == _SCREENINGS:
            break
        found = np.where(new, trends.reversed, reverse)
        if (found != reverse).any():
            reverse = found
            whole, point = _rough_start(design, frame, settings, groups, reverse, climb)
            continue
        partial = new & ~reverse & (whole.top == 1)
        weight = 1 / dispersions(whole.runs, rest, partial)
        change = np.log(np.where(partial, weight / whole.weight, 1.0))
        if abs(change).max() <= _DISPERSION_SETTLED:
            break
        # A noisier item makes the others look steadier, so a whole step would overshoot.
        moved = np.where(weight == 1, 1.0, whole.weight * np.exp(0.8 * change))
        whole = replace(whole, weight=np.where(partial, moved, whole.weight))
    return whole, point, reverse, trends


def _rough_start(
    design: Design, frame: Bank, settings: Settings, groups: Grouping, reverse: Bools, climb: _Climb
) -> tuple[Problem, Floats]:
    """The problem with a distribution for each group, and a point to start from.

    Anchors hold their skill's scale, and all its groups are free. On any other skill the
    reference groups hold it: they stay where a fit with one distribution for all has put them.
    """
    pool, point = begin(design, frame, settings, reverse)
    anchored, rasch = anchored_skills(design, frame)[groups.skill], frame.model == "rasch"
    alone = np.bincount(groups.skill)[groups.skill] == 1
    several = not (alone | anchored).all() or (rasch and len(alone) > 1)
    if several:
        point = climb.roughly(pool.without(reverse), point).point
    starts = point[pool.groups][groups.skill * (not rasch or bool(frame.items))]
    point = np.concatenate([point[pool.items], starts])

    free, loose = np.zeros(point.shape, np.bool_), (anchored | ~alone) & (groups.size > 0)
    free[pool.groups, 0], free[pool.groups, 1] = loose, loose | rasch
    whole = replace(
        pool,
        runs=pool.runs
        if len(alone) == 1
        else design.runs._replace(group=groups.of_run).merged()[0],
        imagined=starts[:, :2].copy(),
        imagined_learners=IMAGINED_LEARNERS * (len(alone) > 1 or bool(frame.items)),
        free=free,
    )
    if several:
        point = climb.roughly(whole.without(reverse), point).point
    free = np.concatenate([pool.free[pool.items], free[pool.groups]])
    held = groups.references(0.0 if rasch else _HOLDS_THE_SCALE) & ~anchored
    free[pool.groups][held] = False
    if rasch:  # Its slopes give the unit, so one group's mean of 0 is all that is held.
        free[pool.groups][held, 1], point[pool.groups][held, 0] = True, 0.0
    whole = replace(whole, free=free)
    if several and settings.priors_for(frame.model).from_answers and not frame.is_logistic:
        point = _made_absolute(whole, climb.roughly(whole.without(reverse), point), groups, held)
    return whole, point


def _made_absolute(problem: Problem, state: State, groups: Grouping, held: Bools) -> Floats:
    """The point with each reference group moved to the distribution of its true shares right.

    Where groups took different forms, the raw shares right understate how far apart they are.
    """
    point, runs, table = state.point.copy(), problem.runs, problem.table(state.point)
    ends = groups.skill[runs.group][runs.run], runs.item
    answers = coo_array((runs.weight[runs.run], ends), (groups.skill.max() + 1, len(table.top)))
    answers = answers.tocsr()
    curves = answers @ score_moments(table.chance, table.top)[0]
    rows = np.flatnonzero(held & (answers.sum(1) > 0)[groups.skill])
    if len(rows):
        skill, weights = groups.skill[rows], problem.weights(point)[rows]
        shares = curves[skill] / answers.sum(1)[skill, None]
        mean = (weights * shares).sum(1)
        variance = (weights * (shares - mean[:, None]) ** 2).sum(1)
        priors = [*map(beta_with, mean.tolist(), np.maximum(variance, 1e-4).tolist())]
        point[problem.groups][rows, :2] = problem.population.shapes(priors)
    return point


def _with_populations(
    frame: Bank, settings: Settings, design: Design, groups: Grouping, priors: list[Prior]
) -> Bank:
    """The bank with its learners' distributions. Anchors and a user's own prior keep theirs."""
    chosen, rasch = settings.priors_for(frame.model), frame.model == "rasch"
    if not (chosen.from_answers or rasch):
        return frame
    by_skill = {}
    for skill in np.flatnonzero(~anchored_skills(design, frame)).tolist():
        if len(rows := np.flatnonzero(groups.skill == skill)):
            by_skill[design.skills[skill]] = pooled(
                [priors[n] for n in rows], groups.size[rows] * 1.0
            )
    prior = frame.prior if frame.items else pooled(priors, groups.size * 1.0)
    half_range = frame.half_range
    if frame.is_logistic and not frame.items:
        farthest = max(abs(each.first) for each in (prior, *by_skill.values()))
        half_range = float(max(4, math.floor(4 * prior.second), math.ceil(farthest)))
    own = frame.populations | {skill: each for skill, each in by_skill.items() if each != prior}
    return msgspec.structs.replace(frame, prior=prior, populations=own, half_range=half_range)


def _fit_reversed(whole: Problem, state: State, reverse: Bools) -> Floats:
    """The best rising curve for each reversed item, against the mastery that the others show."""
    point, items = state.point.copy(), whole.items
    if len(common := point[items][whole.sharers[items] & ~reverse[:, None]]):
        point[whole.sharers] = common[0]
    table = whole.table(point)
    table.chance[reverse] = 0.5
    counts = expect(whole.runs, table, whole.weights(point))[1]
    free = (whole.free & ~whole.sharers)[items] & reverse[:, None]
    point[items] = whole.maximised(point[items], counts, free, 50)
    return point
