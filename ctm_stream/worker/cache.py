"""The records that a partition's owner has lately read or written, kept between its batches.

Nobody else writes them while the claim holds, and the fence refuses any commit that was worked out
from them once it does not. A learner in a lesson is therefore read from the store only once.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import filterfalse

from ctm_stream.worker.sharing import ReadMany

_ENTRY_BYTES = 200
"""What Python takes for a record besides its value: its key, two headers and a place in a dict."""
_FEW = 200
"""A read of more records is worth its round trip. Most of them are about to be written anyway."""


def size_of(records: Mapping[bytes, bytes | None]) -> int:
    return sum(map(len, filter(None, records.values()))) + _ENTRY_BYTES * len(records)


class Cache:
    """It starts afresh once it has taken in `limit` bytes, whether or not some replaced others."""

    def __init__(self, limit: int) -> None:
        self.records: dict[bytes, bytes | None] = {}
        self._limit, self._taken = limit, 0

    def take_reads(self, found: Mapping[bytes, bytes | None]) -> None:
        if len(found) <= _FEW:
            self._add(found)

    def take_writes(self, writes: Mapping[bytes, bytes | None]) -> None:
        """Those of a batch that is about to be committed, after all earlier ones have been.

        The next batch may be scored before the store has them, so they stay even above the limit.
        """
        if self._taken > self._limit:
            self.records, self._taken = {}, 0
        self._add(writes)

    def _add(self, records: Mapping[bytes, bytes | None]) -> None:
        self.records.update(records)
        self._taken += size_of(records)

    def drop(self, keys: Iterable[bytes]) -> None:
        for key in keys:
            self.records.pop(key, None)


def read_cached(
    caches: Mapping[int, Cache], read: ReadMany, wanted: Mapping[int, Sequence[bytes]]
) -> dict[int, list[bytes | None]]:
    """Each partition's values, with one call of `read` for all that its cache lacks."""
    lacking = {
        partition: own
        for partition, keys in wanted.items()
        if (own := [*filterfalse(caches[partition].records.__contains__, keys)])
    }
    stored, values = read(lacking) if lacking else {}, {}
    for partition, keys in wanted.items():
        cache = caches[partition]
        found = dict(zip(lacking.get(partition, ()), stored.get(partition, ()), strict=True))
        values[partition] = [*map(found.get, keys, map(cache.records.get, keys))]
        cache.take_reads(found)
    return values
