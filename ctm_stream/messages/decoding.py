"""From the bytes that a sender wrote to a clean message, or the reason why they are none."""

import math
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
from msgspec import Struct

from ctm_stream.errors import InputError
from ctm_stream.messages.incoming import (
    TOKEN,
    Incoming,
    Instruction,
    Marker,
    Response,
    SentResponse,
    TenantName,
    encode,
)
from ctm_stream.messages.limits import (
    MAX_MESSAGE_BYTES,
    MAX_SKILLS,
    MAX_TIME,
)
from ctm_stream.messages.spelling import meaningless, respell
from ctm_stream.messages.tenants import MAX_TENANT
from ctm_stream.messages.user_json import UNREADABLE, decode_json, why_unreadable
from ctm_stream.reasons import BLANK, in_plain_words

_MAX_RECORD_BYTES = MAX_MESSAGE_BYTES + 1024
"""With room for what the gateway adds to a response that it has accepted."""
_CLEAN_AT_ONCE = 100
_ALLOWED = {
    "score": "a share from 0 to 1, a mark with its `max_score`, a percentage such as 60%, "
    "or a word such as `correct` or `wrong`",
    "correct": "true or false, or 1 or 0",
    "time": "RFC 3339 or Unix seconds",
    "tenant": f"a name of at most {MAX_TENANT} characters, with no control characters",
}
"""What a response's field may be, where its type does not say."""


class ReadResponse(Struct, gc=False):
    response: Response
    ignored: Sequence[str]
    """The fields that had no effect."""
    unscaled: bool
    """Whether its score was a plain number, with nothing to say what full marks are."""


class NoFullMarksError(InputError):
    """A score above 1 with no `max_score`."""


class _Tag(Struct):
    ctm: object = None


_decode_clean = msgspec.json.Decoder(Response).decode
_decode_sent = msgspec.json.Decoder(SentResponse).decode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_decode_tag = msgspec.json.Decoder(_Tag).decode
_decode_instruction = msgspec.json.Decoder(Marker | Instruction).decode


def seconds(time: float | datetime, field: str = "time") -> float:
    """Unix seconds. A time with no offset is in UTC."""
    if isinstance(time, datetime):
        time = (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    if not abs(time) <= MAX_TIME:
        raise InputError(f"`{field}` is out of range: give RFC 3339 or Unix seconds")
    return float(time)


def _share(sent: SentResponse) -> float:
    """The score as a share of full marks. Negative marking is a wrong answer."""
    score, full = sent.score, sent.max_score
    if score is None:
        if sent.correct is None:
            raise InputError("Object missing required field `score` (or `correct`)")
        return float(sent.correct)
    if full is None:
        if 0 <= score <= 1:
            return score
        refusal = NoFullMarksError if score > 1 else InputError
        raise refusal(f"`score` is {score:g}: give a share from 0 to 1, or add `max_score`")
    if not abs(score) <= full < math.inf:
        raise InputError(f"`score` is {score:g}, but full marks (`max_score`) are {full:g}")
    return max(0.0, score / full)


def _choice(given: str | int) -> str | None:
    return str(given).strip() or None


def clean(sent: SentResponse) -> Response:
    """Settles the alternative spellings. An empty optional field is an absent one."""
    score, skills, skill = _share(sent), sent.skills, sent.skill
    names: tuple[str, ...] = () if skill is None or skill == "" else (str(skill),)
    if names and "~~" in names[0]:
        skills, names = (*(skills or ()), *names[0].split("~~")), ()
    if skills:
        names = tuple(dict.fromkeys(filter(None, map(str, skills + names))))
        if len(names) > MAX_SKILLS:
            raise InputError(f"A response may have at most {MAX_SKILLS} skills")
    return Response(
        str(sent.learner),
        str(sent.item),
        score,
        None if sent.id is None else str(sent.id) or None,
        None if sent.time is None else seconds(sent.time),
        names,
        None if sent.cohort is None else str(sent.cohort) or None,
        None if sent.sitting is None else str(sent.sitting) or None,
        sent.attempt,
        sent.backfill,
        sent.ctm_statement,
        sent.ctm_reply,
        sent.ctm_import,
        None if sent.choice is None else _choice(sent.choice),
        sent.hints,
        sent.seconds,
        None if sent.family is None else str(sent.family) or None,
        None if sent.tenant is None else str(sent.tenant) or None,
    )


def drop_blanks(response: Response) -> None:
    """Takes an id of only spaces as empty, as a file does. Other ids keep their spaces."""
    if response.learner.isspace() or response.item.isspace():
        raise InputError(f"`{'learner' if response.learner.isspace() else 'item'}` {BLANK}")
    if response.id and response.id.isspace():
        response.id = None
    if response.cohort and response.cohort.isspace():
        response.cohort = None
    if response.sitting and response.sitting.isspace():
        response.sitting = None
    if response.family and response.family.isspace():
        response.family = None
    for skill in response.skills:
        if skill.isspace():
            response.skills = tuple(other for other in response.skills if other != skill)


def from_fields(fields: Mapping[str, object]) -> SentResponse:
    """The response with these documented fields, or an `InputError` that names the bad one."""
    try:
        sent = msgspec.convert(fields, SentResponse)
    except msgspec.ValidationError as error:
        raise InputError(in_plain_words(error, _ALLOWED, fields)) from None
    if sent.score is None and sent.correct is None:
        for null in filter(fields.__contains__, ("score", "correct")):
            raise InputError(f"`{null}` cannot be null: give {_ALLOWED[null]}")
    return sent


def _is_valid(field: str, value: object) -> bool:
    try:
        clean(from_fields({"learner": 0, "item": 0, "score": 0, field: value}))
    except InputError:
        return False
    return True


def _with_notes(sent: SentResponse, ignored: Sequence[str]) -> ReadResponse:
    if sent.score is not None and sent.correct is not None:
        ignored = [*ignored, "correct"]
    return ReadResponse(clean(sent), ignored, sent.score is not None and sent.max_score is None)


def read_response(body: bytes | msgspec.Raw, limit: int = MAX_MESSAGE_BYTES) -> ReadResponse:
    """One response from JSON, or an `InputError` that names the cause."""
    if len(body) > limit:
        raise InputError(f"The message has {len(body):,} bytes; the limit is {limit:,}")
    try:
        sent, documented = _decode_fields(body), SentResponse.__struct_fields__
        if (unknown := meaningless(tuple(sent), documented)) is not None:
            try:
                return _with_notes(_decode_sent(body), unknown)
            except (msgspec.ValidationError, InputError):
                pass  # A value may need respelling.
        fields, ignored = respell(sent, documented, _is_valid)
        return _with_notes(from_fields(fields), ignored)
    except UNREADABLE as error:
        raise why_unreadable(error, body) from None


def read_score(**fields: object) -> float:
    """The share of full marks that a response with these fields would have."""
    return read_response(encode({"learner": 0, "item": 0, **fields})).response.score


def decode_incoming(body: bytes | None) -> Incoming | InputError:
    """A record's value as a message, or the reason why it is none."""
    if not (body := body and body.removeprefix(BOM_UTF8)):
        return InputError("The message is empty")
    try:
        if len(body) > _MAX_RECORD_BYTES or b'"ctm"' not in body or _decode_tag(body).ctm is None:
            return read_response(body, _MAX_RECORD_BYTES).response
        instruction: Incoming = _decode_instruction(body)
        return instruction
    except InputError as refusal:
        return InputError(str(refusal))
    except UNREADABLE as error:
        return why_unreadable(error, body)


class _Named(Struct):
    tenant: TenantName | None = None


def tenant_in(body: bytes | None) -> str | None:
    """The tenant that a message names, even if the rest of it cannot be used."""
    with suppress(InputError):
        named = decode_json(body or b"", _Named).tenant
        return None if named is None else str(named) or None
    return None


def decode_clean(
    bodies: Sequence[bytes | msgspec.Raw], limit: int = MAX_MESSAGE_BYTES
) -> list[Response] | None:
    """The responses at a third of the usual cost, or None unless all are in clean spelling."""
    if max(map(len, bodies), default=0) > limit:
        return None
    try:
        responses = [*map(_decode_clean, bodies)]
    except UNREADABLE:
        return None
    # These repeat from one response to the next, and checking one costs more than decoding it.
    repeated = {(each.ctm_reply, each.choice) for each in responses}
    for token, choice in repeated:
        if (token is not None and not TOKEN.match(token)) or (choice and choice != _choice(choice)):
            return None
    return responses


def decode_all(bodies: Sequence[bytes | None]) -> list[Incoming | InputError]:
    """`decode_incoming` of each. An instruction slows down only the few messages around it."""
    messages: list[Incoming | InputError] = []
    for start in range(0, len(bodies), _CLEAN_AT_ONCE):
        some = [body or b"" for body in bodies[start : start + _CLEAN_AT_ONCE]]
        messages += decode_clean(some, _MAX_RECORD_BYTES) or map(decode_incoming, some)
    return messages
