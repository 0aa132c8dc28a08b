"""Reads the hints that each answer used, and the time that it took."""

import re

import polars as pl

from ctm_stream.formats.response_files.reading import Reading, leave_out
from ctm_stream.formats.tables.table import to_numbers, unless
from ctm_stream.messages.limits import MAX_DURATION

_IN_MILLISECONDS = re.compile(r"(?i)(?<![a-z])ms(?![a-z])|(?-i:Ms$)|milli|^review_duration$")


def read_effort(reading: Reading, score: pl.Series) -> dict[str, pl.Series]:
    """The columns `hints` and `seconds`, where the file has them."""
    found = {}
    if heading := reading.fields.get("hints"):
        hints = _amounts(reading, heading, "hints", whole=True).cast(pl.Int64)
        # Where the score is of the first try, the hints on a right answer came after it.
        found["hints"] = unless(score >= 1, hints) if reading.first_tries else hints
    if heading := reading.fields.get("seconds"):
        per_second = 1000 if _IN_MILLISECONDS.search(heading) else 1
        found["seconds"] = _amounts(reading, heading, "seconds", whole=False) / per_second
    return found


def _amounts(reading: Reading, heading: str, unit: str, *, whole: bool) -> pl.Series:
    """In a platform's export, anything but an amount means that none was measured."""
    table = reading.table
    amounts = to_numbers(table.cells[heading]) if reading.known else table.numbers(heading)
    odd = ~amounts.is_between(0, MAX_DURATION) | ((amounts != amounts.floor()) & whole)
    if not reading.known:
        fix = leave_out(heading, f"If the column does not count {unit}")
        table.refuse(odd, heading, f"is not a number of {unit}, from 0 up.", fix)
    return unless(odd, amounts)
