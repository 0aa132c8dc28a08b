"""The records that a partition's owner has lately read or written, kept between its batches.

Nobody else writes them while the claim holds, and the fence refuses any commit that was worked out
from them once it does not. A learner in a lesson is therefore read from the store only once.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import filterfalse

from ctm_stream.worker.sharing import ReadMany

_ENTRY_BYTES = 200
"""What Python takes for a record besides its value: its key, two headers and a place in a dict."""


def _bytes(values: Iterable[bytes | None]) -> int:
    return sum(map(len, filter(None, values)))


class Cache:
    def __init__(self, limit: int) -> None:
        self.records: dict[bytes, bytes | None] = {}
        self._limit, self._value_bytes = limit, 0

    def add(self, keys: Iterable[bytes], values: Collection[bytes | None]) -> None:
        self.records.update(zip(keys, values, strict=True))
        self._value_bytes += _bytes(values)

    def take_writes(self, writes: Mapping[bytes, bytes | None]) -> None:
        """Those of a batch that is about to be committed, after all earlier ones have been.

        The next batch may be scored before the store has them, so they stay even above the limit.
        """
        if self._value_bytes + _ENTRY_BYTES * len(self.records) > self._limit:
            self.records, self._value_bytes = {}, 0
        else:
            self._value_bytes -= _bytes(map(self.records.get, writes))
        self._value_bytes += _bytes(writes.values())
        self.records.update(writes)

    def drop(self, keys: Iterable[bytes]) -> None:
        self._value_bytes -= _bytes([self.records.pop(key, None) for key in keys])


def read_cached(
    caches: Mapping[int, Cache], read: ReadMany, wanted: Mapping[int, Sequence[bytes]]
) -> dict[int, list[bytes | None]]:
    """Each partition's values, with one call of `read` for all that its cache lacks."""
    lacking = {
        partition: own
        for partition, keys in wanted.items()
        if (own := [*filterfalse(caches[partition].records.__contains__, keys)])
    }
    for partition, values in read(lacking).items() if lacking else ():
        caches[partition].add(lacking[partition], values)
    return {p: [*map(caches[p].records.__getitem__, keys)] for p, keys in wanted.items()}
