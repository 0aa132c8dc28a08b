"""Each learner's row of the class map. Every view of a learner takes its figures from here."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ctm_stream.messages.outgoing import shown_time
from ctm_stream.model.detect.events import DECLINE, GROWTH, GUESSING, MASTERY
from ctm_stream.model.filter.state import LEARNER
from ctm_stream.model.review import due_times
from ctm_stream.numerics.arrays import Floats
from ctm_stream.queries.dashboard.traces import dated
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.events import StoredEvent, told
from ctm_stream.scoring.mastery import standing
from ctm_stream.scoring.past import rewind
from ctm_stream.state import profiles
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction


class Verdict(IntEnum):
    """Where a learner stands on a skill. The page's `verdicts.js` lists these in the same order."""

    TOO_FEW = 0
    """No other verdict holds, and there are fewer answers than the rule for struggling asks."""
    LEARNING = 1
    MASTERED = 2
    DUE = 3
    """Mastered, and due for review."""
    STRUGGLING = 4
    SLIPPED = 5
    """The latest change was a decline, and the learner is not yet halfway back."""


NEEDS_HELP = frozenset({Verdict.STRUGGLING, Verdict.SLIPPED})
MASTERED = frozenset({Verdict.MASTERED, Verdict.DUE})


class Cell(Struct, array_like=True, gc=False):
    """One learner and skill. Shares are rounded here, once, to whole points out of 100."""

    skill: str
    mastery: int
    lower: int
    upper: int
    expected_score: int
    answers: int
    verdict: int
    time: int | None
    """Of the last answer, in Unix seconds, if it has a date."""
    due: int | None
    """When a mastered skill is due for review."""


class Row(Struct, gc=False):
    learner: str
    name: str
    """The learner's id, if they have no name."""
    cells: list[Cell]
    """For the skills on which an answer has counted."""
    answers: int = 0
    """One that is on several skills counts once."""
    guessing: list[str] = []
    """The skills on which they gave a run of rapid guesses, and few real answers since."""


class Found(NamedTuple):
    row: Row
    events: list[StoredEvent]


class AsOf(NamedTuple):
    """The moment for which rows are read, in Unix seconds."""

    time: float
    is_past: bool = False
    """Whether later answers are to be left out."""


def when(event: StoredEvent) -> float:
    """An event with no date counts from when its answer arrived."""
    return shown_time(event.time) or event.received


def latest_of(events: Iterable[StoredEvent], *kinds: int) -> Iterable[StoredEvent]:
    """Each skill's latest event of any of these kinds."""
    in_order = sorted((each for each in events if each.kind in kinds), key=lambda e: e.answers)
    return {each.skill: each for each in in_order}.values()


def _halfway_back(learner: str, events: list[StoredEvent]) -> dict[str, float]:
    """For each skill whose latest change was a decline, the mastery halfway back up."""
    changes = latest_of(events, GROWTH, DECLINE, MASTERY)
    # A decline with ordinal 0 comes of a correction, and is no fall in the learner.
    falls = [e.event(learner).data for e in changes if e.kind == DECLINE and e.ordinal]
    return {f.skill: ((f.from_mastery or 0) + (f.to_mastery or 0)) / 2 for f in falls}


def _guessing(cells: list[Cell], events: list[StoredEvent], enough: int) -> list[str]:
    """A run of guesses stands until the skill is mastered, or has `enough` real answers more."""
    runs = {event.skill: event.answers for event in latest_of(events, GUESSING)}
    for cell in cells if runs else ():
        if cell.skill in runs and (
            cell.verdict in MASTERED or cell.answers >= runs[cell.skill] + enough
        ):
            del runs[cell.skill]
    return sorted(runs)


def _whole_seconds(times: Floats) -> list[int | None]:
    known = np.isfinite(times)
    whole = np.where(known, times, 0).astype(np.int64).astype(object)
    whole[~known] = None
    return [*whole]


def read_rows(
    as_of: AsOf, transaction: Transaction, scoring: Scoring, learners: Sequence[str]
) -> list[Found]:
    """For a past moment this rewinds the transaction, which must not be committed."""
    model, enough = scoring.model, scoring.snapshot.rules.struggling_answers
    names = [*map(str.encode, learners)]
    events = told(transaction, names)
    if as_of.is_past:
        rewind(transaction, scoring, learners, as_of.time)
        events = [[each for each in own if when(each) <= as_of.time] for own in events]
    found = standing(transaction, learners)
    summary, times = found.summary(model), dated(found.states["time"])
    due = np.where(np.isnan(times), np.inf, due_times(model, found.states, found.skill_rows(model)))
    halfway = {who: _halfway_back(who, own) for who, own in zip(learners, events, strict=True)}
    pairs = zip(found.learners, found.skills, strict=True)
    slipped = summary.mastery < np.array([halfway[who].get(skill, 0) for who, skill in pairs])
    first_that_holds = {
        Verdict.DUE: due <= as_of.time,
        Verdict.MASTERED: summary.mastered,
        Verdict.STRUGGLING: summary.struggling,
        Verdict.SLIPPED: slipped,
        Verdict.LEARNING: summary.answers >= enough,
    }
    verdicts = np.select([*first_that_holds.values()], [*first_that_holds], Verdict.TOO_FEW)
    shares = np.array([summary.mastery, summary.lower, summary.upper, summary.expected_score])
    cells = map(
        Cell,
        found.skills,
        *np.floor(shares * 100 + 0.5).astype(np.int64).tolist(),
        summary.answers.tolist(),
        verdicts.tolist(),
        _whole_seconds(times),
        _whole_seconds(due),
    )
    totals = Heads.load(transaction, names).rows["model"].copy().view(LEARNER)["answers"].ravel()
    named = zip(learners, profiles.load(transaction, names), totals.tolist(), strict=True)
    rows = {who: Row(who, profile.name or who, [], answers) for who, profile, answers in named}
    for learner, cell in zip(found.learners, cells, strict=True):
        if cell.answers:  # A rapid guess, say, opens a skill and is no evidence of it.
            rows[learner].cells.append(cell)
    for row, own in zip(rows.values(), events, strict=True):
        row.guessing = _guessing(row.cells, own, enough)
    return [*map(Found, rows.values(), events)]
