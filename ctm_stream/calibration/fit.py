"""The one way in to calibration, for every model."""

import dataclasses
from collections.abc import Callable
from typing import get_args

from msgspec.structs import replace

from ctm_stream.calibration.dynamic.anchoring import anchor_answers
from ctm_stream.calibration.dynamic.fit import DynamicFit, fit_dynamic
from ctm_stream.calibration.prerequisites import with_prerequisites
from ctm_stream.calibration.static.fit import Settings, fit_static
from ctm_stream.calibration.static.priors import Priors
from ctm_stream.errors import InputError
from ctm_stream.model.bank import LOGISTIC_MODELS, Bank, ModelName
from ctm_stream.model.curriculum import NO_CURRICULUM, Curriculum
from ctm_stream.model.matrix import ResponsesLike, as_responses
from ctm_stream.model.responses import Responses
from ctm_stream.model.skill_ids import composed_bank, composed_curriculum


def calibrate(
    responses: ResponsesLike,
    model: ModelName | None = None,
    static: bool | None = None,
    *,
    start: Bank | None = None,
    anchors: Bank | None = None,
    settings: Settings | None = None,
    curriculum: Curriculum = NO_CURRICULUM,
    progress: Callable[[float], None] | None = None,
) -> Bank:
    """Fit a bank. Unless `static`, learning, forgetting and transfer are fitted with the items.

    By default a matrix is static, and the model is that of `start` or `anchors`, or else 4p.
    The new bank keeps the scale of `start`, and fits its items again where the responses call for
    it. The calibrated items of `anchors` never move. `settings` are those of a static fit.
    With a `curriculum`, the bank also learns how far its prerequisites are evidence.
    """
    responses = as_responses(responses)
    start, anchors = (bank and composed_bank(bank) for bank in (start, anchors))
    bank = _fit(responses, model, static, start, anchors, settings, progress)
    return with_prerequisites(bank, responses, composed_curriculum(curriculum))


def _fit(
    responses: Responses,
    model: ModelName | None,
    static: bool | None,
    start: Bank | None,
    anchors: Bank | None,
    settings: Settings | None,
    progress: Callable[[float], None] | None,
) -> Bank:
    if start and anchors:
        raise InputError("A calibration takes a starting bank or anchors, not both.")
    given = start or anchors
    model = model or (given.model if given and given.items else "4p")
    if model not in get_args(ModelName):
        raise InputError(f"The model is one of {', '.join(get_args(ModelName))}, not {model!r}.")
    static = responses.form.matrix if static is None else static
    if static and not start:
        return fit_static(responses, model, settings, anchors=anchors, progress=progress).bank
    priors = settings.priors_for(model) if settings else Priors.named("default", model)
    others = dataclasses.replace(settings or Settings(), priors=None, errors=True)
    usual = dataclasses.replace(priors, learners=None) == Priors.named("default", model)
    if others != Settings() or not usual:
        raise InputError(
            "Only the prior on theta can be set where there is learning or a starting bank. "
            "The other priors, the slope and a shared upper asymptote need a static fit (--static)."
        )
    logistic = model in LOGISTIC_MODELS
    base = start or anchors or Bank()
    if not base.items:
        base = Bank(prior=priors.population(model))
    elif priors.learners:
        raise InputError("A starting bank or anchors set the scale, so theta takes no prior.")
    elif base.is_logistic != logistic:
        raise InputError(f"A {base.model} bank cannot start a {model} fit: only one is logistic.")
    base = replace(base, model=model, static=static, version=base.version + bool(base.items))
    if priors.learners and not static:
        report = progress or (lambda share: None)
        return fit_dynamic(responses, base, absolute=False, progress=report).bank
    return fit_from(responses, base, fixed=anchors is not None, progress=progress).bank


def fit_from(
    responses: Responses,
    start: Bank,
    *,
    fixed: bool = False,
    progress: Callable[[float], None] | None = None,
) -> DynamicFit:
    """Fit the model that `start` names. A static bank with no scale to keep is fitted afresh."""
    if start.static and not anchor_answers(start, start.items).any():
        levels = {item.id: len(item.steps) + 1 for item in start.items if item.steps}
        form = dataclasses.replace(responses.form, levels={**responses.form.levels, **levels})
        responses = dataclasses.replace(responses, form=form)
        fresh = fit_static(responses, start.model, Settings(errors=False), progress=progress).bank
        items = start.with_items(fresh.items).items
        return DynamicFit(replace(fresh, items=items, version=start.version), {})
    return fit_dynamic(responses, start, fixed=fixed, progress=progress or (lambda share: None))
