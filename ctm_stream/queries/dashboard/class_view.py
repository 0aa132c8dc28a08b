"""A class at a glance: its map, the conclusions drawn from it, and its latest good news."""

import asyncio
import csv
import heapq
import io
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl
from msgspec import Struct

from ctm_stream.formats.csv_out import neutralised
from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.model.detect.events import DECLINE, GROWTH, MASTERY
from ctm_stream.model.filter.layout import lay_out
from ctm_stream.model.responses import choice_key
from ctm_stream.queries.cohorts import members
from ctm_stream.queries.dashboard.columns import Column, columns_of, natural, told_apart
from ctm_stream.queries.dashboard.conclusions import (
    Choice,
    Conclusions,
    WrongOption,
    conclude,
    shared_choice,
)
from ctm_stream.queries.dashboard.option_names import option_name
from ctm_stream.queries.dashboard.rows import (
    MASTERED,
    NEEDS_HELP,
    AsOf,
    Found,
    Row,
    latest_of,
    read_rows,
    when,
)
from ctm_stream.queries.reading import Reading
from ctm_stream.scoring import timeline
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.events import StoredEvent
from ctm_stream.scoring.past import came_after
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction

_NEWS = 20
_CLASSMATES = 40
"""How many others' wrong options are read, beside those of the learners to reteach."""
_ONLY_WRONG_OPTION = [*map(choice_key, ("true", "false", "yes", "no"))]
"""All who get such an item wrong choose the same option, which says nothing."""


class News(Struct):
    """A growth that no decline has followed, or a mastery that still stands."""

    learner: str
    skill: str
    is_mastery: bool
    time: float | None
    """None for old answers that came with no date."""


class Overview(Struct):
    learners: list[Row]
    skills: list[Column]
    conclusions: Conclusions
    news: list[News]
    """Newest first."""
    next: str | None


def _still_true(found: Found) -> Iterator[StoredEvent]:
    """One piece of good news at most for each skill."""
    events = latest_of(found.events, GROWTH, DECLINE, MASTERY)
    mastered = {c.skill for c in found.row.cells if c.verdict in MASTERED} if events else ()
    for event in events:
        if event.kind == GROWTH or (event.kind == MASTERY and event.skill in mastered):
            yield event


def _news(found: Sequence[Found]) -> list[News]:
    """Each learner's latest, so that one quick learner does not fill the list."""
    latest = ((each.row.learner, max(_still_true(each), key=when, default=None)) for each in found)
    every = ((learner, event) for learner, event in latest if event is not None)
    return [
        News(
            learner,
            event.skill,
            event.kind == MASTERY,
            None if event.backfill and when(event) == event.received else when(event),
        )
        for learner, event in heapq.nlargest(_NEWS, every, key=lambda pair: when(pair[1]))
    ]


def _wrong_choices(
    as_of: AsOf, transaction: Transaction, scoring: Scoring, learners: list[str]
) -> list[list[tuple[Sequence[str], Choice]]]:
    """For each learner, their wrong options, each with its item's skills.

    Rapid guesses are left out, and so are items that do not count, such as one with a wrong key.
    """
    heads = Heads.load(transaction, [*map(str.encode, learners)])
    history = timeline.applied(transaction, heads)
    choices = history.answers["choice"]
    wanted = (choices != 0) & ~np.isin(choices, _ONLY_WRONG_OPTION)
    if as_of.is_past:
        wanted &= ~came_after(history, as_of.time)
    found: dict[str, list[tuple[Sequence[str], Choice]]] = {learner: [] for learner in learners}
    if wanted.any():
        given = timeline.named(transaction, scoring, heads, history.take(np.flatnonzero(wanted)))
        answers = lay_out(scoring.model, given).answers
        counts = scoring.model.items["counts"][answers.item] & ~answers.rapid
        wrong = given.take(counts & (given.score == 0))
        columns = wrong.learner.tolist(), wrong.label.tolist(), wrong.choice.tolist()
        for slot, place, option in zip(*columns, strict=True):
            learner, label = wrong.learners[slot], wrong.labels[place]
            found[learner].append((label.skills, Choice(learner, label.item, option)))
    return [*found.values()]


async def _add_wrong_options(
    reading: Reading, snapshot: Snapshot, as_of: AsOf, shown: Overview
) -> None:
    weakest = [each for each in shown.conclusions.weakest if each.reteach]
    if not weakest:
        return
    classmates = (row.learner for row in shown.learners[:_CLASSMATES])
    learners = sorted({*classmates, *(learner for weak in weakest for learner in weak.reteach)})
    found = await reading.learners(learners, partial(_wrong_choices, as_of), up_to_date=False)
    for weak in weakest:
        choices = (choice for own in found for skills, choice in own if weak.skill in skills)
        if shared := shared_choice(choices, set(weak.reteach)):
            item, option, chose = shared
            name = snapshot.catalogue[item].name if item in snapshot.catalogue else None
            weak.wrong_option = WrongOption(name or item, option_name(option), chose)


def _overview(found: list[Found], snapshot: Snapshot, as_of: AsOf, next: str | None) -> Overview:
    rows = [each.row for each in found]
    names = told_apart({row.learner: row.name for row in rows})
    for row in rows:
        row.name = names[row.learner]
    columns = columns_of(rows, snapshot.curriculum)
    conclusions = conclude(rows, columns, snapshot.curriculum, snapshot.rules, as_of.time)
    return Overview(rows, columns, conclusions, _news(found), next)


async def overview(
    reading: Reading, snapshot: Snapshot, cohort: str | None, as_of: AsOf, cursor: str | None = None
) -> Overview:
    """One page of a cohort, or of all learners."""
    learners, following = await members(reading, cohort, cursor)
    found = await reading.learners(sorted(set(learners)), partial(read_rows, as_of))
    shown = await asyncio.to_thread(_overview, found, snapshot, as_of, following)
    await _add_wrong_options(reading, snapshot, as_of, shown)
    return shown


def as_spreadsheet(shown: Overview) -> bytes:
    """The map as CSV, with a row for every learner. Its byte order mark tells Excel it is UTF-8."""
    names = {column.skill: column.name for column in shown.skills}

    def text(*cells: str) -> list[str]:
        return neutralised(pl.Series(cells, dtype=pl.String)).to_list()

    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(text("Name", "Learner", *names.values(), "Mastered", "Needs help with"))
    for row in sorted(shown.learners, key=lambda each: natural(each.name)):
        points = {cell.skill: cell.mastery for cell in row.cells}
        lists = (
            "; ".join(names[cell.skill] for cell in row.cells if cell.verdict in verdicts)
            for verdicts in (MASTERED, NEEDS_HELP)
        )
        writer.writerow([*text(row.name, row.learner), *map(points.get, names), *text(*lists)])
    return file.getvalue().encode("utf-8-sig")
