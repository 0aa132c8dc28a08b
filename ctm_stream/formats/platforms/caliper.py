"""Caliper 1.1 and 1.2 GradeEvents, alone or in envelopes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import msgspec
from msgspec import Struct

from ctm_stream.errors import InputError
from ctm_stream.formats.platforms.verdict import (
    NoEvidenceError,
    Verdict,
    attempt_number,
    derived_id,
    duration,
    hint_count,
    mailbox,
    moment,
    name,
    share,
)
from ctm_stream.messages.incoming import Response
from ctm_stream.messages.limits import MAX_DURATION, MAX_TEXT
from ctm_stream.messages.user_json import UNREADABLE, why_unreadable

_Thing: TypeAlias = dict[str, Any]


class Envelope(Struct):
    """A Caliper envelope. Its `data` mixes events with descriptions of entities."""

    data: list[msgspec.Raw]


class _Points(Struct, rename="camel"):
    score_given: float | None = None
    max_score: float | None = None


class _Entities:
    """A reference may be a bare IRI that is described elsewhere in the envelope."""

    def __init__(self, parts: list[Any]) -> None:
        self._described: dict[str, _Thing] = {}
        waiting = [*parts]
        while waiting:
            part = waiting.pop()
            if isinstance(part, list):
                waiting += part
            elif isinstance(part, dict):
                waiting += [each for each in part.values() if isinstance(each, dict | list)]
                if isinstance(iri := part.get("id"), str):
                    self._described.setdefault(iri, {}).update(part)

    def of(self, reference: object) -> _Thing:
        if isinstance(reference, str):
            return self._described.get(reference, {"id": reference})
        return reference if isinstance(reference, dict) else {}


def _text(thing: _Thing, field: str) -> str | None:
    return value if isinstance(value := thing.get(field), str) else None


def _score(generated: _Thing, item: _Thing) -> float:
    points = msgspec.convert(generated, _Points, strict=False)
    if points.max_score is None:
        points.max_score = msgspec.convert(item, _Points, strict=False).max_score
    if points.score_given is None:
        raise NoEvidenceError("It has no `scoreGiven`")
    if points.max_score is None:
        raise InputError("It has no `maxScore`")
    return share(points.score_given, None, points.max_score)


def _span(attempt: _Thing, ended: float | None) -> float | None:
    """The seconds from an attempt's start to its end, if both can be read."""
    with suppress(InputError):
        started = moment(_text(attempt, "startedAtTime"))
        if started and ended and 0 < ended - started <= MAX_DURATION:
            return round(ended - started, 3)
    return None


def _graded(event: _Thing, event_id: str, entities: _Entities, known: dict[str, str]) -> Verdict:
    attempt, generated = entities.of(event.get("object")), entities.of(event.get("generated"))
    # Open edX puts the attempt's fields in its extensions, and calls a problem an Assessment.
    extensions = entities.of(attempt.get("extensions"))
    if open_edx := "assignable" not in attempt and "assignable" in extensions:
        attempt, generated = attempt | extensions, entities.of(generated.get("score", generated))
    item = entities.of(attempt.get("assignable"))
    if item and not open_edx and item.get("type") != "AssessmentItem":
        if "type" in item:
            raise NoEvidenceError("It is the total of several items")
        if "isPartOf" not in attempt:
            raise NoEvidenceError("Nothing says that its `assignable` is an AssessmentItem")

    assignee = name(_text(entities.of(attempt.get("assignee")), "id"), "learner")
    known["learner"] = mailbox(assignee) if assignee.startswith("mailto:") else assignee
    known["item"] = name(_text(item, "id"), "item")
    group = _text(entities.of(attempt.get("isPartOf") if open_edx else event.get("group")), "id")
    ended = moment(_text(attempt, "endedAtTime"))
    response = Response(
        known["learner"],
        known["item"],
        _score(generated, item),
        time=ended or moment(_text(event, "eventTime")),
        cohort=group if group and len(group) <= MAX_TEXT else None,
        attempt=attempt_number(attempt.get("count")),
        hints=hint_count(extensions, generated.get("extensions"), event.get("extensions")),
        seconds=duration(attempt.get("duration")) or _span(attempt, ended),
    )
    # An event's own id is no use: a log that is transformed twice gets new ones.
    when = event_id if response.time is None else response.time
    response.id = derived_id(response.learner, response.item, response.attempt, when)
    grader = entities.of(generated.get("scoredBy", event.get("actor")))
    by_teacher = grader.get("type") == "Person" and grader.get("id") != assignee
    return Verdict("regrade" if by_teacher and ended else "take", event_id, response=response)


def _read(body: msgspec.Raw, part: Any, entities: _Entities) -> Verdict:
    event_id = (isinstance(part, dict) and _text(part, "id")) or derived_id(bytes(body))
    known: dict[str, str] = {}
    try:
        if part is None:
            msgspec.json.decode(body)  # Raises the reason, if it could not be parsed.
        if not isinstance(part, dict) or "type" not in part:
            raise InputError("It is not a Caliper event or entity")
        if part["type"] != "GradeEvent":
            raise NoEvidenceError("It is not a GradeEvent")
        return _graded(part, event_id, entities, known)
    except NoEvidenceError as why:
        return Verdict("ignore", event_id, str(why))
    except (InputError, *UNREADABLE) as error:
        return Verdict("reject", event_id, str(why_unreadable(error)), known=known)


def unwrap(part: msgspec.Raw) -> list[msgspec.Raw]:
    """An envelope's data, or the part itself."""
    with suppress(*UNREADABLE):
        return msgspec.json.decode(part, type=Envelope).data
    return [part]


def _parsed(body: msgspec.Raw) -> Any:
    with suppress(*UNREADABLE):
        return msgspec.json.decode(body)
    return None


def read_events(bodies: Sequence[msgspec.Raw]) -> list[Verdict]:
    """One verdict each. It never raises."""
    parts = [*map(_parsed, bodies)]
    entities = _Entities(parts)
    return [_read(body, part, entities) for body, part in zip(bodies, parts, strict=True)]
