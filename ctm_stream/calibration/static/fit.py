"""Static calibration: responses in, a bank out."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import msgspec
import numpy as np

from ctm_stream.calibration.coordinates import free_columns
from ctm_stream.calibration.static.design import Design, lay_design
from ctm_stream.calibration.static.estep import expect
from ctm_stream.calibration.static.graded import FIRST_GAP, own_values
from ctm_stream.calibration.static.groups import (
    Group,
    Grouping,
    check_linked,
    grouping,
)
from ctm_stream.calibration.static.population import pooled
from ctm_stream.calibration.static.problem import Problem, State
from ctm_stream.calibration.static.rough import Climb, screen
from ctm_stream.calibration.static.screen import flags_of
from ctm_stream.calibration.static.setup import Settings, anchored_skills, frame_of
from ctm_stream.errors import InputError
from ctm_stream.model.bank import Bank, Fit, Item, ModelName, Prior
from ctm_stream.model.effort import with_rapid_limits
from ctm_stream.model.matrix import ResponsesLike, as_responses
from ctm_stream.numerics.arrays import Bools, Floats

__all__ = ["Settings", "StaticFit", "fit_static"]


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
    responses = as_responses(responses)
    frame = with_rapid_limits(frame_of(model, settings, anchors), responses)
    design = lay_design(responses, frame, catalogue)
    if not design.answers.any():
        raise InputError("There are no responses to calibrate from.")
    new = np.arange(len(design.items)) >= len(frame.items)
    if design.form.sittings:  # A user named them. A service's sample of answers has no names.
        check_linked(design, ~new)

    climb, groups = Climb(settings, report), grouping(design)
    whole, point, reverse, trends = screen(design, frame, settings, groups, climb)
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
    settled = np.isfinite(errors).all(1).tolist()
    rows, row_errors, tops = values.tolist(), errors.tolist(), whole.top.tolist()
    families = responses.families()

    def fitted(i: int) -> Item:
        steps = slice(FIRST_GAP, FIRST_GAP + tops[i] * (tops[i] > 1))
        return frame.item_from(
            rows[i][:FIRST_GAP],
            id=design.items[i],
            steps=tuple(rows[i][steps]),
            dispersion=round(float(1 / whole.weight[i]), 4),
            skills=design.item_skills[i],
            is_family=design.items[i] in families,
            flags=flags_of(design.answers[i], design.right[i], trends.correlation[i], reverse[i]),
            answers=int(design.answers[i]),
            errors=tuple(row_errors[i][:FIRST_GAP]) if settled[i] else None,
            step_errors=tuple(row_errors[i][steps]) if settled[i] else (),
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
