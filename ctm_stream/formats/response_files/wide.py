"""The wide layout: a row for each learner and a column for each item."""

import numpy as np
import polars as pl

from ctm_stream.formats.response_files import doubts, item_columns, keys, label_rows
from ctm_stream.formats.response_files.fields import (
    RELATIVE_SECONDS,
    find_fields,
    is_id,
    is_name,
    is_positional,
    read_context,
    read_learners,
)
from ctm_stream.formats.response_files.long import missing_column
from ctm_stream.formats.response_files.matrix import Matrix, Question, check_total, unstack
from ctm_stream.formats.response_files.reading import IGNORED, Reading, name_column
from ctm_stream.formats.response_files.result import ResponseFile, assemble
from ctm_stream.formats.response_files.scores import Kind, parse_cells
from ctm_stream.formats.tables.problems import Fix
from ctm_stream.messages import headings
from ctm_stream.messages.headings import heading_key

_SITTINGS = {"time", "sitting", "attempt", "quiz"}
_ROW_FIELDS = {"learner", "order", "cohort", "version", *_SITTINGS}
_ABOVE_FULL_MARKS = (
    Fix("If all items with no heading such as 'q1 /4' are out of one N", "max_score", ask="N"),
    keys.GIVE_KEY,
    Fix("If a column is not an item", "ignore", ask="HEADING"),
    name_column("learner", None, "If it names the learners"),
)
_QUESTION = r"(?i)^(q|question|item)[ .#_-]*\d+[a-z]?$"
_DAY_SECONDS = 86_400
_FEWEST_ITEMS = 3
"""With fewer, and several rows for a learner, the file is more likely long."""


def read_wide(reading: Reading) -> ResponseFile:
    """A matrix that is no known export."""
    find_fields(reading, ("time", "order", "cohort", "sitting", "attempt"))
    if is_positional(item_columns.numbered(reading.spare().cells.columns)):
        find_fields(reading, ["quiz"])
    _find_unusual_learner(reading)
    if reading.options.layout is None and _lacks_only_items(reading):
        raise missing_column(reading, "item")
    if others := reading.fields.keys() - _ROW_FIELDS:
        cause = f"this is read as a matrix, which has no {min(others)} column."
        raise reading.table.error(cause, item_columns.NAME_ITEM)
    key, full_marks = label_rows.take_key(reading), label_rows.take_full_marks(reading)
    label_rows.skip_summaries(reading)
    _check_direction(reading)
    matrix, totals = item_columns.find_items(reading, key, full_marks)
    context = _context(reading, len(matrix.questions))
    answers = unstack(reading, matrix, *_ABOVE_FULL_MARKS)
    check_total(reading, matrix, totals)
    del matrix  # Memory is at its peak in the next step.
    return _assembled(reading, context, answers)


def read_export(reading: Reading, questions: list[Question], total: str | None) -> ResponseFile:
    """A matrix whose description says which columns are its items."""
    everything = Matrix.parse(reading, questions)
    kept = [reading.uses.get(each.heading) != IGNORED for each in questions]
    context = _context(reading, len(questions))
    answers = unstack(reading, everything.take(np.array(kept)))
    if total and total not in reading.uses:
        check_total(reading, everything, [total])
    return _assembled(reading, context, answers)


def _context(reading: Reading, items: int) -> pl.DataFrame:
    """Each row's learner, time and so on. A learner's rows must be different sittings."""
    context = pl.DataFrame({"learner": read_learners(reading), **read_context(reading)})
    again = ~context["learner"].is_first_distinct()
    heading = reading.fields.get("learner")
    if heading is None or not again.any():
        return context
    doubts.check_order(reading, context)
    series = item_columns.numbered(reading.spare().cells.columns)
    is_matrix = items >= _FEWEST_ITEMS or series or reading.options.layout or reading.known
    if not is_matrix:
        wide = Fix("If each item has its own column", "layout", "wide")
        reading.table.refuse(again, heading, "is repeated.", item_columns.NAME_ITEM, wide)
    if "learner" not in reading.named and (again := _repeats(context, heading)).any():
        fixes = [
            name_column("sitting", None, "If a column names each sitting of one test"),
            name_column("quiz", None, "If a column names different quizzes"),
            name_column("learner", heading, "If the rows are one person's, and all count"),
        ]
        learners = context["learner"].n_unique()
        classes = "cohort" in context and context.n_unique(["learner", "cohort"]) > learners
        if not is_id(heading) or classes:
            joined = f"learner={heading.replace(' + ', '+')}+"
            fixes.insert(0, Fix("If they are namesakes", "column", joined, "HEADING"))
        # Rows under one id are one person's, unless each class numbers its own learners.
        if not is_id(heading) or classes or reading.spare().find(*headings.TESTS):
            cause = "is repeated, and nothing tells the rows apart."
            reading.table.refuse(again, heading, cause, *fixes)
    reading.notes.append("Some learners have several rows. All of them count.")
    return context


def _repeats(context: pl.DataFrame, heading: str) -> pl.Series:
    """The rows whose learner and sitting are an earlier row's. A name needs another day."""
    sittings = context.select("learner", *(_SITTINGS & set(context.columns)))
    if "time" in sittings and is_name(heading):
        time = pl.col("time")
        day = pl.when(time > RELATIVE_SECONDS).then(time // _DAY_SECONDS).otherwise(time)
        sittings = sittings.with_columns(time=day)
    return ~sittings.to_struct().is_first_distinct()


def _check_direction(reading: Reading) -> None:
    """Some sheets have a row for each question and a column for each learner."""
    heading = reading.fields.get("learner")
    if not heading or "learner" in reading.named or reading.options.layout:
        return
    are_questions = reading.table.cells[heading].str.contains(_QUESTION).all()
    if are_questions and not item_columns.numbered(reading.spare().cells.columns):
        raise reading.table.error(
            "the rows look like questions, and the columns like learners. Transpose the sheet, "
            "so that each learner has a row.",
            Fix("If the rows are learners", "layout", "wide"),
        )


def _assembled(reading: Reading, context: pl.DataFrame, answers: pl.DataFrame) -> ResponseFile:
    everyone = context["learner"]
    one_sitting = everyone.is_unique().all() or not _SITTINGS & reading.fields.keys()
    if "learner" not in reading.fields and not reading.options.learner:
        # A row of empty cells is still a learner.
        everyone = pl.int_range(1, reading.table.places[-1] + 1, eager=True).cast(pl.String)
    everyone = everyone.unique(maintain_order=True)
    context = context.cast({"learner": pl.Enum(everyone)})  # Codes are far quicker than text.
    answers.hstack(context.gather(answers.drop_in_place("row")), in_place=True)
    return assemble(reading, answers, wide=one_sitting, everyone=everyone)


def _find_unusual_learner(reading: Reading) -> None:
    """The first column, if it has no heading, or holds text and is not one of the items.

    It may come after columns such as the date and the class, if it differs on every row.
    """
    spare = reading.spare().cells.columns
    if "learner" in reading.fields or reading.options.learner or not spare:
        return
    first = reading.table.cells[spare[0]]
    if first.name != reading.table.cells.columns[0] and not _could_be_names(reading, first):
        return
    kinds = parse_cells(first).kind
    is_text = (kinds == Kind.TEXT).any() and not (kinds == Kind.NUMBER).any()
    is_item = first.name in item_columns.numbered(spare) or item_columns.is_question(first.name)
    if reading.table.typed.get(first.name) == "" or (is_text and not is_item):
        reading.take("learner", first.name)


def _could_be_names(reading: Reading, values: pl.Series) -> bool:
    known = heading_key(values.name) in map(heading_key, headings.ABOUT_LEARNERS)
    return not known and not values.has_nulls() and bool(values.is_unique().all())


def _lacks_only_items(reading: Reading) -> bool:
    """Whether a score column holds a long file's scores, and not a matrix's totals."""
    spare = reading.spare()
    score = reading.fields.get("score") or spare.find(*headings.FIELDS["score"])
    others = spare.without([score or "", spare.find(*headings.SKILLS) or ""]).cells.columns
    if score is None or item_columns.numbered(others):
        return False
    learner = reading.fields.get("learner")
    repeats = learner and reading.table.cells[learner].drop_nulls().is_duplicated().any()
    return len(others) < 2 or bool(repeats or reading.options.learner)
