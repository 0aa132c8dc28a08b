"""Reads a column of times."""

import polars as pl

from ctm_stream.formats.table import Table, to_numbers


def read_times(table: Table, heading: str) -> pl.Series:
    """Unix seconds, null where untimed."""
    values = table.cells[heading]
    seconds = to_numbers(values)
    if seconds.null_count() > values.null_count():
        seconds = values.str.to_datetime(time_zone="UTC").dt.epoch("us") / 1e6
    return seconds
