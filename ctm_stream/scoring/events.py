"""Turns what the detectors found into events, each of which is told once."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ctm_stream.messages.outgoing import MESSAGE_FORMAT, Event, EventData, shown_time
from ctm_stream.messages.tenants import split_name, suffix
from ctm_stream.model.detect.events import (
    DECLINE,
    EVENT,
    EVENT_KINDS,
    GROWTH,
    GUESSING,
    MASTERY,
    STRUGGLE,
)
from ctm_stream.model.filter.state import MASTERED, STRUGGLING, UNTOLD
from ctm_stream.model.responses import text_key
from ctm_stream.model.skill_ids import skill_id
from ctm_stream.numerics.arrays import Bools, Floats
from ctm_stream.scoring.update import Update, load_skills
from ctm_stream.state import keys, skill_states
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction

BACKFILL_AGE = 24 * 3600
"""An event whose answer was older than this when it arrived is marked as a backfill."""
_ECHO = 20
"""A replay can take back an event that is already out. If it returns within this many answers
of the skill, it is the same event."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIGURES = ("mastery", "sd", "lower", "upper", "expected_score", "from_mastery", "to_mastery")

Finding: TypeAlias = np.void | Mapping[str, Any]
"""An EVENT record, or its fields by name."""


class StoredEvent(Struct, array_like=True):
    """An event as the store keeps it. `figures` are in millionths, in the order of _FIGURES."""

    id: bytes
    kind: int
    ordinal: int
    skill: str
    item: str
    answers: int
    time: float | None
    received: float
    backfill: bool
    bank_version: int
    figures: list[int | None]
    first_answer: int | None
    last_answer: int | None
    evidence: float | None
    published: bool = True
    """False for what a re-scoring found. The next re-scoring replaces those."""
    confidence: float | None = None

    def event(self, learner: str, tenant: str = "") -> Event:
        figures = zip(_FIGURES, self.figures, strict=True)
        return Event(
            specversion="1.0",
            id=self.id.hex(),
            source="/ctm-stream",
            type=f"ctm.{EVENT_KINDS[self.kind]}",
            datacontenttype="application/json",
            time=None if (time := shown_time(self.time)) is None else rfc3339(time),
            format=MESSAGE_FORMAT,
            backfill=self.backfill,
            tenant=tenant or None,
            data=EventData(
                learner=learner,
                skill=self.skill,
                item=self.item,
                answers=self.answers,
                bank_version=self.bank_version,
                first_answer=self.first_answer,
                last_answer=self.last_answer,
                evidence=self.evidence,
                confidence=self.confidence,
                **{name: value / 1e6 for name, value in figures if value is not None},
            ),
        )


def rfc3339(time: float) -> str:
    return (_EPOCH + timedelta(seconds=time)).isoformat().replace("+00:00", "Z")


def told(transaction: Transaction, learners: Sequence[bytes]) -> list[list[StoredEvent]]:
    """Each learner's events, oldest first."""
    return transaction.load([*map(keys.events, learners)], list[StoredEvent], list)


def keep_published(transaction: Transaction, learners: Sequence[bytes]) -> None:
    """Leaves a re-scoring only the events that were sent, under the ids that it gives skills."""
    for learner, own in zip(learners, told(transaction, learners), strict=True):
        kept = [replace(each, skill=skill_id(each.skill)) for each in own if each.published]
        if kept != own:
            transaction.save([keys.events(learner)], [kept])


def mark_untold(transaction: Transaction, learners: Sequence[bytes]) -> None:
    """Flags the verdicts that a re-scoring reached and never sent, for a later answer to send.

    Every replay must end with this, because it rebuilds the flags with the rest of the state.
    """
    flag_of = {MASTERY: MASTERED, STRUGGLE: STRUGGLING}
    pairs: dict[tuple[bytes, str], int] = {}
    for learner, own in zip(learners, told(transaction, learners), strict=True):
        for (skill, kind), last in {(each.skill, each.kind): each for each in own}.items():
            if kind in flag_of and not last.published:
                pairs[learner, skill] = pairs.get((learner, skill), 0) | flag_of[kind]
    if pairs:
        states = load_skills(transaction, [*pairs]).copy()
        states["flags"][states["flags"] & np.array([*pairs.values()]) > 0] |= UNTOLD
        places = [keys.skill(text_key(skill), learner) for learner, skill in pairs]
        skill_states.save(transaction, places, states)


def _whole(value: float) -> int | None:
    return None if math.isnan(value) else round(value)


class Occasion(NamedTuple):
    """The answer on which a detector fired."""

    learner: str
    skill: str
    item: str
    answers: int
    time: float
    received: float
    backfill: bool
    bank_version: int
    tenant: str = ""


class Cause(Enum):
    ANSWER = auto()
    REPLAY = auto()
    NEW_START = auto()
    """A replay from a new first answer. Answers sent newest first would give the detectors one
    fresh chance of a false alarm each, so it tells no growth or decline."""
    RESCORING = auto()
    """A replay under a new snapshot. What it finds is kept for the dashboard, and not sent."""


def last_verdict(earlier: list[StoredEvent], skill: str) -> StoredEvent | None:
    """The latest event that gave a skill's mastery or took it away."""
    own = (past for past in reversed(earlier) if past.skill == skill)
    return next((past for past in own if past.kind in (MASTERY, DECLINE)), None)


def _is_news(
    earlier: list[StoredEvent], kind: int, ordinal: int, on: Occasion, cause: Cause
) -> bool:
    if kind == MASTERY:
        # It is told again only after a decline, and a replay finds the one before that too.
        last = last_verdict(earlier, on.skill)
        return last is None or (
            last.kind == DECLINE and (cause is Cause.ANSWER or on.answers > last.answers)
        )
    if cause is Cause.NEW_START and kind in (GROWTH, DECLINE):
        return False
    return not any(
        (past.kind, past.ordinal, past.skill) == (kind, ordinal, on.skill)
        and (cause is not Cause.ANSWER or abs(on.answers - past.answers) <= _ECHO)
        for past in earlier
    )


def tell(earlier: list[StoredEvent], found: Finding, on: Occasion, cause: Cause) -> Event | None:
    """Adds a detector's finding to the learner's events, unless it has been told already."""
    kind, ordinal = int(found["kind"]), int(found["ordinal"])
    if cause is Cause.ANSWER and kind in (MASTERY, STRUGGLE):
        # An answer has borne out what a re-scoring found, so this event takes that one's place.
        earlier[:] = [e for e in earlier if e.published or (e.kind, e.skill) != (kind, on.skill)]
    if not _is_news(earlier, kind, ordinal, on, cause):
        return None
    return keep(earlier, found, on, cause)


def keep(earlier: list[StoredEvent], found: Finding, on: Occasion, cause: Cause) -> Event | None:
    """Adds an EVENT record to the learner's events. Returns it, unless it is not to be sent."""
    which = int(found["kind"]), int(found["ordinal"]), on.skill
    identity = msgspec.json.encode((on.learner, len(earlier), *which, on.item, on.answers, on.time))
    identity += suffix(on.tenant)
    evidence = float(found["evidence"])
    on_answers = found["kind"] != GUESSING  # Rapid guesses are not among a skill's `answers`.
    new = StoredEvent(
        hashlib.sha256(identity).digest()[:16],
        *which,
        item=on.item,
        answers=on.answers,
        time=None if math.isnan(on.time) else on.time,
        received=on.received,
        backfill=on.backfill or cause is Cause.RESCORING or on.received - on.time > BACKFILL_AGE,
        bank_version=on.bank_version,
        figures=[_whole(float(found[name]) * 1e6) for name in _FIGURES],
        first_answer=int(found["first_answer"]) if on_answers else None,
        last_answer=int(found["last_answer"]) if on_answers else None,
        evidence=round(evidence, 3) if math.isfinite(evidence) else None,
        published=cause is not Cause.RESCORING,
        confidence=round(float(found["confidence"]), 4),
    )
    earlier.append(new)
    return new.event(on.learner, on.tenant) if new.published else None


def announce(
    transaction: Transaction,
    heads: Heads,
    done: Update,
    bank_version: int,
    received: Floats,
    backfill: Bools,
    causes: Mapping[int, Cause],
) -> list[tuple[int, Event]]:
    """The new events, each with its row. `received` and `backfill` are per row.

    `causes` is by learner's slot, for those whose history is being replayed.
    """
    responses, layout, outcome = done
    if not len(outcome.events):
        return []
    # Python's own numbers are far quicker to read one at a time than an array's.
    findings = [dict(zip(EVENT.names or (), each, strict=True)) for each in outcome.events.tolist()]
    rows, links = outcome.events["row"], outcome.events["link"]
    whose = heads.names_at(responses.learner[rows])
    names = [*dict.fromkeys(whose)]
    history = dict(zip(names, told(transaction, names), strict=True))
    columns = (
        responses.learner[rows],
        layout.link_skill[links],
        responses.label[rows],
        outcome.answers[links],
        responses.time[rows],
        received[rows],
        backfill[rows],
    )
    events = []
    for found, name, slot, skill, label, *facts in zip(
        findings, whose, *(column.tolist() for column in columns), strict=True
    ):
        learner, tenant = split_name(name)
        where = learner, layout.skills[skill], responses.labels[label].item
        on = Occasion._make((*where, *facts, bank_version, tenant or transaction.tenant))
        if event := tell(history[name], found, on, causes.get(slot, Cause.ANSWER)):
            events.append((found["row"], event))
    transaction.save(map(keys.events, names), history.values())
    return events
