"""Reads text that is separated by commas, semicolons, tabs or bars.

polars reads a regular file. It is silent about short rows and stray quotes, and knows no line
numbers, so any other file goes through the standard library's slower reader.
"""

import csv
import io
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from ctm_stream.errors import InputError
from ctm_stream.formats.tables.header import (
    SAMPLE_ROWS,
    build_table,
    check_size,
    extent,
    find_header,
)
from ctm_stream.formats.tables.problems import FileError
from ctm_stream.formats.tables.table import Table, counted

_SEPARATORS = "\t;,|"
_BATCH_CELLS = 500_000
_BLOCK_BYTES = 1 << 24


class _Row(NamedTuple):
    cells: list[str]
    line: int
    end: int
    """The byte after it."""


class _Start(NamedTuple):
    fit: tuple[int, bool, int]
    """How well the separator fits: the highest is chosen."""
    separator: str
    header: _Row
    titles: int


def read_delimited(source: str, data: bytes, keys: Collection[str]) -> Table:
    """`data` is UTF-8 whose every line ends in a line feed."""
    _, separator, header, titles = max(
        (_start(source, data, separator, keys) for separator in _SEPARATORS),
        key=lambda start: start.fit,
    )
    check_size(source, data.count(b"\n"), len(header.cells))
    regular = _regular(data, separator, header)
    body, lines = regular or _irregular(source, data, separator, header)
    blanks = ' \t\v\f"'.replace(separator, "").encode()
    tidy = regular and data.isascii() and all(data.find(code, header.end) < 0 for code in blanks)
    return build_table(source, header.cells, body, lines, titles=titles, trim=not tidy)


def _rows(source: str, data: bytes, separator: str, start: int = 0) -> Iterator[_Row]:
    stream = io.BytesIO(data)
    stream.seek(start)
    reader = csv.reader(
        map(bytes.decode, stream), delimiter=separator, skipinitialspace=True, strict=True
    )
    line = first = data.count(b"\n", 0, start) + 1
    try:
        for cells in reader:
            yield _Row(cells, line, stream.tell())
            line = first + reader.line_num
    except csv.Error as error:
        raise FileError(
            f"{source}, line {line}",
            f'a quotation mark (") is not closed where its cell ends, or '
            f'a cell is far too long ({error}). Inside a quoted cell, write the mark twice ("").',
        ) from None


def _start(source: str, data: bytes, separator: str, keys: Collection[str]) -> _Start:
    """Where the table starts, if this is its separator."""
    sample: list[_Row] = []
    with suppress(InputError):  # Quotes look broken under the wrong separator.
        filled = (row for row in _rows(source, data, separator) if extent(row.cells))
        for row in islice(filled, SAMPLE_ROWS):
            sample.append(row)
    if not sample:
        return _Start((-1, False, 0), separator, _Row([], 0, 0), 0)
    found = find_header([row.cells for row in sample], keys)
    header = sample[found.row]
    width = len(header.cells)
    agreeing = sum(len(row.cells) == width for row in sample[found.row :])
    return _Start((found.known, width > 1, agreeing), separator, header, found.row)


def _schema(header: _Row) -> dict[str, type[pl.String]]:
    return {str(column): pl.String for column in range(len(header.cells))}


def _regular(data: bytes, separator: str, header: _Row) -> tuple[pl.DataFrame, pl.Series] | None:
    """The rows and their lines, if each has the header's cells and every quote is in place."""
    quotes = data.find(b'"', header.end) >= 0
    if not header.cells or (quotes and not _quotes_in_place(data, separator, header.end)):
        return None
    before = data.count(b"\n", 0, header.end)
    try:
        body = pl.read_csv(
            data, has_header=False, separator=separator, skip_lines=before, schema=_schema(header)
        )
    except pl.exceptions.PolarsError:
        return None
    lines = pl.int_range(before + 1, before + 1 + body.height, dtype=pl.UInt32, eager=True)
    if data.count(b"\n", header.end) > body.height:
        breaks = _occurrences(body, "\n")
        lines = lines + breaks.cum_sum() - breaks
    if data.find(b"\n\n", header.end - 1) >= 0:
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        written = ~lines.is_in(np.flatnonzero(np.diff(ends) == 1) + 2)
        body, lines = body.filter(written), lines.filter(written)
    inside = _occurrences(body, separator).sum() if quotes else 0
    if data.count(separator.encode(), header.end) - inside != body.height * (body.width - 1):
        return None
    return body, lines


def _occurrences(body: pl.DataFrame, text: str) -> pl.Series:
    """How often each row's cells hold `text`."""
    total = pl.zeros(body.height, pl.UInt32, eager=True)
    for values in body:
        if values.str.contains(text, literal=True).any():
            total += values.str.count_matches(text, literal=True).fill_null(0)
    return total


def _quotes_in_place(data: bytes, separator: str, start: int) -> bool:
    """Whether quotes pair up, each pair opening and closing at a cell's edge or another quote."""
    codes = np.frombuffer(data, np.uint8)
    is_edge = np.isin(np.arange(256), list(f'{separator}\n"'.encode()))
    inside = 0
    for block in range(start, len(codes), _BLOCK_BYTES):
        quotes = block + np.flatnonzero(codes[block : block + _BLOCK_BYTES] == ord('"'))
        outer = np.concatenate([quotes[inside::2] - 1, quotes[1 - inside :: 2] + 1])
        if not is_edge[codes[outer]].all():
            return False
        inside = (inside + len(quotes)) % 2
    return not inside


def _irregular(
    source: str, data: bytes, separator: str, header: _Row
) -> tuple[pl.DataFrame, pl.Series]:
    width, needed = len(header.cells), extent(header.cells)
    schema = _schema(header)
    frames, lines = [pl.DataFrame(schema=schema)], [pl.Series(dtype=pl.UInt32)]
    rows = _rows(source, data, separator, header.end)
    while batch := list(islice(rows, _BATCH_CELLS // (width + 1))):
        kept = []
        for row in batch:
            if len(row.cells) != width:
                filled = extent(row.cells)
                if not filled:
                    continue
                if filled > width or len(row.cells) < needed:
                    raise _ragged(source, row, header, separator)
                row.cells[:] = (row.cells + [""] * width)[:width]
            kept.append(row)
        frames.append(pl.DataFrame([row.cells for row in kept], schema=schema, orient="row"))
        lines.append(pl.Series([row.line for row in kept], dtype=pl.UInt32))
    return pl.concat(frames), pl.concat(lines)


def _ragged(source: str, row: _Row, header: _Row, separator: str) -> InputError:
    fix = (
        f"Put quotation marks around a cell that holds {separator!r}."
        if len(row.cells) > len(header.cells)
        else f"Write {separator!r} for each empty cell, or delete the line if it is not data."
    )
    return FileError(
        f"{source}, line {row.line}",
        f"this row has {counted(len(row.cells), 'cell')}, but the "
        f"header on line {header.line} has {len(header.cells):,}. {fix}",
    )
