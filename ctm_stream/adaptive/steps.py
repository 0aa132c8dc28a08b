"""How far one answer moves a maximum-likelihood estimate, under a logistic item's asymptotes.

From "The Effect of Upper and Lower Asymptotes of IRT Models on Computerized Adaptive Testing".
An item has slope a, difficulty b and asymptotes c < d. Every function broadcasts.
"""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ctm_stream.errors import InputError
from ctm_stream.numerics.arrays import Floats

Selection: TypeAlias = Literal["information", "difficulty"]


def _asymptotes(c: ArrayLike, d: ArrayLike) -> tuple[Floats, Floats]:
    lower, upper = np.asarray(c, np.float64), np.asarray(d, np.float64)
    if not np.all((lower >= 0) & (lower < upper) & (upper <= 1)):
        raise InputError("The asymptotes need 0 ≤ c < d ≤ 1.")
    return lower, upper


def best_chance(c: ArrayLike = 0.0, d: ArrayLike = 1.0) -> Floats:
    """x*, the chance of success where an item tells most.

    Information is proportional to (x − c)²(d − x)² / x(1 − x), whose derivative vanishes where
    2x³ − 3x² + (c + d − 2cd)x + cd = 0. The middle one of the three roots lies between c and d.
    """
    c, d = _asymptotes(c, d)
    radius = np.sqrt((1.5 - (c + d - 2 * c * d)) / 6)
    angle = np.arcsin(np.clip((c + d - 1) / (8 * radius**3), -1, 1))
    return np.asarray(0.5 + 2 * radius * np.sin(angle / 3))


def best_difficulty(
    ability: ArrayLike, a: ArrayLike, c: ArrayLike = 0.0, d: ArrayLike = 1.0
) -> Floats:
    """The b of the most informative item at this ability."""
    x, (lower, upper) = best_chance(c, d), _asymptotes(c, d)
    return np.asarray(np.asarray(ability) - np.log((x - lower) / (upper - x)) / np.asarray(a))


def weight(chance: ArrayLike, c: ArrayLike = 0.0, d: ArrayLike = 1.0) -> Floats:
    """P′ / aP(1 − P): how much of a surprise enters the likelihood equation. It is 1 in the 2PL."""
    (c, d), x = _asymptotes(c, d), np.asarray(chance, np.float64)
    return np.asarray((x - c) * (d - x) / ((d - c) * x * (1 - x)))


def g(c: ArrayLike) -> Floats:
    """The weight at the most informative point of a 3PL item."""
    return np.asarray(4 / (3 + np.sqrt(1 + 8 * _asymptotes(c, 1.0)[0])))


def f(d: ArrayLike) -> Floats:
    """The same for a 3PLMU item, which mirrors it: (3 − √(9 − 8d)) / 2d."""
    return np.asarray(4 / (3 + np.sqrt(9 - 8 * _asymptotes(0.0, d)[1])))


def h(c: ArrayLike, d: ArrayLike) -> Floats:
    """The same for a 4PL item."""
    return weight(best_chance(c, d), c, d)


def selected_chance(c: ArrayLike, d: ArrayLike, selection: Selection) -> Floats:
    """The chance of success on the item that a rich bank offers."""
    if selection not in ("information", "difficulty"):
        raise InputError(f"The selection is information or difficulty, not {selection!r}.")
    return best_chance(c, d) if selection == "information" else np.add(*_asymptotes(c, d)) / 2


def step_size(
    a: ArrayLike,
    c: ArrayLike,
    d: ArrayLike,
    chance: ArrayLike,
    score: ArrayLike,
    information: ArrayLike,
    *,
    exact: bool = False,
) -> Floats:
    """The signed step a · h(c, d) · (score − chance) / I, with I the test's, this item included.

    The paper's h is the item's weight only at its most informative point. `exact` takes the
    weight at `chance` instead, which matters under b-matching.
    """
    factor = weight(chance, c, d) if exact else h(c, d)
    return np.asarray(factor * np.asarray(a) * np.subtract(score, chance) / np.asarray(information))


def relative_step_size(
    c: ArrayLike = 0.0,
    d: ArrayLike = 1.0,
    selection: Selection = "information",
    *,
    score: ArrayLike | None = None,
    exact: bool = False,
) -> Floats:
    """The step as a share of that of an item with no asymptotes.

    By default it is the one that the asymptotes damp more: after a guess when c > 1 − d, and
    otherwise after a slip.
    """
    chance = selected_chance(c, d, selection)
    score = chance.round() if score is None else score
    return np.asarray(2 * np.abs(step_size(1.0, c, d, chance, score, 1.0, exact=exact)))


def gain_to_loss(
    c: ArrayLike = 0.0, d: ArrayLike = 1.0, selection: Selection = "information"
) -> Floats:
    """The step after a right answer over the step after a wrong one."""
    chance = selected_chance(c, d, selection)
    return np.asarray((1 - chance) / chance)
