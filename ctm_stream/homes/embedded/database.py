"""The SQLite file: its tables, its lock, and transactions on it."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ctm_stream.errors import InputError, StateError, UnavailableError
from ctm_stream.homes.checks import check_format
from ctm_stream.pipeline.state import STORE_FORMAT

FILE_NAME = "ctm.sqlite"

_SCHEMA = f"""
BEGIN;
CREATE TABLE log (
    topic TEXT, part INTEGER, offset INTEGER, time INTEGER, key BLOB, value BLOB,
    UNIQUE (topic, part, offset)
);
CREATE INDEX log_keys ON log (topic, part, key) WHERE topic != 'responses';
CREATE TABLE spans (
    topic TEXT, part INTEGER, start INTEGER, end INTEGER, PRIMARY KEY (topic, part)
);
CREATE TABLE readers (
    name TEXT, topic TEXT, part INTEGER, offset INTEGER, PRIMARY KEY (name, topic, part)
);
CREATE TABLE positions (
    part INTEGER PRIMARY KEY, installation TEXT, owner TEXT, offset INTEGER, outbox BLOB
);
CREATE TABLE state (part INTEGER, key BLOB, value BLOB, UNIQUE (part, key));
CREATE TABLE counts (family TEXT, name TEXT, count INTEGER, PRIMARY KEY (family, name));
PRAGMA user_version = {STORE_FORMAT};
COMMIT;
"""


class Database:
    """One connection, which threads take in turns."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connection
            except sqlite3.OperationalError as error:
                raise UnavailableError(f"SQLite: {error}") from error

    @contextmanager
    def writing(self, *, durable: bool = False) -> Iterator[sqlite3.Connection]:
        """A power cut can undo the last transactions that were not `durable`, newest first."""
        with self.reading() as connection:
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection

    def close(self) -> None:
        with self._lock:
            self._connection.close()


@contextmanager
def open_database(folder: Path) -> Iterator[Database]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path, lock = folder / FILE_NAME, FileLock(folder / "lock", timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another ctm-stream is already using {folder}") from None
    try:
        path.touch(mode=0o600)
        database = Database(sqlite3.connect(path, isolation_level=None, check_same_thread=False))
        try:
            _prepare(database, path)
            yield database
        finally:
            database.close()
    finally:
        lock.release()


def existing_database(folder: Path) -> Path:
    if not (path := folder / FILE_NAME).is_file():
        raise InputError(
            f"{folder} holds no installation. Name its folder with --data, or set "
            "CTM_KAFKA_BROKERS and CTM_REDIS_URL for a cluster."
        )
    return path


def copy_database(folder: Path, into: Path) -> None:
    """The file as it is at one moment, even while a service writes to it."""
    path = existing_database(folder)
    try:
        with closing(sqlite3.connect(path)) as source:
            source.execute("VACUUM INTO ?", [str(into / FILE_NAME)])
    except sqlite3.DatabaseError as error:
        raise StateError(f"{path} cannot be copied: {error}") from None


def _prepare(database: Database, path: Path) -> None:
    try:
        with database.reading() as connection:
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON;"
                "PRAGMA cache_size = -131072; PRAGMA wal_autocheckpoint = 16384"
            )
            if version := connection.execute("PRAGMA user_version").fetchone()[0]:
                check_format(version)
            else:
                connection.executescript(_SCHEMA)
    except sqlite3.DatabaseError as error:
        raise StateError(f"{path} cannot be opened: {error}") from None
