"""Finds the header among a file's first rows, and names the columns under it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import median_high
from typing import NamedTuple

import polars as pl

from ctm_stream.formats.tables.problems import FileError
from ctm_stream.formats.tables.table import Table, counted
from ctm_stream.messages.headings import heading_key

SAMPLE_ROWS = 60
"""The header is looked for among this many rows that are not empty."""
MAX_COLUMNS = 50_000
MAX_CELLS = 400_000_000

_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")
_PATTERN = re.compile(r"(?s)\*|\^.*\$")  # Names that polars would take for patterns.
_UNNAMED = re.compile(r"Unnamed: \d+|__index_level_\d+__")  # pandas's names for its index


class Header(NamedTuple):
    row: int
    known: int
    """How many of its cells are headings that the reader expects."""


def check_size(source: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise FileError(
            source,
            f"{counted(rows, 'row')} by {counted(columns, 'column')} is past the limit "
            f"of {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Split the file, or delete "
            "columns that are not needed.",
        )


def extent(row: Sequence[str]) -> int:
    """How many cells a row has, up to the last that is filled."""
    return next((end for end in range(len(row), 0, -1) if row[end - 1].strip()), 0)


def find_header(rows: Sequence[Sequence[str]], keys: Collection[str]) -> Header:
    """The header among rows that are not empty: titles are narrower, and know fewer `keys`."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    usual_count = median_high(map(len, filled))
    usual_extent = median_high(map(extent, rows))

    def known(row: int) -> int:
        count = len({key for cell in filled[row] if (key := heading_key(cell)) in keys})
        # One such word beside numbers is more likely data: a learner called "student".
        return 0 if count == 1 and any(map(_NUMBER.fullmatch, filled[row])) else count

    candidates = [row for row in range(len(rows)) if 2 * len(filled[row]) > usual_count]
    best = max(candidates, key=lambda row: (known(row), extent(rows[row]) >= usual_extent, -row))
    return Header(best, known(best))


def build_table(
    source: str,
    header: Sequence[str],
    body: pl.DataFrame,
    lines: pl.Series,
    *,
    unit: str = "line",
    titles: int = 0,
    trim: bool = True,
) -> Table:
    """Name the columns, trim the cells, and drop empty rows and repeats of the header."""
    body = _trimmed(body) if trim else body
    columns: dict[str, pl.Series] = {}
    typed: dict[str, str] = {}
    for number, (cell, values) in enumerate(zip(header, body, strict=True), 1):
        heading = name = "" if _UNNAMED.fullmatch(cell) else cell.strip()
        if not heading and values.null_count() == len(values):
            continue
        while not name or name in columns or _PATTERN.fullmatch(name):
            name = f"{name} (column {number})".lstrip()
            typed[name] = heading
        columns[name] = values
    if not columns:
        raise FileError(source, "the file is empty.")
    cells = pl.DataFrame(columns)
    places = pl.int_range(1, cells.height + 1, dtype=pl.UInt32, eager=True)
    table = Table(source, cells, lines, places, unit, typed)
    if titles:
        table = replace(table, notes=(f"Skipped {counted(titles, unit)} above the header.",))
    return table.filter(~(_empty(cells) | _repeated_header(cells)))


def _trimmed(body: pl.DataFrame) -> pl.DataFrame:
    """Only the columns that need it are copied."""
    body.columns = list(map(str, range(body.width)))
    before, after = pl.all().str.len_bytes(), pl.all().str.strip_chars().str.len_bytes()
    needed = body.select(((after < before) | (before == 0)).any())
    untidy = pl.col([flag.name for flag in needed if flag[0]])
    return body.with_columns(untidy.str.strip_chars().replace("", None))


def _empty(cells: pl.DataFrame) -> pl.Series:
    return cells.select(pl.all_horizontal(pl.all().is_null())).to_series()


def _repeated_header(cells: pl.DataFrame) -> pl.Series:
    """Files that were joined end to end keep a header for each part."""
    same = pl.repeat(not all(map(_NUMBER.fullmatch, cells.columns)), cells.height, eager=True)
    for values in cells:
        same &= values.eq_missing(values.name) | values.eq_missing("\ufeff" + values.name)
        if not same.any():
            break
    return same
