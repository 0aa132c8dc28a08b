"""From a user's settings to a problem, its starting point and its grid."""

import math
from dataclasses import dataclass

import msgspec
import numpy as np

from ctm_stream.calibration.coordinates import free_columns, from_natural, natural, typical
from ctm_stream.calibration.static.design import Design
from ctm_stream.calibration.static.em import Problem, State
from ctm_stream.calibration.static.estep import chances
from ctm_stream.calibration.static.population import Population
from ctm_stream.calibration.static.priors import Priors
from ctm_stream.errors import InputError
from ctm_stream.model.bank import UNCALIBRATED, Bank, ModelName
from ctm_stream.model.curve import curve_table
from ctm_stream.numerics.arrays import Floats

MOST_NODES = 512


@dataclass(frozen=True, kw_only=True)
class Settings:
    priors: Priors | None = None
    """None for the default ones. `Priors()` is flat, which gives marginal maximum likelihood."""
    slope: float | None = None
    """1P's α, where it is not 10."""
    shared_upper: bool = False
    """One upper asymptote for all items."""
    errors: bool = True
    """Whether to work out standard errors."""
    tolerance: float = 1e-3
    """Converged means that EM would move no item by more than this many standard errors."""
    rounds: int = 2000
    """The most passes over the responses, give or take a step's retries."""
    nodes: int | None = None
    """None for as many as the test's information calls for."""

    def priors_for(self, model: ModelName) -> Priors:
        return self.priors or Priors.named("default", model)


def frame_of(model: ModelName, settings: Settings, anchors: Bank | None) -> Bank:
    """The bank to be, with only its anchors in it."""
    frame = Bank(model=model, static=True, prior=settings.priors_for(model).population(model))
    if anchors is None or not anchors.items:
        return frame
    if anchors.is_logistic != frame.is_logistic:
        raise InputError(f"A {anchors.model} bank cannot anchor a {model} fit: one is logistic.")
    held = tuple(item for item in anchors.items if UNCALIBRATED not in item.flags)
    if not held:
        raise InputError("The anchors hold no calibrated item.")
    return msgspec.structs.replace(anchors, items=held, model=model, version=anchors.version + 1)


def begin(design: Design, frame: Bank, settings: Settings) -> tuple[Problem, Floats]:
    """The problem, and a start at which each item has about its observed rate of success."""
    model, held = frame.model, len(frame.items)
    usual = typical(model, frame.half_range)
    if settings.slope is not None:
        if model != "1p" or not 0.05 <= settings.slope <= 600:
            raise InputError("Only the 1p model takes a fixed slope, from 0.05 to 600.")
        usual[0] = math.log(settings.slope)
    if settings.shared_upper and not free_columns(model)[3]:
        raise InputError(f"The {model} model has no upper asymptote to share.")
    if held and not design.answers[:held].any():
        raise InputError("No response is to a calibrated item of the anchors, so nothing links.")

    population = Population.of(frame, settings.nodes or (32 if frame.is_logistic else 64))
    shape = population.shape(frame.prior)
    ladder = np.tile(usual, (41, 1))
    ladder[:, 1] = np.linspace(0.9, 0.1, 41) if frame.is_logistic else np.linspace(2.5, -2.5, 41)
    rates = chances(ladder, population.nodes, frame.is_logistic)[1::2] @ population.weights(shape)
    point = np.tile(usual, (len(design.items) + 1, 1))
    point[:-1, 1] = np.interp((design.right + 0.5) / (design.answers + 1), rates, ladder[:, 1])
    given = np.reshape([frame.values_of(item) for item in frame.items], (-1, 4))
    point[:held], point[-1] = from_natural(given, model, frame.half_range), (*shape, 0, 0)

    free = np.append(design.answers > 0, False)[:, None] & free_columns(model)
    free[:held], free[-1, :2] = False, (held > 0, held > 0 or model == "rasch")
    penalty = settings.priors_for(model).penalty(model, frame.half_range)
    shared = 0 if model == "1pl" else 3 if settings.shared_upper else None
    runs = design.runs.merged()[0]
    return Problem(model, runs, population, penalty, design.copies, free, shared, given), point


def regrid(problem: Problem, state: State, frame: Bank, settings: Settings) -> Population:
    """A grid around the learners, with nodes at most 1.4 of a typical posterior's SDs apart."""
    old, shape = problem.population, state.point[-1, :2]
    prior, weights = old.prior(shape), old.weights(shape)
    if settings.nodes:
        return Population.of(frame, settings.nodes, prior)
    values = natural(state.point[:-1], frame.model, 0.5)  # With R = ½, x is θ − ½.
    points = old.nodes - 0.5 * frame.is_logistic
    right, wrong, rate, _ = curve_table(values, points, frame.is_logistic)
    answers, lengths = state.total.sum(1), np.diff(problem.runs.start)
    each = answers @ (rate * rate / (right * wrong + 1e-9)) / max(answers.sum(), 1)
    length = (lengths * lengths) @ problem.runs.weight / max(answers.sum(), 1)
    information = length * each[weights > 0.1 * weights.max()].max()
    information += 1 / (weights @ old.nodes**2 - (weights @ old.nodes) ** 2 + 1e-6)
    span = 2 * np.ptp(Population.of(frame, 2, prior).nodes)
    # A steep curve needs close nodes too, however short the test.
    density = max(math.sqrt(information) / 1.4, float(np.quantile(values[:, 0], 0.95)) / 1.5)
    count = 16 * math.ceil(span * density / 16)
    return Population.of(frame, min(max(count, len(old.nodes)), MOST_NODES), prior)
