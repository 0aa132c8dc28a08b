"""Refuses a file that has a second meaning, which would give other results.

Each check looks only at fields that were found by their headings. Naming a field settles it.
"""

import re

import numpy as np
import polars as pl

from ctm_stream.formats.response_files.fields import RELATIVE_SECONDS, is_positional
from ctm_stream.formats.response_files.keys import GIVE_KEY
from ctm_stream.formats.response_files.reading import Reading, leave_out, name_column
from ctm_stream.formats.response_files.scores import Kind, parse_cells
from ctm_stream.formats.skill_lists import SEPARATOR, split_skills
from ctm_stream.formats.tables.problems import Fix
from ctm_stream.formats.tables.table import quoted, to_numbers
from ctm_stream.formats.times import looks_like_times
from ctm_stream.messages import headings
from ctm_stream.messages.headings import heading_key

_WORDS = Kind.BOOLEAN, Kind.YES_NO, Kind.TEXT
_ORDER = re.compile(r"order|seq|position|trial|opportunity|step|index")
_PERIOD = re.compile(r"(week|day|term|round|wave)(no|number)?")
_SETS = ("worksheet", "assignment", "homework", "paper", "unit", "chapter", "activity")
"""Each of these may number its questions from 1, as a test does."""
_LONGEST_ANSWER_SECONDS = 3600
_FEWEST_FALLS = 3


def check_answers(reading: Reading) -> None:
    """The column taken for scores may hold the answers that were given, or the right ones."""
    table, heading = reading.table, reading.fields["score"]
    if "score" in reading.named:
        return
    scores = table.cells[heading]
    are_marks = name_column("score", heading, "If they are marks")
    if heading_key(heading) in headings.ANSWER:
        kind = parse_cells(scores, reading.options.no_answer).kind
        words = pl.Series(np.isin(kind, _WORDS) & ~(kind == Kind.NUMBER).any())
        table.refuse(words, heading, "looks like an answer, not a mark.", GIVE_KEY, are_marks)
    if answer := reading.fields.get("choice") or reading.spare().find(*headings.ANSWER):
        rows = table.cells.select(item=reading.fields["item"], answer=answer, score=heading)
        items = rows.drop_nulls().group_by("item").agg(pl.all().n_unique())
        alike = scores.is_in(rows["answer"].unique().to_list()).any()
        if alike and (items["score"] == 1).all() and (items["answer"] > 1).any():
            raise table.error(
                f"column {quoted(heading)} is the same whatever the {quoted(answer)}, so it looks "
                "like the right answer, not a mark.",
                name_column("key", heading, "If so"),
                are_marks,
            )


def check_learners(reading: Reading, rows: pl.DataFrame) -> None:
    """A column headed `id` may number the rows, beside the learners' names."""
    heading = reading.fields.get("learner", "")
    name = reading.spare().find(*headings.NAME, *headings.LAST_NAME)
    if name and heading_key(heading) == "id" and "learner" not in reading.named:
        repeated = ~reading.table.cells[name].is_first_distinct()
        reading.table.refuse(
            repeated & rows["learner"].is_unique().all(),
            name,
            f"has another {quoted(heading)} on each row.",
            name_column("learner", name, "If that numbers the responses"),
            name_column("learner", heading, "If it names the learners"),
        )


def check_ids(reading: Reading, rows: pl.DataFrame) -> None:
    """Responses with one id count once, so any other column taken for the id would lose some."""
    heading = reading.fields.get("id")
    if heading is None or "id" in reading.named or rows["id"].n_unique() == rows.height:
        return
    other_item, other_learner = rows.select(
        pl.col("item") != pl.col("item").first().over("learner", "id"),
        pl.col("learner") != pl.col("learner").first().over("id"),
    )
    is_option = heading_key(heading) == "answerid"
    clashes = (other_item | (other_learner & is_option)) & rows["id"].is_not_null()
    per_learner = rows["id"].n_unique() == rows["learner"].n_unique() > 1
    # A single clash is a slip, which the summary reports.
    if clashes.sum() > 1 or is_option or per_learner:
        reading.table.refuse(
            clashes,
            heading,
            "names several responses. Taken as their id, only the first of them would count.",
            leave_out(heading, "If it is not the id of one response"),
            name_column("id", heading, "If it is"),
        )


def check_order(reading: Reading, rows: pl.DataFrame) -> None:
    """An unused column may be the time of the answers, or their order."""
    table, time = reading.table, reading.fields.get("time")
    dated = time is not None and bool((rows["time"] > RELATIVE_SECONDS).any())
    if dated or "time" in reading.named:
        return
    unordered = "item" in rows.columns and "order" not in rows.columns
    if unordered and time and heading_key(time) == "time":
        _check_durations(reading, rows, time)
    unordered &= time is None or rows["time"].n_unique() == 1
    for values in reading.spare().cells:
        heading, unrelated = values.name, leave_out(values.name, "If not")
        if looks_like_times(values):
            both = pl.DataFrame({"learner": rows["learner"], "when": values}).drop_nulls()
            if both.n_unique() > both["learner"].n_unique():
                instead = f", and {quoted(time)} how long the answer took" if time else ""
                raise table.error(
                    f"column {quoted(heading)} could be the time of each answer{instead}.",
                    name_column("time", heading, "If it is"),
                    unrelated,
                )
        elif unordered and (_ORDER.search(heading.lower()) or _is_period(heading)):
            both = pl.DataFrame({"learner": rows["learner"], "place": to_numbers(values)})
            distinct = both.n_unique() == both.height
            if not both["place"].has_nulls() and (distinct or _is_period(heading)):
                table.refuse(
                    both.select(pl.col("place").diff().over("learner") < 0).to_series(),
                    heading,
                    "is lower than on the learner's row above, so the rows may be out of order.",
                    name_column("order", heading, "If it gives the order of the answers"),
                    unrelated,
                )


def _is_period(heading: str) -> bool:
    return bool(_PERIOD.fullmatch(heading_key(heading)))


def _check_durations(reading: Reading, rows: pl.DataFrame, heading: str) -> None:
    """Small times that go up and down, in a file sorted by learner, may be the time taken."""
    if not (rows["time"] < _LONGEST_ANSWER_SECONDS).all():
        return
    step = rows.select(pl.col("time").diff().over("learner")).to_series()
    by_learner = len(rows["learner"].rle()) == rows["learner"].n_unique()
    if by_learner and (step > 0).any() and (step < 0).sum() >= _FEWEST_FALLS:
        reading.table.refuse(
            step < 0,
            heading,
            "is lower than on the learner's row above, and could be how long the answer took.",
            leave_out(heading, "If it is"),
            name_column("time", heading, "If it orders the answers"),
        )


def check_tests(reading: Reading, rows: pl.DataFrame) -> None:
    """Two tests' `q1` may be one question that was asked twice, or two questions."""
    if reading.fields.keys() & {"quiz", "sitting"}:
        return
    item = reading.fields["item"]
    skills = None if "item" in reading.named else reading.fields.get("skills")
    for heading in filter(None, (*map(reading.spare().find, headings.TESTS + _SETS), skills)):
        tests = pl.DataFrame({"item": rows["item"], "test": reading.table.cells[heading]})
        pairs = tests.drop_nulls().unique()
        if not (pairs["item"].is_duplicated().any() and is_positional(pairs["item"].to_list())):
            continue
        same = name_column("sitting", heading, "If they repeat the same questions")
        if heading == skills:
            # One question may have several skills. Then the skills do not each start from 1.
            each = pairs.group_by("test").agg("item")["item"].to_list()
            in_runs = 2 * len(tests["test"].rle()) <= len(tests)
            if not (in_runs and all(len(own) > 1 and is_positional(own) for own in each)):
                continue
            same = name_column("item", item, "If they are the same questions")
        raise reading.table.error(
            f"the same items, such as {quoted(rows['item'][0])}, are in several tests of column "
            f"{quoted(heading)}.",
            name_column("quiz", heading, "If each test has questions of its own"),
            same,
        )


def check_skills(reading: Reading, rows: pl.DataFrame) -> None:
    """`add;take` is probably two skills, if `add` stands alone elsewhere."""
    if "skills" not in rows.columns or reading.known or reading.options.skill_separator:
        return
    cells = {cell: split_skills(cell) for cell in rows["skills"].drop_nulls().unique().sort()}
    skills = {skill for each in cells.values() for skill in each}
    for cell, each in cells.items():
        for gap in ";|,_+" if len(each) == 1 else "":
            parts = [part.strip() in skills for part in each[0].split(gap)]
            if len(parts) > 1 and (any(parts) if gap in ";|" else all(parts)):
                reading.table.refuse(
                    rows["skills"] == cell,
                    reading.fields["skills"],
                    "could be one skill or several.",
                    Fix("If it is several", "skill_separator", gap),
                    Fix("If it is one", "skill_separator", SEPARATOR),
                )
