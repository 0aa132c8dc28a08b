"""Dynamic calibration from start to end: responses and a starting bank in, a bank out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ctm_stream.calibration.coordinates import natural, to_parameters
from ctm_stream.calibration.dynamic import anchoring
from ctm_stream.calibration.dynamic.estimator import Estimator
from ctm_stream.calibration.dynamic.network import fit_readout
from ctm_stream.calibration.dynamic.screening import DRIFTED, Screening, first_answers, screen
from ctm_stream.calibration.dynamic.smoothing import Expectations
from ctm_stream.calibration.static.screen import flags_of
from ctm_stream.errors import InputError
from ctm_stream.model.bank import REVERSED, Bank, Fit, Item
from ctm_stream.model.curve import curves
from ctm_stream.model.filter.tables import THETA
from ctm_stream.model.responses import Responses
from ctm_stream.numerics.arrays import Bools, Floats

_FEWEST_ROUNDS, _MOST_ROUNDS = 14, 40
_WORK = 3_000_000
"""Rounds times responses, between those limits."""
_LAST_ROUNDS = 3
_SETTLED = 1e-3
"""A change in the log-likelihood, per response, below which EM counts as converged."""


class DynamicFit(NamedTuple):
    bank: Bank
    valid_from: dict[str, int]
    """For items that changed while these responses came in: the first row after the change."""


def fit_dynamic(
    responses: Responses,
    start: Bank,
    *,
    fixed: bool = False,
    progress: Callable[[float], None] = lambda share: None,
) -> DynamicFit:
    """Fit the model that `start` names, on the scale of its anchors if it has any.

    First the anchors are held, and measure these learners. Then those that have changed, or that
    the sample knows better, are fitted to the learners as measured; with `fixed`, none is.
    """
    if not len(responses):
        raise InputError("There are no responses to calibrate from.")
    responses = responses.trimmed()
    estimator = Estimator(responses, start)
    model, item = estimator.model, estimator.item
    items = model.bank.items
    answers = np.bincount(item, minlength=len(items)).astype(float)
    anchors = anchoring.anchor_answers(start, items)
    known = anchoring.better_known(items, answers)
    estimator.hold(known | (anchors > 0))
    measured = anchoring.measured_skills(model, anchors, answers)

    rounds = min(max(_WORK // len(responses), _FEWEST_ROUNDS), _MOST_ROUNDS)
    for done in range(rounds - _LAST_ROUNDS):
        estimator.step(rough=True, measured=measured)
        progress(0.6 * (done + 1) / rounds)

    found, contexts = estimator.look()
    was_reversed = ~model.items["counts"][: len(items)]
    firsts = first_answers(item, responses.learner)
    tests = screen(firsts, item, responses.score, contexts, anchors, was_reversed)
    changed = tests.shifted | (tests.reversed != was_reversed)
    partial, before = np.zeros(len(items), bool), estimator.items.point.copy()
    if not fixed:
        misfit = estimator.items.misfit(found.right, found.total)
        released = changed | (~known & anchoring.outgrown(items, anchors, answers, misfit))
        # A short run of answers that raised the alarm overstates the shift.
        since = np.bincount(item, np.arange(len(item)) >= tests.valid_from[item], len(items))
        hasty = tests.shifted & (since < anchoring.FINAL_ANSWERS)
        partial = hasty | (anchoring.due_last_step(anchors, answers) & ~released)
        estimator.hold(estimator.items.held & ~released & ~partial)
    model.items["counts"][: len(items)] = ~tests.reversed
    if tests.valid_from.any():
        estimator.keep_only(np.arange(len(item)) >= tests.valid_from[item])
    last = _LAST_ROUNDS * (2 if anchors.any() else 1)
    history = []
    for done in range(last):
        history.append(estimator.step())
        progress(0.6 + 0.15 * (done + 1) / last)

    found, _ = estimator.look()
    converged = abs(found.log_likelihood - history[-1]) < _SETTLED * len(responses)
    if partial.any():
        _shorten_steps(estimator, partial, before)
        found, _ = estimator.look()
    earlier = start.fit if start.items else None
    dynamics = start.dynamics
    if not start.static:
        dynamics = anchoring.kept_dynamics(start, estimator.dynamics)
        if earlier is None or earlier.responses <= 2 * len(responses):
            examples = estimator.crossed(found, dynamics)
            progress(0.9)
            dynamics = replace(dynamics, readout=fit_readout(examples))
    fitted = _items(estimator, found, tests, changed, partial)
    fit = Fit(
        method="Bayes-modal EM" + ("" if start.static else " with learning between answers"),
        converged=converged,
        rounds=estimator.rounds,
        log_likelihood=found.log_likelihood,
        learners=max(len(responses.learners), earlier.learners if earlier else 0),
        responses=max(len(responses), earlier.responses if earlier else 0),
    )
    merged = {each.id: each for each in (*start.items, *fitted)}
    progress(1.0)
    return DynamicFit(
        replace(start, items=tuple(merged.values()), dynamics=dynamics, fit=fit),
        {items[i].id: int(tests.valid_from[i]) for i in np.flatnonzero(tests.valid_from)},
    )


def _shorten_steps(estimator: Estimator, rows: Bools, before: Floats) -> None:
    """Take these items most of the way back to where they were, and hold them there."""
    point, model = estimator.items.point, estimator.model
    point[rows] = before[rows] + anchoring.STEP_SHARE * (point[rows] - before[rows])
    chance = curves(to_parameters(point[rows], model.bank.model), THETA)
    model.set_curves(np.flatnonzero(rows), chance)
    estimator.hold(estimator.items.held | rows)


def _items(
    estimator: Estimator, found: Expectations, tests: Screening, changed: Bools, partial: Bools
) -> list[Item]:
    bank, held = estimator.model.bank, estimator.items.held
    values = natural(estimator.items.point, bank.model, bank.half_range).round(6).tolist()
    answers, right = found.total.sum(1).round().astype(int), found.right.sum(1).round(3)
    items = []
    for i, old in enumerate(bank.items):
        drifted = (DRIFTED,) if tests.shifted[i] or DRIFTED in old.flags else ()
        if held[i] and not partial[i]:
            kept = tuple(flag for flag in old.flags if flag not in (DRIFTED, REVERSED))
            flags = kept + (REVERSED,) * bool(tests.reversed[i]) + drifted
            items.append(replace(old, flags=flags) if changed[i] else old)
            continue
        count = int(answers[i])
        trend = tests.correlation[i], tests.reversed[i], int(tests.tested[i])
        flags = flags_of(count, right[i], *trend) + drifted
        if partial[i] and not changed[i]:  # It is now known as well as from twice its answers.
            count = max(2 * (old.answers or 0), anchoring.FINAL_ANSWERS)
        items.append(
            bank.item_from(values[i], id=old.id, skills=old.skills, flags=flags, answers=count)
        )
    return items
