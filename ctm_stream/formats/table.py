"""A file's cells as text, each row with the line that it came from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from ctm_stream.errors import InputError
from ctm_stream.formats.limits import MAX_TEXT

NO_VALUE = [
    "",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "none",
    "nat",
    "<na>",
    "\\n",
    ".",
    "-",
    "–",
    "—",
]
"""What statistics packages and spreadsheets write for a missing number, in lower case."""


def heading_key(heading: str) -> str:
    """A heading without its case, spaces and punctuation: `User ID` and `user_id` are one."""
    return "".join(filter(str.isalnum, heading.casefold()))


def quoted(text: object) -> str:
    """A user's text for a message: cut short, and with control characters spelt out."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def each_distinct(values: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`convert(values)`, for the price of converting each distinct value once."""
    distinct, codes = encode(values)
    return convert(distinct).gather(codes).alias(values.name)


def encode(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct texts in order of first appearance, and each row's index among them."""
    distinct = values.drop_nulls().unique(maintain_order=True)
    return distinct, values.cast(pl.Enum(distinct)).to_physical().cast(pl.UInt32)


@dataclass(frozen=True)
class Table:
    source: str
    """The file's name, for messages."""
    cells: pl.DataFrame
    """A String column under each heading. An empty cell is null."""
    lines: pl.Series
    """Each row's line in the file, from 1."""
    unit: str = "line"
    """What `lines` counts: a workbook has rows."""

    def __len__(self) -> int:
        return self.cells.height

    def find(self, *names: str) -> str | None:
        """The heading that matches the earliest of `names`, by `heading_key` unless exactly."""
        for name in names:
            if name in self.cells.columns:
                return name
            key = heading_key(name)
            found = [heading for heading in self.cells.columns if heading_key(heading) == key]
            if key and found:
                return found[0]
        return None

    def filter(self, keep: pl.Series) -> Self:
        if keep.all(ignore_nulls=False):
            return self
        return replace(self, cells=self.cells.filter(keep), lines=self.lines.filter(keep))

    def error(self, cause: str, row: int | None = None) -> InputError:
        place = "" if row is None else f", {self.unit} {self.lines[row]}"
        return InputError(f"{self.source}{place}: {cause}")

    def refuse(self, bad: pl.Series, heading: str, cause: str) -> None:
        """Raise for the first bad row, as "FILE, line N: 'VALUE' in column 'HEADING' CAUSE"."""
        if not bad.any():
            return
        rows = bad.arg_true()
        value = self.cells[heading][rows[0]]
        what = "the empty cell" if value is None else quoted(value)
        others = f" ({len(rows):,} {self.unit}s are like this.)" if len(rows) > 1 else ""
        raise self.error(f"{what} in column {quoted(heading)} {cause}{others}", rows[0])

    def texts(self, heading: str, *, required: bool = False) -> pl.Series:
        """A column of ids or names, as typed."""
        values = self.cells[heading]
        if required:
            self.refuse(values.is_null(), heading, "must be filled in.")
        if (values.str.len_bytes() > MAX_TEXT).any():
            too_long = values.str.len_chars() > MAX_TEXT
            self.refuse(too_long, heading, f"is longer than {MAX_TEXT:,} characters.")
        return values

    def numbers(self, heading: str) -> pl.Series:
        """A column of finite numbers, null where there is none."""
        values = self.cells[heading]
        numbers = to_numbers(values)
        self.refuse(numbers.is_null() & ~is_missing(values), heading, "is not a number.")
        return numbers


def is_missing(values: pl.Series) -> pl.Series:
    return each_distinct(values, lambda text: text.str.to_lowercase().is_in(NO_VALUE)).fill_null(
        True
    )


def to_numbers(values: pl.Series) -> pl.Series:
    """Finite numbers with a decimal point or comma; null for anything else."""
    numbers = values.cast(pl.Float64, strict=False)
    if numbers.null_count() > values.null_count():
        numbers = values.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def listed(headings: Iterable[str]) -> str:
    """Headings for a message."""
    shown = [quoted(heading) for heading in headings]
    return ", ".join(shown[:12]) + (f" and {len(shown) - 12:,} more" if len(shown) > 12 else "")
