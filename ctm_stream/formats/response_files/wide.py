"""The wide layout: a row for each learner and a column for each item."""

import numpy as np
import polars as pl

from ctm_stream.formats.response_files import item_columns, keys
from ctm_stream.formats.response_files.fields import (
    find_fields,
    is_id,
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
from ctm_stream.formats.tables.table import listed, quoted, to_numbers
from ctm_stream.formats.untidy import is_summary
from ctm_stream.messages import headings

_SITTINGS = {"time", "sitting", "attempt", "quiz"}
_KEY_ROW = r"(?i)^((answer|marking)[ _]?key|key|(correct|right)[ _]answers?|solutions?):?$"
_FULL_MARKS_ROW = (
    r"(?i)^(points possible|max(imum)? (score|points|marks?)|maximum|out of|full marks):?$"
    r"|^(?-i:MAX|max)$"
)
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
    key = _labelled_row(reading, _KEY_ROW, "the key")
    full_marks = _labelled_row(reading, _FULL_MARKS_ROW, "full marks")
    reading.skip(is_summary(reading.table, reading.fields.get("learner")), "summary row")
    _skip_final_summary(reading)
    matrix, ignored, totals = item_columns.find_items(reading, key, full_marks)
    first = reading.spare().cells.columns[0]
    fixes = [
        Fix("If all items with no heading such as 'q1 /4' are out of one N", "max_score", ask="N"),
        keys.GIVE_KEY,
        Fix("If a column is not an item", "ignore", ask="HEADING"),
    ]
    if "learner" not in reading.fields and reading.table.cells[first].is_unique().all():
        fixes.append(name_column("learner", first, f"If {quoted(first)} names the learners"))
    context = _context(reading, len(matrix.questions))
    answers = unstack(reading, matrix, *fixes)
    check_total(reading, [matrix, *ignored], totals)
    return _assembled(reading, context, answers)


def read_export(reading: Reading, questions: list[Question], total: str | None) -> ResponseFile:
    """A matrix whose description says which columns are its items."""
    everything = Matrix.parse(reading, questions)
    kept = [reading.uses.get(each.heading) != IGNORED for each in questions]
    context = _context(reading, len(questions))
    answers = unstack(reading, everything.take(np.array(kept)))
    if total and total not in reading.uses:
        check_total(reading, [everything], [total])
    return _assembled(reading, context, answers)


def _context(reading: Reading, items: int) -> pl.DataFrame:
    """Each row's learner, time and so on. A learner's rows must be different sittings."""
    context = pl.DataFrame({"learner": read_learners(reading), **read_context(reading)})
    again = ~context["learner"].is_first_distinct()
    heading = reading.fields.get("learner")
    if heading is None or not again.any():
        return context
    series = item_columns.numbered(reading.spare().cells.columns)
    is_matrix = items >= _FEWEST_ITEMS or series or reading.options.layout or reading.known
    if not is_matrix:
        wide = Fix("If each item has its own column", "layout", "wide")
        reading.table.refuse(again, heading, "is repeated.", item_columns.NAME_ITEM, wide)
    if not (_SITTINGS & reading.fields.keys() or "learner" in reading.named):
        fixes = [
            name_column("sitting", None, "If a column names each sitting of one test"),
            name_column("quiz", None, "If a column names different quizzes"),
            name_column("learner", heading, "If the rows are one person's, and all count"),
        ]
        if not is_id(heading):
            joined = f"learner={heading.replace(' + ', '+')}+"
            fixes.insert(0, Fix("If they are namesakes", "column", joined, "HEADING"))
        # Rows under one id are one person's. Only an unused column could say more about them.
        if not is_id(heading) or reading.spare().find(*headings.TESTS):
            cause = "is repeated, and nothing tells the rows apart."
            reading.table.refuse(again, heading, cause, *fixes)
    reading.notes.append("Some learners have several rows. All of them count.")
    return context


def _assembled(reading: Reading, context: pl.DataFrame, answers: pl.DataFrame) -> ResponseFile:
    everyone = context["learner"]
    one_sitting = everyone.is_unique().all() or not _SITTINGS & reading.fields.keys()
    if "learner" not in reading.fields and not reading.options.learner:
        # A row of empty cells is still a learner.
        everyone = pl.int_range(1, reading.table.places[-1] + 1, eager=True).cast(pl.String)
    everyone = everyone.unique(maintain_order=True)
    context = context.cast({"learner": pl.Enum(everyone)})  # Codes are far quicker than text.
    rows = context.gather(answers["row"]).hstack(answers.drop("row"))
    return assemble(reading, rows, wide=one_sitting, everyone=everyone)


def _find_unusual_learner(reading: Reading) -> None:
    """The first column, if it has no heading, or holds text and is not one of the items."""
    first, spare = reading.table.cells.to_series(), reading.spare().cells.columns
    if "learner" in reading.fields or reading.options.learner or first.name not in spare:
        return
    kinds = parse_cells(first).kind
    is_text = (kinds == Kind.TEXT).any() and not (kinds == Kind.NUMBER).any()
    is_item = first.name in item_columns.numbered(spare) or item_columns.is_question(first.name)
    if reading.table.typed.get(first.name) == "" or (is_text and not is_item):
        reading.take("learner", first.name)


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


def _labelled_row(reading: Reading, label: str, what: str) -> dict[str, str]:
    """Take out the row that has `label` in place of a learner, and give its cells."""
    table = reading.table
    named = [reading.fields.get("learner"), table.cells.columns[0]]
    named += [table.find(*names) for names in (headings.NAME, headings.LAST_NAME)]
    labels = [table.cells[heading] for heading in dict.fromkeys(named) if heading]
    found = pl.select(pl.any_horizontal(each.str.contains(label) for each in labels)).to_series()
    rows = found.arg_true()
    if not len(rows):
        return {}
    cells = {name: cell for name, cell in table.cells.row(rows[0], named=True).items() if cell}
    if "Key" in cells.values() and (rows[0] > 0 or "0" in cells.values()):
        return {}  # Key is a surname too.
    if len(rows) > 1:
        cause = f"this is a second row of {what}. Give each version of a test a file of its own."
        raise table.error(cause, row=rows[1])
    reading.notes.append(f"Took {what} from {table.unit} {table.lines[rows[0]]}.")
    reading.table = table.filter(~found.fill_null(False))
    if not len(reading.table):
        raise table.error(f"there are no responses, only {what} for {listed(cells)}.")
    return cells


def _skip_final_summary(reading: Reading) -> None:
    """A last row that is the mean or the sum of all those above is no learner, in any language."""
    cells = reading.spare().cells
    last = to_numbers(pl.Series(cells.row(-1) if cells.height else [], dtype=pl.String)).to_numpy()
    columns = np.flatnonzero(~np.isnan(last))
    if cells.height <= 3 or len(columns) < 2 or np.isin(last[columns], (0, 1)).all():
        return
    is_mean, is_sum, largest = bool((last % 1 > 0).any()), True, False
    for column in columns.tolist():
        above = to_numbers(cells.to_series(column)).to_numpy()[:-1]
        above = above[~np.isnan(above)]
        is_mean &= bool(len(above) and abs(above.mean() - last[column]) < 0.0051)
        is_sum &= bool(np.isclose(above.sum(), last[column]))
        largest |= bool(last[column] > 2 * above.max(initial=0))
        if not (is_mean or is_sum):
            return
    if is_mean or largest:
        reading.skip(reading.table.places == reading.table.places[-1], "summary row")
