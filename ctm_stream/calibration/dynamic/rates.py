"""The M-step for where each skill's learners start, and for how their mastery moves.

A skill's parameters are a vector of logs and logits, which varies normally around the bank's
centre. All take one damped Newton step together, on the gradient that the E-step finds.

Leaps and large jumps can stand in for each other, and fitted side by side neither comes out right.
So jumps are kept small at first, which leaves every large rise to the leaps. If those turn out to
land widely they are counted as jumps, whose size is then fitted.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import msgspec
import numpy as np
from scipy.special import expit, logit

from ctm_stream.calibration.dynamic.pooling import Evidence, best, covariances, pooled, refined
from ctm_stream.calibration.scale import LEAST_SHAPE, MOST_SHAPE, beta_prior
from ctm_stream.model.bank import Prior
from ctm_stream.model.dynamics import Dynamics, Rates
from ctm_stream.model.priors import beta_cells
from ctm_stream.numerics.arrays import Bools, Floats


class _Parameter(NamedTuple):
    usual: float
    """What the bank's centre is where the responses say nothing."""
    lowest: float
    highest: float
    between_banks: float
    """This and the next are SDs, of the logit for a share and of the log otherwise."""
    between_skills: float
    is_share: bool = False


MOST_FORGET = 10
_PINNED = 1e-3
"""Skills that differ by no more than this share one value."""
_PARAMETERS = {
    "learn": _Parameter(0.008, 1e-4, 0.8, 1.5, 0.7),
    "early": _Parameter(0.02, 1e-4, 10, 2.0, 0.5),
    "jump": _Parameter(0.3, 0.08, 10, 1.5, _PINNED),
    "ceiling": _Parameter(0.95, 0.6, 0.999, 0.05, _PINNED),
    "leap": _Parameter(0.005, 1e-5, 0.98, 2.0, 0.7),
    "study": _Parameter(0.05, 1e-4, 3, 1.5, 0.7),
    "lapse": _Parameter(0.005, 1e-5, 0.3, 1.5, 0.7),
    "forget": _Parameter(0.02, 1e-4, MOST_FORGET, 1.5, 0.7),
    "drift": _Parameter(0.1, 1e-3, 0.5, 1.0, 0.7),
    "learned": _Parameter(0.8, 0.2, 0.98, 0.7, 0.5, is_share=True),
    "learned_shape": _Parameter(8, 2, MOST_SHAPE, 1.5, 0.4),
    "known": _Parameter(0.02, 1e-4, 0.9, 1.5, 0.8, is_share=True),
    "start": _Parameter(0.5, 0.01, 0.99, 1.5, 1.0, is_share=True),
    "start_shape": _Parameter(4, LEAST_SHAPE, MOST_SHAPE, 1.5, 0.5),
}
NAMES = tuple(_PARAMETERS)
LEARN, EARLY, JUMP, CEILING, LEAP, STUDY, LAPSE, FORGET, DRIFT = range(9)
LEARNED, LEARNED_SHAPE, KNOWN, START, START_SHAPE = range(9, 14)
"""Places in a skill's vector. From `LEARNED` on they shape a distribution over the cells."""

_USUAL, _LOWEST, _HIGHEST, _BANK_SD, _SKILL_SD, _IS_SHARE = np.transpose([*_PARAMETERS.values()])
_SKILL_PRECISION, _BANK_PRECISION = _SKILL_SD**-2, _BANK_SD**-2
_SMALL_JUMP = 0.15
_NARROW_LANDING = 80
"""Leaps that land more widely than a Beta with this sum of shapes are no more than large jumps."""
_CARDS = {
    **{"leap": 0.5, "forget": 0.5, "learned": 0.92, "learned_shape": 300},
    **{"known": 0.25, "start": 0.1, "start_shape": 10},
}
"""What is usual for flash cards: a card is known or not, and seeing its answer teaches it."""
_FULL_PACE, _LONGEST_STEP = 0.8, 0.7


def _to_point(values: Floats) -> Floats:
    values = np.clip(values, _LOWEST, _HIGHEST)
    return np.where(_IS_SHARE, logit(np.minimum(values, 0.999)), np.log(values))


def _to_values(point: Floats) -> Floats:
    return np.where(_IS_SHARE, expit(point), np.exp(point))


def _bounded(point: Floats) -> Floats:
    return np.clip(point, _to_point(_LOWEST), _to_point(_HIGHEST))


@dataclass(frozen=True)
class Movement:
    """The estimates as they stand."""

    skills: list[str]
    point: Floats
    """(skills, parameters)"""
    centre: Floats
    own_population: Bools
    """The skills whose start is fitted. The others start at the bank's prior."""
    precision: Floats
    """Of the skills around the centre. It is learned, so alike skills share their rates."""
    last_step: Floats
    """(skills + 1, parameters): the step that each wanted last, with the centre's at the end."""
    pace: Floats
    """The share of such a step that is taken. It is cut wherever the steps swing to and fro."""
    usual: Floats
    """What the centre shrinks toward."""
    leaps: bool | None = None
    """Whether leaps between answers are fitted; None until that is decided."""
    unsettled: float = np.inf
    """How far the last step wanted to move the centre, in its standard errors."""

    @classmethod
    def starting(
        cls, old: Dynamics, starts: dict[str, Prior], own_population: Bools, *, resume: bool
    ) -> Self:
        """From each skill's Beta start and the usual rates or, to `resume` a fit, the old ones."""
        values = np.tile(_USUAL, (len(starts) + 1, 1))
        if resume:
            each: list[Rates] = [*(old.skills.get(skill, old.rates) for skill in starts), old.rates]
            for name in Rates.__struct_fields__:
                values[:, NAMES.index(name)] = [getattr(rates, name) for rates in each]
            values[:, CEILING] = old.ceiling
            # A rate that the old fit ruled out must be able to come back.
            revived = [LEARN, EARLY, LEAP, STUDY]
            values[:, revived] = np.maximum(values[:, revived], _USUAL[revived] / 4)
        values[:, JUMP] = _SMALL_JUMP
        shapes = np.array([(prior.first, prior.second) for prior in starts.values()])
        values[:-1, START], values[:-1, START_SHAPE] = shapes[:, 0] / shapes.sum(1), shapes.sum(1)
        point = _to_point(values)
        point[-1, START:] = point[:-1, START:].mean(0)
        last_step, pace = np.zeros_like(point), np.full_like(point, _FULL_PACE)
        estimates = point[:-1], point[-1], own_population, _SKILL_PRECISION
        return cls(list(starts), *estimates, last_step, pace, _to_point(_USUAL))

    def improved(self, gradient: Floats, information: Floats) -> Self:
        """After one step on the centre and on every skill."""
        evidence = self._evidence(gradient, information)
        everyone = pooled(evidence, self.precision, np.zeros(len(self.point), np.int64), 1)
        weight = everyone.weight[0] + np.diag(_BANK_PRECISION)
        pull = everyone.shift[0] + _BANK_PRECISION * self.usual - weight @ self.centre
        # A parameter that presses against its limit stays there, and the others allow for that.
        free = _bounded(self.centre + 1e-6 * np.sign(pull)) != self.centre
        free[LEAP] &= self.leaps is not False
        free[JUMP] &= self.leaps is not None
        weight, pull = weight[np.ix_(free, free)], pull[free]
        covariance = np.linalg.inv(weight)
        step = np.zeros(len(NAMES))
        step[free] = _limited_steps(weight[None], pull[None])[0]

        # Skills go with the centre, and then toward their own answers.
        own_pull = evidence.gradient(self.point + step)
        own_pull += self.precision * (self.centre - self.point)
        own = _limited_steps(evidence.weight + np.diag(self.precision), own_pull)
        wanted = np.vstack([own, step])
        pace = np.clip(self.pace * np.where(wanted * self.last_step < 0, 0.6, 1.2), 0.1, _FULL_PACE)
        taken = wanted * pace
        gaps = self.point + own - self.centre
        found = refined(
            self.precision, gaps, covariances(evidence, self.precision), _SKILL_PRECISION
        )
        precision = np.sqrt(
            self.precision * found.clip(_SKILL_PRECISION / 3, _SKILL_PRECISION * 25)
        )
        return replace(
            self,
            precision=np.where(self.precision < _PINNED**-2, precision, self.precision),
            point=_bounded(self.point + taken[:-1] + taken[-1]),
            centre=_bounded(self.centre + taken[-1]),
            last_step=wanted,
            pace=pace,
            unsettled=float(np.abs(covariance @ pull / np.sqrt(covariance.diagonal())).max()),
        )

    def with_leaps_decided(self) -> Self:
        """For a fit that has nearly settled with small jumps."""
        if self.centre[LEARNED_SHAPE] > np.log(_NARROW_LANDING):
            return replace(self, leaps=True, unsettled=np.inf)
        values = _to_values(np.vstack([self.point, self.centre]))
        share = values[-1, LEAP] / values[-1, [LEARN, LEAP]].sum()
        values[:, JUMP] += share * (1 - _SMALL_JUMP)
        values[:, LEARN] += values[:, LEAP]
        values[:, LEAP] = 0
        point = _to_point(values)
        return replace(self, point=point[:-1], centre=point[-1], leaps=False, unsettled=np.inf)

    def for_cards(self, *, resume: bool) -> Self:
        """With two levels of mastery and leaps between them, which EM does not find by itself.

        From the usual rates it settles on many small jumps, which fit flash cards less well.
        """
        values = _to_values(np.vstack([self.point, self.centre, self.usual]))
        values[-1 if resume else 0 :, [*map(NAMES.index, _CARDS)]] = [*_CARDS.values()]
        point = _to_point(values)
        return replace(self, point=point[:-2], centre=point[-2], usual=point[-1], leaps=True)

    def all_alike(self) -> Self:
        """With every skill pinned to the centre from now on."""
        return replace(self, precision=np.full(len(NAMES), _PINNED**-2))

    def forgetting_faster(self, log_factor: float) -> Self:
        """With every skill's `forget` multiplied alike."""
        shift = log_factor * np.eye(len(NAMES))[FORGET]
        return replace(
            self, point=_bounded(self.point + shift), centre=_bounded(self.centre + shift)
        )

    def fitted_to(self, gradient: Floats, information: Floats) -> Self:
        """Each skill at its best under other evidence, such as that of a part of the learners."""
        point = best(self._evidence(gradient, information), self.centre, self.precision)
        # A skill that only the others answered would be missing from the bank, population and all.
        own_population = self.own_population & (information[:, START, START] > 1e-9)
        return replace(self, point=_bounded(point), own_population=own_population)

    def _evidence(self, gradient: Floats, information: Floats) -> Evidence:
        free = np.ones_like(self.point)
        free[~self.own_population, KNOWN:] = 0
        information = information * free[:, :, None] * free[:, None, :]
        return Evidence.at(self.point, gradient * free, information)

    def dynamics(self, rest: Dynamics) -> Dynamics:
        """`rest` with these rates, and the size of these jumps."""
        values = _to_values(np.vstack([self.point, self.centre])).round(6)
        values[~np.append(self.own_population, self.own_population.any()), KNOWN] = 0
        *skills, rates = _rates(values)
        return msgspec.structs.replace(
            rest,
            rates=rates,
            skills=dict(zip(self.skills, skills, strict=True)),
            jump=values[-1, JUMP].item(),
            ceiling=values[-1, CEILING].item(),
        )

    def populations(self) -> dict[str, Prior]:
        starts = _to_values(self.point)[:, START:].tolist()
        return {self.skills[i]: beta_prior(*starts[i]) for i in np.flatnonzero(self.own_population)}

    def slopes(self) -> Floats:
        """(skills, 2, 5, 64): how the CDFs of the start and of the learned level change with each
        of the parameters from `LEARNED` on."""
        nudges = 1e-4 * np.eye(len(NAMES))[LEARNED:]
        slopes = (_cdfs(self.point[:, None] + nudges) - _cdfs(self.point[:, None])) / 1e-4
        slopes[~self.own_population, 0] = 0
        return np.asarray(slopes, np.float32)


def _limited_steps(weight: Floats, pull: Floats) -> Floats:
    """Each row's Newton step, with each parameter that would go too far damped until it does not.

    Shortening a whole step instead would let one ill-determined parameter hold back all the others.
    """
    steps, damping = np.empty_like(pull), np.zeros_like(pull)
    rows = np.arange(len(pull))
    while len(rows):
        damped = weight[rows] + damping[rows, None] * np.eye(pull.shape[1])
        steps[rows] = np.linalg.solve(damped, pull[rows, :, None])[..., 0]
        too_far = np.abs(steps) > _LONGEST_STEP
        damping[too_far] = 1.5 * damping[too_far] + 0.2
        rows = np.flatnonzero(too_far.any(1))
    return steps


def _cdfs(point: Floats) -> Floats:
    values = np.moveaxis(_to_values(point), -1, 0)
    start, learned = (
        beta_cells(values[mean] * values[shape], (1 - values[mean]) * values[shape])
        for mean, shape in ((START, START_SHAPE), (LEARNED, LEARNED_SHAPE))
    )
    return np.stack([start + values[KNOWN][..., None] * (learned - start), learned], 1).cumsum(-1)


def _rates(values: Floats) -> Iterable[Rates]:
    fields = Rates.__struct_fields__
    rows = values[:, [NAMES.index(name) for name in fields]].tolist()
    return [Rates(**dict(zip(fields, row, strict=True))) for row in rows]
