"""Priors on item parameters, as users write them and as the M-step takes them."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ctm_stream.calibration.static.graded import GAP_PRECISION
from ctm_stream.errors import InputError
from ctm_stream.model.bank import (
    LOGISTIC_MODELS,
    STANDARD_NORMAL,
    ModelName,
    Prior,
    parameter_names,
)
from ctm_stream.numerics.arrays import Bools, Floats


class Density(NamedTuple):
    """normal(mean, SD), lognormal(mean, SD of the log), beta(first, second) or flat."""

    kind: str = "flat"
    first: float = 0.0
    second: float = 0.0

    def __str__(self) -> str:
        return "flat" if self.kind == "flat" else f"{self.kind}({self.first:g}, {self.second:.4g})"


FLAT = Density()


class Penalty(NamedTuple):
    """The arguments of `mstep.log_prior`, and the prior on a graded item's gaps."""

    mean: Floats
    precision: Floats
    shapes: Floats
    gap_precision: float


_FIELDS = {"alpha": "slope", "beta": "location", "gamma": "lower", "delta": "upper"}
_FIELDS |= dict(zip("abcd", _FIELDS.values(), strict=True)) | {"theta": "learners"}
_SPELLING = re.compile(r"(\w+)[=~](flat|normal|lognormal|beta)(?:\(([^,()]+),([^,()]+)\))?")


@dataclass(frozen=True)
class Priors:
    """On α, β, γ/δ and δ, or on a, b, c/d and d; and where learners start."""

    slope: Density = FLAT
    location: Density = FLAT
    lower: Density = FLAT
    upper: Density = FLAT
    learners: Prior | None = None
    """None for Beta(2, 2), or Normal(0, 1) in a logistic model, unless `fits_learners`."""
    fits_learners: bool = False
    """Whether the learners' spread is taken from their answers, and in the CTM their mean too."""
    fits_slope: bool = False
    """Whether the slope's prior moves to the slope that such a spread implies."""

    @classmethod
    def named(cls, name: str, model: ModelName) -> Self:
        """`default`, `none` (marginal maximum likelihood), `paper` or `paper-simulation`."""
        logistic = model in LOGISTIC_MODELS
        lower, upper, middle = (
            Density("beta", 1.5, 9),
            Density("beta", 19, 1),
            Density("beta", 2, 2),
        )
        if name == "none":
            return cls()
        if name == "default":
            slope = Density("lognormal", 0, 0.7) if logistic else Density("lognormal", 1.9, 0.5)
            location = Density("normal", 0, 3) if logistic else Density("beta", 1, 1)
            return cls(slope, location, lower, upper, fits_learners=True, fits_slope=True)
        if name not in ("paper", "paper-simulation"):
            raise InputError(f"Priors are default, none, paper or paper-simulation, not {name!r}.")
        if logistic:  # The paper gives none. These reproduce its Tables 5 and 6.
            slope, guess = Density("normal", 1, 2**0.5), Density("beta", 5, 17)
            spread = 10.0 if model == "2pl" else 2**0.5
            return cls(slope, Density("normal", 0, spread), guess, upper)
        slope = Density("lognormal", 5, 10**0.5)
        if name == "paper-simulation":
            slope = Density("normal", 7.5, 10**0.5)
        return cls(slope, middle, Density("beta", 7, 25), upper)

    def changed(self, settings: Iterable[str]) -> Self:
        """With settings such as `alpha=lognormal(2, 0.5)` or `theta=beta(5, 2)`."""
        priors = self
        for setting in settings:
            found = _SPELLING.fullmatch("".join(setting.lower().split()))
            try:
                if found is None:
                    raise ValueError(setting)
                field, kind = _FIELDS[found[1]], found[2]
                numbers = () if kind == "flat" else (float(found[3]), float(found[4]))
            except (KeyError, TypeError, ValueError):
                raise InputError(
                    f"Cannot read the prior {setting!r}. Write it as alpha=lognormal(2,0.5), with "
                    f"one of {', '.join(_FIELDS)}, and normal, lognormal, beta or flat."
                ) from None
            value = Prior(kind, *numbers) if field == "learners" else Density(kind, *numbers)  # type: ignore[arg-type]
            priors = replace(priors, **{field: value})  # type: ignore[arg-type]
            priors = replace(priors, fits_slope=priors.fits_slope and field != "slope")
        return priors

    @property
    def flat_columns(self) -> Bools:
        return np.array([d == FLAT for d in (self.slope, self.location, self.lower, self.upper)])

    @property
    def from_answers(self) -> bool:
        """Whether the learners' distribution comes from their answers, and is no convention."""
        return self.fits_learners and self.learners is None

    def population(self, model: ModelName) -> Prior:
        usual = STANDARD_NORMAL if model in LOGISTIC_MODELS else Prior()
        prior = self.learners or usual
        _check("theta", Density(prior.kind, prior.first, prior.second), (usual.kind,))
        if prior.kind == "normal" and not (abs(prior.first) <= 4 and 0.1 <= prior.second <= 10):
            raise InputError("The prior on theta needs a mean within ±4 and an SD from 0.1 to 10.")
        return prior

    def penalty(self, model: ModelName, half_range: float) -> Penalty:
        """The density of the coordinates, Jacobian included, so that no mode lies on an edge."""
        logistic, width = model in LOGISTIC_MODELS, 2 * half_range
        names = parameter_names(model)
        allowed = ("normal", "lognormal"), ("normal" if logistic else "beta",), ("beta",), ("beta",)
        mean, precision, shapes = np.zeros(4), np.zeros(4), np.zeros((4, 3))
        scale = width if logistic else 1.0
        for c, density in enumerate((self.slope, self.location, self.lower, self.upper)):
            _check(names[c], density, (*allowed[c], "flat"))
            kind, first, second = density
            if kind == "beta":
                shapes[c, :2] = first, second
            elif kind == "lognormal":
                mean[c], precision[c] = first + math.log(scale), second**-2
            elif kind == "normal" and c == 0:
                shapes[c] = first * scale, (second * scale) ** -2, 1
            elif kind == "normal":
                mean[c], precision[c] = first / width + 0.5, (second / width) ** -2
        return Penalty(mean, precision, shapes, GAP_PRECISION * (self.location != FLAT))


def _check(name: str, density: Density, kinds: tuple[str, ...]) -> None:
    if density.kind not in kinds:
        raise InputError(f"In this model the prior on {name} is {' or '.join(kinds)}.")
    least = 1e-3 if density.kind == "beta" else -1000
    if density.kind != "flat" and not (
        least <= density.first <= 1000 and 1e-3 <= density.second <= 1000
    ):
        raise InputError(
            f"The prior on {name} cannot be {density}: SDs and shapes are from 0.001 to 1,000, "
            "and means within ±1,000."
        )
