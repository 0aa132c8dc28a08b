"""Reads a table from a file. Its first bytes tell what kind it is, not its name."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple, TypeAlias

import polars as pl

from ctm_stream.errors import InputError
from ctm_stream.formats.tables.binary import read_frame, read_parquet, read_workbook
from ctm_stream.formats.tables.delimited import read_delimited
from ctm_stream.formats.tables.foreign import refuse_foreign
from ctm_stream.formats.tables.json_lines import read_json
from ctm_stream.formats.tables.problems import FileError, Fix
from ctm_stream.formats.tables.table import Table, quoted
from ctm_stream.messages.headings import heading_key

MAX_FILE_BYTES = 2**31
"""A file, after unpacking."""

_JSON = re.compile(rb'\s*(?:(?://|#|```).*\n\s*){0,9}(\[\s*)?\{\s*["}]')


class Upload(NamedTuple):
    """A file that is already in memory."""

    name: str
    data: bytes


Source: TypeAlias = Path | str | Upload | pl.DataFrame


def read_table(
    path: Source,
    headings: Collection[str] = (),
    *,
    sheet: str | None = None,
    encoding: str = "utf-8",
    max_bytes: int | None = None,
    read_log: Callable[[str, bytes], Table | None] | None = None,
) -> Table:
    """The table in a file, or on standard input for "-". `headings` help to find its header.

    `read_log` is offered any text first, for the kinds of file that only the caller knows.
    """
    if isinstance(path, pl.DataFrame):
        return read_frame("The frame", path)
    keys = frozenset(filter(None, map(heading_key, headings)))
    most = max_bytes or MAX_FILE_BYTES
    source, data = path if isinstance(path, Upload) else _read_bytes(path, most)
    data = _unpacked(source, data, most)
    refuse_foreign(source, data)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(source, data, keys, sheet, most)
    if data.startswith(b"PAR1") and b"\0" in data[:4096]:
        return read_parquet(source, data)
    data = _utf8_lines(data, source, encoding)
    if read_log and (table := read_log(source, data)) is not None:
        return table
    return read_json(source, data) if _JSON.match(data) else read_delimited(source, data, keys)


def _read_bytes(path: Path | str, most: int) -> Upload:
    source = "standard input" if str(path) == "-" else str(path)
    try:
        if str(path) == "-":
            return Upload(source, _read_limited(sys.stdin.buffer.read, source, most))
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            return Upload(source, _read_limited(file.read, source, most, size))
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from None


def _unpacked(source: str, data: bytes, most: int) -> bytes:
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        with gzip.open(io.BytesIO(data)) as packed:
            return _read_limited(packed.read, source, most)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise FileError(source, "this gzip file is damaged or cut short.") from None


def _read_limited(read: Callable[[int], bytes], source: str, most: int, expected: int = 0) -> bytes:
    blocks, size = [], 0
    while max(size, expected) <= most:
        blocks.append(read(max(expected - size, 1 << 24)))
        size += len(blocks[-1])
        if not blocks[-1]:
            return b"".join(blocks[:-1])
    raise FileError(source, f"the limit for a file is {most:,} bytes.")


def _utf8_lines(data: bytes, source: str, encoding: str) -> bytes:
    """The text as UTF-8, with no byte-order mark and a line feed after every line."""
    advice = 'Save it as UTF-8 ("CSV UTF-8" in Excel), or name its encoding.'
    fixes = [
        Fix('If Excel on Windows saved it as "CSV"', "encoding", "cp1252"),
        Fix('If it was saved as "Unicode Text"', "encoding", "utf-16"),
    ][b"\0" in data[:100] :]
    try:
        if not (encoding == "utf-8" and data.isascii()):  # That would only copy it twice.
            data = data.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeError as error:
        line = len(data[: getattr(error, "start", 0) + 1].splitlines())
        raise FileError(
            f"{source}, line {line}", f"this is not {encoding} text. {advice}", fixes
        ) from None
    except LookupError:
        raise InputError(f"There is no text encoding called {quoted(encoding)}.") from None
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (zero := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, zero) + 1
        raise FileError(f"{source}, line {line}", f"a zero byte is not text. {advice}", fixes)
    return data if data.endswith(b"\n") else data + b"\n"
