"""Cursors, by which a client asks for the next page of a long list."""

import re
from collections.abc import Sequence
from typing import TypeVar

from ctm_stream.errors import InputError

T = TypeVar("T")


def read_cursor(cursor: str | None, length: int) -> list[int]:
    """A cursor is whole numbers joined by dots. None is the start."""
    if cursor is None:
        return [0] * length
    if not re.fullmatch(rf"[0-9]{{1,15}}(\.[0-9]{{1,15}}){{{length - 1}}}", cursor):
        raise InputError("The cursor is not one that this route gave")
    return [*map(int, cursor.split("."))]


def write_cursor(*numbers: int) -> str:
    return ".".join(map(str, numbers))


def page_of(entries: Sequence[T], cursor: str | None, limit: int) -> tuple[list[T], str | None]:
    """A page of entries that are all in hand, and the next page's cursor."""
    (start,) = read_cursor(cursor, 1)
    stop = start + limit
    return [*entries[start:stop]], write_cursor(stop) if stop < len(entries) else None
