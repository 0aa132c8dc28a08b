"""Checks a matrix's marks against its totals, which shows up a column that was misread."""

import re

import numpy as np
import polars as pl

from ctm_stream.formats.tables.table import to_numbers
from ctm_stream.messages.headings import heading_key
from ctm_stream.numerics.arrays import Bools, Floats

_TOTAL = re.compile(
    r"(total|overall|final|raw|scores?|grade|marks?|points|percent(age)?|sum|mean|average|avg)+"
)
_MARK_ROUNDING = 0.005


def is_total(values: pl.Series) -> bool:
    name = heading_key(values.name.split("/")[0])
    if not _TOTAL.fullmatch(name):
        return False
    # A maths test may well have an item called Mean.
    return "/" in values.name or "total" in name or not _numbers(values).is_in([0.0, 1.0]).all()


def can_be_checked(values: pl.Series) -> bool:
    """A column headed Grade may be a year group, and one of letters adds up to nothing."""
    return _numbers(values).count() > 0 and not heading_key(values.name).endswith("grade")


def _numbers(values: pl.Series) -> pl.Series:
    return to_numbers(values.str.replace(r"\s*(/\s*[\d.,]+|%)$", ""))


def disagreement(total: pl.Series, marks: Floats, full: Floats) -> Bools:
    """The rows whose total is not the sum of their marks, as it is or rescaled.

    `marks` has a row for each item, with NaN for no answer. One scale must serve the whole
    column: the one that fits the most rows.
    """
    stated = _numbers(total).to_numpy()
    decimals = total.str.extract(r"^-?\d*[.,](\d+)").str.len_bytes().fill_null(0).to_numpy()
    rounding = 0.5 * 10.0 ** -min(int(decimals.max()), 6) + 1e-9
    scaled_to = to_numbers(pl.Series([total.name]).str.extract(r"/(.+)")).drop_nulls()
    full = np.broadcast_to(full, marks.shape)
    with np.errstate(all="ignore"):
        added = np.nansum(marks, axis=0)
        slack = _MARK_ROUNDING * (marks % 1 > 0).sum(axis=0)
        possible = np.nansum(full, axis=0), np.nansum(full * ~np.isnan(marks), axis=0)
        scales = [1.0, *(top / each for top in (1, 100, *scaled_to) for each in possible)]
        misses = [np.abs(added * scale - stated) > rounding + slack * scale for scale in scales]
    floored = (stated == 0) & (added < 0)  # Penalties seldom take a total below 0.
    return np.asarray(min(misses, key=np.count_nonzero) & ~floored)
