"""Reads a table from a file. Its first bytes tell what kind it is, not its name."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Callable, Collection
from pathlib import Path

from ctm_stream.errors import InputError
from ctm_stream.formats.tables.binary import read_parquet, read_workbook
from ctm_stream.formats.tables.delimited import read_delimited
from ctm_stream.formats.tables.json_lines import read_json
from ctm_stream.formats.tables.table import Table, quoted
from ctm_stream.messages.headings import heading_key

MAX_FILE_BYTES = 2**31
"""A file, after unpacking."""

_JSON = re.compile(rb'\s*(?:(?://|#|```).*\n\s*){0,9}(\[\s*)?\{\s*["}]')


def read_table(
    path: Path | str,
    headings: Collection[str] = (),
    *,
    sheet: str | None = None,
    encoding: str = "utf-8",
    max_bytes: int | None = None,
) -> Table:
    """The table in a file, or on standard input for "-". `headings` help to find its header."""
    source = "standard input" if str(path) == "-" else str(path)
    keys = frozenset(filter(None, map(heading_key, headings)))
    most = max_bytes or MAX_FILE_BYTES
    data = _read_bytes(path, source, most)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(source, data, keys, sheet, most)
    if data.startswith(b"PAR1") and b"\0" in data[:4096]:
        return read_parquet(source, data)
    data = _utf8_lines(data, source, encoding)
    if start := _JSON.match(data):
        return read_json(source, data, array=bool(start[1]))
    return read_delimited(source, data, keys)


def _read_bytes(path: Path | str, source: str, most: int) -> bytes:
    try:
        if str(path) == "-":
            data = _read_limited(sys.stdin.buffer.read, source, most)
        else:
            with open(path, "rb") as file:
                data = _read_limited(file.read, source, most, os.fstat(file.fileno()).st_size)
        if data.startswith(b"\x1f\x8b"):
            with gzip.open(io.BytesIO(data)) as packed:
                data = _read_limited(packed.read, source, most)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{source}: this gzip file is damaged or cut short.") from None
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from None
    return data


def _read_limited(read: Callable[[int], bytes], source: str, most: int, expected: int = 0) -> bytes:
    blocks, size = [], 0
    while max(size, expected) <= most:
        blocks.append(read(max(expected - size, 1 << 24)))
        size += len(blocks[-1])
        if not blocks[-1]:
            return b"".join(blocks[:-1])
    raise InputError(f"{source}: the limit for a file is {most:,} bytes.")


def _utf8_lines(data: bytes, source: str, encoding: str) -> bytes:
    """The text as UTF-8, with no byte-order mark and a line feed after every line."""
    advice = (
        'Save it as UTF-8 ("CSV UTF-8" in Excel), or name its encoding with --encoding: '
        'Excel on Windows writes cp1252, or utf-16 for "Unicode Text".'
    )
    try:
        if not (encoding == "utf-8" and data.isascii()):  # That would only copy it twice.
            data = data.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeError as error:
        line = len(data[: getattr(error, "start", 0) + 1].splitlines())
        raise InputError(f"{source}, line {line}: this is not {encoding} text. {advice}") from None
    except LookupError:
        raise InputError(f"There is no text encoding called {quoted(encoding)}.") from None
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (zero := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, zero) + 1
        raise InputError(f"{source}, line {line}: a zero byte is not text. {advice}")
    return data if data.endswith(b"\n") else data + b"\n"
