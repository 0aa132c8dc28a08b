"""Scores between right and wrong in a fit with learning, which cannot estimate steps by itself."""

import dataclasses

import numpy as np
from msgspec.structs import replace

from ctm_stream.calibration.static.fit import Settings, fit_static
from ctm_stream.calibration.static.priors import Priors
from ctm_stream.calibration.static.screen import ENOUGH_ANSWERS, dispersions_from
from ctm_stream.model.bank import UNCALIBRATED, Bank
from ctm_stream.model.responses import GENERAL, Responses
from ctm_stream.numerics.arrays import Floats, Ints, Records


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


def dispersions(item: Ints, score: Floats, contexts: Records, items: int) -> Floats:
    """Each item's, from how far its scores lie from what the learners' other answers predict.

    The error of those predictions counts as the item's own noise, which errs toward wide intervals.
    """
    chance = contexts["chance"]
    answers, between, seen, coin = (
        np.bincount(item, contexts["weight"] * each, items).astype(float)
        for each in (1.0, score * (1 - score), (score - chance) ** 2, chance * (1 - chance))
    )
    # A score s has s (1 − s) less variance than a coin, so a few partial scores take off little.
    seen = np.maximum(seen, coin - between)
    return dispersions_from(answers, seen, coin, (between > 0) & (answers >= ENOUGH_ANSWERS))
