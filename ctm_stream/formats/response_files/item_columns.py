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
_ABOUT_ITEM = re.compile(
    r"(.*\d[a-z]??)(answer|response|choice|time|rt|seconds|duration|hints?|attempts|confidence)"
)
_WORTH = re.compile(
    r"(?i).+[(\[](?:(?:out of|max\.?|/)\s*|(?=[\d.,]+\s*[mp]))"
    r"(\d+(?:[.,]\d+)?)\s*(?:marks?|points?|pts?)?[)\]]"
)
"""Full marks in a heading such as `Q1 (2 marks)` or `Q1 [out of 2]`."""
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
"""A word of a heading such as `is_female`, `IsFemale` or `FSM6`."""
_FEWEST_TOTALS = 3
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
) -> tuple[Matrix, list[str]]:
    """The items, and the totals to check them against."""
    table = reading.table
    sure = {reading.heading(name) for name in reading.options.marks if name != "*"}
    candidates, sums = [], []
    not_items = _NOT_ITEMS | _beside_marks(table.cells.columns)
    for values in reading.spare().cells:
        if values.name not in sure and totals.is_total(values):
            sums += [values.name] if totals.can_be_checked(values) else []
        elif values.name in sure or not (
            heading_key(values.name) in not_items or _numbers_rows(reading, values)
        ):
            candidates.append(_question(reading, values, full_marks))
    matrix = Matrix.parse(reading, _marked(reading, candidates, key_row))
    matrix = matrix.take(_hold_marks(reading, matrix))
    if "*" in reading.options.marks:
        sure = set(table.cells.columns)
    if reading.options.answer_key is not None:
        sure |= {each.heading for each in matrix.questions if each.details}
    _check_headings(reading, matrix.questions)
    matrix, sums = _without_doubts(reading, matrix, sure, sums)
    ignored = {heading for heading, use in reading.uses.items() if use == IGNORED}
    # A total counts the items that the user left out too.
    return matrix, [] if ignored & set(numbered(table.cells.columns)) else sums


def _beside_marks(columns: Sequence[str]) -> set[str]:
    """The keys of headings such as `Q1` beside `Q1 score`, and `Q1 time` beside either."""
    names = set(map(heading_key, columns))
    marked = {found[1] for found in map(_MARKS_FOR.fullmatch, names) if found}
    about = filter(None, map(_ABOUT_ITEM.fullmatch, names))
    return marked | {found[0] for found in about if found[1] in names or found[1] in marked}


def _numbers_rows(reading: Reading, values: pl.Series) -> bool:
    """Whether this is a first column, such as `No.`, that only counts the learners beside it."""
    if values.name != reading.table.cells.columns[0] or "learner" not in reading.fields:
        return False
    counts = to_numbers(values).to_list() == list(range(1, len(values) + 1))
    return counts and heading_key(values.name) in ("", "no", "nr", "row", "sno")


def _question(reading: Reading, values: pl.Series, full_marks: dict[str, str]) -> Question:
    item = reading.table.typed.get(values.name, values.name)
    stated = full_marks.get(values.name)
    if found := _OUT_OF.fullmatch(item):
        item, stated = found.groups()
    elif found := _WORTH.fullmatch(item):
        stated = found[1]
    full = to_numbers(pl.Series([stated]))[0] if stated else None
    usual = reading.options.max_score or 1.0
    return Question(item, values.name, values, usual if full is None else full)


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
    is_text = matrix.has(Kind.TEXT) & ~matrix.has(Kind.NUMBER) & ~matrix.has(Kind.SHARE)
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


def _without_doubts(
    reading: Reading, matrix: Matrix, sure: set[str], sums: list[str]
) -> tuple[Matrix, list[str]]:
    """The items and the totals, once a total has settled each column that is in doubt."""
    cells, names = reading.table.cells, np.array([each.heading for each in matrix.questions])
    unsure = ~np.isin(names, list(sure))
    strays, words = _strays(matrix) & unsure, _could_be_answers(matrix) & unsure
    if not (strays | words).any():
        if unsure[-1] and _ends_in_total(matrix):
            return matrix.take(names != names[-1]), [str(names[-1]), *sums]
        return matrix, sums
    rest = matrix if strays.all() else matrix.take(~strays)
    for items in matrix, rest:
        if any(not items.misses(cells[total]).any() for total in sums):
            return items, sums
    if words.any():
        doubtful = names[words].tolist()
        example = quoted(cells[doubtful[0]].drop_nulls()[0])
        raise reading.table.error(
            f"the cells of {listed(doubtful)}, such as {example}, could be answers, not marks.",
            keys.GIVE_KEY,
            Fix("If they are marks", "marks", "*" if words.all() else doubtful[0]),
            *([] if words.all() else [leave_out(doubtful[0], "If the first is not an item")]),
        )
    # A lone stray may be the total, under a heading in another language.
    first = str(names[strays][0])
    is_large = (matrix.cells.value[strays] > 1).any()
    if strays.sum() == 1 and is_large and not rest.misses(cells[first]).any():
        return rest, [first, *sums]
    for name in names[strays].tolist():
        if not _OUT_OF.fullmatch(name):  # A heading with full marks is an item's.
            leads = name == cells.columns[0] and "learner" not in reading.fields
            raise reading.table.error(
                f"column {quoted(name)} may be about the learner, and not an item"
                + ("." if strays.all() else f" like {listed(names[~strays].tolist(), 3)}."),
                *([name_column("learner", name, "If it names the learners")] if leads else []),
                leave_out(name, "If it is no item"),
                Fix("If it is one", "marks", name),
            )
    return matrix, sums


def _ends_in_total(matrix: Matrix) -> bool:
    """Whether the last column is the others' sum or mean, whatever its heading's language."""
    last, values = matrix.questions[-1], matrix.cells.value[-1]
    if len(matrix.questions) <= 2 or len(values) < _FEWEST_TOTALS or re.search(r"\d", last.item):
        return False
    values = np.unique(values[~np.isnan(values)])
    if len(values) < 2 or np.isin(values, (0, 1)).all():
        return False
    others = np.arange(len(matrix.questions)) < len(matrix.questions) - 1
    return not matrix.take(others).misses(last.marks).any()


def _strays(matrix: Matrix) -> Bools:
    """The columns that may be about the learner, or a total, and not items as the others are.

    Such a column has no number among q1, q2 and q3, or is named for a fact such as `female`.
    """
    series = {*numbered([each.heading for each in matrix.questions])}

    def is_stray(question: Question) -> bool:
        name = question.item.split("/")[0]
        if series and not re.search(r"\d", name):
            return True
        words = {heading_key(name), *map(str.casefold, _WORD.findall(name))}
        is_item = question.heading in series or is_question(name)
        return not (is_item or words.isdisjoint(headings.FACTS))

    return np.array([*map(is_stray, matrix.questions)])


def _could_be_answers(matrix: Matrix) -> Bools:
    """Columns of yes and no; and of true and false, unless every item's marks are written so."""
    worded = any(is_question(each.heading) for each in matrix.questions)
    booleans_are_marks = matrix.has(Kind.BOOLEAN).all() and not worded
    only_words = ~matrix.has(Kind.NUMBER) & ~matrix.has(Kind.SHARE)
    return only_words & (matrix.has(Kind.YES_NO) | (not booleans_are_marks))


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
