"""One partition of the ledger as it applies: each entry once, in order, without erased learners.

The log's own order will not do. Entries are published at least once, sometimes late, and
compaction keeps the last copy. So they are sorted in a temporary file, in bounded memory.
"""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, closing
from itertools import compress, count, groupby
from operator import itemgetter

import msgspec
import numpy as np

from ctm_stream.errors import StateError
from ctm_stream.messages.ledger import Entry, Erasure, decode_entry, learner_digest, split_key
from ctm_stream.ports import Log, LogRecord, Topic, scan

_PAGE = 2**14
"""The file's unit is a page of so many consecutive offsets, which is sorted in memory."""
_BATCH = 50_000
_pack, _unpack = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode


class SortedLedger:
    def __init__(self, file: sqlite3.Connection) -> None:
        self.erasures: dict[str, Erasure] = {}
        """Each erased learner's last erasure, by digest."""
        self.strays: list[bytes] = []
        """Keys that `batches` has passed over as erased, and that have no tombstone yet."""
        self._file, self._last = file, -1
        file.execute("CREATE TABLE pieces (page INTEGER, records BLOB)")
        file.execute("CREATE INDEX by_page ON pieces (page)")

    def add(self, records: Sequence[LogRecord]) -> None:
        keys, values = [r.key or b"" for r in records], [r.value for r in records]
        try:
            places, learners = zip(*map(split_key, keys), strict=True)
            offsets = np.array(places, np.int64)
        except (ValueError, OverflowError):
            raise StateError("The ledger holds a record that no scorer wrote") from None
        self._last = max(self._last, int(offsets.max()))
        is_kept = np.ones(len(keys), np.bool_)
        for row in [row for row, learner in enumerate(learners) if not learner]:
            if (value := values[row]) and isinstance(entry := decode_entry(value), Erasure):
                is_kept[row] = False
                if entry.offset >= self.erasures.get(entry.digest, entry).offset:
                    self.erasures[entry.digest] = entry
        pages = offsets // _PAGE
        for page in np.unique(pages).tolist():
            rows = np.flatnonzero(is_kept & (pages == page)).tolist()
            piece = [[column[row] for row in rows] for column in (places, keys, values)]
            self._file.execute("INSERT INTO pieces VALUES (?,?)", [page, _pack(piece)])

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
            for _, piece in pieces:
                places, own_keys, own_values = _unpack(piece)
                keys.update(zip(places, own_keys, strict=True))
                values.update(zip(places, own_values, strict=True))
            offsets = [at for at in sorted(values) if at < below and values[at] is not None]
            if self.erasures:
                erased = {at for at in offsets if self.is_erased(split_key(keys[at])[1], at)}
                self.strays += [keys[at] for at in sorted(erased)]
                offsets = [at for at in offsets if at not in erased]
            yield [decode_entry(values[at]) for at in offsets]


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
