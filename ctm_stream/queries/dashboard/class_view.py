"""A class at a glance: every learner by every skill, its latest events, and its progress."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ctm_stream.messages.outgoing import Event, shown_time
from ctm_stream.model.detect.events import DECLINE, GROWTH, MASTERY
from ctm_stream.numerics.arrays import Floats
from ctm_stream.queries.cohorts import members
from ctm_stream.queries.dashboard.traces import Replay, dated, replay_some
from ctm_stream.queries.reading import Reading
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.events import StoredEvent, told
from ctm_stream.scoring.mastery import standing
from ctm_stream.state import profiles
from ctm_stream.state.transaction import Transaction

MASTERED, STRUGGLING, DECLINED = 1, 2, 4
_ANSWERS, _MARKS = 4, 5
"""Places in a row's `figures`."""
_NEWS = 20
_STEPS = 60
_REPLAYED_ANSWERS = 60_000


class Row(Struct, gc=False):
    """One learner. The lists run over the skills that they have answered."""

    learner: str
    name: str | None
    skills: list[str]
    figures: list[list[int]]
    """Mastery, lower, upper and expected score in thousandths; answers; and the marks above."""
    times: list[float]
    """Of the last timed answer. NaN, which is null in JSON, if there was none."""


class News(Struct):
    time: float
    event: Event


class Overview(Struct):
    learners: list[Row]
    news: list[News]
    """The latest growth, then the latest mastery, each newest first."""
    next: str | None


class Line(Struct):
    skill: str
    mastery: list[float]
    """The mean over the learners who had begun the skill, or NaN if none had."""
    learners: list[int]


class ClassProgress(Struct):
    timed: bool
    steps: list[float]
    """Unix seconds if `timed`, otherwise each learner's answers so far."""
    lines: list[Line]
    learners: int
    sampled: bool


class _Found(NamedTuple):
    row: Row
    events: list[StoredEvent]


def _falls(learner: str, events: list[StoredEvent]) -> dict[str, float]:
    """For each skill whose latest change was a decline, the mastery halfway back up."""
    in_order = sorted(events, key=lambda each: each.answers)
    changes = {each.skill: each for each in in_order if each.kind in (GROWTH, DECLINE, MASTERY)}
    # A decline with ordinal 0 comes of a correction, and is no fall in the learner.
    falls = [e.event(learner).data for e in changes.values() if e.kind == DECLINE and e.ordinal]
    return {f.skill: ((f.from_mastery or 0) + (f.to_mastery or 0)) / 2 for f in falls}


def _rows(transaction: Transaction, scoring: Scoring, learners: list[str]) -> list[_Found]:
    names, found = [*map(str.encode, learners)], standing(transaction, learners)
    summary, events = found.summary(scoring.model), told(transaction, names)
    falls = {learner: _falls(learner, own) for learner, own in zip(learners, events, strict=True)}
    pairs = zip(found.learners, found.skills, strict=True)
    halfway = np.array([falls[learner].get(skill, 0) for learner, skill in pairs])
    declined = (summary.mastery < halfway) & ~summary.mastered
    marks = summary.mastered * MASTERED + summary.struggling * STRUGGLING + declined * DECLINED
    shares = np.array([summary.mastery, summary.lower, summary.upper, summary.expected_score])
    figures = (
        np.vstack([np.rint(shares * 1000), summary.answers, marks]).T.astype(np.int64).tolist()
    )
    times = dated(found.states["time"]).round().tolist()
    rows = {
        learner: Row(learner, profile.name, [], [], [])
        for learner, profile in zip(learners, profiles.load(transaction, names), strict=True)
    }
    for learner, skill, own, time in zip(found.learners, found.skills, figures, times, strict=True):
        if own[_ANSWERS]:  # An answer to a reversed item opens a skill and is no evidence of it.
            row = rows[learner]
            row.skills.append(skill)
            row.figures.append(own)
            row.times.append(time)
    return [*map(_Found, rows.values(), events)]


async def row_of(reading: Reading, learner: str) -> Row:
    return (await reading.learners([learner], _rows))[0].row


def _still_true(found: _Found) -> Iterator[StoredEvent]:
    """Each skill's latest growth unless a decline came after it, and its mastery if that stands."""
    row, events = found
    mastered = {s for s, own in zip(row.skills, row.figures, strict=True) if own[_MARKS] & MASTERED}
    in_order = sorted(events, key=lambda each: each.answers)
    changes = {each.skill: each for each in in_order if each.kind in (GROWTH, DECLINE)}
    yield from (each for each in changes.values() if each.kind == GROWTH)
    masteries = {each.skill: each for each in in_order if each.kind == MASTERY}
    yield from (each for each in masteries.values() if each.skill in mastered)


def _latest(found: list[_Found], kind: int) -> list[News]:
    dated = [
        (shown_time(event.time) or event.received, each.row.learner, event)
        for each in found
        for event in _still_true(each)
        if event.kind == kind
    ]
    latest = heapq.nlargest(_NEWS, dated, key=lambda each: each[0])
    return [News(time, event.event(learner)) for time, learner, event in latest]


async def overview(reading: Reading, cohort: str | None, cursor: str | None = None) -> Overview:
    """One page of a cohort, or of all learners."""
    learners, following = await members(reading, cohort, cursor)
    found = await reading.learners(sorted(set(learners)), _rows)
    news = [*_latest(found, GROWTH), *_latest(found, MASTERY)]
    return Overview([each.row for each in found], news, following)


def _progress(replays: list[Replay], sampled: bool) -> ClassProgress:
    timed = all(np.isfinite(each.time).any() for each in replays)

    def places(replay: Replay) -> Floats:
        """An untimed answer stands at the time before it, or at the learner's first."""
        if not timed:
            return np.arange(1.0, len(replay.time) + 1)
        return np.asarray(np.fmax(np.fmax.accumulate(replay.time), np.nanmin(replay.time)))

    clocks = [*map(places, replays)]
    first, last = min((c[0] for c in clocks), default=0), max((c[-1] for c in clocks), default=0)
    steps = np.linspace(first, last, _STEPS)
    steps = np.unique(steps if timed else steps.round())
    sums: dict[str, Floats] = {}
    for replay, clock in zip(replays, clocks, strict=True):
        for number, skill in enumerate(replay.skills):
            links = np.flatnonzero((replay.link_skill == number) & replay.link_known)
            if len(links):
                seen = clock[replay.link_row[links]].searchsorted(steps, "right")
                total = sums.setdefault(skill, np.zeros((2, len(steps))))
                total[0] += np.where(seen, replay.mastery[links][seen - 1], 0)
                total[1] += seen > 0
    lines = [
        Line(skill, (total / np.where(n, n, np.nan)).round(4).tolist(), n.astype(int).tolist())
        for skill, (total, n) in sorted(sums.items())
    ]
    return ClassProgress(timed, steps.tolist(), lines, len(replays), sampled)


async def class_progress(reading: Reading, cohort: str | None) -> ClassProgress:
    """Mean mastery of each skill as the answers came, by the live bank."""
    return await replay_some(reading, [cohort], _REPLAYED_ANSWERS, _progress)
