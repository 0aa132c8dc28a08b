"""The log, in SQLite. A tombstone deletes at once, and responses go as soon as they are scored."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Generator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, closing, suppress
from itertools import count, islice, repeat, starmap, takewhile
from operator import attrgetter

from ctm_stream.backends.sqlite.blocks import BLOCK, IN_BLOCKS, Blocks, Row
from ctm_stream.backends.sqlite.database import Database, run, with_rows
from ctm_stream.ports import BY_LEARNER, RETENTION_SECONDS, Parcel, Span, Topic

_ONE = "topic = ? AND part = ?"
_BULK, _GAP_SECONDS, _FILL_SECONDS = 1000, 0.02, 0.4
_EXPIRY_SECONDS = 60.0


class SqliteLog:
    def __init__(self, database: Database, partitions: int = 1) -> None:
        self.database = database
        self.grown = {topic: asyncio.Event() for topic in Topic}
        self.sending = self.last_sent = 0
        """Responses that are being appended now, and those of the last append."""
        with database.writing() as connection:
            counts = {topic: partitions if topic in BY_LEARNER else 1 for topic in Topic}
            connection.executemany(
                "INSERT OR IGNORE INTO spans VALUES (?,?,0,0)",
                [(topic, part) for topic, parts in counts.items() for part in range(parts)],
            )
            for topic, part, end in connection.execute("SELECT topic, part, end FROM spans"):
                if topic in IN_BLOCKS:  # An older release kept all their records as rows.
                    Blocks(connection, topic, part).seal(end, [])

    async def append(self, parcels: Sequence[Parcel]) -> None:
        sent = sum(len(parcel.keys) for parcel in parcels if parcel.topic == Topic.RESPONSES)
        self.sending += sent
        try:
            await asyncio.to_thread(self._append, parcels)
        finally:
            self.sending -= sent
        self.last_sent = sent or self.last_sent
        for topic in {parcel.topic for parcel in parcels}:
            self.grown[topic].set()
            self.grown[topic] = asyncio.Event()

    def _append(self, parcels: Sequence[Parcel]) -> None:
        # Scores and events that a power cut undoes are still in the outbox, or are made again.
        durable = any(parcel.topic not in (Topic.SCORES, Topic.EVENTS) for parcel in parcels)
        now = int(time.time() * 1000)
        with self.database.writing(durable=durable) as connection:
            for parcel in parcels:
                _append(connection, parcel, now)

    async def spans(self, topic: Topic) -> dict[int, Span]:
        def read() -> dict[int, Span]:
            with self.database.reading() as connection:
                rows = connection.execute(
                    "SELECT part, start, end FROM spans WHERE topic = ?", [topic]
                )
                return {part: Span(start, end) for part, start, end in rows}

        return await asyncio.to_thread(read)

    @asynccontextmanager
    async def read(self, topic: Topic, starts: Mapping[int, int]) -> AsyncIterator["SqliteReader"]:
        yield SqliteReader(self, topic, dict(starts))

    @asynccontextmanager
    async def join(self, topic: Topic, group: str) -> AsyncIterator["SqliteReader"]:
        """One process has the file, so a member is alone in its group."""
        yield SqliteReader(self, topic, await self.acknowledged(topic, group), group)

    async def acknowledged(self, topic: Topic, group: str) -> dict[int, int]:
        offsets = dict.fromkeys(await self.spans(topic), 0)
        with self.database.reading() as connection:
            query = "SELECT part, offset FROM readers WHERE name = ? AND topic = ?"
            offsets.update(connection.execute(query, [group, topic]))
        return offsets

    async def scrub(self, control_read: int = 0) -> None:
        def rewrite() -> None:
            with self.database.writing() as connection:
                seen = f"DELETE FROM log WHERE {_ONE} AND offset < ? AND value IS NULL"
                connection.execute(seen, [Topic.CONTROL, 0, control_read])
            self.database.rewrite()

        await asyncio.to_thread(rewrite)

    async def expire(self) -> float:
        def cut(partitions: Iterable[int]) -> None:
            with self.database.writing() as connection:
                for part in partitions:
                    _expire(connection, Topic.EVENTS, part)
                _expire(connection, Topic.DEAD_LETTERS, 0)

        await asyncio.to_thread(cut, await self.spans(Topic.EVENTS))
        return _EXPIRY_SECONDS


def _append(connection: sqlite3.Connection, parcel: Parcel, now: int) -> None:
    where = topic, part = str(parcel.topic), parcel.partition
    (end,) = connection.execute(f"SELECT end FROM spans WHERE {_ONE}", where).fetchone()
    connection.execute(f"UPDATE spans SET end = ? WHERE {_ONE}", [end + len(parcel.keys), *where])
    rows = [*map(Row, count(end), repeat(now), parcel.keys, parcel.values)]
    if topic != Topic.RESPONSES and None in parcel.values:
        rows = _apply_tombstones(connection, parcel.topic, part, rows)
    if topic in IN_BLOCKS and end % BLOCK + len(parcel.keys) >= BLOCK:
        rows = Blocks(connection, parcel.topic, part).seal(end + len(parcel.keys), rows)
    shared = ([value] * len(rows) for value in (topic, part, now))
    own = (map(attrgetter(name), rows) for name in ("offset", "key", "value"))
    insert = "INSERT OR FAIL INTO log (topic, part, time, offset, key, value) VALUES {}"
    run(connection, with_rows(insert, *shared, *own))


def _apply_tombstones(
    connection: sqlite3.Connection, topic: Topic, part: int, rows: list[Row]
) -> list[Row]:
    """Deletes what the tombstones among these new rows cover. Returns the rows that are left."""
    last = {row.key or b"": row.offset for row in rows if row.value is None}
    connection.executemany(
        f"DELETE FROM log INDEXED BY log_keys WHERE topic != 'responses' AND {_ONE} AND key = ?",
        [(topic, part, key) for key in last],
    )
    Blocks(connection, topic, part).delete(last)
    # The control topic's readers keep its entries, so they must see the tombstone itself.
    own = int(topic == Topic.CONTROL)
    return [row for row in rows if row.offset + own > last.get(row.key or b"", -1)]


def _cut(connection: sqlite3.Connection, topic: Topic, part: int, start: int) -> None:
    connection.execute(f"DELETE FROM log WHERE {_ONE} AND offset < ?", [topic, part, start])
    Blocks(connection, topic, part).cut(start)
    connection.execute(f"UPDATE spans SET start = max(start, ?) WHERE {_ONE}", [start, topic, part])


def _expire(connection: sqlite3.Connection, topic: Topic, part: int) -> None:
    (end,) = connection.execute(f"SELECT end FROM spans WHERE {_ONE}", [topic, part]).fetchone()
    oldest = (time.time() - RETENTION_SECONDS) * 1000
    with closing(_rows_from(connection, topic, part, 0)) as rows:
        start = next((row.offset for row in rows if row.timestamp > oldest), end)
    _cut(connection, topic, part, start)


def _rows_from(
    connection: sqlite3.Connection, topic: Topic, part: int, start: int
) -> Generator[Row]:
    if topic in IN_BLOCKS:
        yield from Blocks(connection, topic, part).read(start)
    query = f"SELECT offset, time, key, value FROM log WHERE {_ONE} AND offset >= ? ORDER BY offset"
    with closing(connection.execute(query, [topic, part, start])) as rows:
        yield from starmap(Row, rows)


def _sent_with(last: Row, following: Iterable[Row]) -> Iterable[Row]:
    return takewhile(lambda row: row.timestamp == last.timestamp, following)


class SqliteReader:
    epoch = 0

    def __init__(
        self, log: SqliteLog, topic: Topic, positions: dict[int, int], group: str | None = None
    ) -> None:
        self.assigned = frozenset(positions)
        self._log = log
        self._topic = topic
        self._positions = positions
        self._group = group
        self._acknowledged: Mapping[int, int] = {}

    async def poll(self, wait: float, most: int) -> dict[int, list[Row]]:
        """A bulk sender waits for every commit, so it is given time to fill the scorer's batch.

        One who waits for its scores has a single append outstanding, and is not held up.
        """
        log, batches = self._log, await self._poll(wait, most)
        deadline = time.monotonic() + _FILL_SECONDS
        while self._topic == Topic.RESPONSES and time.monotonic() < deadline:
            size = sum(map(len, batches.values()))
            if not _BULK <= size < most or (size <= log.last_sent and not log.sending):
                break
            more = await self._poll(_GAP_SECONDS, most - size)
            if not (more or log.sending):
                break
            for part, rows in more.items():
                batches.setdefault(part, []).extend(rows)
        return batches

    async def _poll(self, wait: float, most: int) -> dict[int, list[Row]]:
        grown = self._log.grown[self._topic]
        if batches := await self._fetch(most):
            return batches
        with suppress(TimeoutError):
            await asyncio.wait_for(grown.wait(), wait)
            return await self._fetch(most)
        return {}

    async def _fetch(self, most: int) -> dict[int, list[Row]]:
        batches, positions = await asyncio.to_thread(self._select, most)
        self._positions = positions
        return batches

    def _select(self, most: int) -> tuple[dict[int, list[Row]], dict[int, int]]:
        batches, positions = {}, dict(self._positions)
        with self._log.database.reading() as connection:
            for part, start in self._positions.items():
                with closing(_rows_from(connection, self._topic, part, start)) as following:
                    rows = [*islice(following, most)]
                    if rows and self._group:
                        rows += _sent_with(rows[-1], following)
                if rows:
                    del positions[part]  # It goes to the back, so that no backlog starves others.
                    batches[part], positions[part] = rows, rows[-1].offset + 1
                    most = max(most - len(rows), 0)
                elif most:
                    query = f"SELECT end FROM spans WHERE {_ONE}"
                    (positions[part],) = connection.execute(query, [self._topic, part]).fetchone()
        return batches, positions

    async def position(self, partition: int) -> int:
        return self._positions[partition]

    def seek(self, partition: int, offset: int) -> None:
        self._positions[partition] = offset

    async def acknowledge(self, offsets: Mapping[int, int]) -> None:
        if offsets != self._acknowledged:
            await asyncio.to_thread(self._acknowledge, offsets)
            self._acknowledged = dict(offsets)

    def _acknowledge(self, offsets: Mapping[int, int]) -> None:
        with self._log.database.writing() as connection:
            for part, offset in offsets.items():
                row = self._group, self._topic, part, offset
                connection.execute("REPLACE INTO readers VALUES (?,?,?,?)", row)
                if self._topic == Topic.RESPONSES:
                    _cut(connection, Topic.RESPONSES, part, offset)
