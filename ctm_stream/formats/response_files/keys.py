"""Marks raw answers against a key."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import polars as pl

from ctm_stream.formats.response_files.reading import Reading
from ctm_stream.formats.response_files.scores import is_code
from ctm_stream.formats.tables.files import Source, read_table
from ctm_stream.formats.tables.problems import Fix
from ctm_stream.formats.tables.table import each_distinct, listed, quoted, unless
from ctm_stream.messages import headings
from ctm_stream.messages.headings import heading_key
from ctm_stream.model.responses import option

Key: TypeAlias = dict[str, tuple[str, ...]]
"""Each item's right options."""

GIVE_KEY = Fix("To mark answers against a key", "answer_key", ask="FILE")
_BLANKS = ("NA", "N/A", "#N/A", "NaN", "NULL", ".", "-", "–", "—", "absent")
_EITHER = re.compile(r"~~|\|")
_RIGHT = (*headings.FIELDS["key"], "answer", "correct", "right", "solution")


def right_options(cell: str | Sequence[str]) -> tuple[str, ...]:
    """`A|B` accepts either."""
    parts = cell if isinstance(cell, list | tuple) else _EITHER.split(str(cell))
    return tuple(dict.fromkeys(filter(None, map(option, map(str, parts)))))


def read_key(source: Source, *, encoding: str = "utf-8", max_bytes: int | None = None) -> Key:
    """A file with the columns `item` and `key`, or with one row of options under the items."""
    table = read_table(source, (*headings.ITEM, *_RIGHT), encoding=encoding, max_bytes=max_bytes)
    item, right = table.find(*headings.ITEM, "id"), table.find(*_RIGHT)
    if right and not item and table.cells.width == 2:
        item = table.without([right]).cells.columns[0]
    if item and right and len(table):
        entries = list(zip(table.ids(item), table.texts(right), strict=True))
    elif len(table) == 1:
        entries = list(table.cells.row(0, named=True).items())
    else:
        raise table.error(
            "a key has the columns 'item' and 'key', or one row of right options under the "
            f"items' headings. This has {listed(table.cells.columns)}."
        )
    key: Key = {}
    for row, (name, cell) in enumerate(entries):
        if cell and key.setdefault(name, right_options(cell)) != right_options(cell):
            cause = f"item {quoted(name)} has another key above. Write A|B to accept either."
            raise table.error(cause, row=row)
    return key


def given_key(reading: Reading, items: Sequence[str]) -> Key:
    """The key that the user gave, under the file's own names for the items."""
    given = reading.options.answer_key
    if given is None:
        return {}
    if isinstance(given, Mapping):
        key = {str(item): right_options(cell) for item, cell in given.items()}
    else:
        key = read_key(given, encoding=reading.options.encoding)
    loosely = {heading_key(item): options for item, options in key.items()}
    found = {item: key.get(item) or loosely.get(heading_key(item)) for item in items}
    if not any(found.values()):
        raise reading.table.error(
            f"the key is for {listed(key) or 'no item'}, but this file has {listed(items)}. "
            "Name the items alike in both."
        )
    return {item: options for item, options in found.items() if options}


def choices(reading: Reading, answers: pl.Series) -> pl.Series:
    """The options that were chosen; null for no answer."""

    def spelt(distinct: pl.Series) -> pl.Series:
        blank = is_code(distinct, (*_BLANKS, *reading.options.no_answer))
        return unless(blank, pl.Series(map(option, distinct), dtype=pl.String))

    return each_distinct(answers, spelt)


def marked(reading: Reading, item: pl.Series, choice: pl.Series, key: Key) -> pl.Series:
    """The word "correct" or "incorrect" for each choice of an item."""
    right = pl.DataFrame(
        [(name, each.lower()) for name, options in key.items() for each in options],
        {"item": pl.String, "choice": pl.String},
        orient="row",
    ).unique()
    found = pl.DataFrame({"item": item, "choice": choice.str.to_lowercase()}).join(
        right.with_columns(verdict=pl.lit("correct")),
        on=["item", "choice"],
        how="left",
        maintain_order="left",
    )
    if choice.count() and not found["choice"].is_in(right["choice"].to_list()).any():
        raise reading.table.error(
            f"the key has options such as {quoted(right['choice'].sort()[0].upper())}, but the "
            f"answers are such as {quoted(choice.drop_nulls()[0])}. Write both in the same way."
        )
    reading.notes.append("Marked the answers against the key.")
    return unless(choice.is_null(), found["verdict"].fill_null("incorrect"))
