"""Reads scores: numbers, marks out of a maximum, percentages, and words for right and wrong."""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import polars as pl

from ctm_stream.formats.response_files.reading import Reading
from ctm_stream.formats.tables.problems import Fix
from ctm_stream.formats.tables.table import encode, to_numbers, unread
from ctm_stream.messages import headings
from ctm_stream.numerics.arrays import Bools, Floats, Ints

MAX_LEVELLED_MARKS = 6
"""Whole marks out of this many or fewer are ordered levels. Out of more, they are a share."""
_LIKE_A_CODE = re.compile(r"(-\d+|9*[789]+)([.,]0+)?|\D{1,30}")
_MOST_CODES = 3
_NO_ANSWER = ("requires grading", "not yet graded", "absent")


class Kind(IntEnum):
    """What a cell holds."""

    BLANK = 0
    NUMBER = 1
    SHARE = 2
    """A percentage, or a word such as "correct"."""
    BOOLEAN = 3
    YES_NO = 4
    TEXT = 5


class Cells(NamedTuple):
    value: Floats
    """A number as it is written, the share of full marks that a word means, or NaN."""
    kind: Ints

    def shares(self, full: Floats) -> Floats:
        """Each cell's share of full marks; NaN where it has none, or the item is worth nothing."""
        if np.all(full == 1):
            return self.value
        shares, is_number = self.value.copy(), self.kind == Kind.NUMBER
        with np.errstate(all="ignore"):
            np.divide(shares, np.where(full > 0, full, np.nan), out=shares, where=is_number)
        return shares

    def marks(self, full: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.where(self.kind == Kind.NUMBER, self.value, self.value * full)

    def levels(self, full: Floats) -> Ints:
        """How many ordered levels each cell's mark is one of, or 0 where it is a mere share."""
        few = (full == np.floor(full)) & (full > 1) & (full <= MAX_LEVELLED_MARKS)
        if not few.any():
            return np.zeros(self.value.shape, np.uint8)
        whole = (self.kind == Kind.NUMBER) & (self.value == np.floor(self.value))
        return np.asarray(whole * np.where(few, full + 1, 0).astype(np.uint8))


def is_code(text: pl.Series, codes: Sequence[str]) -> pl.Series:
    """Where a cell is one of the user's codes, in any letter case, or as 8.0 for 8."""
    given = pl.Series(list(map(str, codes)), dtype=pl.String).str.strip_chars()
    same_word = text.str.to_lowercase().is_in(given.str.to_lowercase().to_list())
    return (same_word | to_numbers(text).is_in(to_numbers(given).to_list())).fill_null(False)


def parse_cells(text: pl.Series, no_answer: Sequence[str] = ()) -> Cells:
    distinct, codes = encode(text)
    distinct = distinct.str.normalize("NFKC")
    lower = distinct.str.to_lowercase()

    def words(meanings: dict[str, float]) -> Floats:
        return lower.replace_strict(meanings, default=None, return_dtype=pl.Float64).to_numpy()

    percent = to_numbers(lower.str.extract(r"^(.*?)\s*%$")).to_numpy() / 100
    readings = {
        Kind.NUMBER: to_numbers(distinct).to_numpy(),
        Kind.SHARE: np.fmax(percent, words(headings.VERDICTS)),
        Kind.BOOLEAN: words(headings.BOOLEANS),
        Kind.YES_NO: words(headings.YES_NO),
    }
    # The extra entry at the end stands for an empty cell.
    value, kind = np.full(len(distinct) + 1, np.nan), np.zeros(len(distinct) + 1, np.uint8)
    filled = unread(distinct, distinct.clear(len(distinct))) & ~lower.is_in(_NO_ANSWER)
    answered = (filled & ~is_code(distinct, no_answer)).to_numpy()
    kind[:-1][answered] = Kind.TEXT
    for each, read in readings.items():
        rows = np.flatnonzero(answered & ~np.isnan(read))
        value[rows], kind[rows] = read[rows] + 0.0, each  # Adding 0 turns -0 into 0.
    index = codes.fill_null(len(distinct)).to_numpy()
    return Cells(value.take(index), kind.take(index))


def checked_shares(
    reading: Reading, headings: Sequence[str], cells: Cells, full: Floats, *fixes: Fix
) -> Floats:
    """Scores from 0 to 1, or NaN. The arrays have a row for each of the columns in `headings`.

    `fixes` are for a mark above full marks.
    """
    table, shares = reading.table, cells.shares(full)
    if reading.known and "max_score" in reading.named:  # Penalties, and extra credit.
        shares = shares.clip(0, 1)
    elif reading.options.negative_marks:
        shares = shares.clip(min=0)

    def refuse(bad: Bools, cause: str, *ways: Fix) -> None:
        if not bad.any():
            return
        column, row = (int(at) for at in np.unravel_index(bad.argmax(), bad.shape))
        top, cell = (
            np.broadcast_to(full, bad.shape)[column, row],
            table.cells[headings[column]][row],
        )
        if _LIKE_A_CODE.fullmatch(cell) and len(np.unique(cells.value[bad])) <= _MOST_CODES:
            ways = Fix("If it is a code for no answer", "no_answer", cell), *ways
        table.refuse(pl.Series(bad[column]), headings[column], cause.format(top), *ways)

    refuse(cells.kind == Kind.TEXT, "is not a score: a number, or a word for right or wrong.")
    penalty = Fix("If it is a penalty for a wrong answer", "negative_marks")
    refuse(shares < 0, "is outside 0 to {:g}.", penalty)
    refuse(shares > 1, "is outside 0 to {:g}.", *fixes)
    return shares
