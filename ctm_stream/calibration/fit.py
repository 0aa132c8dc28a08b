"""The one way in to calibration, for every model."""

from collections.abc import Callable

from msgspec.structs import replace

from ctm_stream.calibration.dynamic.anchoring import anchor_answers
from ctm_stream.calibration.dynamic.fit import DynamicFit, fit_dynamic
from ctm_stream.calibration.static.fit import Settings, fit_static
from ctm_stream.errors import InputError
from ctm_stream.model.bank import LOGISTIC_MODELS, STANDARD_NORMAL, Bank, ModelName, Prior
from ctm_stream.model.responses import Responses


def calibrate(
    responses: Responses,
    model: ModelName = "4p",
    static: bool = False,
    *,
    start: Bank | None = None,
    anchors: Bank | None = None,
    settings: Settings | None = None,
    progress: Callable[[float], None] | None = None,
) -> Bank:
    """Fit a bank. Unless `static`, learning, forgetting and transfer are fitted with the items.

    The new bank keeps the scale of `start`, and fits its items again where the responses call for
    it. The calibrated items of `anchors` never move. `settings` are those of a static fit.
    """
    if start and anchors:
        raise InputError("A calibration takes a starting bank or anchors, not both.")
    if static and not start:
        return fit_static(responses, model, settings, anchors=anchors, progress=progress).bank
    if settings not in (None, Settings(), Settings(errors=False)):
        raise InputError("These settings are for a static calibration with no starting bank.")
    logistic = model in LOGISTIC_MODELS
    base = start or anchors or Bank()
    if not base.items:
        base = Bank(prior=STANDARD_NORMAL if logistic else Prior())
    elif base.is_logistic != logistic:
        raise InputError(f"A {base.model} bank cannot start a {model} fit: only one is logistic.")
    base = replace(base, model=model, static=static, version=base.version + bool(base.items))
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
        fresh = fit_static(responses, start.model, Settings(errors=False), progress=progress).bank
        merged = {item.id: item for item in (*start.items, *fresh.items)}
        return DynamicFit(replace(fresh, items=tuple(merged.values()), version=start.version), {})
    return fit_dynamic(responses, start, fixed=fixed, progress=progress or (lambda share: None))
