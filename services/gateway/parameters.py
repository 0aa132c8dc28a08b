"""Query parameters that several routes take, and the words in which a bad one is refused."""

import reprlib
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Annotated

import msgspec
from fastapi import Depends, Query
from fastapi.exceptions import RequestValidationError
from pydantic import AfterValidator

from ctm_stream.errors import InputError
from ctm_stream.messages.decoding import seconds
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.model.skill_ids import skill_id

MAX_PAGE = 1000
_REASONS = {
    "missing": "is missing from the query",
    "int_parsing": "cannot be {sent}: give a whole number",
    "float_parsing": "cannot be {sent}: give a number",
    "bool_parsing": "cannot be {sent}: give true or false",
    "literal_error": "cannot be {sent}: give {expected}",
    "greater_than": "is too small: give more than {gt:.15g}",
    "greater_than_equal": "is too small: give at least {ge:.15g}",
    "less_than": "is too large: give less than {lt:.15g}",
    "less_than_equal": "is too large: give at most {le:.15g}",
    "string_too_short": "cannot be empty",
    "string_too_long": "is too long: give at most {max_length} characters",
    "too_long": "is given too often: give it at most {max_length} times",
}
"""By pydantic's type of error."""

Limit = Annotated[int, Query(ge=1, le=MAX_PAGE, description="The most entries on a page.")]
Cursor = Annotated[str | None, Query(max_length=100, description="The last page's `next`.")]
MaybeSkill = Annotated[
    str | None,
    Query(min_length=1, max_length=MAX_TEXT),
    AfterValidator(lambda text: text and skill_id(text)),
]


def why_refused(error: RequestValidationError) -> InputError:
    """A sentence for each bad parameter of a query or a path."""
    sentences = []
    for each in error.errors():
        reason = _REASONS.get(each["type"], "cannot be {sent}. {advice}")
        facts = {"sent": reprlib.repr(each["input"]), "advice": each["msg"], **each.get("ctx", {})}
        sentences.append(f"`{each['loc'][1]}` {reason.format_map(facts)}")
    return InputError(". ".join(dict.fromkeys(sentences)))


def read_time(name: str, text: str | None) -> float | None:
    """The parameter `name` in Unix seconds. A date alone is its first moment, in UTC."""
    if text is None:
        return None
    try:
        with suppress(msgspec.ValidationError):
            return seconds(msgspec.convert(text, float, strict=False), name)
        with suppress(msgspec.ValidationError):
            return datetime.combine(msgspec.convert(text, date), time(), UTC).timestamp()
        return seconds(msgspec.convert(text, datetime), name)
    except msgspec.ValidationError:
        problem = f"`{name}` must be a date, RFC 3339 (with + as %2B) or Unix seconds"
        raise InputError(problem) from None


async def _at(
    at: Annotated[
        str | None,
        Query(description="As of this time, past or future: RFC 3339 or Unix seconds."),
    ] = None,
) -> float | None:
    return read_time("at", at)


At = Annotated[float | None, Depends(_at)]
