"""One partition of the ledger as it applies: each entry once, in order, without erased learners.

The log's own order will not do. Entries are published at least once, sometimes late, and
compaction keeps the last copy. So they are sorted in a temporary file, in bounded memory.
"""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import compress, count, groupby
from operator import itemgetter

import msgspec
import numpy as np

from ctm_stream.errors import StateError
from ctm_stream.messages.ledger import (
    Entry,
    Erasure,
    decode_entries,
    decode_entry,
    key_offsets,
    learner_digest,
    rows_without_learner,
    split_key,
)
from ctm_stream.ports import Log, LogRecord, Topic, scan

_PAGE = 2**11
"""The file's unit is a page of so many consecutive offsets, which is sorted in memory."""
_BATCH = 2000
"""The objects of a larger batch outgrow the processor's cache, and fresh memory is slow to get."""
_TABLES = """
PRAGMA page_size = 65536; PRAGMA journal_mode = OFF;
CREATE TABLE pieces (page INTEGER, offsets BLOB, keys BLOB, entries BLOB);
CREATE INDEX by_page ON pieces (page);
"""
_pack, _unpack = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode


class SortedLedger:
    def __init__(self, file: sqlite3.Connection, log: Log, partition: int) -> None:
        self.erasures: dict[str, Erasure] = {}
        """Each erased learner's last erasure, by digest."""
        self.strays: list[bytes] = []
        """Keys that `batches` has passed over as erased, and that have no tombstone yet."""
        self._file, self._log, self._partition = file, log, partition
        self._last, self._unread = -1, 0
        file.executescript(_TABLES)

    async def read(self, on_read: Callable[[int], None] = lambda count: None) -> None:
        """Takes in what the log has gained since the last call."""
        async for _, records in scan(self._log, Topic.SCORES, {self._partition: self._unread}):
            await asyncio.to_thread(self._add, records)
            self._unread = records[-1].offset + 1
            on_read(len(records))

    def _add(self, records: Sequence[LogRecord]) -> None:
        keys, values = [r.key or b"" for r in records], [r.value for r in records]
        try:
            offsets = np.array(places := key_offsets(keys), np.int64)
        except (ValueError, OverflowError):
            raise StateError("The ledger holds a record that no scorer wrote") from None
        self._last = max(self._last, int(offsets.max()))
        is_kept = np.ones(len(keys), np.bool_)
        for row in rows_without_learner(keys):
            if (value := values[row]) and isinstance(entry := decode_entry(value), Erasure):
                is_kept[row] = False
                if entry.offset >= self.erasures.get(entry.digest, entry).offset:
                    self.erasures[entry.digest] = entry
        pages = offsets // _PAGE
        kept = np.flatnonzero(is_kept)[np.argsort(pages[is_kept], kind="stable")]
        for rows in np.split(kept, np.flatnonzero(np.diff(pages[kept])) + 1) if len(kept) else ():
            own = rows.tolist()
            piece = [_pack([*map(column.__getitem__, own)]) for column in (places, keys, values)]
            self._file.execute("INSERT INTO pieces VALUES (?,?,?,?)", [int(pages[own[0]]), *piece])

    def end(self) -> int:
        """The offset in the responses topic after the last one that has an entry."""
        return self._last + 1

    def is_erased(self, learner: bytes, offset: int) -> bool:
        erasure = self.erasures.get(learner_digest(learner))
        return erasure is not None and offset < erasure.offset

    def batches(self, below: int) -> Iterator[list[Entry]]:
        """The entries below an offset, but no erasure. What was sent together stays together."""
        entries: list[Entry] = []
        for page in self._pages(below):
            if len(entries) >= _BATCH:
                is_later = (entry.received != entries[-1].received for entry in page)
                if (cut := next(compress(count(), is_later), None)) is not None:
                    yield entries + page[:cut]
                    entries, page = [], page[cut:]
            entries += page
        yield entries

    def _pages(self, below: int) -> Iterator[list[Entry]]:
        query = "SELECT * FROM pieces WHERE page <= ? ORDER BY page, rowid"
        for _, pieces in groupby(self._file.execute(query, [below // _PAGE]), itemgetter(0)):
            keys: dict[int, bytes] = {}
            values: dict[int, bytes] = {}
            for _, own_offsets, own_keys, own_values in pieces:
                values.update(zip(places := _unpack(own_offsets), _unpack(own_values), strict=True))
                if self.erasures:
                    keys.update(zip(places, _unpack(own_keys), strict=True))
            offsets = [at for at in sorted(values) if at < below and values[at] is not None]
            if self.erasures:
                erased = {at for at in offsets if self.is_erased(split_key(keys[at])[1], at)}
                self.strays += [keys[at] for at in sorted(erased)]
                offsets = [at for at in offsets if at not in erased]
            yield decode_entries([values[at] for at in offsets])


@contextmanager
def sorted_ledger(log: Log, partition: int) -> Iterator[SortedLedger]:
    """It is empty until it is told to `read`."""
    # With no name, SQLite makes a private file that goes when it is closed, or the process dies.
    with closing(sqlite3.connect("", check_same_thread=False)) as file:
        try:
            yield SortedLedger(file, log, partition)
        except sqlite3.OperationalError as error:
            raise StateError(f"Cannot sort the ledger in TMPDIR: {error}") from None
