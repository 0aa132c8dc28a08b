"""The ledger's records, kept in compressed blocks. Only the newest few are rows of the log.

Block n holds what is left of the offsets from n × `BLOCK` on. It notes the lowest and the highest
number that its keys begin with, so a tombstone opens only the blocks that can hold its key.
"""

import sqlite3
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from itertools import groupby, starmap

import cramjam
import msgspec
from msgspec import Struct

BLOCK = 256
_LOOSE = "FROM log WHERE topic = 'scores' AND part = ? AND offset < ?"


class Row(Struct, gc=False, array_like=True):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(list[Row]).decode


def unpack(block: bytes) -> list[Row]:
    return _decode(memoryview(cramjam.zstd.decompress(block)))


def _leading_number(key: bytes | None) -> int:
    digits = (key or b"").partition(b":")[0].partition(b"/")[0]
    return int(digits) if digits.removeprefix(b"-").isdigit() and len(digits) < 19 else 0


def _write(connection: sqlite3.Connection, part: int, number: int, rows: list[Row]) -> None:
    connection.execute("DELETE FROM blocks WHERE part = ? AND number = ?", [part, number])
    if rows:
        numbers = [_leading_number(row.key) for row in rows]
        block = bytes(cramjam.zstd.compress(_encode(rows), level=1))
        fields = [part, number, min(numbers), max(numbers), block]
        connection.execute("INSERT OR FAIL INTO blocks VALUES (?,?,?,?,?)", fields)


def seal(connection: sqlite3.Connection, part: int, end: int, new: list[Row]) -> list[Row]:
    """Moves each whole block below `end` out of the log's rows and the `new` ones after them.

    Returns the new ones that are left.
    """
    below = end - end % BLOCK
    count = bisect_left(new, below, key=lambda row: row.offset)
    query = f"SELECT offset, time, key, value {_LOOSE} ORDER BY offset"

    def rows() -> Iterable[Row]:
        yield from starmap(Row, connection.execute(query, [part, below]))
        yield from new[:count]

    for number, own in groupby(rows(), lambda row: row.offset // BLOCK):
        _write(connection, part, number, [*own])
    connection.execute(f"DELETE {_LOOSE}", [part, below])
    return new[count:]


def read(connection: sqlite3.Connection, part: int, start: int) -> Iterator[Row]:
    query = "SELECT block FROM blocks WHERE part = ? AND number >= ? ORDER BY number"
    with closing(connection.execute(query, [part, start // BLOCK])) as blocks:
        for (block,) in blocks:
            rows = unpack(block)
            yield from rows[bisect_left(rows, start, key=lambda row: row.offset) :]


def delete(connection: sqlite3.Connection, part: int, keys: Collection[bytes]) -> None:
    wanted = sorted(map(_leading_number, keys))
    query = "SELECT number, low, high FROM blocks WHERE part = ? AND low <= ? AND high >= ?"
    for number, low, high in connection.execute(query, [part, wanted[-1], wanted[0]]).fetchall():
        if bisect_left(wanted, low) < bisect_right(wanted, high):
            one = "SELECT block FROM blocks WHERE part = ? AND number = ?"
            rows = unpack(connection.execute(one, [part, number]).fetchone()[0])
            if len(kept := [row for row in rows if row.key not in keys]) < len(rows):
                _write(connection, part, number, kept)
