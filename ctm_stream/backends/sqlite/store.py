"""The store, in SQLite."""

import math
import sqlite3
import threading
import time
from collections import OrderedDict
from collections.abc import Collection, Mapping, Sequence
from itertools import chain

from ctm_stream.backends.sqlite.database import Database, Statement, run, with_rows
from ctm_stream.backends.sqlite.replies import Replies
from ctm_stream.errors import ForeignStoreError, WipedError
from ctm_stream.ports import REBUILDING, Commit, Fence, FencedError, Position, Store


def _position(connection: sqlite3.Connection, partition: int) -> Position | None:
    query = "SELECT installation, owner, offset, outbox FROM positions WHERE part = ?"
    row = connection.execute(query, [partition]).fetchone()
    return None if row is None else Position(*row)


def _counts(connection: sqlite3.Connection, group: str, names: Sequence[str]) -> list[int]:
    query = "SELECT count FROM counts WHERE family = ? AND name = ?"
    return [(connection.execute(query, [group, name]).fetchone() or [0])[0] for name in names]


def _read(
    connection: sqlite3.Connection, partition: int, keys: Sequence[bytes]
) -> list[bytes | None]:
    # In order, neighbours share the index's pages. sqlite3 binds a bytearray faster than bytes.
    selects = with_rows(
        "SELECT column1, value FROM (VALUES {}) CROSS JOIN state "
        f"ON part = {partition:d} AND key = column1",
        map(bytearray, sorted(keys)),
    )
    return [*map(dict(run(connection, selects)).get, keys)]


def _changes(partition: int, writes: Mapping[bytes, bytes | None]) -> list[Statement]:
    kept = sorted([key for key, value in writes.items() if value is not None])
    return with_rows(
        "INSERT OR FAIL INTO state VALUES {} "
        "ON CONFLICT (part, key) DO UPDATE SET value = excluded.value",
        [partition] * len(kept),
        map(bytearray, kept),
        [bytearray(writes[key] or b"") for key in kept],
    ) + with_rows(
        f"DELETE FROM state WHERE part = {partition:d} AND key IN (VALUES {{}})",
        [key for key, value in writes.items() if value is None],
    )


class SqliteStore(Store):
    def __init__(self, database: Database) -> None:
        self._database = database
        self._replies = Replies()
        self._held: OrderedDict[str, tuple[float, bytes]] = OrderedDict()
        self._holding = threading.Lock()

    def read_many(
        self, keys: Mapping[int, Sequence[bytes]], *, rebuilding: bool = False
    ) -> dict[int, list[bytes | None]]:
        whole = "SELECT 1 FROM positions WHERE part = ? AND offset != ?"
        with self._database.reading() as connection:
            for partition in () if rebuilding else keys:
                if not connection.execute(whole, [partition, REBUILDING]).fetchone():
                    raise WipedError(partition)
            return {partition: _read(connection, partition, own) for partition, own in keys.items()}

    def positions(self, partitions: Collection[int]) -> list[Position | None]:
        with self._database.reading() as connection:
            found = [_position(connection, partition) for partition in partitions]
        return [each if each and each.offset != REBUILDING else None for each in found]

    def reset(self, partition: int, owner: str, installation: str) -> Position | None:
        with self._database.writing() as connection:
            found = _position(connection, partition)
            if found and found.installation != installation:
                raise ForeignStoreError
            connection.execute("DELETE FROM state WHERE part = ?", [partition])
            emptied = partition, installation, owner, REBUILDING, None
            connection.execute("REPLACE INTO positions VALUES (?,?,?,?,?)", emptied)
        return found

    def claim(self, partition: int, owner: str, installation: str, *, create: bool) -> Position:
        with self._database.writing() as connection:
            found = _position(connection, partition)
            if found.offset == REBUILDING if found else not create:
                raise WipedError(partition)
            if found and found.installation != installation:
                raise ForeignStoreError
            claimed = (found or Position(installation, owner, 0, None))._replace(owner=owner)
            connection.execute("REPLACE INTO positions VALUES (?,?,?,?,?)", [partition, *claimed])
        return claimed

    def commit_many(self, commits: Mapping[Fence, Commit]) -> None:
        changes = [_changes(fence.partition, commit.writes) for fence, commit in commits.items()]
        # What it frees is of learners who are here, and whose erasure would rewrite the file.
        with self._database.writing(zeroing=False) as connection:
            for fence, commit in commits.items():
                moved = connection.execute(
                    "UPDATE positions SET offset = ?, outbox = ? "
                    "WHERE part = ? AND owner = ? AND offset = ?",
                    [commit.offset, commit.outbox, *fence],
                )
                if not moved.rowcount:
                    raise FencedError
            run(connection, chain(*changes))
        for fence, commit in commits.items():
            for token, reply in commit.replies.items():
                self._replies.put((fence.partition, token), reply)

    def clear_outboxes(self, fences: Sequence[Fence]) -> None:
        self.commit_many({fence: Commit(fence.offset, {}, None, {}) for fence in fences})

    async def take_replies(self, partition: int, token: str, seconds: float) -> list[bytes]:
        return await self._replies.take((partition, token), seconds)

    def counts(self, group: str, names: Sequence[str]) -> list[int]:
        with self._database.reading() as connection:
            return _counts(connection, group, names)

    def count(self, group: str, name: str, total: str, cap: float, slack: float) -> bool:
        with self._database.writing() as connection:
            own, whole = _counts(connection, group, [name, total])
            if not math.isinf(cap) and own + 1 > cap * whole + slack:
                return False
            connection.execute("REPLACE INTO counts VALUES (?,?,?)", [group, name, own + 1])
        return True

    def hold(self, name: str, value: bytes | None, seconds: int) -> bytes | None:
        now, held = time.monotonic(), self._held
        with self._holding:
            while held and next(iter(held.values()))[0] <= now:
                held.popitem(last=False)
            if name in held and held[name][0] > now:
                return held[name][1]
            if value is not None:
                held[name] = now + seconds, value
                held.move_to_end(name)
        return None
