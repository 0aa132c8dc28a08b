"""The store, in SQLite."""

import math
import sqlite3
import threading
import time
from collections import OrderedDict
from collections.abc import Sequence

from ctm_stream.errors import ForeignStoreError, WipedError
from ctm_stream.homes.checks import REPLY_SECONDS
from ctm_stream.homes.embedded.database import Database
from ctm_stream.pipeline.ports import REBUILDING, Commit, FencedError, Position

_KEYS_A_QUERY = 900


def _position(connection: sqlite3.Connection, partition: int) -> Position | None:
    query = "SELECT installation, owner, offset, outbox FROM positions WHERE part = ?"
    row = connection.execute(query, [partition]).fetchone()
    return None if row is None else Position(*row)


def _counts(connection: sqlite3.Connection, group: str, names: Sequence[str]) -> list[int]:
    query = "SELECT count FROM counts WHERE family = ? AND name = ?"
    return [(connection.execute(query, [group, name]).fetchone() or [0])[0] for name in names]


class SqliteStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._replies: dict[tuple[int, str], tuple[float, list[bytes]]] = {}
        self._held: OrderedDict[str, tuple[float, bytes]] = OrderedDict()
        self._replying, self._holding = threading.Lock(), threading.Lock()

    def read(
        self, partition: int, keys: Sequence[bytes], *, rebuilding: bool = False
    ) -> list[bytes | None]:
        found: dict[bytes, bytes] = {}
        with self._database.reading() as connection:
            whole = "SELECT 1 FROM positions WHERE part = ? AND offset != ?"
            if not (rebuilding or connection.execute(whole, [partition, REBUILDING]).fetchone()):
                raise WipedError(partition)
            for at in range(0, len(keys), _KEYS_A_QUERY):
                some = keys[at : at + _KEYS_A_QUERY]
                marks = ",".join("?" * len(some))
                query = f"SELECT key, value FROM state WHERE part = ? AND key IN ({marks})"
                found.update(connection.execute(query, [partition, *some]))
        return [*map(found.get, keys)]

    def position(self, partition: int) -> Position | None:
        with self._database.reading() as connection:
            found = _position(connection, partition)
        return found if found and found.offset != REBUILDING else None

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

    def commit(self, partition: int, owner: str, expected: int, commit: Commit) -> None:
        writes = commit.writes.items()
        with self._database.writing() as connection:
            moved = connection.execute(
                "UPDATE positions SET offset = ?, outbox = ? "
                "WHERE part = ? AND owner = ? AND offset = ?",
                [commit.offset, commit.outbox, partition, owner, expected],
            )
            if not moved.rowcount:
                raise FencedError
            connection.executemany(
                "INSERT INTO state VALUES (?,?,?) "
                "ON CONFLICT (part, key) DO UPDATE SET value = excluded.value",
                [(partition, key, value) for key, value in writes if value is not None],
            )
            connection.executemany(
                "DELETE FROM state WHERE part = ? AND key = ?",
                [(partition, key) for key, value in writes if value is None],
            )
        now = time.monotonic()
        with self._replying:
            replies = {key: kept for key, kept in self._replies.items() if kept[0] > now}
            for token, reply in commit.replies.items():
                replies.setdefault((partition, token), (now + REPLY_SECONDS, []))[1].append(reply)
            self._replies = replies

    def clear_outbox(self, partition: int, owner: str, expected: int) -> None:
        self.commit(partition, owner, expected, Commit(expected, {}, None, {}))

    def take_replies(self, partition: int, token: str) -> list[bytes]:
        with self._replying:
            return self._replies.pop((partition, token), (0, []))[1]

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
