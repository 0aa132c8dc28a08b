"""Responses, the ledger and events, in compressed blocks. Only the newest few are rows of the log.

Block n holds what is left of the offsets from n × `BLOCK` on. It notes the lowest and the highest
number that its keys begin with. A ledger key begins with an offset, so its tombstone opens only a
block or two.
"""

import sqlite3
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from itertools import starmap
from operator import attrgetter
from typing import NamedTuple

import cramjam
import msgspec
from msgspec import Struct

from ctm_stream.backends.sqlite.database import run, with_rows
from ctm_stream.ports import Topic

BLOCK = 256
IN_BLOCKS = (Topic.RESPONSES, Topic.SCORES, Topic.EVENTS)
_ONE = "topic = ? AND part = ?"
_OFFSET = attrgetter("offset")


class Row(Struct, gc=False, array_like=True):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(list[Row]).decode


def unpack(block: bytes) -> list[Row]:
    return _decode(bytes(cramjam.zstd.decompress(block)))


def _leading_numbers(keys: Iterable[bytes | None]) -> list[int]:
    """0 for a key that begins with none."""
    heads = [(key or b"").partition(b":")[0].partition(b"/")[0] for key in keys]
    return [int(h) if h.removeprefix(b"-").isdigit() and len(h) < 19 else 0 for h in heads]


class Blocks(NamedTuple):
    """Those of one partition, within a transaction. A topic that is not `IN_BLOCKS` has none."""

    connection: sqlite3.Connection
    topic: Topic
    part: int

    @property
    def _table(self) -> str:
        """Blocks that are soon deleted would leave the pages of those that stay half empty."""
        return "blocks" if self.topic == Topic.SCORES else "passing_blocks"

    @property
    def _own(self) -> str:
        return f"FROM {self._table} WHERE {_ONE}"

    def seal(self, end: int, new: list[Row]) -> list[Row]:
        """Moves each whole block below `end` out of the log's rows and the `new` ones after them.

        Returns the new ones that are left.
        """
        below, loose = end - end % BLOCK, f"FROM log WHERE {_ONE} AND offset < ?"
        count = bisect_left(new, below, key=_OFFSET)
        old = self._execute(f"SELECT offset, time, key, value {loose} ORDER BY offset", below)
        self._write([*starmap(Row, old), *new[:count]])
        self._execute(f"DELETE {loose}", below)
        return new[count:]

    def read(self, start: int) -> Iterator[Row]:
        query = f"SELECT block {self._own} AND number >= ? ORDER BY number"
        with closing(self._execute(query, start // BLOCK)) as blocks:
            for (block,) in blocks:
                rows = unpack(block)
                yield from rows[bisect_left(rows, start, key=_OFFSET) :]

    def delete(self, keys: Collection[bytes]) -> None:
        wanted = sorted(_leading_numbers(keys))
        query = f"SELECT number, low, high {self._own} AND high >= ? AND low <= ?"
        for number, low, high in self._execute(query, wanted[0], wanted[-1]).fetchall():
            if bisect_left(wanted, low) < bisect_right(wanted, high):
                self._keep(number, lambda row: row.key not in keys)

    def cut(self, start: int) -> None:
        """Deletes the records before this offset."""
        self._execute(f"DELETE {self._own} AND number < ?", start // BLOCK)
        self._keep(start // BLOCK, lambda row: row.offset >= start)

    def _keep(self, number: int, is_kept: Callable[[Row], bool]) -> None:
        query = f"SELECT block {self._own} AND number = ?"
        for (block,) in self._execute(query, number).fetchall():
            if len(kept := [*filter(is_kept, rows := unpack(block))]) < len(rows):
                self._execute(f"DELETE {self._own} AND number = ?", number)
                self._write(kept)

    def _write(self, rows: list[Row]) -> None:
        """Rows in order of offset, of blocks that are not stored."""
        blocks, stop = [], 0
        while (start := stop) < len(rows):
            number = rows[start].offset // BLOCK
            stop = bisect_left(rows, (number + 1) * BLOCK, start, key=_OFFSET)
            # Responses get no tombstones, so nothing looks for their keys.
            keyed = () if self.topic == Topic.RESPONSES else rows[start:stop]
            numbers = _leading_numbers([row.key for row in keyed]) or [0]
            block = bytes(cramjam.zstd.compress(_encode(rows[start:stop]), level=1))
            blocks.append((self.topic, self.part, number, min(numbers), max(numbers), block))
        if blocks:
            insert = f"INSERT OR FAIL INTO {self._table} VALUES {{}}"
            columns = zip(*blocks, strict=True)
            run(self.connection, with_rows(insert, *columns))

    def _execute(self, statement: str, *values: object) -> sqlite3.Cursor:
        return self.connection.execute(statement, [self.topic, self.part, *values])
