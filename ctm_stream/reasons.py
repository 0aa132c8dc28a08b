"""Puts msgspec's refusal of a value in plain words: the field, the cause, and what to give."""

import re
import reprlib
from collections.abc import Mapping

_REFUSAL = re.compile(r"(?P<what>.*?)(?: - at (?P<key>`key` in )?`\$\.?(?P<path>.*)`)?", re.DOTALL)
_TYPE = re.compile(r"Expected `(?P<wanted>[^`]+)`(?:, got `(?P<found>\w+)`)?")
_BOUND = re.compile(r"Expected `(?P<type>\w+)`(?: of length)? (?P<sign>[<>]=?) (?P<bound>\S+)")
_TYPES = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "an object",
    "datetime": "a time in RFC 3339",
}
_FOUND = _TYPES | {"float": "a decimal", "null": "null"}
_SIGNS = {">=": "at least", ">": "more than", "<=": "at most", "<": "less than"}
_UNITS = {"str": "characters", "array": "entries", "object": "entries"}
NOT_BLANK = r"\S"
"""The pattern of an id, which needs more than spaces."""
BLANK = "cannot be only spaces"
UNREADABLE_NUMBER = "holds a number that is too large to read"


def _cause_and_advice(what: str) -> tuple[str, str | None] | None:
    if mismatch := _TYPE.fullmatch(what):
        wanted = [_TYPES.get(name, name) for name in mismatch["wanted"].split(" | ")]
        found = _FOUND.get(mismatch["found"], "of this kind")
        return f"cannot be {found}", " or ".join(name for name in wanted if name != "null") or None
    if broken := _BOUND.fullmatch(what):
        bound = f"{_SIGNS[broken['sign']]} {broken['bound'].removesuffix('.0')}"
        is_low = broken["sign"].startswith(">")
        if not (unit := _UNITS.get(broken["type"])):
            return "is too small" if is_low else "is too large", bound
        if bound == "at least 1":
            return "cannot be empty", None
        return "is too short" if is_low else "is too long", f"{bound} {unit}"
    if what in ("Number out of range", "Integer value out of range"):
        return UNREADABLE_NUMBER, None
    if what == f"Expected `str` matching regex {NOT_BLANK!r}":
        return BLANK, None
    if what.startswith("Expected `str` matching regex"):
        return "does not have the right form", f"text that matches {what.partition('regex ')[2]}"
    if what == "Invalid RFC3339 encoded datetime":
        return "is not a time", _TYPES["datetime"]
    return None


def in_plain_words(
    error: Exception, allowed: Mapping[str, str] = {}, sent: Mapping[str, object] = {}
) -> str:
    """A message that is plain already, or is not msgspec's, comes back as it is.

    `allowed` says what a field may be, where its type does not. With the fields that were `sent`,
    text that cannot be read is quoted. No other value is shown: logs of refusals drop only what is
    in quotes, and a number may be a learner's id.
    """
    parts = _REFUSAL.fullmatch(str(error))
    if not (parts and (found := _cause_and_advice(parts["what"]))):
        return str(error)
    (cause, advice), path = found, parts["path"] or ""
    subject = f"`{path}`" if path else "The JSON"
    if path.startswith("[...]"):  # msgspec does not say which of an object's entries it was.
        subject = "A value in the JSON"
    if parts["key"]:
        subject = f"A name in {subject if path else 'the JSON'}"
    if isinstance(text := sent.get(path), str) and cause in ("cannot be text", "is not a time"):
        cause = f"cannot be {reprlib.repr(text)}"
    advice = allowed.get(path, advice)
    return f"{subject} {cause}: give {advice}" if advice else f"{subject} {cause}"
