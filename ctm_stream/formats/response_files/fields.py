"""Decides which column holds each field, and reads the fields that both layouts have."""

import polars as pl

from ctm_stream.errors import InputError
from ctm_stream.formats.response_files.options import ReadOptions
from ctm_stream.formats.tables.table import Table, listed, quoted, to_numbers, unless
from ctm_stream.formats.times import CLOCK, read_times
from ctm_stream.messages import headings


def named_heading(table: Table, name: str) -> str:
    """The column that the user named."""
    heading = table.find(name)
    if heading is None:
        raise table.error(f"there is no column {quoted(name)}, only {listed(table.cells.columns)}.")
    return heading


def named_fields(table: Table, options: ReadOptions) -> dict[str, str]:
    """The headings that the user gave to fields."""
    named = {}
    for given, name in options.columns.items():
        field = {"skill": "skills", "correct": "score"}.get(given, given.replace("-", "_"))
        if field not in headings.FIELDS:
            fields = ", ".join(headings.FIELDS)
            raise InputError(f"--column has no field {quoted(given)}. The fields are {fields}.")
        named[field] = named_heading(table, name)
    return named


def find_fields(table: Table, known: dict[str, str]) -> dict[str, str]:
    """`known`, and each other field's column among those that have a usual name."""
    fields = dict(known)
    for field, names in headings.FIELDS.items():
        if field not in fields:
            spare = table.without(fields.values())
            fallbacks = ("id", *headings.NAME) if field == "learner" else ()
            if heading := spare.find(*names, *fallbacks):
                fields[field] = heading
    return fields


def read_context(
    table: Table, fields: dict[str, str], options: ReadOptions, notes: list[str]
) -> dict[str, pl.Series]:
    """When and where each row was answered: its time, order, cohort, sitting and attempt."""
    context: dict[str, pl.Series] = {}
    for name in fields.keys() & {"cohort", "sitting"}:
        context[name] = table.texts(fields[name])
    if heading := fields.get("time"):
        dated = _with_dates(table, heading)
        context["time"], how = read_times(dated, heading, options.dates, options.timezone)
        notes += how
    if heading := fields.get("order"):
        context["order"] = table.numbers(heading)
        table.refuse(context["order"].is_null(), heading, "must be a number, to sort the rows by.")
    if heading := fields.get("attempt"):
        attempt = table.numbers(heading)
        table.refuse(
            ~attempt.is_between(1, 2**31) | (attempt != attempt.floor()),
            heading,
            "is not a whole number counted from 1. Correct it, or leave it out with --ignore.",
        )
        context["attempt"] = attempt.cast(pl.Int64)
    return context


def _with_dates(table: Table, heading: str) -> Table:
    """Put a column of dates in front of the times of day in another."""
    date = table.without([heading]).find("date")
    if date is None:
        return table
    # A workbook gives a time of day this date.
    clock = table.cells[heading].str.strip_prefix("1899-12-31 ")
    day = table.cells[date].str.strip_suffix(" 00:00:00")
    bare = (clock.str.contains(f"(?i)^{CLOCK}$") & clock.str.contains(":")).fill_null(False)
    table.refuse(
        (to_numbers(clock) < 1e8) & day.is_not_null(),
        heading,
        f"could be how long the answer took, beside column {quoted(date)}. "
        "Leave one of the two out with --ignore.",
    )
    joined = unless(~bare, day + " " + clock)
    return table.with_column(heading, joined.fill_null(clock).fill_null(day))
