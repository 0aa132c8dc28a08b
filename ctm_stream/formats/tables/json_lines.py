"""Reads JSON Lines, or one JSON array of objects: each key is a column."""

import io
from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import Any

import msgspec
import polars as pl

from ctm_stream.errors import InputError
from ctm_stream.formats.skill_lists import SEPARATOR
from ctm_stream.formats.tables.header import build_table, check_size
from ctm_stream.formats.tables.table import NESTED, Table

_BATCH = 20_000
_UNREADABLE = (msgspec.DecodeError, RecursionError)
# Fractions stay as they were written, in case they are ids.
_decode = msgspec.json.Decoder(dict[str, Any], float_hook=str).decode


def read_json(source: str, data: bytes, *, array: bool) -> Table:
    unit = "entry" if array else "line"
    texts = _entries(source, data) if array else io.BytesIO(data)
    numbered = ((line, text) for line, text in enumerate(texts, 1) if not text.isspace())
    frames, lines = [pl.DataFrame()], [pl.Series(dtype=pl.UInt32)]
    headings: dict[str, None] = {}
    while batch := dict(islice(numbered, _BATCH)):
        objects = _objects(f"{source}, {unit}", batch)
        keys = dict.fromkeys(chain.from_iterable(objects))
        headings |= keys
        check_size(source, max(batch), len(headings))
        columns = {key: _column(list(map(dict.get, objects, repeat(key)))) for key in keys}
        if columns:
            frames.append(pl.DataFrame(columns))
            lines.append(pl.Series(list(batch), dtype=pl.UInt32))
    body = pl.concat(frames, how="diagonal")
    return build_table(source, body.columns, body, pl.concat(lines), unit=unit)


def _entries(source: str, data: bytes) -> Iterator[bytes]:
    try:
        return map(bytes, msgspec.json.decode(data, type=list[msgspec.Raw]))
    except _UNREADABLE as error:
        raise InputError(f"{source}: this is not one JSON array ({_why(error)}).") from None


def _objects(place: str, batch: dict[int, bytes]) -> list[dict[str, Any]]:
    objects: list[dict[str, Any]] = []
    try:
        objects.extend(map(_decode, batch.values()))
    except _UNREADABLE as error:
        line = list(batch)[len(objects)]
        raise InputError(
            f"{place} {line}: this is not one whole JSON object ({_why(error)})."
        ) from None
    return objects


def _why(error: Exception) -> str:
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)


def _column(values: list[Any]) -> pl.Series:
    if not set(map(type, values)) <= {str, type(None)}:
        values = list(map(_text, values))
    return pl.Series(values, dtype=pl.String)


def _text(value: Any) -> str | None:
    """A list's values are joined as skills are. An object is only marked."""
    if value is None or type(value) is str:
        return value
    if type(value) is list:
        return SEPARATOR.join(_scalar(part) for part in value if part is not None)
    return _scalar(value)


def _scalar(value: Any) -> str:
    if type(value) is bool:
        return "true" if value else "false"
    return NESTED if isinstance(value, dict | list) else str(value)
