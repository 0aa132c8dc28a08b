"""Events, dead letters, and the rows and results that reads return."""

from typing import Literal, TypeAlias

from msgspec import Struct

from ctm_stream.messages.ledger import Score
from ctm_stream.messages.limits import EARLIEST_DATE

MESSAGE_FORMAT = 1

Outcome: TypeAlias = Literal[
    "scored", "duplicate", "conflict", "voided", "erased", "applied", "pending"
]


def shown_time(time: float | None) -> float | None:
    """A time as reads and events give it. NaN, or a file's relative seconds, are no date."""
    return time if time is not None and time >= EARLIEST_DATE else None


class EventData(Struct, omit_defaults=True):
    learner: str
    skill: str
    mastery: float
    bank_version: int
    sd: float
    lower: float
    upper: float
    expected_score: float
    answers: int
    item: str
    """The item whose answer settled it."""
    from_mastery: float | None = None
    to_mastery: float | None = None
    first_answer: int | None = None
    """The change rests on the skill's answers from this one to `last_answer`, counted from 1."""
    last_answer: int | None = None
    evidence: float | None = None
    confidence: float | None = None
    """The chance that the event's claim is true. Events stored by release 0.2.0 have none."""


class Event(Struct, kw_only=True, omit_defaults=True):
    """A CloudEvent 1.0 in structured JSON. `format` and `backfill` are extension attributes."""

    specversion: str
    id: str
    source: str
    type: str
    datacontenttype: str
    time: str | None = None
    format: int
    backfill: bool
    data: EventData


class DeadLetter(Struct):
    """A message that could not be used, and why."""

    format: int
    reason: str
    partition: int
    offset: int
    received: float
    key: str | None
    body: str
    truncated: bool


class Mastery(Struct):
    """A row of mastery.csv, and where the learner stands on the skill."""

    learner: str
    skill: str
    mastery: float
    sd: float
    lower: float
    upper: float
    expected_score: float
    answers: int
    mastered: bool
    mastered_once: bool
    struggling: bool
    time: float | None
    """Of the last timed answer."""


class Result(Struct, omit_defaults=True):
    """What became of one message, for a sender that waits."""

    id: str | None
    outcome: Outcome
    score: Score | None = None
    events: list[Event] = []
