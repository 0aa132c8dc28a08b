"""One partition of the ledger as it applies: each entry once, in order, without erased learners.

The log's own order will not do. Entries are published at least once, sometimes late, and
compaction keeps the last copy. So they are sorted in a temporary file, in bounded memory.
"""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, closing
from functools import partial
from itertools import chain

from ctm_stream.errors import StateError
from ctm_stream.messages.ledger import Entry, Erasure, decode_entry, learner_digest, split_key
from ctm_stream.ports import Log, LogRecord, Topic, scan

_BATCH = 10_000


class SortedLedger:
    def __init__(self, file: sqlite3.Connection) -> None:
        self.erasures: dict[str, Erasure] = {}
        """Each erased learner's last erasure, by digest."""
        self.strays: list[bytes] = []
        """Keys that `batches` has passed over as erased, and that have no tombstone yet."""
        self._file = file
        file.execute("CREATE TABLE entries (offset INTEGER PRIMARY KEY, key BLOB, value BLOB)")

    def add(self, records: Sequence[LogRecord]) -> None:
        rows = []
        for record in records:
            try:
                offset, learner = split_key(record.key or b"")
            except ValueError:
                raise StateError("The ledger holds a record that no scorer wrote") from None
            entry = decode_entry(record.value) if record.value and not learner else None
            if not isinstance(entry, Erasure):
                rows.append((offset, record.key, record.value))
            elif offset >= self.erasures.get(entry.digest, entry).offset:
                self.erasures[entry.digest] = entry
        self._file.executemany("REPLACE INTO entries VALUES (?,?,?)", rows)

    def end(self) -> int:
        """The offset in the responses topic after the last one that has an entry."""
        (last,) = self._file.execute("SELECT coalesce(max(offset), -1) FROM entries").fetchone()
        return int(max(last, -1, *(erasure.offset for erasure in self.erasures.values()))) + 1

    def is_erased(self, learner: bytes, offset: int) -> bool:
        erasure = self.erasures.get(learner_digest(learner))
        return erasure is not None and offset < erasure.offset

    def batches(self, below: int) -> Iterator[list[Entry]]:
        """The entries below an offset, but no erasure. What was sent together stays together."""
        query = "SELECT * FROM entries WHERE offset < ? AND value IS NOT NULL ORDER BY offset"
        cursor = self._file.execute(query, [below])
        entries: list[Entry] = []
        for offset, key, value in chain.from_iterable(iter(partial(cursor.fetchmany, _BATCH), [])):
            if self.erasures and self.is_erased(split_key(key)[1], offset):
                self.strays.append(key)
                continue
            entry = decode_entry(value)
            if len(entries) >= _BATCH and entry.received != entries[-1].received:
                yield entries
                entries = []
            entries.append(entry)
        yield entries


@asynccontextmanager
async def sorted_ledger(
    log: Log, partition: int, on_read: Callable[[int], None]
) -> AsyncIterator[SortedLedger]:
    # With no name, SQLite makes a private file that goes when it is closed, or the process dies.
    with closing(sqlite3.connect("", check_same_thread=False)) as file:
        try:
            ledger = SortedLedger(file)
            async for _, records in scan(log, Topic.SCORES, {partition: 0}):
                await asyncio.to_thread(ledger.add, records)
                on_read(len(records))
            yield ledger
        except sqlite3.OperationalError as error:
            raise StateError(f"Cannot sort the ledger in TMPDIR: {error}") from None
