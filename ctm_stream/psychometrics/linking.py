"""Putting a separately calibrated bank on another bank's scale, through the items they share.

A logistic scale maps by a line, x ↦ Ax + B. A CTM scale maps by the same line on logit θ, which
keeps ignorance at 0 and mastery at 1. Where the responses are at hand, calibrating with anchors
is the better way to add items.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import msgspec
import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit, logit

from ctm_stream.calibration.coordinates import free_columns, from_natural, natural
from ctm_stream.calibration.mstep import fit_items
from ctm_stream.errors import InputError
from ctm_stream.model.bank import REVERSED, UNCALIBRATED, Bank, Item, ModelName
from ctm_stream.model.curve import curve_table
from ctm_stream.model.levels import ItemCurves
from ctm_stream.numerics.arrays import Floats
from ctm_stream.psychometrics.information import prior_grid

LinkMethod: TypeAlias = Literal["haebara", "stocking-lord"]

DRIFTED_ABOVE = 0.07


class Link(NamedTuple):
    bank: Bank
    """The base bank, untouched, followed by the other's further items on the base's scale."""
    slope: float
    intercept: float
    gaps: dict[str, float]
    """Per shared item: the root mean square distance between its two curves, once linked."""
    drifted: list[str]
    """Shared items whose curves differ too much, and which were left out of the link."""
    distortion: float
    """The largest such distance between an added item's mapped curve and the one that it got."""


def link(base: Bank, other: Bank, method: LinkMethod = "haebara") -> Link:
    """Haebara's method matches each shared item's curve; Stocking and Lord's matches their sum."""
    if base.is_logistic != other.is_logistic:
        raise InputError(f"A {other.model} bank cannot be linked to a {base.model} bank.")
    ours, theirs = _sound(base), _sound(other)
    shared = [name for name in ours if name in theirs]
    if len(shared) < 2:
        raise InputError(f"Linking needs two calibrated items in both banks, not {len(shared)}.")
    points, weights = prior_grid(base)
    target = ItemCurves.of(base, [ours[name] for name in shared]).expected(points)
    given = ItemCurves.of(other, [theirs[name] for name in shared])
    rigid = base.model == other.model == "rasch"

    def there(line: Floats) -> Floats:
        """The base's points on the other's scale."""
        at = ((points if base.is_logistic else logit(points)) - line[1]) / np.exp(line[0])
        return np.asarray(at if base.is_logistic else expit(at))

    def distances(line: Floats) -> Floats:
        return np.asarray((given.expected(there(line)) - target) * np.sqrt(weights))

    used = np.ones(len(shared), bool)
    while True:  # Drop the item that has drifted most, while most of the items remain.
        line = _solve(lambda line: distances(line)[used], method, rigid)
        gaps = np.linalg.norm(distances(line), axis=1)
        worst = np.where(used, gaps, 0)
        if worst.max() <= max(DRIFTED_ABOVE, 2.5 * np.median(gaps)):
            break
        if used.sum() <= max(3, len(shared) * 2 // 3):
            break
        used[worst.argmax()] = False

    known = {item.id for item in base.items}
    new = msgspec.structs.replace(other, items=tuple(i for i in other.items if i.id not in known))
    slope, intercept, theirs_new = float(np.exp(line[0])), float(line[1]), ItemCurves.of(new)
    steps = theirs_new.steps.reshape(-1, 4).copy()
    if base.is_logistic:
        steps[:, 0], steps[:, 1] = steps[:, 0] / slope, steps[:, 1] * slope + intercept
    else:
        steps = _refit(steps, curve_table(steps, there(line))[0], points, weights, other.model)
    by_item = steps.reshape(theirs_new.steps.shape)
    added = [_moved(base, *pair) for pair in zip(new.items, by_item, strict=True)]
    errors = ItemCurves.of(base, added).expected(points) - theirs_new.expected(there(line))
    items = (*base.items, *added)
    return Link(
        msgspec.structs.replace(base, items=items, version=base.version + 1, fit=None),
        slope,
        intercept,
        dict(zip(shared, gaps.tolist(), strict=True)),
        [name for name, kept in zip(shared, used, strict=True) if not kept],
        float(np.sqrt(errors**2 @ weights).max(initial=0)),
    )


def _moved(base: Bank, item: Item, steps: Floats) -> Item:
    """The item with these curves for its steps, which share their mean slope and asymptotes."""
    own = steps[: len(item.steps) or 1]
    kept = "id", "skills", "flags", "answers", "dispersion", "is_family"
    return base.item_from(
        own.mean(0).tolist(),
        steps=tuple(sorted(own[: len(item.steps), 1].tolist())),
        **{name: getattr(item, name) for name in kept},
    )


def _sound(bank: Bank) -> dict[str, Item]:
    return {item.id: item for item in bank.items if not {REVERSED, UNCALIBRATED} & {*item.flags}}


def _solve(distances: Callable[[Floats], Floats], method: LinkMethod, rigid: bool) -> Floats:
    """(log A, B). Between Rasch banks A stays 1."""
    free = np.array([not rigid, True])

    def residuals(line: Floats) -> Floats:
        each = distances(line * free)
        return each.ravel() if method == "haebara" else each.sum(0)

    fitted = least_squares(residuals, np.zeros(2), bounds=([-3, -20], [3, 20]), gtol=1e-12)
    return np.asarray(fitted.x * free)


def _refit(
    values: Floats, curves: Floats, nodes: Floats, weights: Floats, model: ModelName
) -> Floats:
    """The CTM items nearest to the mapped curves, which are not quite CTM curves themselves."""
    total, free = np.tile(1e4 * weights, (len(values), 1)), free_columns(model)
    free[0] = True
    start = from_natural(values, model)
    start[:, free] = start[:, free].clip(-6, 6)
    return natural(
        fit_items(curves * total, total, nodes, start, model, steps=200, free=free)[0], model
    )
