"""Recognises platforms' own exports, by the descriptions in exports.toml."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib.resources import files
from zoneinfo import available_timezones

import msgspec
import polars as pl
from msgspec import Struct

from ctm_stream.formats.response_files.export_questions import Questions, holds, replaced
from ctm_stream.formats.response_files.reading import IGNORED, LEFT_OUT, Reading
from ctm_stream.formats.skill_lists import SEPARATOR
from ctm_stream.formats.tables.table import Table, unless


class Column(Struct, forbid_unknown_fields=True):
    """The first column that meets every condition. Plain text in its place is a heading."""

    heading: str = ".*"
    """A pattern for the whole heading, in any letter case."""
    holds: str | None = None
    """A pattern that one of its cells has."""
    beside_total: int | None = None
    """Its place, counted from the total's."""
    before_total: int | None = None
    """Not one column, but all that come before this place, joined."""
    join: list[str] = []
    """Not one column, but these, joined."""


class Keep(Struct, forbid_unknown_fields=True):
    """The rows that count: those in which a field, which the file must have, holds a pattern."""

    field: str
    holds: str
    others: str
    """What the other rows are, for the summary."""


class Export(Struct, forbid_unknown_fields=True):
    name: str
    needs: list[str | Column] = []
    """Columns by which it is recognised, besides its total and its questions."""
    refuse: str | None = None
    """Why it cannot be read, and what to bring instead."""
    total: Column | None = None
    fields: dict[str, list[str | Column]] = {}
    """Each row takes a field from the first of these that it has filled in."""
    replace: dict[str, dict[str, str]] = {}
    """For a field: patterns, and what to put in their place."""
    keep: Keep | None = None
    unused: list[str] = []
    """Columns whose headings would mislead."""
    zone: str | None = None
    """The column that names the times' zone."""
    row_for_each_skill: bool = False
    """Rows that share an id are one response with several skills."""
    first_tries: bool = False
    """Each score is of the first try, and a hint before that made it wrong."""
    questions: Questions | None = None
    """In a matrix, how to find each question's columns."""

    def find(self, table: Table, wanted: str | Column) -> list[str]:
        """The headings that `wanted` stands for, if the table has them."""
        columns = table.cells.columns
        if isinstance(wanted, str):
            return list(filter(None, [table.find(wanted)]))
        if wanted.join:
            return [heading for name in wanted.join for heading in self.find(table, name)]
        if offset := wanted.beside_total or wanted.before_total:
            place = columns.index(self.total_column(table) or columns[0]) + offset
            if wanted.before_total or not 0 <= place < len(columns):
                return columns[: max(place, 0)] if wanted.before_total else []
            columns = [columns[place]]
        pattern = re.compile(wanted.heading, re.IGNORECASE | re.DOTALL)
        named = (heading for heading in columns if pattern.fullmatch(heading))
        return next(([each] for each in named if holds(table.cells[each], wanted.holds)), [])

    def total_column(self, table: Table) -> str | None:
        return next(iter(self.find(table, self.total)), None) if self.total else None

    def fits(self, table: Table) -> bool:
        return (
            (self.questions is None or any(self.questions.matches(table)))
            and (self.total is None or bool(self.needs) or bool(self.total_column(table)))
            and all(self.find(table, wanted) for wanted in self.needs)
            and (self.keep is None or bool(self.choices(table, self.keep.field)))
        )

    def choices(self, table: Table, field: str) -> list[list[str]]:
        """The columns that the table has for a field, likeliest first."""
        return [found for each in self.fields.get(field, ()) if (found := self.find(table, each))]


@cache
def known_exports() -> list[Export]:
    text = files(__package__).joinpath("exports.toml").read_bytes()
    return msgspec.toml.decode(text, type=dict[str, list[Export]])["export"]


def known_headings() -> Iterator[str]:
    """Headings that help to find the header of these exports."""
    for export in known_exports():
        for wanted in export.needs, *export.fields.values():
            yield from (each for each in wanted if isinstance(each, str))


def recognise(table: Table) -> Export | None:
    return next((export for export in known_exports() if export.fits(table)), None)


def apply(export: Export, reading: Reading, named: dict[str, list[str]]) -> None:
    """Give the fields their columns. Those that the user `named` override the export's."""
    if export.refuse:
        raise reading.table.error(f"this is {export.name}. {export.refuse}")
    reading.known, reading.first_tries = True, export.first_tries
    reading.notes.append(f"Recognised {export.name}.")
    if keep := export.keep:
        heading = export.choices(reading.table, keep.field)[0][0]
        kept = reading.table.cells[heading].str.contains(keep.holds).fill_null(False)
        reading.skip(~kept, "row", f" {keep.others}")
    for heading in filter(None, map(reading.table.find, export.unused)):
        if [heading] not in named.values():
            reading.uses.setdefault(heading, LEFT_OUT)
    table = reading.table
    for field in export.fields | named:
        choices = export.choices(table, field)
        usable = [found for found in choices if IGNORED not in map(reading.uses.get, found)]
        _take(export, reading, field, [named[field]] if field in named else usable)
    zone = table.find(export.zone) if export.zone else None
    if zone and reading.options.timezone == "UTC":
        zones = table.cells[zone].drop_nulls().unique().to_list()
        if len(zones) == 1 and zones[0] in available_timezones():
            reading.options = replace(reading.options, timezone=zones[0])
            reading.use(zone, "time")
    if export.row_for_each_skill and {"id", "learner", "item", "score"} <= reading.fields.keys():
        _merge_rows(reading)


def _take(export: Export, reading: Reading, field: str, choices: list[list[str]]) -> None:
    table, used, values = reading.table, list[list[str]](), None
    for found in choices:
        if field == "skills":  # DataShop repeats a heading for each of a step's skills.
            found = [*found, *(name for name, typed in table.typed.items() if typed in found)]
        cells = table.cells[found[0]] if len(found) == 1 else reading.joined(field, found)
        cells = replaced(
            unless(cells.is_in(("NA", "NULL")), cells), export.replace.get(field), field == "score"
        )
        merged = cells if values is None else values.fill_null(cells)
        if merged.count() > (0 if values is None else values.count()):
            used.append(found)
            values = merged
        elif (
            field == "learner" and len(found) == 1 and not cells.count()
        ):  # Such as "anonymous" throughout
            reading.uses.setdefault(found[0], LEFT_OUT)
    if values is not None:
        reading.take(field, *used[0], values=values)
        reading.named.add(field)
        for heading in (heading for found in used[1:] for heading in found):
            reading.use(heading, field)
    elif field == "score" and choices:
        raise table.error("there are no responses: every score is blank.")


def _merge_rows(reading: Reading) -> None:
    table, fields = reading.table, reading.fields
    rows = table.cells.select(**{name: fields[name] for name in ("id", "learner", "item", "score")})
    first = rows.select("id", "learner").to_struct().is_first_distinct()
    differs = rows.to_struct().is_first_distinct()
    table.refuse(~first & differs, fields["id"], "is also on an earlier row, with another answer.")
    reading.table = table.filter(first)
    if heading := fields.get("skills"):
        answers = rows.with_columns(skills=table.texts(heading)).group_by(
            "id", "learner", maintain_order=True
        )
        skills = answers.agg(pl.col("skills").drop_nulls())["skills"].list.join(SEPARATOR)
        reading.table = reading.table.with_column(heading, skills)
