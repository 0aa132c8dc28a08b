"""A file while it is being read: what each column is used for, and what was skipped."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from ctm_stream.formats.response_files.options import ReadOptions
from ctm_stream.formats.tables.problems import Fix
from ctm_stream.formats.tables.table import Table, counted, listed, quoted

LEFT_OUT = "left out"
IGNORED = "ignored"
ITEM = "marks"
TOTAL = "total"
_SENTENCES = {
    ITEM: "Took the items from {}.",
    TOTAL: "The marks add up to {}.",
    LEFT_OUT: "Left out {}.",
}
_MOST_LISTED = 60


@dataclass
class Reading:
    table: Table
    options: ReadOptions
    notes: list[str]
    fields: dict[str, str] = field(default_factory=dict)
    """The column of each field that has been found."""
    uses: dict[str, str] = field(default_factory=dict)
    """What each column that is spoken for is used as."""
    named: set[str] = field(default_factory=set)
    """The fields that the user or a known export names, which are never in doubt."""
    known: bool = False
    """Whether the file is a known export."""
    first_tries: bool = False
    """Whether each score is of the first try, and a hint before that made it wrong."""

    def spare(self) -> Table:
        """The columns that are not spoken for."""
        return self.table.without(self.uses)

    def heading(self, name: str) -> str:
        """The column that the user means by `name`."""
        if heading := self.table.find(name):
            return heading
        headings = listed(self.table.cells.columns)
        raise self.table.error(f"there is no column {quoted(name)}, only {headings}.")

    def use(self, heading: str, use: str) -> None:
        before = self.uses.setdefault(heading, use)
        if before not in (use, IGNORED):
            self.uses[heading] = f"{before} and {use}"

    def take(self, name: str, *headings: str, values: pl.Series | None = None) -> None:
        """Give a field its columns. Several are joined, unless `values` was made from them."""
        if values is None and len(headings) > 1:
            values = self.joined(name, headings)
        self.fields[name] = " + ".join(headings)
        if values is not None:
            self.table = self.table.with_column(self.fields[name], values)
        for heading in {*headings, self.fields[name]}:
            self.use(heading, name)

    def joined(self, name: str, headings: Sequence[str]) -> pl.Series:
        """Several columns as one value of the field `name`."""
        gap = {"learner": " ", "time": " ", "skills": "~~"}.get(name, " / ")
        parts = pl.concat_str(map(self.table.texts, headings), separator=gap, ignore_nulls=True)
        return pl.select(parts.replace("", None)).to_series()

    def skip(self, rows: pl.Series, thing: str, why: str = "") -> None:
        """Drop some rows, and say so."""
        rows = rows.fill_null(False)
        if count := int(rows.sum()):
            self.notes.append(f"Skipped {counted(count, thing)}{why}.")
            self.table = self.table.filter(~rows)
        if not len(self.table):
            raise self.table.error(f"there are no responses, only {counted(count, thing)}{why}.")


def leave_out(heading: str, when: str) -> Fix:
    return Fix(when, "ignore", heading)


def name_column(name: str, heading: str | None, when: str) -> Fix:
    return Fix(when, "column", f"{name}={heading or ''}", "" if heading else "HEADING")


def describe(columns: dict[str, str]) -> list[str]:
    """Sentences that account for every column."""
    by_use: dict[str, list[str]] = {}
    for heading, use in columns.items():
        by_use.setdefault(use, []).append(heading)
    sentences = [
        sentence.format(listed(by_use.pop(use), _MOST_LISTED))
        for use, sentence in _SENTENCES.items()
        if use in by_use
    ]
    taken = "; ".join(f"{use} from {listed(each, _MOST_LISTED)}" for use, each in by_use.items())
    return [f"Took {taken}."] * bool(taken) + sentences
