"""Reads JSON Lines, or one JSON array of objects: each key is a column."""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import Any

import msgspec
import polars as pl

from ctm_stream.formats.skill_lists import SEPARATOR
from ctm_stream.formats.tables.header import build_table, check_size
from ctm_stream.formats.tables.problems import FileError
from ctm_stream.formats.tables.table import NESTED, Table

_ARRAY = re.compile(rb"\s*\[")
_BATCH = 20_000
_UNREADABLE = (msgspec.DecodeError, RecursionError)
# Fractions stay as they were written, in case they are ids.
_decode = msgspec.json.Decoder(dict[str, Any], float_hook=str).decode


def json_records(source: str, data: bytes) -> tuple[str, Iterator[tuple[int, bytes]]]:
    """What the records are called, and each with its number: an array's entries, or lines."""
    if _ARRAY.match(data):
        try:
            entries = msgspec.json.decode(data, type=list[msgspec.Raw])
        except _UNREADABLE as error:
            raise FileError(source, f"this is not one JSON array ({_why(error)}).") from None
        return "entry", enumerate(map(bytes, entries), 1)
    lines = enumerate(io.BytesIO(data), 1)
    return "line", ((line, text) for line, text in lines if not text.isspace())


def decode_object(place: str, text: bytes) -> dict[str, Any]:
    try:
        return _decode(text)
    except _UNREADABLE as error:
        raise FileError(place, f"this is not one whole JSON object ({_why(error)}).") from None


def read_json(source: str, data: bytes) -> Table:
    unit, numbered = json_records(source, data)
    frames, lines = [pl.DataFrame()], [pl.Series(dtype=pl.UInt32)]
    headings: dict[str, None] = {}
    while batch := dict(islice(numbered, _BATCH)):
        objects = [decode_object(f"{source}, {unit} {line}", text) for line, text in batch.items()]
        keys = dict.fromkeys(chain.from_iterable(objects))
        headings |= keys
        check_size(source, max(batch), len(headings))
        columns = {key: as_column(list(map(dict.get, objects, repeat(key)))) for key in keys}
        if columns:
            frames.append(pl.DataFrame(columns))
            lines.append(pl.Series(list(batch), dtype=pl.UInt32))
    body = pl.concat(frames, how="diagonal")
    return build_table(source, body.columns, body, pl.concat(lines), unit=unit)


def _why(error: Exception) -> str:
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)


def as_column(values: list[Any]) -> pl.Series:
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
