"""Finds what hand-kept tables hold besides their data: totals, and one name typed in two ways."""

from dataclasses import replace

import polars as pl

from ctm_stream.formats.tables.table import Table, listed

_SUMMARY = (
    r"(?i)^((grand|overall|class|group|item) )?(totals?|sum|mean|average|avg)\.?:?$"
    r"|^(%|percent(age)?|number|total) (correct|right):?$"
    r"|^(points possible|max(imum)? (score|points|marks?)|maximum|out of|answer key):?$"
)


def is_summary(table: Table, heading: str | None) -> pl.Series:
    """Rows labelled Total, Average or the like: under `heading` or, if that is empty, anywhere."""
    if heading is None:
        return table.cells.to_series().str.contains(_SUMMARY).fill_null(False)
    labelled = table.cells[heading].str.contains(_SUMMARY)
    if labelled.has_nulls():
        others = table.cells.filter(labelled.is_null())
        found = others.select(pl.any_horizontal(pl.all().str.contains(_SUMMARY))).to_series()
        labelled.scatter(labelled.is_null().arg_true(), found)
    return labelled.fill_null(False)


def without_total(table: Table, heading: str | None) -> Table:
    """A list of items, without a last row that a spreadsheet added up."""
    if heading and len(table) > 1 and table.cells[heading][-1] in ("Total", "TOTAL", "Totals"):
        table = table.filter(table.places != table.places[-1])
        return replace(table, notes=(*table.notes, "Skipped the last row, as a total."))
    return table


def look_alikes(names: pl.Series) -> pl.Series:
    """The first few names that differ only in case, Unicode form or a final full stop."""
    typed = names.drop_nulls().unique(maintain_order=True)
    plain = typed.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    twins = plain.filter(plain.is_duplicated())
    return typed.filter(plain == twins[0]) if len(twins) else twins


def look_alike_notes(**kinds: pl.Series | list[str]) -> list[str]:
    """Ids are never merged, so point out those that may be meant as one."""
    return [
        f"{listed(twins)} look alike, but are separate {kind}."
        for kind, names in kinds.items()
        if len(twins := look_alikes(pl.Series(names, dtype=pl.String)))
    ]
