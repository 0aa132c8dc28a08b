"""Recognises platforms' own exports, and says which of their columns hold the fields."""

import re
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from ctm_stream.formats.response_files.wide import OUT_OF
from ctm_stream.formats.skill_lists import SEPARATOR
from ctm_stream.formats.tables.table import Table

HEADINGS = ("order_id", "problem_name", "step_name", "first_attempt", "last_name", "first_name")
"""Headings that help to find the header of these exports."""


class Export(NamedTuple):
    name: str
    table: Table
    fields: dict[str, str | None]


def recognise(table: Table) -> Export | None:
    readers: tuple[Callable[[Table], Export | None], ...] = (
        _assistments,
        _datashop,
        _moodle,
        _forget_se,
    )
    return next(filter(None, (reader(table) for reader in readers)), None)


def _all(table: Table, *names: str) -> list[str] | None:
    found = [heading for name in names if (heading := table.find(name))]
    return found if len(found) == len(names) else None


def _assistments(table: Table) -> Export | None:
    """An answer has a row for each of its skills, all with one order_id."""
    if not (found := _all(table, "order_id", "user_id", "problem_id", "correct")):
        return None
    order, learner, item, score = found
    named = [heading for name in ("skill_name", "skill_id") if (heading := table.find(name))]
    skill = pl.coalesce(*map(table.texts, named), pl.lit(None, pl.String))
    rows = table.cells.select(*found, skill=skill)
    first = pl.struct(order, learner).is_first_distinct()
    is_first, repeats = rows.select(first.alias("0"), ~pl.struct(found).is_first_distinct())
    table.refuse(~is_first & ~repeats, order, "is also on an earlier row, with another answer.")
    answers = rows.group_by(order, learner, maintain_order=True).agg(pl.col("skill").drop_nulls())
    table = table.filter(is_first)
    if named:
        table = table.with_column(named[0], answers["skill"].list.join(SEPARATOR))
    skills = named[0] if named else None
    fields = {"learner": learner, "item": item, "score": score, "skills": skills}
    return Export("an ASSISTments log", table, fields | {"id": order, "order": order})


def _datashop(table: Table) -> Export | None:
    """An item is a step of a problem. Asking for a hint is a wrong first attempt."""
    if not (found := _all(table, "Anon Student Id", "Problem Name", "Step Name", "First Attempt")):
        return None
    learner, problem, step, score = found
    item = f"{problem} / {step}"
    parts = table.texts(problem, required=True), table.cells[step]
    joined = pl.select(pl.concat_str(parts, separator=" / ", ignore_nulls=True)).to_series()
    verdict = table.cells[score].str.to_lowercase().replace({"hint": "0", "unknown": None})
    table = table.with_column(item, joined).with_column(score, verdict)
    models = (heading for heading in table.cells.columns if re.match(r"(?i)KC ?[(（]", heading))
    fields = {
        "learner": learner,
        "item": item,
        "score": score,
        "skills": next(models, None),
        "time": table.find("First Transaction Time", "Step Start Time"),
    }
    return Export("a DataShop student-step export", table, fields)


def _moodle(table: Table) -> Export | None:
    """A row is one sitting. Each question's heading ends in its full marks."""
    marks = {heading: OUT_OF.fullmatch(heading) for heading in table.cells.columns}
    started = table.find("Started on", "Started")
    if not any(marks.values()) or not started:
        return None
    fields = {
        "learner": table.find("Email address", "Username", "ID number"),
        "time": table.find("Completed", "Finished") or started,
        "sitting": started,
    }
    if fields["time"] and fields["time"] != started:  # An attempt in progress has no end.
        ended = table.cells[fields["time"]].replace("-", None)
        table = table.with_column(fields["time"], ended.fill_null(table.cells[started]))
    worthless = [h for h, found in marks.items() if found and not found[2].strip("0.,")]
    return Export("a Moodle quiz's grades", table.without(worthless), fields)


def _forget_se(table: Table) -> Export | None:
    if not (found := _all(table, "user_id", "qid", "sequence_id", "log_id", "correct")):
        return None
    fields = zip(("learner", "item", "skills", "time", "score"), found, strict=True)
    return Export("the FORGET-SE log", table, dict(fields))
