"""JSON that a user wrote, and why it cannot be read when it cannot."""

from codecs import BOM_UTF8
from typing import TypeVar

import msgspec

from ctm_stream.errors import InputError
from ctm_stream.reasons import in_plain_words

T = TypeVar("T")
_check_syntax = msgspec.json.Decoder(msgspec.Raw).decode
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def why_unreadable(error: Exception, body: bytes | msgspec.Raw | str | None = None) -> InputError:
    """One of `UNREADABLE`, in words for the sender.

    A decoder stops at the first bad field. If `body` is broken further on, that is the reason.
    """
    if body is not None and isinstance(error, msgspec.ValidationError):
        try:
            _check_syntax(body)
        except UNREADABLE as broken:
            error = broken
    if isinstance(error, RecursionError):
        return InputError("The JSON is nested too deeply")
    if isinstance(error, UnicodeDecodeError):
        return InputError("The text is not UTF-8")
    if str(error) == "Input data was truncated":
        return InputError("The JSON is empty or cut short")
    return InputError(in_plain_words(error)[:300])


def decode_json(body: bytes | msgspec.Raw | str, shape: type[T]) -> T:
    """JSON that a user wrote, or an `InputError` that says why it cannot be used."""
    body = body.removeprefix(BOM_UTF8) if isinstance(body, bytes) else body
    try:
        return msgspec.json.decode(body, type=shape)
    except UNREADABLE as error:
        raise why_unreadable(error, body) from None
