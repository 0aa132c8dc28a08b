"""The M-step for how mastery moves."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import astuple, replace
from scipy.ndimage import gaussian_filter1d

from ctm_stream.calibration.dynamic.histories import Chunk, go_forward, losses
from ctm_stream.calibration.dynamic.pooling import Evidence, best, centre_of
from ctm_stream.calibration.dynamic.smoothing import Expectations
from ctm_stream.model.arrays import Floats
from ctm_stream.model.dynamics import Dynamics, Rates
from ctm_stream.model.features import FEATURES
from ctm_stream.model.tables import Model

_LOWEST, _HIGHEST = np.log([1e-4, 1e-4, 1e-4, 1e-3]), np.log([0.5, 0.3, 1.0, 0.5])
_SKILL_PRECISION = np.full(4, 1 / 0.7**2)
_BANK_PRECISION = np.full(4, 1 / 1.5**2)
_LONGEST_STEP = 0.5


def _logs(rates: Rates) -> Floats:
    return np.log(np.maximum(astuple(rates), 1e-5))


def _stepped(logs: Floats, target: Floats) -> Rates:
    step = np.clip(0.7 * (target - logs), -_LONGEST_STEP, _LONGEST_STEP)
    values = np.exp(np.clip(logs + step, _LOWEST, _HIGHEST)).round(6).tolist()
    return Rates(**dict(zip(Rates.__struct_fields__, values, strict=True)))


def step_rates(model: Model, dynamics: Dynamics, found: Expectations) -> Dynamics:
    """One damped Newton step on every skill's rates, which shrink toward the bank's."""
    rows = [model.skill_row(skill) for skill in dynamics.skills]
    logs = np.array([_logs(rates) for rates in dynamics.skills.values()])
    evidence = Evidence.at(logs, found.gradient[rows], found.information[rows])
    centre = centre_of(evidence, _SKILL_PRECISION, _logs(Rates()), _BANK_PRECISION)
    rates = _stepped(_logs(dynamics.rates), centre)
    targets = best(evidence, _logs(rates), _SKILL_PRECISION)
    skills = dict(zip(dynamics.skills, map(_stepped, logs, targets), strict=True))
    return replace(dynamics, rates=rates, skills=skills)


def step_shared(model: Model, dynamics: Dynamics, chunks: Sequence[Chunk]) -> Dynamics:
    """One step on each weight that the backward pass gives no gradient for, by trying values."""

    def skill_loss(trial: Dynamics) -> float:
        model.set_dynamics(trial)
        return sum(losses(c.answers.score, go_forward(model, c).predicted).sum() for c in chunks)

    def overall_loss(trial: Dynamics) -> float:
        model.set_dynamics(trial)
        loss = 0.0
        for chunk in chunks:
            go_forward(model, chunk, x := np.empty(len(chunk.rows), FEATURES))
            chance = 1 / (1 + np.exp(-x["ease"] - x["overall_odds"], dtype=float))
            loss += losses(chunk.answers.score, chance).sum()
        return loss

    usual = Dynamics()
    for name, low, high in (("transfer", 0.05, 0.95), ("jump", 0.08, 2.0)):
        value = _searched(
            lambda value, d=dynamics, name=name: skill_loss(replace(d, **{name: value})),
            *(getattr(dynamics, name), getattr(usual, name), low, high, 0.15),
        )
        dynamics = replace(dynamics, **{name: value})
    for name in ("learn", "lapse") if 1 else ():
        value = _searched(
            lambda value, d=dynamics, name=name: overall_loss(
                replace(d, overall=replace(d.overall, **{name: value}))
            ),
            *(getattr(dynamics.overall, name), getattr(usual.overall, name), 1e-4, 0.2, 0.4),
        )
        dynamics = replace(dynamics, overall=replace(dynamics.overall, **{name: value}))
    return dynamics


def _searched(
    loss: Callable[..., float], value: float, usual: float, low: float, high: float, step: float
) -> float:
    """The bottom of a parabola through three values a factor apart, with a pull toward `usual`."""
    centre = min(max(math.log(max(value, low)), math.log(low) + step), math.log(high) - step)
    below, here, above = (
        loss(math.exp(at)) + ((at - math.log(usual)) / (3 * step)) ** 2 / 2
        for at in (centre - step, centre, centre + step)
    )
    move = (below - above) / (2 * max(below - 2 * here + above, 1e-9))
    return round(min(max(math.exp(centre + step * min(max(move, -2), 2)), low), high), 6)


def step_tilt(tilt: Floats, starts: Floats) -> Floats:
    """Scale each skill's start toward where its learners were found, smoothly, by a lengthened step."""
    expected, found = gaussian_filter1d(starts, 1.0, mode="nearest").transpose(1, 0, 2)
    tilt = tilt * (((found + 0.1) / (expected + 0.1)) ** 1.3).repeat(2, axis=1)
    return np.asarray(np.maximum(tilt / tilt.max(1, keepdims=True), 1e-6))
