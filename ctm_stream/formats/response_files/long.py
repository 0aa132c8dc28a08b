"""The long layout: a row for each response."""

import numpy as np
import polars as pl

from ctm_stream.formats.response_files import doubts, keys
from ctm_stream.formats.response_files.effort import read_effort
from ctm_stream.formats.response_files.fields import (
    find_fields,
    is_positional,
    read_context,
    read_learners,
)
from ctm_stream.formats.response_files.reading import Reading, name_column
from ctm_stream.formats.response_files.result import ResponseFile, assemble
from ctm_stream.formats.response_files.scores import Cells, Kind, checked_shares, parse_cells
from ctm_stream.formats.skill_lists import SEPARATOR, read_skills
from ctm_stream.formats.tables.problems import FileError, Fix
from ctm_stream.formats.tables.table import counted, each_distinct, listed, quoted
from ctm_stream.formats.untidy import is_summary
from ctm_stream.messages import headings
from ctm_stream.messages.headings import heading_key
from ctm_stream.numerics.arrays import Floats

_LONG_FIELDS = [field for field in headings.FIELDS if field not in ("learner", "quiz", "version")]


def missing_column(reading: Reading, field: str) -> FileError:
    fixes = [name_column(field, None, "If it has an unusual heading")]
    if field == "learner":
        fixes.append(Fix("If this is one learner's log", "learner", ask="NAME"))
    if field == "item" and reading.table.find(*headings.SKILLS):
        fixes.insert(0, Fix("If the log has skills and no items", "skill_as_item"))
    if field == "score" and reading.table.find(*headings.ANSWER):
        fixes.append(keys.GIVE_KEY)
    columns = listed(reading.table.cells.columns)
    return reading.table.error(f"there is no {field} column among {columns}.", *fixes)


def read_long(reading: Reading) -> ResponseFile:
    fields, options = reading.fields, reading.options
    _find_columns(reading)
    cells = reading.table.cells
    unfinished = cells[fields.get("learner", fields["item"])].is_null()
    if (unfinished := unfinished | cells[fields["item"]].is_null()).any():
        reading.skip(unfinished & is_summary(reading.table, fields.get("learner")), "summary row")
    table = reading.table
    if "learner" in fields or options.learner:
        rows = {"learner": read_learners(reading)}
    else:
        reading.notes.append("The log names no learner, so it is learner 1's.")
        rows = {"learner": pl.repeat("1", len(table), eager=True)}
    rows["item"] = table.ids(fields["item"])
    _find_quiz(reading, rows["item"])
    if "choice" in fields:
        rows["choice"] = keys.choices(reading, table.texts(fields["choice"]))
    if "key" in fields:
        rows["key"] = table.texts(fields["key"])
    rows |= _scores(reading, rows) if "score" in fields else _marked(reading, rows)
    if "skills" in fields:
        rows["skills"] = _skills(reading)
    optional = (name for name in ("id", "family") if name in fields)
    rows |= {name: table.ids(fields[name], required=False) for name in optional}
    if fields["item"] == fields.get("skills") and not reading.known:
        # The same skill twice running is two questions, and not a retry of one.
        rows["attempt"] = pl.repeat(1, len(table), dtype=pl.Int64, eager=True)
    frame = pl.DataFrame(rows | read_context(reading) | read_effort(reading, rows["score"]))
    if not reading.known:
        for check in doubts.check_learners, doubts.check_ids, doubts.check_tests:
            check(reading, frame)
    doubts.check_order(reading, frame)
    doubts.check_skills(reading, frame)
    if blanks := frame["score"].null_count():
        reading.notes.append(f"Skipped {counted(blanks, 'row')} with no answer.")
    return assemble(reading, frame.drop_nulls("score"))


def _find_columns(reading: Reading) -> None:
    fields, options = reading.fields, reading.options
    marking = options.answer_key is not None or "key" in fields
    if (marking or reading.spare().find(*headings.FIELDS["key"])) and "choice" not in fields:
        find_fields(reading, ["choice"])
        answer = reading.spare().find(*headings.ANSWER)
        if answer and "choice" not in fields:
            reading.take("choice", answer)
    # A key that the user gives marks the answers anew, whatever marks the file has.
    marking = marking and "choice" in fields
    find_fields(reading, (field for field in _LONG_FIELDS if not (marking and field == "score")))
    if options.skill_as_item and "skills" in fields and "item" not in fields:
        reading.take("item", fields["skills"])
    elif "skills" not in fields and reading.table.find(*headings.SKILLS) == fields.get("item", ""):
        reading.take("skills", fields["item"])
    if "learner" not in fields and not options.learner and not reading.known:
        raise missing_column(reading, "learner")
    if "item" not in fields:
        raise missing_column(reading, "item")
    if "score" not in fields and not (marking or {"choice", "key"} <= fields.keys()):
        raise missing_column(reading, "score")


def _find_quiz(reading: Reading, items: pl.Series) -> None:
    """A quiz column counts where each quiz numbers its items from 1. Other ids need no help."""
    heading = reading.spare().find(*headings.FIELDS["quiz"])
    if heading and "quiz" not in reading.fields:
        pairs = pl.DataFrame({"quiz": reading.table.cells[heading], "item": items}).unique()
        if all(map(is_positional, pairs.group_by("quiz").agg("item")["item"].to_list())):
            reading.take("quiz", heading)


def _marked(reading: Reading, rows: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Scores from the user's key, or else from each row's own."""
    table, item = reading.table, rows["item"]
    key = keys.given_key(reading, item.unique(maintain_order=True).to_list())
    right = item.replace_strict(
        {name: "|".join(options) for name, options in key.items()},
        default=rows.get("key"),
        return_dtype=pl.String,
    )
    table.refuse(
        right.is_null() & rows["choice"].is_not_null(), reading.fields["item"], "has no key."
    )
    by_cell = {cell: keys.right_options(cell) for cell in right.drop_nulls().unique()}
    cells = parse_cells(keys.marked(reading, right, rows["choice"], by_cell))
    return {"key": right, **_columns(cells.value, cells, np.ones(1))}


def _scores(reading: Reading, rows: dict[str, pl.Series]) -> dict[str, pl.Series]:
    doubts.check_answers(reading)
    heading = reading.fields["score"]
    cells = parse_cells(reading.table.cells[heading], reading.options.no_answer)
    full = _full_marks(reading, cells)
    fixes = [Fix("If every mark is out of N", "max_score", ask="N")]
    if reading.spare().cells.width:
        fixes.insert(0, name_column("max_score", None, "If a column has each row's full marks"))
    if heading_key(heading) in headings.ANSWER:
        fixes.append(keys.GIVE_KEY)
    shares = _shares(reading, heading, cells, full, *fixes)
    # As over HTTP, each response may have either `score` or `correct`.
    verdict = reading.spare().find("correct")
    if verdict and heading_key(heading) == "score" and np.isnan(shares).any():
        reading.use(verdict, "score")
        verdicts = parse_cells(reading.table.cells[verdict], reading.options.no_answer)
        shares = np.where(np.isnan(shares), _shares(reading, verdict, verdicts, np.ones(1)), shares)
    return _columns(shares, cells, full)


def _shares(reading: Reading, heading: str, cells: Cells, full: Floats, *fixes: Fix) -> Floats:
    one_column = Cells(cells.value[None], cells.kind[None])
    return np.asarray(checked_shares(reading, [heading], one_column, full, *fixes)[0])


def _columns(shares: Floats, cells: Cells, full: Floats) -> dict[str, pl.Series]:
    return {"score": pl.Series(shares, nan_to_null=True), "levels": pl.Series(cells.levels(full))}


def _full_marks(reading: Reading, cells: Cells) -> Floats:
    table, heading, top = reading.table, reading.fields["score"], reading.fields.get("max_score")
    is_verdict = heading_key(heading) in map(heading_key, headings.CORRECT)
    if top is None or reading.options.max_score or (is_verdict and not (cells.value > 1).any()):
        if top:
            del reading.uses[top]
        return np.full(1, reading.options.max_score or 1.0)
    full, is_mark = table.numbers(top).to_numpy(), cells.kind == Kind.NUMBER
    if reading.known:
        return full
    table.refuse(pl.Series(is_mark & ~(full > 0)), top, "must be full marks for the item, above 0.")
    if "max_score" not in reading.named and not (cells.value > 1).any():
        table.refuse(
            pl.Series(is_mark & (cells.value > 0) & (full > 1)),
            heading,
            f"could be marks or a share of {quoted(top)}.",
            name_column("max_score", top, "For marks"),
            Fix("For shares", "max_score", "1"),
        )
    return full


def _skills(reading: Reading) -> pl.Series:
    table, heading = reading.table, reading.fields["skills"]
    cells = table.cells[heading]
    single = reading.spare().find("skill")
    if single and heading_key(heading) == "skills" and "skills" not in reading.named:
        reading.use(single, "skills")  # As over HTTP, `skill` adds to `skills`.
        parts = read_skills(table, heading), table.texts(single)
        cells = pl.select(pl.concat_str(parts, separator=SEPARATOR, ignore_nulls=True)).to_series()
    if gap := reading.options.skill_separator:
        cells = each_distinct(
            cells, lambda each: each.str.replace_all(gap, SEPARATOR, literal=True)
        )
    return read_skills(table.with_column(heading, cells), heading)
