"""Graded items in a fit with learning, which cannot estimate their steps by itself."""

import dataclasses

from msgspec.structs import replace

from ctm_stream.calibration.static.fit import Settings, fit_static
from ctm_stream.calibration.static.priors import Priors
from ctm_stream.model.bank import UNCALIBRATED, Bank
from ctm_stream.model.responses import GENERAL, Responses


def with_graded_items(start: Bank, responses: Responses, *, absolute: bool) -> Bank:
    """The bank with the responses' new graded items, fitted as if nobody learned within a sitting.

    The bank's calibrated items set their scale. With none, it is the learners' shares right if it
    is `absolute`, and otherwise that of the bank's prior.
    """
    held = {item.id for item in start.items if UNCALIBRATED not in item.flags}
    new = responses.form.levels.keys() - held
    if not new:
        return start
    priors = Priors.named("default", start.model)
    if not (absolute or held):
        priors = dataclasses.replace(priors, learners=start.prior)
    # Named sittings that share no item would be refused. Here the learners' own growth joins them.
    unnamed = dataclasses.replace(responses, form=dataclasses.replace(responses.form, sittings={}))
    anchors = start if held else None
    fitted = fit_static(unnamed, start.model, Settings(priors=priors), anchors=anchors).bank
    graded = {item.id: item for item in fitted.items if item.id in new and item.steps}
    items = {item.id: item for item in start.items} | graded
    bank = replace(start, items=tuple(items.values()), half_range=fitted.half_range)
    if not absolute:
        return replace(bank, prior=fitted.prior)  # A Rasch fit estimates its SD.
    skills = {skill for item in graded.values() for skill in item.skills or (GENERAL,)}
    scaled_here = skills & fitted.populations.keys() if held else skills
    populations = {skill: fitted.prior_of(skill) for skill in sorted(scaled_here)}
    return replace(bank, populations=start.populations | populations)
