"""The SQLite file: its tables, its lock, and transactions on it."""

import shutil
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, starmap
from pathlib import Path
from typing import Any, TypeAlias

from filelock import FileLock, Timeout

from ctm_stream.backends.checks import check_format
from ctm_stream.errors import InputError, StateError, UnavailableError
from ctm_stream.state import STORE_FORMAT

Statement: TypeAlias = tuple[str, list[object]]

FILE_NAME = "ctm.sqlite"
_ROWS_A_STATEMENT = 2048

_SETTINGS = """
PRAGMA cache_size = -131072; PRAGMA cache_spill = 32768;
PRAGMA wal_autocheckpoint = 24576; PRAGMA journal_size_limit = 268435456;
"""
_FORMAT_1 = """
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
PRAGMA user_version = 1;
COMMIT;
"""
_BLOCKS = """(
    topic TEXT, part INTEGER, number INTEGER, low INTEGER, high INTEGER, block BLOB,
    UNIQUE (topic, part, number)
)"""
_SINCE_FORMAT_1 = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS blocks {_BLOCKS};
CREATE TABLE IF NOT EXISTS passing_blocks {_BLOCKS};
CREATE INDEX IF NOT EXISTS block_keys ON blocks (topic, part, high, low, number);
PRAGMA user_version = {STORE_FORMAT};
COMMIT;
"""


class _Shared:
    def __init__(self, path: Path) -> None:
        self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._connection.executescript(_SETTINGS)
        self._lock = threading.Lock()

    @contextmanager
    def use(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connection
            except sqlite3.OperationalError as error:
                raise UnavailableError(f"SQLite: {error}") from error


class Database:
    """Two connections, which threads take in turns. Reads never wait for a write."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer, self._reader = _Shared(path), _Shared(path)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """All that is read within the block is of one moment."""
        with self._reader.use() as connection, connection:
            connection.execute("BEGIN")
            yield connection

    def rewrite(self) -> None:
        """Leaves no deleted byte in the file or its log. Split pages keep old cells until then."""
        with self._writer.use() as connection:
            self._check_room(connection)
            connection.execute("VACUUM")
            connection.execute("PRAGMA wal_checkpoint(FULL)")  # Reads go on during the long part.
            with self._reader.use():
                if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    raise UnavailableError("SQLite: another process is reading the file")

    def _check_room(self, connection: sqlite3.Connection) -> None:
        """A rewrite copies every page in use into the write-ahead log, and would fill the disk."""
        (needed,) = connection.execute(
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        ).fetchone()
        log_bytes = Path(f"{self._path}-wal").stat().st_size
        if (lacking := needed - log_bytes - shutil.disk_usage(self._path).free) > 0:
            raise UnavailableError(
                f"Rewriting the SQLite file needs {lacking // 10**6 + 1:,} MB more of free disk"
            )

    @contextmanager
    def writing(
        self, *, durable: bool = False, zeroing: bool = True
    ) -> Iterator[sqlite3.Connection]:
        """A power cut can undo the last transactions that were not `durable`, newest first.

        Without `zeroing`, pages that it frees keep their bytes until the next `rewrite`.
        """
        with self._writer.use() as connection:
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.execute(f"PRAGMA secure_delete = {'ON' if zeroing else 'FAST'}")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection

    def close(self) -> None:
        for shared in self._reader, self._writer:
            with shared.use() as connection:
                connection.close()


def with_rows(statement: str, *columns: Iterable[object]) -> list[Statement]:
    """Fills a statement's `{}` with many rows of `VALUES`, as often as it takes.

    `executemany` gives up the interpreter for each row, and must then wait to have it back.
    Write `INSERT OR FAIL`, or SQLite keeps a journal for each statement.
    """
    row, width = f"({','.join('?' * len(columns))})", len(columns)
    values, at, filled = [*chain.from_iterable(zip(*columns, strict=True))], 0, []
    while left := (len(values) - at) // width:
        count = min(1 << left.bit_length() - 1, _ROWS_A_STATEMENT)  # Few sizes to compile.
        some = values[at : (at := at + count * width)]
        filled.append((statement.format(",".join([row] * count)), some))
    return filled


def run(connection: sqlite3.Connection, statements: Iterable[Statement]) -> list[Any]:
    """Returns all that they select."""
    return [*chain.from_iterable(starmap(connection.execute, statements))]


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
        _prepare(path)
        with closing(Database(path)) as database:
            yield database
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


def _prepare(path: Path) -> None:
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            # Learners' records leave a quarter of a smaller page empty. It affects only a new file.
            connection.execute("PRAGMA page_size = 8192")
            connection.execute("PRAGMA journal_mode = WAL")
            if version := connection.execute("PRAGMA user_version").fetchone()[0]:
                check_format(version)
            else:
                connection.executescript(_FORMAT_1)
            connection.executescript(_SINCE_FORMAT_1)
    except sqlite3.DatabaseError as error:
        raise StateError(f"{path} cannot be opened: {error}") from None
