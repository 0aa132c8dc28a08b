"""Reads a matrix once it is known which columns are its items, whatever made it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from ctm_stream.formats.response_files import keys, totals
from ctm_stream.formats.response_files.reading import ITEM, TOTAL, Reading, leave_out
from ctm_stream.formats.response_files.scores import Cells, Kind, checked_shares, parse_cells
from ctm_stream.formats.tables.problems import Fix
from ctm_stream.formats.tables.table import counted, quoted
from ctm_stream.numerics.arrays import Bools, Floats, Ints
from ctm_stream.numerics.threads import in_threads

_BATCH_CELLS = 500_000


class Question(NamedTuple):
    item: str
    heading: str
    """The column that messages about it name."""
    marks: pl.Series
    """Each row's mark, as text."""
    full: float | Floats
    """Full marks, for all rows or for each."""
    details: Mapping[str, pl.Series] = {}
    """Each row's own `choice`, `key` or `item`."""


class Matrix(NamedTuple):
    """Its arrays have a row for each question, and a column for each row of the file."""

    questions: list[Question]
    cells: Cells
    full: Floats

    @classmethod
    def parse(cls, reading: Reading, questions: list[Question]) -> Self:
        shape = len(questions), len(reading.table)
        cells = Cells(np.empty(shape), np.empty(shape, np.uint8))
        # Many columns are parsed as one, since a matrix may have thousands of short ones.
        step = _BATCH_CELLS // len(reading.table) + 1
        batches = [slice(start, start + step) for start in range(0, len(questions), step)]

        def parsed(batch: slice) -> Cells:
            text = pl.concat([each.marks for each in questions[batch]])
            return parse_cells(text, reading.options.no_answer)

        for batch, found in zip(batches, in_threads(parsed, batches), strict=True):
            for whole, part in zip(cells, found, strict=True):
                whole[batch] = part.reshape(-1, len(reading.table))
        width = max((np.size(each.full) for each in questions), default=1)
        full = np.array([np.broadcast_to(each.full, width) for each in questions], float)
        return cls(questions, cells, full.reshape(-1, width))

    def take(self, keep: Bools) -> "Matrix":
        if keep.all():
            return self
        questions = [self.questions[at] for at in np.flatnonzero(keep)]
        return Matrix(
            questions, Cells(self.cells.value[keep], self.cells.kind[keep]), self.full[keep]
        )

    def has(self, kind: Kind) -> Bools:
        """The questions that have a cell of this kind."""
        return np.asarray((self.cells.kind == kind).any(axis=1))

    def misses(self, total: pl.Series) -> Bools:
        """The rows whose marks do not add up to `total`."""
        return totals.disagreement(total, self.cells.marks(self.full), self.full)


def unstack(reading: Reading, matrix: Matrix, *fixes: Fix) -> pl.DataFrame:
    """The row, item and score of every filled cell, row by row."""
    questions = matrix.questions
    shares = checked_shares(
        reading, [each.heading for each in questions], matrix.cells, matrix.full, *fixes
    )
    filled = np.ascontiguousarray(~np.isnan(shares).T)
    row = np.arange(len(filled), dtype=np.uint32).repeat(filled.sum(1))

    def for_each_cell(by_question: Ints) -> Ints:
        return np.asarray(np.broadcast_to(by_question, filled.shape)[filled])

    if blanks := shares.size - len(row):
        reading.notes.append(f"Skipped {counted(blanks, 'cell')} with no answer.")
    items = [each.item for each in questions]
    named = pl.Series(items, dtype=pl.Enum(list(dict.fromkeys(items))))
    columns = {
        "row": row,
        "item": pl.Series(for_each_cell(named.to_physical().to_numpy())).cat.to(named.dtype),
        "score": shares.T[filled],
        "levels": matrix.cells.levels(matrix.full).T[filled],
    }
    nothing = pl.repeat(None, len(reading.table), dtype=pl.String, eager=True)
    for name in {name for each in questions for name in each.details}:
        stacked = pl.concat([each.details.get(name, nothing) for each in questions])
        columns[name] = stacked.gather(
            for_each_cell(np.arange(len(questions)) * len(reading.table)) + row
        )
    for each in questions:
        reading.uses.setdefault(each.heading, ITEM)
    return pl.DataFrame(columns)


def check_total(reading: Reading, matrix: Matrix, headings: Sequence[str]) -> None:
    """One of the totals must agree with the marks."""
    table = reading.table
    for heading in headings:
        if not matrix.misses(table.cells[heading]).any():
            reading.uses[heading] = TOTAL
            return
    for heading in headings[:1]:
        misses = matrix.misses(table.cells[heading])
        added = np.nansum(matrix.cells.marks(matrix.full)[:, misses.argmax()])
        fixes = [leave_out(heading, "If the marks are right, and the total counts something else")]
        if not reading.known:
            fixes[:0] = Fix("If a column is not an item", "ignore", ask="HEADING"), keys.GIVE_KEY
        first, last = (quoted(matrix.questions[at].heading) for at in (0, -1))
        cause = f"is not the total of the marks from {first} to {last}, which add up to {added:g}."
        table.refuse(pl.Series(misses), heading, cause, *fixes)
