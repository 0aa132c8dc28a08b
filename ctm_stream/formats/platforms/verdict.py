"""What is made of one statement or event, and the rules that xAPI and Caliper share."""

import hashlib
import re
import uuid
from datetime import datetime, timedelta
from typing import Literal

import msgspec
from msgspec import Struct

from ctm_stream.errors import InputError
from ctm_stream.messages.decoding import seconds
from ctm_stream.messages.headings import FIELDS, heading_key
from ctm_stream.messages.incoming import Instruction, Regrade, RegradeAt, Response, Void
from ctm_stream.messages.limits import EARLIEST_DATE, MAX_DURATION, MAX_TEXT
from ctm_stream.messages.moments import moment_id

_HINTS = frozenset(map(heading_key, FIELDS["hints"]))


class Verdict(Struct, omit_defaults=True):
    """`regrade` is `take`, where the score also replaces any earlier one for that answer."""

    action: Literal["take", "regrade", "void", "ignore", "reject"]
    id: str
    """The sender's id, or one derived from the content."""
    reason: str | None = None
    response: Response | None = None
    voids: str | None = None
    known: dict[str, str] = {}
    """Of a rejected answer: its learner and item, as far as they could be read."""
    parent: str | None = None
    """Of an H5P question: the part of the content that holds it."""
    derived: bool = False
    """Whether the statement came with no id."""
    by_time: bool = False
    """Of a regrade: the answer has another id, and is known by its item and time."""

    def messages(self) -> list[Response | Instruction]:
        if (response := self.response) is None:
            return [Void(self.voids)] if self.voids else []
        if self.action != "regrade":
            return [response]
        new_score = response.learner, response.id or "", response.score
        if self.by_time and response.time is not None:
            # Whichever statement comes first is the answer, and this one gives its score.
            later = Void(moment_id(response.item, response.time), response.learner)
            return [RegradeAt(*new_score, response.item, response.time), response, later]
        return [Regrade(*new_score), response]


class NoEvidenceError(Exception):
    """It is well formed, but it is no scored answer to one item."""


def derived_id(*content: object) -> str:
    """A UUID, as xAPI clients expect."""
    digest = hashlib.sha256(msgspec.json.encode(content, order="sorted")).digest()
    return str(uuid.UUID(bytes=digest[:16], version=5))


def name(text: str | None, what: str) -> str:
    if not text or text.isspace():
        raise InputError(f"It names no {what}")
    if len(text) > MAX_TEXT:
        raise InputError(f"Its {what} has more than {MAX_TEXT:,} characters")
    return text


def mailbox(address: str) -> str:
    """The learner behind a `mailto:` IRI, named as xAPI's `mbox_sha1sum` names them."""
    iri = address if address.startswith("mailto:") else f"mailto:{address}"
    return f"mbox_sha1sum:{hashlib.sha1(iri.encode(), usedforsecurity=False).hexdigest()}"


def share(points: float, least: float | None, most: float) -> float:
    """Negative marking, below a minimum that is not stated, is a wrong answer."""
    if least is None:
        points, least = max(points, 0.0), 0.0
    if most == least:
        raise NoEvidenceError("It is worth no points")
    if not (least <= points <= most and most - least < float("inf")):
        raise InputError(f"Its score, {points:g}, is not between {least:g} and {most:g}")
    return (points - least) / (most - least)


def stated_time(text: str | None) -> float | None:
    """ISO 8601 as Unix seconds, or None if it is absent or beyond the year 3000."""
    if not text:
        return None
    try:
        return seconds(datetime.fromisoformat(text))
    except InputError:
        return None
    except ValueError:
        raise InputError("Its time is not ISO 8601") from None


def moment(text: str | None) -> float | None:
    """When an answer was given. A time that no working clock shows leaves it untimed."""
    time = stated_time(text)
    return time if time is not None and time >= EARLIEST_DATE else None


def attempt_number(given: object) -> int | None:
    return given if type(given) is int and 1 <= given <= 2**31 else None


def duration(given: object) -> float | None:
    """An ISO 8601 duration in seconds. One that cannot be read does not cost the answer."""
    try:
        taken = msgspec.convert(given, timedelta).total_seconds()
    except msgspec.ValidationError:
        return None
    return taken if 0 < taken <= MAX_DURATION else None


def hint_count(*extensions: object) -> int | None:
    """Neither standard has a field for hints, so take an extension whose name ends in one."""
    for group in extensions:
        for key, value in group.items() if isinstance(group, dict) else ():
            named = heading_key(re.split("[/#:.]", key.rstrip("/"))[-1]) in _HINTS
            if named and isinstance(value, int) and 0 <= value <= 2**31:
                return int(value)
    return None
