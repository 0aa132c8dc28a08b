"""Turns a response that is spelt as a file's row might be into the documented spelling.

`{"User ID": 7, "question": "q1", "points": "3", "out_of": 4, "timestamp": 1767603600000}` becomes
`learner`, `item`, `score`, `max_score` and `time`. Values are checked afterwards, by the schema.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from ctm_stream.errors import InputError
from ctm_stream.messages import headings
from ctm_stream.messages.headings import heading_key
from ctm_stream.messages.limits import EARLIEST_DATE
from ctm_stream.reasons import UNREADABLE_NUMBER

_NULL = msgspec.Raw(b"null")
_YEAR_2100 = 4_102_444_800
_TWO_MEANINGS = ("response", "answer_id")
"""In a request these are as likely to be the option that was chosen."""
_NEEDED = ("learner", "item", "score", "correct")
_OPTIONAL = (
    *("id", "time", "skills", "cohort", "sitting", "attempt", "choice", "hints", "seconds"),
    "family",
)
_OTHER_NAMES = {
    **{field: headings.FIELDS[field] for field in ("learner", "item", "max_score", *_OPTIONAL)},
    "score": [name for name in headings.FIELDS["score"] if name not in headings.CORRECT],
    "correct": headings.CORRECT,
    "backfill": ("backfill",),
}
_MEANINGS = {
    heading_key(name): (field, rank)
    for field, names in _OTHER_NAMES.items()
    for rank, name in enumerate(names)
    if name not in _TWO_MEANINGS
}
"""Each name's field, and its place among that field's names, likeliest first."""


class Respelt(NamedTuple):
    fields: dict[str, Any]
    ignored: list[str]
    """The names, as they were sent, of the fields that had no effect."""


def _number(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(msgspec.ValidationError):
            number = msgspec.convert(value.strip().replace(",", "."), int | float, strict=False)
            return number if abs(number) < math.inf else value
    return value


def _count(value: Any) -> Any:
    """Data frames write 2 as 2.0, and some senders only say whether there was one."""
    value = _number(value)
    return int(value) if isinstance(value, int | float) and value % 1 == 0 else value


def _time(value: Any) -> Any:
    value = _number(value)
    if isinstance(value, str):
        with suppress(ValueError):
            return datetime.fromisoformat(value.strip()) if value else None
    elif isinstance(value, int | float):
        for per_second in 10**3, 10**6, 10**9:
            if EARLIEST_DATE * per_second <= value <= _YEAR_2100 * per_second:
                return value / per_second
    return value


def _correct(value: Any) -> Any:
    if isinstance(value, str) and (word := value.strip().lower()) in headings.SCORE_WORDS:
        return bool(headings.SCORE_WORDS[word])
    return _number(value)


def _skills(value: Any) -> Any:
    return value.split("~~") if isinstance(value, str) else [value] if type(value) is int else value


_READERS: dict[str, Callable[[Any], Any]] = {
    "max_score": _number,
    "attempt": _number,
    "hints": _count,
    "seconds": _number,
    "time": _time,
    "correct": _correct,
    "skills": _skills,
}


def _score(value: Any) -> dict[str, Any]:
    """A word or a percentage is a share already, whatever full marks are."""
    text = str(value).strip().lower() if isinstance(value, str | bool) else ""
    if text in headings.SCORE_WORDS and text not in headings.YES_NO:
        return {"score": headings.SCORE_WORDS[text], "max_score": 1}
    if text.endswith("%") and not isinstance(percent := _number(text.removesuffix("%")), str):
        if abs(percent) > 100:
            raise InputError(f"`score` is {percent}%: give a percentage from 0% to 100%")
        return {"score": percent, "max_score": 100}
    return {"score": _number(value)}


@lru_cache(maxsize=256)
def _choose(names: tuple[str, ...], documented: tuple[str, ...]) -> dict[str, str]:
    """The name that supplies each field. A documented name wins, and then the likeliest."""
    chosen = {name: name for name in names if name in documented}
    others = [name for name in names if name not in chosen and heading_key(name) in _MEANINGS]
    for name in sorted(others, key=lambda name: _MEANINGS[heading_key(name)][1]):
        field = _MEANINGS[heading_key(name)][0]
        if not (field == "skills" and "skill" in chosen):
            chosen.setdefault(field, name)
    if "correct" in chosen and heading_key(chosen.get("score", "score")) != "score":
        del chosen["score"]  # Beside `correct`, points may be a game's and a grade a school year.
    return chosen


@lru_cache(maxsize=256)
def meaningless(names: tuple[str, ...], documented: tuple[str, ...]) -> tuple[str, ...] | None:
    """The names that stand for no field. None if any other name needs respelling."""
    others = tuple(name for name in names if name not in documented)
    return None if any(heading_key(name) in _MEANINGS for name in others) else others


def respell(
    sent: Mapping[str, msgspec.Raw],
    documented: tuple[str, ...],
    is_valid: Callable[[str, Any], bool],
) -> Respelt:
    """`documented` names the schema's fields, and `is_valid` checks one field's value.

    An optional field under another name is ignored if its value makes no sense, since the sender
    may have meant something else by that name. A null is as good as no field, but is kept in place
    of a needed one, so that the refusal can say so.
    """
    given = tuple(name for name, raw in sent.items() if raw != _NULL)
    fields, used = dict[str, Any](), set[str]()
    for field, name in _choose(given, documented).items():
        may_be_other = name != field and field in _OPTIONAL
        try:
            value = msgspec.json.decode(sent[name])
        except msgspec.ValidationError:
            if may_be_other:
                continue
            raise InputError(f"`{name}` {UNREADABLE_NUMBER}") from None
        value = _READERS[field](value) if field in _READERS else value
        if not may_be_other or is_valid(field, value):
            fields[field] = value
            used.add(name)
    if "score" in fields:
        fields |= _score(fields["score"])
    if len(given) < len(sent):
        nulls = _choose(tuple(name for name in sent if sent[name] == _NULL), documented)
        fields = {field: None for field in _NEEDED if field in nulls} | fields
    return Respelt(fields, [name for name in given if name not in used])
