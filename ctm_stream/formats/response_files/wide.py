"""The wide layout: a row for each learner and a column for each item."""

import re

import numpy as np
import polars as pl

from ctm_stream.formats.response_files.fields import read_context
from ctm_stream.formats.response_files.long import missing_column
from ctm_stream.formats.response_files.options import ReadOptions
from ctm_stream.formats.response_files.result import ResponseFile, assemble
from ctm_stream.formats.response_files.scores import parse_scores, read_scores
from ctm_stream.formats.tables.table import Table, counted, listed, quoted, to_numbers
from ctm_stream.formats.untidy import is_summary
from ctm_stream.messages import headings
from ctm_stream.messages.headings import heading_key
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.numerics.arrays import Floats, Ints

OUT_OF = re.compile(r"(.+?)\s+/(\d+(?:[.,]\d+)?)")
"""An item and its full marks: `Q. 1 /2.00`."""

_CONTEXT = ("learner", "time", "order", "cohort", "sitting", "attempt")
_NOT_ITEMS = frozenset(map(heading_key, headings.ABOUT_LEARNERS))
_TOTAL = re.compile(
    r"(total|overall|final|raw|scores?|grade|marks?|points|percent(age)?|sum|mean|average|avg)+"
)
_LONG = " If each row is one response, name the columns with --column item=HEADING and so on."
_ADVICE = " If the column is not an item, leave it out with --ignore." + _LONG
_BATCH_CELLS = 2_000_000


def read_wide(
    table: Table, fields: dict[str, str], options: ReadOptions, notes: list[str]
) -> ResponseFile:
    guessed = options.layout is None
    if guessed and "score" in fields and _lacks_only_items(table, fields):
        raise missing_column(table, "item")
    fields = {field: heading for field, heading in fields.items() if field in _CONTEXT}
    learner = fields.get("learner") or _unusual_learner(table, fields)
    summaries = is_summary(table, learner)
    if summaries.any():
        notes.append(f"Skipped {counted(int(summaries.sum()), 'summary row')}.")
        table = table.filter(~summaries)
        if not len(table):
            raise table.error("there are no responses, only totals.")
    if learner is None:
        notes.append("There is no learner column, so learners are numbered from 1.")
        names = table.places.cast(pl.String)
        everyone = pl.int_range(1, table.places[-1] + 1, eager=True)
    else:
        notes.append(f"Took learner from {quoted(learner)}, and an item from each column.")
        names = everyone = table.texts(learner, required=True)
    once = names.is_first_distinct()
    # Rows of one learner could be a long file with unusual headings, unless they are sittings.
    sittings = {"time", "sitting", "attempt"} & set(fields)
    context = pl.DataFrame({"learner": names, **read_context(table, fields, options, notes)})
    candidates = table.without([learner or "", *fields.values()])
    answers = _answers(candidates, options, notes)
    if learner and not once.all():
        if guessed and answers["item"].n_unique() < (3 if sittings else 5):
            table.refuse(~once, learner, f"is repeated. For a matrix, add --layout wide.{_LONG}")
        notes.append("Some learners have several rows. All of them count.")
    rows = context.gather(answers["row"]).hstack(answers.drop("row"))
    return assemble(rows, notes, wide=once.all() or not sittings, everyone=everyone.cast(pl.String))


def _lacks_only_items(table: Table, fields: dict[str, str]) -> bool:
    """Whether a score column holds a long file's scores, and not a matrix's totals."""
    if table.cells.width - len(fields) < 2:
        return True
    learner = fields.get("learner") or _unusual_learner(table, fields)
    return learner is not None and table.cells[learner].drop_nulls().is_duplicated().any()


def _unusual_learner(table: Table, fields: dict[str, str]) -> str | None:
    """The first column, if it has no heading or holds text and no score."""
    first = table.cells.to_series()
    if first.name in fields.values():
        return None
    scores, senseless = parse_scores(first, 1.0)
    nameless = table.typed.get(first.name) == ""
    return first.name if nameless or (senseless.any() and not scores.count()) else None


def _is_about_learner(values: pl.Series) -> bool:
    if _TOTAL.fullmatch(heading_key(values.name.split("/")[0])):
        # A maths test may well have an item called Mean.
        return "/" in values.name or not to_numbers(values).is_in([0.0, 1.0]).all()
    return heading_key(values.name) in _NOT_ITEMS


def _answers(table: Table, options: ReadOptions, notes: list[str]) -> pl.DataFrame:
    """The row, item and score of every filled cell, row by row."""
    left_out = [values.name for values in table.cells if _is_about_learner(values)]
    columns = table.without(left_out).cells.get_columns()
    items: dict[str, str] = {}
    found: list[tuple[Ints, Floats]] = []
    blanks, step = 0, max(1, _BATCH_CELLS // max(1, len(table)))
    # Many columns are read as one, since a matrix may have thousands of short ones.
    for batch in (columns[at : at + step] for at in range(0, len(columns), step)):
        names, tops = zip(*(_item(table, each.name, options) for each in batch), strict=True)
        read, senseless = parse_scores(pl.concat(batch), pl.Series(np.repeat(tops, len(table))))
        scores = read.to_numpy().reshape(len(batch), -1)
        unread = map(np.any, senseless.to_numpy().reshape(len(batch), -1))
        for values, name, top, score, bad in zip(batch, names, tops, scores, unread, strict=True):
            rows = np.flatnonzero(~np.isnan(score))
            if bad and not len(rows):
                left_out.append(values.name)
                continue
            _check_heading(table, values.name, name, items)
            if bad or (score < 0).any() or (score > 1).any():
                read_scores(table, values.name, top, _ADVICE)
            blanks += len(table) - len(rows)
            found.append((rows, score[rows]))
    if len(found) < (2 if left_out and options.layout is None else 1):
        raise table.error(
            f"too few columns hold scores, from 0 to 1 or true and false, among "
            f"{listed(table.cells.columns) or 'those left'}.{_LONG} For a matrix of one item, "
            "add --layout wide."
        )
    if left_out:
        notes.append(f"Left out {listed(left_out)}, as not items.")
    if blanks:
        notes.append(f"Skipped {counted(blanks, 'cell')} with no answer.")
    row, share = (np.concatenate(parts) for parts in zip(*found, strict=True))
    column = np.repeat(np.arange(len(found)), [len(rows) for rows, _ in found])
    order = np.argsort(row, kind="stable")
    item = pl.Series(list(items)).gather(column[order])
    return pl.DataFrame({"row": row[order], "item": item, "score": share[order]})


def _item(table: Table, heading: str, options: ReadOptions) -> tuple[str, float]:
    """A column's item, and its full marks."""
    heading = table.typed.get(heading, heading)
    marked = OUT_OF.fullmatch(heading)
    if marked and (top := float(marked[2].replace(",", "."))):
        return marked[1], top
    return heading, options.max_score or 1.0


def _check_heading(table: Table, heading: str, item: str, items: dict[str, str]) -> None:
    if not item:
        table.refuse(table.cells[heading].is_not_null(), heading, "has no heading above it.")
    if len(item) > MAX_TEXT:
        raise table.error(f"the heading {quoted(item)} is longer than {MAX_TEXT:,} characters.")
    if items.setdefault(item, heading) != heading:
        raise table.error(
            f"two columns are headed {quoted(item)}. The first row must name each item once."
        )
