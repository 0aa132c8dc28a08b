"""Dynamic calibration from start to end: responses and a starting bank in, a bank out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ctm_stream.calibration.coordinates import natural
from ctm_stream.calibration.dynamic import anchoring
from ctm_stream.calibration.dynamic.estimator import Estimator
from ctm_stream.calibration.dynamic.network import fit_readout
from ctm_stream.calibration.dynamic.rates import Movement
from ctm_stream.calibration.dynamic.rubrics import dispersions, with_graded_items
from ctm_stream.calibration.dynamic.screening import DRIFTED, Screening, first_answers, screen
from ctm_stream.calibration.static.screen import flags_of
from ctm_stream.errors import InputError
from ctm_stream.model.bank import EMPTY_BANK, REVERSED, Bank, Fit, Item
from ctm_stream.model.dynamics import Spacing
from ctm_stream.model.effort import as_evidence, with_rapid_limits
from ctm_stream.model.filter.tables import THETA
from ctm_stream.model.responses import GENERAL, Responses
from ctm_stream.model.tenants import is_guest
from ctm_stream.numerics.arrays import Bools, Floats

_FEWEST_ROUNDS, _MOST_ROUNDS = 30, 100
_WORK = 12_000_000
"""The most rounds times responses, between those limits. A fit stops once it has converged."""
_LAST_ROUNDS = 3
_SWITCHES = ("shares_blame", "overlap", "time_step", "days_between_sittings")


class DynamicFit(NamedTuple):
    bank: Bank
    valid_from: dict[str, int]
    """For items that changed while these responses came in: the first row after the change."""


def fit_dynamic(
    responses: Responses,
    start: Bank,
    *,
    fixed: bool = False,
    absolute: bool = True,
    progress: Callable[[float], None] = lambda share: None,
) -> DynamicFit:
    """Fit the model that `start` names, on the scale of its anchors if it has any.

    First the anchors are held, and measure these learners. Then those that have changed, or that
    the sample knows better, are fitted to the learners as measured; with `fixed`, none is.
    """
    start = with_rapid_limits(start, responses)
    responses, given_rows = as_evidence(responses, start)
    if not len(responses):
        raise InputError("There are no responses to calibrate from.")
    responses = responses.trimmed()
    absolute = absolute and not start.is_logistic
    start = with_graded_items(start, responses, absolute=absolute)
    estimator = Estimator(responses, _modern(start, responses), absolute=absolute)
    model, item = estimator.model, estimator.item
    items = model.bank.items
    answers = estimator.answers
    anchors = anchoring.anchor_answers(start, items)
    known = anchoring.better_known(items, answers)
    graded = np.array([bool(each.steps) for each in items])  # Only a static fit moves their steps.
    estimator.hold(known | (anchors > 0) | graded)
    own_scale = estimator.measured - start.populations.keys()

    rounds = min(max(_WORK // len(responses), _FEWEST_ROUNDS), _MOST_ROUNDS)
    for done in range(rounds - _LAST_ROUNDS):
        estimator.step(rough=True)
        progress(0.6 * (done + 1) / rounds)
        if estimator.converged:
            break

    found, contexts = estimator.look()
    was_reversed = ~model.items["counts"][: len(items)]
    firsts = first_answers(item, responses.learner)
    tests = screen(firsts, item, responses.score, contexts, anchors, was_reversed)
    changed = tests.shifted | (tests.reversed != was_reversed)
    partial, before = np.zeros(len(items), bool), estimator.items.point.copy()
    rescaled: set[str] = set()
    if not fixed:
        # New items can be harder or easier than those that first set a skill's absolute scale.
        rescaled = estimator.off_scale(found.total) & start.populations.keys()
        rescaled -= anchoring.pinned_skills(items, known | graded | np.isinf(anchors))
        loose = np.array([not rescaled.isdisjoint(each.skills or (GENERAL,)) for each in items])
        misfit = estimator.items.misfit(found.right, found.total)
        released = changed | (~known & anchoring.outgrown(items, anchors, answers, misfit))
        # A short run of answers that raised the alarm overstates the shift.
        since = np.bincount(item, np.arange(len(item)) >= tests.valid_from[item], len(items))
        hasty = tests.shifted & (since < anchoring.FINAL_ANSWERS)
        partial = hasty | (anchoring.due_last_step(anchors, answers) & ~released)
        released, partial = (released & ~graded) | loose, partial & ~graded & ~loose
        estimator.hold(estimator.items.held & ~released & ~partial)
    model.items["counts"][: len(items)] = ~tests.reversed
    estimator.set_dispersions(dispersions(item, responses.score, contexts, len(items)))
    if tests.valid_from.any():
        estimator.keep_only(np.arange(len(item)) >= tests.valid_from[item])
    last = _LAST_ROUNDS * (2 if anchors.any() else 1)
    for done in range(4 * last):
        estimator.step()
        progress(0.6 + 0.15 * min((done + 1) / last, 1))
        if done + 1 >= last and (estimator.converged or estimator.rounds >= rounds):
            break

    if partial.any():
        _shorten_steps(estimator, partial, before)
    found, contexts = estimator.look()
    earlier = start.fit if start.items else None

    def publish(movement: Movement) -> Bank:
        populations = {s: p for s, p in movement.populations().items() if s not in own_scale}
        fitted = start.dynamics if start.static else movement.dynamics(estimator.dynamics)
        bank = anchoring.with_movement(
            start, items, fitted, populations if absolute else {}, rescaled
        )
        time_step = estimator.dynamics.time_step if new_readout else start.dynamics.time_step
        return replace(bank, dynamics=replace(bank.dynamics, time_step=time_step))

    new_readout = not start.static and (earlier is None or earlier.responses <= 2 * len(responses))
    bank = publish(estimator.movement)
    if new_readout:
        examples = estimator.crossed(found, publish)
        progress(0.9)
        bank = replace(bank, dynamics=replace(bank.dynamics, readout=fit_readout(examples)))
    fitted = _items(estimator, found.total, contexts["weight"] > 0, tests, changed, partial)
    fit = Fit(
        method="Bayes-modal EM" + ("" if start.static else " with learning between answers"),
        converged=estimator.converged,
        rounds=estimator.rounds,
        log_likelihood=found.log_likelihood,
        learners=max(len(responses.learners), earlier.learners if earlier else 0),
        responses=max(len(responses), earlier.responses if earlier else 0),
    )
    merged = {each.id: each for each in (*start.items, *fitted)}
    progress(1.0)
    return DynamicFit(
        replace(bank, items=tuple(merged.values()), fit=fit),
        {
            items[i].id: int(given_rows[tests.valid_from[i]])
            for i in np.flatnonzero(tests.valid_from)
        },
    )


def _modern(start: Bank, responses: Responses) -> Bank:
    """The bank with the parts of the model that a fit switches on, and does not estimate."""
    if start.static:
        return start
    switches = {name: getattr(EMPTY_BANK.dynamics, name) for name in _SWITCHES}
    if start.dynamics.spacing == Spacing() and not np.isnan(responses.time).all():
        switches["spacing"] = EMPTY_BANK.dynamics.spacing  # Until there are reviews to fit it to.
    return replace(start, dynamics=replace(start.dynamics, **switches))


def _shorten_steps(estimator: Estimator, rows: Bools, before: Floats) -> None:
    """Take these items most of the way back to where they were, and hold them there."""
    point, model = estimator.items.point, estimator.model
    point[rows] = before[rows] + anchoring.STEP_SHARE * (point[rows] - before[rows])
    model.set_curves(np.flatnonzero(rows), estimator.items.family.curves(point[rows], THETA))
    estimator.hold(estimator.items.held | rows)


def _items(
    estimator: Estimator,
    total: Floats,
    counted: Bools,
    tests: Screening,
    changed: Bools,
    partial: Bools,
) -> list[Item]:
    bank, held = estimator.model.bank, estimator.items.held
    point = estimator.items.family.to_bank(estimator.items.point, estimator.items.levels(total))
    values = natural(point, bank.model, bank.half_range).round(6).tolist()
    item, score = estimator.item[counted], estimator.responses.score[counted]
    answers, right = (np.bincount(item, each, len(values)) for each in (None, score))
    items = []
    for i, old in enumerate(bank.items):
        drifted = (DRIFTED,) if tests.shifted[i] or DRIFTED in old.flags else ()
        is_early = is_guest(old) and answers[i] < anchoring.FIRM_ANSWERS
        if is_early or (held[i] and not partial[i]):
            kept = tuple(flag for flag in old.flags if flag not in (DRIFTED, REVERSED))
            flags = kept + (REVERSED,) * bool(tests.reversed[i]) + drifted
            items.append(replace(old, flags=flags) if changed[i] else old)
            continue
        count = int(answers[i])
        trend = tests.correlation[i], tests.reversed[i], int(tests.tested[i])
        flags = flags_of(count, right[i], *trend) + drifted
        if partial[i] and not changed[i]:  # It is now known as well as from twice its answers.
            count = max(2 * (old.answers or 0), anchoring.FINAL_ANSWERS)
        same = {name: getattr(old, name) for name in ("id", "skills", "is_family")}
        dispersion = round(1 / float(estimator.model.items["power"][i]), 4)
        items.append(
            bank.item_from(values[i], flags=flags, answers=count, dispersion=dispersion, **same)
        )
    return items
