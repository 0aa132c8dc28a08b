"""Several skills in one cell of a file."""

from contextlib import suppress

import msgspec
import polars as pl

from ctm_stream.formats.tables.table import Table, each_distinct
from ctm_stream.messages.limits import MAX_SKILLS, MAX_TEXT
from ctm_stream.model.skill_ids import skill_ids

SEPARATOR = "~~"

_decode_list = msgspec.json.Decoder(list[str | int]).decode


def split_skills(cell: str | None) -> tuple[str, ...]:
    """The ids of a cell's distinct skills, in order."""
    text = cell or ""
    names = text.split(SEPARATOR)
    if text.startswith(('["', "['")) or text == "[]":  # A list, as JSON and pandas write one.
        with suppress(msgspec.DecodeError):
            names = list(map(str, _decode_list(text if '"' in text else text.replace("'", '"'))))
    return skill_ids(filter(None, map(str.strip, names)))


def read_skills(table: Table, heading: str) -> pl.Series:
    """A column of cells for `split_skills`, checked against the limits."""
    cells = table.texts(heading, longest=MAX_SKILLS * (MAX_TEXT + len(SEPARATOR)))
    table.refuse(
        each_distinct(cells, lambda each: pl.Series(map(too_many, each), dtype=pl.Boolean)),
        heading,
        f"is past the limit of {MAX_SKILLS} skills, of {MAX_TEXT:,} characters each.",
    )
    return cells


def too_many(cell: str) -> bool:
    skills = split_skills(cell)
    return len(skills) > MAX_SKILLS or any(len(skill) > MAX_TEXT for skill in skills)
