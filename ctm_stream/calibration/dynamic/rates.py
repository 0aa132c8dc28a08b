"""The M-step for how mastery moves."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from msgspec.structs import astuple, replace
from scipy.ndimage import gaussian_filter1d

from ctm_stream.calibration.dynamic.histories import Chunk, go_forward, losses
from ctm_stream.calibration.dynamic.pooling import Evidence, best, centre_of
from ctm_stream.calibration.dynamic.smoothing import Expectations
from ctm_stream.model.dynamics import Dynamics, Rates
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.predict.features import FEATURES
from ctm_stream.numerics.arrays import Floats, Ints

_LOWEST, _HIGHEST = np.log([1e-4, 1e-4, 1e-4, 1e-3]), np.log([0.5, 0.3, 1.0, 0.5])
_SKILL_PRECISION = np.full(4, 1 / 0.7**2)
_BANK_PRECISION = np.full(4, 1 / 1.5**2)
_LONGEST_STEP = 0.5

_Weights = dict[str, tuple[float, float, float]]
"""The lowest and highest value of each, and the distance between the logs that are tried."""
_SKILL_WEIGHTS: _Weights = {"transfer": (0.05, 0.95, 0.15), "jump": (0.08, 2.0, 0.15)}
_OVERALL_WEIGHTS: _Weights = {"learn": (1e-4, 0.2, 0.4), "lapse": (1e-4, 0.2, 0.4)}


def _logs_of(rates: Iterable[Rates]) -> Floats:
    return np.log(np.maximum([astuple(each) for each in rates], 1e-5))


def _logs(rates: Rates) -> Floats:
    return np.asarray(_logs_of([rates])[0])


def _stepped(logs: Floats, target: Floats) -> list[Rates]:
    step = np.clip(0.7 * (target - logs), -_LONGEST_STEP, _LONGEST_STEP)
    values = np.exp(np.clip(logs + step, _LOWEST, _HIGHEST)).round(6).tolist()
    return [Rates(**dict(zip(Rates.__struct_fields__, each, strict=True))) for each in values]


def step_rates(model: Model, dynamics: Dynamics, found: Expectations) -> Dynamics:
    """One damped Newton step on every skill's rates, which shrink toward the bank's."""
    rows = [model.skill_row(skill) for skill in dynamics.skills]
    logs = _logs_of(dynamics.skills.values())
    evidence = Evidence.at(logs, found.gradient[rows], found.information[rows])
    centre = centre_of(evidence, _SKILL_PRECISION, _logs(Rates()), _BANK_PRECISION)
    (rates,) = _stepped(_logs_of([dynamics.rates]), centre)
    targets = best(evidence, _logs(rates), _SKILL_PRECISION)
    skills = dict(zip(dynamics.skills, _stepped(logs, targets), strict=True))
    return replace(dynamics, rates=rates, skills=skills)


def rates_without(
    dynamics: Dynamics, rows: Ints, whole: Expectations, part: Expectations
) -> Floats:
    """The rates that each skill, at these rows, would have had without a part of the learners."""
    gradient, information = whole.gradient - part.gradient, whole.information - part.information
    logs = _logs_of(dynamics.skills.values())
    evidence = Evidence.at(logs, gradient[rows], information[rows])
    targets = best(evidence, _logs(dynamics.rates), _SKILL_PRECISION)
    return np.asarray(np.exp(np.clip(targets, _LOWEST, _HIGHEST)))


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

    return _tried(_tried(dynamics, skill_loss, _SKILL_WEIGHTS), overall_loss, _OVERALL_WEIGHTS)


def _tried(dynamics: Dynamics, loss: Callable[[Dynamics], float], weights: _Weights) -> Dynamics:
    """Move each weight to the bottom of a parabola through three values of its log.

    A weak pull toward its default decides where the responses say nothing.
    """
    for name, (low, high, step) in weights.items():
        usual = math.log(_weight(Dynamics(), name))
        centre = math.log(max(_weight(dynamics, name), low))
        centre = min(max(centre, math.log(low) + step), math.log(high) - step)
        below, here, above = (
            loss(_with(dynamics, name, math.exp(at))) + ((at - usual) / (3 * step)) ** 2 / 2
            for at in (centre - step, centre, centre + step)
        )
        move = (below - above) / (2 * max(below - 2 * here + above, 1e-9))
        value = math.exp(centre + step * min(max(move, -2), 2))
        dynamics = _with(dynamics, name, round(min(max(value, low), high), 6))
    return dynamics


def _weight(dynamics: Dynamics, name: str) -> float:
    return float(getattr(dynamics.overall if name in _OVERALL_WEIGHTS else dynamics, name))


def _with(dynamics: Dynamics, name: str, value: float) -> Dynamics:
    if name in _OVERALL_WEIGHTS:
        return replace(dynamics, overall=replace(dynamics.overall, **{name: value}))
    return replace(dynamics, **{name: value})


def step_tilt(tilt: Floats, starts: Floats) -> Floats:
    """Scale each skill's start toward where its learners were found, by a smoothed long step."""
    expected, found = gaussian_filter1d(starts, 1.0, mode="nearest").transpose(1, 0, 2)
    tilt = tilt * (((found + 0.1) / (expected + 0.1)) ** 1.3).repeat(2, axis=1)
    return np.asarray(np.maximum(tilt / tilt.max(1, keepdims=True), 1e-6))
