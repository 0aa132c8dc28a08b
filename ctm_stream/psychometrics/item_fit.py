"""Whether each item's answers follow its curve."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from ctm_stream.calibration.coordinates import free_columns
from ctm_stream.calibration.static.screen import Trend, trend
from ctm_stream.model.bank import Bank
from ctm_stream.numerics.arrays import Bools, Floats, Ints
from ctm_stream.psychometrics.forecasts import Forecasts

GROUPS = 10
MISFIT_RMSD = 0.05
FALSE_DISCOVERIES = 0.05
_GROUP_SIZE = 15
_GROUP_VARIANCE = 3.0


class ItemFit(NamedTuple):
    """Per item of the bank; NaN where it has no answers."""

    answers: Floats
    rate: Floats
    trend: Trend
    chi_square: Floats
    """Observed against forecast successes, in up to ten groups of learners by mastery."""
    degrees: Ints
    p_value: Floats
    rmsd: Floats
    """The root mean square gap between those rates, less what chance alone would give."""
    infit: Floats
    outfit: Floats
    group_size: Floats
    """This and the next three are (items, 10), with NaN or 0 for groups not used."""
    group_mastery: Floats
    group_observed: Floats
    group_expected: Floats

    def __repr__(self) -> str:
        return f"ItemFit({len(self.answers):,} items, {self.misfit.sum():,} that misfit)"

    @property
    def misfit(self) -> Bools:
        """Both too large to be chance, across the bank, and large enough to matter."""
        return (adjusted(self.p_value) < FALSE_DISCOVERIES) & (self.rmsd > MISFIT_RMSD)


def item_fit(forecasts: Forecasts, bank: Bank) -> ItemFit:
    """An item that was fitted to this many answers is taken to have been fitted to these.

    It then loses up to two degrees of freedom, since priors do most to settle the asymptotes.
    """
    items = len(bank.items)
    item, score, mastery, chance, variance, weight = forecasts
    chance, variance = np.clip(chance, 1e-6, 1 - 1e-6), np.maximum(variance, 1e-6)
    squared = (score - chance) ** 2

    def by_item(values: Floats | float) -> Floats:
        return np.bincount(item, weight * values, items) * 1.0

    answers, rows = by_item(1.0), np.bincount(item, minlength=items)
    coin = by_item(chance * (1 - chance))
    groups = np.minimum(answers / _GROUP_SIZE, coin / _GROUP_VARIANCE)
    cell = item * GROUPS + _groups(item, mastery, rows, groups.clip(1, GROUPS).astype(np.int64))
    size, level, right, expected, spread = (
        np.bincount(cell, weight * values, items * GROUPS).reshape(items, GROUPS) * 1.0
        for values in (1.0, mastery, score, chance, variance)
    )
    # Half a count in each variance keeps one surprise in a sure group from deciding the test.
    half = 0.5 * np.nan_to_num(_ratio(by_item(variance), coin), nan=1.0)
    chi_square = ((right - expected) ** 2 / (spread + half[:, None])).sum(1)
    fitted = np.array([each.answers or 0 for each in bank.items]) == answers.round()
    lost = fitted * min(free_columns(bank.model).sum(), 2)
    degrees = np.maximum(np.count_nonzero(size, axis=1) - lost, 0)
    excess = np.nansum(_ratio((right - expected) ** 2 - spread, size), 1)
    return ItemFit(
        answers=answers,
        rate=_ratio(by_item(score), answers),
        trend=trend(forecasts.as_run(), mastery, np.maximum(rows / np.maximum(answers, 1), 1)),
        chi_square=np.where(degrees > 0, chi_square, np.nan),
        degrees=degrees,
        p_value=np.where(degrees > 0, chdtrc(np.maximum(degrees, 1), chi_square), np.nan),
        rmsd=np.sqrt(_ratio(np.maximum(excess, 0), answers)),
        infit=_ratio(by_item(squared), by_item(variance)),
        outfit=_ratio(by_item(squared / variance), answers),
        group_size=size,
        group_mastery=_ratio(level, size),
        group_observed=_ratio(right, size),
        group_expected=_ratio(expected, size),
    )


def adjusted(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's adjustment for many tests, with NaN left as it is."""
    out, tested = np.full(len(p_values), np.nan), np.flatnonzero(~np.isnan(p_values))
    order = tested[np.argsort(-p_values[tested])]
    out[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return out


def _groups(item: Ints, mastery: Floats, rows: Ints, groups: Ints) -> Ints:
    """Equal groups by mastery within each item. Ties stay together: their order is no evidence."""
    key = item.astype(np.int64) << 20 | np.round(mastery * 1e6).astype(np.int64)
    distinct, which, ties = np.unique(key, return_inverse=True, return_counts=True)
    owner = distinct >> 20
    rank = ties.cumsum() - ties / 2 - (rows.cumsum() - rows)[owner]
    return np.asarray((rank * groups[owner] / rows[owner]).astype(np.int64)[which])


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, np.nan)
