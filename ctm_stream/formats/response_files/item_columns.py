"""Decides which columns of a matrix are items, and refuses where that has two answers."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from ctm_stream.formats.response_files import keys, totals
from ctm_stream.formats.response_files.matrix import Matrix, Question
from ctm_stream.formats.response_files.reading import IGNORED, Reading, leave_out, name_column
from ctm_stream.formats.response_files.scores import Kind
from ctm_stream.formats.tables.problems import Fix
from ctm_stream.formats.tables.table import listed, quoted, to_numbers
from ctm_stream.messages import headings
from ctm_stream.messages.headings import heading_key
from ctm_stream.numerics.arrays import Bools

NAME_ITEM = name_column("item", None, "If each row is one response")
_OUT_OF = re.compile(r"(.+?)\s+/(\d+(?:[.,]\d+)?)")
_NUMBERED = re.compile(r"([^\W\d]*)[ .#-]*\d+(?:[._]?\w{1,2})?(?:\s+/[\d.,]+)?")
_MARKS_FOR = re.compile(r"(.+?)(score|points|marks?|correct)")
_NOT_ITEMS = frozenset(map(heading_key, headings.ABOUT_LEARNERS))


def _stem(heading: str) -> str | None:
    """The `q` of `Q12b`."""
    found = _NUMBERED.fullmatch(heading)
    return found and heading_key(found[1])


def numbered(columns: Sequence[str]) -> list[str]:
    """The headings that belong to a series, such as q1 and q2."""
    stems = Counter(map(_stem, columns))
    return [each for each in columns if (stem := _stem(each)) is not None and stems[stem] > 1]


def is_question(heading: str) -> bool:
    """Whether a heading is a question's wording, as forms put above the answers."""
    return heading.endswith(("?", "？", ":", ".")) or len(heading.split()) > 4


def find_items(
    reading: Reading, key_row: dict[str, str], full_marks: dict[str, str]
) -> tuple[Matrix, list[Matrix], list[str]]:
    """The items; the same with the ignored columns, which a total may count; and the totals."""
    table = reading.table
    sure = {reading.heading(name) for name in reading.options.marks if name != "*"}
    candidates, sums = [], []
    # The answers in `Q1` have been marked, if there is a `Q1 score` too.
    marked = map(_MARKS_FOR.fullmatch, map(heading_key, table.cells.columns))
    not_items = _NOT_ITEMS | {found[1] for found in marked if found}
    for values in reading.spare().cells:
        if values.name not in sure and totals.is_total(values):
            sums += [values.name] if totals.can_be_checked(values) else []
        elif values.name in sure or heading_key(values.name) not in not_items:
            candidates.append(_question(reading, values, full_marks))
    matrix = Matrix.parse(reading, _marked(reading, candidates, key_row))
    matrix = matrix.take(_hold_marks(reading, matrix))
    if "*" in reading.options.marks:
        sure = set(table.cells.columns)
    if reading.options.answer_key is not None:
        sure |= {each.heading for each in matrix.questions if each.details}
    matrix = _without_doubts(reading, matrix, sure, sums)
    _check_headings(reading, matrix.questions)
    skipped = [table.cells[name] for name, use in reading.uses.items() if use == IGNORED]
    extra = [_question(reading, each, full_marks) for each in skipped if not totals.is_total(each)]
    series = numbered([each.heading for each in matrix.questions + extra])
    ways = (extra, [each for each in extra if each.heading in series]) if extra and sums else ()
    return matrix, [Matrix.parse(reading, matrix.questions + more) for more in ways], sums


def _question(reading: Reading, values: pl.Series, full_marks: dict[str, str]) -> Question:
    item = reading.table.typed.get(values.name, values.name)
    stated = full_marks.get(values.name)
    if found := _OUT_OF.fullmatch(item):
        item, stated = found.groups()
    full = to_numbers(pl.Series([stated]))[0] if stated else None
    return Question(
        item, values.name, values, reading.options.max_score or 1.0 if full is None else full
    )


def _marked(reading: Reading, questions: list[Question], row: dict[str, str]) -> list[Question]:
    """Mark the columns that have a key. The user's own key overrides the file's."""
    key = {
        each.item: keys.right_options(row[each.heading])
        for each in questions
        if each.heading in row
    }
    key |= keys.given_key(reading, [each.item for each in questions])
    keyed = [each for each in questions if each.item in key]
    if not keyed:
        return questions
    rows = len(reading.table)
    choice = keys.choices(reading, pl.concat([each.marks for each in keyed]))
    right = {option for options in key.values() for option in options}
    if row and choice.is_in(["0", "1"]).all() and not right <= {"0", "1"}:
        return questions  # The answers have been marked already.
    item = pl.Series([each.item for each in keyed]).gather(np.repeat(np.arange(len(keyed)), rows))
    marks = keys.marked(reading, item, choice, key)
    done = {}
    for at, each in enumerate(keyed):
        reading.table.texts(each.heading)  # Refuses an answer that is too long to keep.
        details = {
            "choice": choice.slice(at * rows, rows),
            "key": pl.repeat("|".join(key[each.item]), rows, eager=True),
        }
        done[each.heading] = each._replace(marks=marks.slice(at * rows, rows), details=details)
    return [done.get(each.heading, each) for each in questions]


def _hold_marks(reading: Reading, matrix: Matrix) -> Bools:
    """The columns that are not empty or mere text. Unmarked answers are refused."""
    table, names = reading.table, [each.heading for each in matrix.questions]

    def has(kind: Kind) -> Bools:
        return np.asarray((matrix.cells.kind == kind).any(axis=1))

    is_text = has(Kind.TEXT) & ~has(Kind.NUMBER) & ~has(Kind.SHARE)
    scored = (matrix.cells.kind != Kind.BLANK).any(axis=1) & ~is_text & (matrix.full[:, 0] > 0)
    stems = {_stem(names[at]) for at in np.flatnonzero(scored)}
    series = set(numbered(names))
    answers = []
    for name in (names[at] for at in np.flatnonzero(is_text)):
        letters = table.cells[name].str.contains(r"^\pL$").all()
        in_series = name in series and (letters or _stem(name) in stems or not scored.any())
        if in_series or (not scored.any() and (letters or is_question(name))):
            answers.append(name)
    if answers:
        example = quoted(table.cells[answers[0]].drop_nulls()[0])
        raise table.error(
            f"the cells of {listed(answers)} are unmarked answers, such as {example}, not marks, "
            "and there is no key for them. A row for a learner called KEY can give it.",
            keys.GIVE_KEY,
            *([leave_out(answers[0], "To leave one out")] if len(answers) < scored.sum() else []),
        )
    # With text beside one column of marks, this may be a long file with unusual headings.
    if scored.sum() < (2 if is_text.any() and not reading.options.layout else 1):
        raise table.error(
            f"too few columns hold marks, among {listed(table.cells.columns)}.",
            NAME_ITEM,
            *([Fix("If it is a matrix of one item", "layout", "wide")] if scored.any() else []),
            *([] if scored.any() else [keys.GIVE_KEY]),
        )
    return np.asarray(scored)


def _without_doubts(reading: Reading, matrix: Matrix, sure: set[str], sums: list[str]) -> Matrix:
    """Settle by a total, or refuse, each column that may not hold an item's marks."""
    table, questions, kind = reading.table, matrix.questions, matrix.cells.kind
    names = [each.heading for each in questions]
    unsure = np.array([name not in sure for name in names])
    # Among q1, q2 and q3, a column with no number may be about the learner, or a total.
    strays = np.array([not re.search(r"\d", each.item.split("/")[0]) for each in questions])
    strays &= unsure & bool(numbered(names)) & ~strays.all()
    # Yes and no may be the answers. So may true and false, unless the whole matrix is of them.
    only_words = ~((kind == Kind.NUMBER) | (kind == Kind.SHARE)).any(axis=1)
    plain = (kind == Kind.BOOLEAN).any(axis=1).all() and not any(map(is_question, names))
    words = unsure & only_words & ((kind == Kind.YES_NO).any(axis=1) | (not plain))
    if not (strays | words).any():
        return matrix
    for keep in np.ones_like(strays), ~strays:
        rest = matrix.take(keep)
        if any(not rest.misses(table.cells[total]).any() for total in sums):
            return rest
    if strays.sum() == 1 and (matrix.cells.value[strays] > 1).any() and not words.any():
        total = names[strays.argmax()]  # A total under a heading in another language
        if not rest.misses(table.cells[total]).any():
            sums.insert(0, total)
            return rest
    if words.any():
        doubtful = [names[at] for at in np.flatnonzero(words)]
        example = quoted(table.cells[doubtful[0]].drop_nulls()[0])
        raise table.error(
            f"the cells of {listed(doubtful)}, such as {example}, could be answers, not marks.",
            keys.GIVE_KEY,
            Fix("If they are marks", "marks", "*" if words.all() else doubtful[0]),
            *([] if words.all() else [leave_out(doubtful[0], "If the first is not an item")]),
        )
    for at in np.flatnonzero(strays):
        if names[at] == questions[at].item:  # A heading with full marks is an item's.
            learner = name_column("learner", names[at], "If it names the learners")
            raise table.error(
                f"column {quoted(names[at])} may not be an item, as the items are numbered: "
                f"{listed(numbered(names), 3)}.",
                *([] if "learner" in reading.fields or at else [learner]),
                leave_out(names[at], "If it is no item"),
                Fix("If it is one", "marks", names[at]),
            )
    return matrix


def _check_headings(reading: Reading, questions: list[Question]) -> None:
    table, seen = reading.table, set()
    for each in questions:
        if not each.item:
            table.refuse(each.marks.is_not_null(), each.heading, "has no heading above it.")
        if each.item in seen:
            raise table.error(
                f"two columns are headed {quoted(each.item)}. "
                "The first row must name each item once."
            )
        seen.add(each.item)
