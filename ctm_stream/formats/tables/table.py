"""A file's cells as text, each row with the line that it came from."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from ctm_stream.formats.tables.problems import FileError, Fix
from ctm_stream.messages.headings import heading_key
from ctm_stream.messages.limits import MAX_TEXT

NESTED = "{…}"
"""Stands for a JSON object, or another value that is not plain text or a number."""
_NO_NAME = ("NA", "NaN", "nan", "NULL", "null", "<NA>", "#N/A", "\\N")
"""What R, pandas, databases and spreadsheets write for a missing value."""
_NO_NUMBER = (*map(str.lower, _NO_NAME), "n/a", "none", "nat", ".", "-", "–", "—")


def quoted(text: str) -> str:
    """A user's text for a message: cut short, and with control characters spelt out."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(texts: Iterable[str], most: int = 12) -> str:
    """Several of a user's texts for a message."""
    shown = list(map(quoted, texts))
    return ", ".join(shown[:most]) + f" and {len(shown) - most:,} more" * (len(shown) > most)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def encode(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct texts in order of first appearance, and each row's index among them."""
    distinct = values.drop_nulls().unique(maintain_order=True)
    return distinct, values.cast(pl.Enum(distinct)).to_physical().cast(pl.UInt32)


def each_distinct(values: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`convert(values)`, for the price of converting each distinct value once."""
    distinct, codes = encode(values)
    return convert(distinct).gather(codes).alias(values.name)


def unless(drop: pl.Series, values: pl.Series) -> pl.Series:
    """`values`, but null where `drop` is true."""
    if not drop.any():
        return values
    return pl.select(pl.when(~drop).then(values)).to_series().alias(values.name)


def to_numbers(values: pl.Series) -> pl.Series:
    """Finite numbers, or null. A decimal comma, either minus sign and wide digits will do."""
    numbers = values.cast(pl.Float64, strict=False)
    if numbers.null_count() > values.null_count() and values.str.contains("[,−０-９]").any():
        plain = values.str.normalize("NFKC").str.replace_many([",", "−"], [".", "-"])
        numbers = plain.cast(pl.Float64, strict=False)
    return unless(~numbers.is_finite(), numbers)


def unread(values: pl.Series, read: pl.Series) -> pl.Series:
    """Where `read` is null, though the cell holds something other than a word for nothing."""
    failed = read.is_null() & values.is_not_null()
    if not failed.any():
        return failed
    short = failed & (values.str.len_bytes() <= max(map(len, _NO_NUMBER)))
    if short.any():
        failed &= ~unless(~short, values).str.to_lowercase().is_in(_NO_NUMBER).fill_null(False)
    return failed


@dataclass(frozen=True)
class Table:
    source: str
    """The file's name, for messages."""
    cells: pl.DataFrame
    """A String column under each heading, without outer spaces. An empty cell is null."""
    lines: pl.Series
    """Each row's line in the file, from 1."""
    places: pl.Series
    """Each row's place under the header, from 1. Rows of empty cells count, but are not kept."""
    unit: str = "line"
    """What `lines` counts: a workbook has rows."""
    typed: Mapping[str, str] = field(default_factory=dict)
    """For each column that was renamed, the heading that the file has: empty or repeated."""
    notes: tuple[str, ...] = ()
    known: bool = False
    """Whether it was made from a known kind of log, so that its headings are certain."""

    def __len__(self) -> int:
        return self.cells.height

    def find(self, *names: str) -> str | None:
        """The heading that matches the earliest of `names`, by `heading_key` unless exactly."""
        headings: dict[str, list[str]] = {}
        for heading in self.cells.columns:
            typed = self.typed.get(heading, heading)
            headings.setdefault(heading_key(typed) or heading, []).append(heading)
        for name in names:
            found = headings.get(heading_key(name) or name, [])
            if name in self.cells.columns and name not in self.typed.values():
                return name
            if len(found) > 1:
                raise self.error(f"{len(found)} columns are headed {quoted(name)}. Rename one.")
            if found:
                return found[0]
        return None

    def filter(self, keep: pl.Series) -> Self:
        if keep.all(ignore_nulls=False):
            return self
        return replace(
            self,
            cells=self.cells.filter(keep),
            lines=self.lines.filter(keep),
            places=self.places.filter(keep),
        )

    def without(self, headings: Iterable[str]) -> Self:
        dropped = set(headings)
        kept = [values for values in self.cells if values.name not in dropped]
        return replace(self, cells=pl.DataFrame(kept))

    def with_column(self, heading: str, values: pl.Series) -> Self:
        return replace(self, cells=self.cells.with_columns(values.alias(heading)))

    def error(self, cause: str, *fixes: Fix, row: int | None = None) -> FileError:
        place = "" if row is None else f", {self.unit} {self.lines[row]}"
        return FileError(self.source + place, cause, fixes, self.cells.columns)

    def refuse(self, bad: pl.Series, heading: str, cause: str, *fixes: Fix) -> None:
        """Raise for the first bad row, as "FILE, line N: 'VALUE' in column 'HEADING' CAUSE"."""
        if not bad.any():
            return
        rows = bad.arg_true()
        value = self.cells[heading][rows[0]]
        what = "the empty cell" if value is None else quoted(value)
        others = f" ({len(rows):,} {self.unit}s are like this.)" if len(rows) > 1 else ""
        raise self.error(f"{what} in column {quoted(heading)} {cause}{others}", *fixes, row=rows[0])

    def texts(self, heading: str, *, required: bool = False, longest: int = MAX_TEXT) -> pl.Series:
        """Ids or names, as typed. NA and NULL are ids where one is required, and else none."""
        values = self.cells[heading]
        if (values.str.len_bytes() > longest).any():
            too_long = values.str.len_chars() > longest
            self.refuse(too_long, heading, f"is longer than {longest:,} characters.")
        self.refuse(values == NESTED, heading, "must be plain text or a number.")
        if required:
            self.refuse(values.is_null(), heading, "must be filled in.")
            return values
        return unless(values.is_in(_NO_NAME), values)

    def ids(self, heading: str, *, required: bool = True) -> pl.Series:
        """As `texts`, but refuses numbers that a spreadsheet has rounded, as in 1.00235E+11."""
        values = self.texts(heading, required=required)
        cause = "is an id that a spreadsheet has rounded. Export it again, with the column as text."
        self.refuse(values.str.contains(r"^\d([.,]\d+)?E\+\d\d$"), heading, cause)
        return values

    def numbers(self, heading: str) -> pl.Series:
        """Finite numbers, null where there is none."""
        values = self.cells[heading]
        numbers = to_numbers(values)
        self.refuse(unread(values, numbers), heading, "is not a number.")
        return numbers
