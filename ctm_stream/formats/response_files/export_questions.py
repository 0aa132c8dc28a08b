"""Finds each question's columns in a platform's matrix, as its description says."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np
import polars as pl
from msgspec import Struct

from ctm_stream.formats.response_files import keys
from ctm_stream.formats.response_files.matrix import Question
from ctm_stream.formats.response_files.reading import Reading, leave_out
from ctm_stream.formats.tables.problems import Fix
from ctm_stream.formats.tables.table import Table, each_distinct, quoted, to_numbers, unless
from ctm_stream.numerics.arrays import Floats

_LONGEST_NAME = 200
"""An item that is named by its wording keeps this much of it."""
_LONGEST_OPTION = 100
"""Longer answers are learners' own writing, which is not kept."""


def holds(values: pl.Series, pattern: str | None) -> bool:
    return pattern is None or values.str.contains(pattern).any()


def replaced(
    values: pl.Series, patterns: Mapping[str, str] | None, numbers: bool = False
) -> pl.Series:
    def convert(distinct: pl.Series) -> pl.Series:
        if numbers:  # A spreadsheet may have saved 3 as 3.0.
            distinct = (
                to_numbers(distinct).cast(pl.String).str.strip_suffix(".0").fill_null(distinct)
            )
        for pattern, text in (patterns or {}).items():
            distinct = distinct.str.replace_all(pattern, text)
        return distinct.replace("", None)

    return each_distinct(values, convert) if patterns else values


class Questions(Struct, forbid_unknown_fields=True):
    """Names in braces stand for the groups of `heading`, and `previous` for the heading before."""

    heading: str
    """A pattern for the heading of each question's marks. A group `full` gives its full marks."""
    item: str = ""
    holds: str | None = None
    beside: dict[Literal["choice", "key", "max_score", "remark", "item"], str] = {}
    """The headings of its other columns.

    A `remark` is a mark given by hand, which overrides. An `item` is the question that each learner
    got, which is added to the item above.
    """
    marks_in_next: bool = False
    """The marks are in the next column, whose heading is their full marks."""
    full_in_cell: bool = False
    """A mark is written as "1.00 / 2"."""

    def matches(self, table: Table) -> Iterator[tuple[int, dict[str, str]]]:
        """The place of each question's marks, and the parts of its heading."""
        typed = [table.typed.get(heading, heading) for heading in table.cells.columns]
        pattern = re.compile(self.heading, re.IGNORECASE | re.DOTALL)
        for place, found in enumerate(map(pattern.fullmatch, typed)):
            if found and self.marks_in_next:
                if to_numbers(pl.Series(typed[place + 1 : place + 2], dtype=pl.String)).count():
                    yield place + 1, found.groupdict() | {"full": typed[place + 1]}
            elif found and holds(table.cells.to_series(place), self.holds):
                yield place, found.groupdict() | {"previous": typed[place - 1]}

    def read(self, reading: Reading, replace: Mapping[str, str] | None) -> list[Question]:
        """The questions that carry marks."""
        table, seen, questions = reading.table, Counter[str](), []
        places: dict[str, list[int]] = {}
        for place, heading in enumerate(table.cells.columns):
            places.setdefault(table.typed.get(heading, heading).casefold(), []).append(place)
        for place, parts in self.matches(table):
            item = self.item.format_map(parts)[:_LONGEST_NAME] or "Untitled"
            seen[item] += 1
            columns = {"marks": table.cells.columns[place]}
            for name, heading in self.beside.items():
                # A heading may be repeated for each question, in front of its marks.
                if found := places.get(heading.format_map(parts).casefold()):
                    columns[name] = table.cells.columns[found[max(bisect(found, place) - 1, 0)]]
            item += f" ({seen[item]})" * (seen[item] > 1)
            questions.append(self._question(reading, item, columns, parts.get("full"), replace))
        if not any(questions):
            raise table.error(
                "no question in it carries marks. Give them points, and export it again."
            )
        reading.named.add("max_score")
        return list(filter(None, questions))

    def _question(
        self,
        reading: Reading,
        item: str,
        columns: dict[str, str],
        stated: str | None,
        replace: Mapping[str, str] | None,
    ) -> Question | None:
        table, heading = reading.table, columns.pop("marks")
        marks = replaced(table.cells[heading], replace)
        if "remark" in columns:
            marks = replaced(table.cells[columns["remark"]], replace).fill_null(marks)
        full: float | Floats
        if self.full_in_cell:
            full = to_numbers(marks.str.extract(r"/ ?(.*)")).to_numpy()
            marks = marks.str.replace(r" ?/.*", "").replace("--", None)
        elif "max_score" in columns:
            full = table.numbers(columns["max_score"]).to_numpy()
        else:
            full = to_numbers(pl.Series([stated]))[0] if stated else _full_marks(reading, heading)
        if not np.any(full > 0):
            return None
        details = {}
        if "choice" in columns:
            answers = table.cells[columns["choice"]]
            # Platforms give 0 to a question that was left blank, but that is no wrong answer.
            marks = unless((answers.is_null() & (to_numbers(marks) == 0)).fill_null(False), marks)
            if (answers.str.len_chars() > _LONGEST_OPTION).any():
                del columns["choice"]
            elif columns["choice"] not in reading.uses:
                details["choice"] = keys.choices(reading, answers)
        if "key" in columns:
            details["key"] = table.texts(columns["key"])
        if "item" in columns:
            own = table.cells[columns["item"]]
            own = item + " / " + own if self.item else own
            details["item"] = own.str.head(_LONGEST_NAME).fill_null(item)
        for use, each in columns.items():
            reading.uses.setdefault(each, use)
        return Question(item, heading, marks, full, details)


def _full_marks(reading: Reading, heading: str) -> float:
    """Where the export does not say: a question marked all or nothing shows its full marks."""
    marks = to_numbers(reading.table.cells[heading]).drop_nulls()
    given = marks.filter(marks > 0).unique().to_list()
    if reading.options.max_score or len(given) <= 1 or heading in reading.uses:
        return reading.options.max_score or max(given, default=float(len(marks) > 0))
    typed = reading.table.typed.get(heading, heading)
    raise reading.table.error(
        f"column {quoted(heading)} has partial marks, and the export does not say what "
        f"full marks are. Add them to its heading, as in {quoted(typed + ' /5')}.",
        Fix("If every question is marked out of N", "max_score", ask="N"),
        leave_out(heading, "To leave the question out"),
    )
