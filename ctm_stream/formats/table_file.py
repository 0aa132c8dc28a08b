"""Reads a table from a file of any supported kind."""

import sys
from collections.abc import Collection
from pathlib import Path

import polars as pl

from ctm_stream.formats.table import Table


def read_table(path: Path | str, headings: Collection[str] = ()) -> Table:
    """The table in a file, or on standard input for "-". `headings` help to find its header."""
    data = sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes()
    separator = max(",;\t", key=data[: data.find(b"\n")].decode().count)
    cells = pl.read_csv(data, separator=separator, infer_schema=False)
    return Table(str(path), cells, pl.int_range(2, cells.height + 2, eager=True))
