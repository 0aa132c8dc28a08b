"""Events, dead letters, and the rows and results that reads return."""

from typing import Literal, TypeAlias

from msgspec import Struct

from ctm_stream.messages.ledger import Score
from ctm_stream.messages.limits import EARLIEST_DATE
from ctm_stream.messages.tenants import quoted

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
    """A CloudEvent 1.0 in structured JSON. `format`, `backfill` and `tenant` are extensions."""

    specversion: str
    id: str
    source: str
    type: str
    datacontenttype: str
    time: str | None = None
    format: int
    backfill: bool
    tenant: str | None = None
    data: EventData

    @property
    def key(self) -> bytes:
        return event_key(self.data.learner, self.tenant)


def event_key(learner: str, tenant: str | None) -> bytes:
    """Of a learner's records in `ctm.events`."""
    return (f"{learner}\x1f{tenant}" if tenant else learner).encode()


class DeadLetter(Struct, omit_defaults=True):
    """A message that could not be used, and why."""

    format: int
    reason: str
    partition: int
    offset: int
    received: float
    key: str | None
    body: str
    truncated: bool
    tenant: str | None = None


def letter_key(letter_id: str, tenant: str | None) -> bytes:
    """Of a record in `ctm.dead-letters`."""
    return (f"{letter_id}/{quoted(tenant)}" if tenant else letter_id).encode()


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


class Result(Struct, omit_defaults=True, gc=False):
    """What became of one message, for a sender that waits."""

    id: str | None
    outcome: Outcome
    score: Score | None = None
    """An import's sender only counts its rows, so one that is scored has neither this nor `id`."""
    events: list[Event] = []
    retry: bool = False
