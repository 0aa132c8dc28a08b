"""A partition's records as one batch sees them: the store, under its own uncommitted writes."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

import msgspec
import numpy as np
from numba import njit

from ctm_stream.model.arrays import Ints, Records

Read: TypeAlias = Callable[[Sequence[bytes]], list[bytes | None]]
T = TypeVar("T")

pack = msgspec.msgpack.Encoder().encode


def _nothing(keys: Sequence[bytes]) -> list[bytes | None]:
    return [None] * len(keys)


class Draft:
    """With no store to read, it is a whole partition in memory."""

    def __init__(self, read: Read = _nothing) -> None:
        self._read = read
        self.writes: dict[bytes, bytes | None] = {}

    def get_many(self, keys: Sequence[bytes]) -> list[bytes | None]:
        if not keys:
            return []
        writes = self.writes
        if writes.keys().isdisjoint(keys):
            return self._read(keys)
        unwritten = [key for key in keys if key not in writes]
        stored = iter(self._read(unwritten) if unwritten else ())
        return [writes[key] if key in writes else next(stored) for key in keys]

    def get(self, key: bytes) -> bytes | None:
        return self.get_many([key])[0]

    def put_many(self, keys: Iterable[bytes], values: Iterable[bytes | None]) -> None:
        self.writes.update(zip(keys, values, strict=True))

    def put(self, key: bytes, value: bytes | None) -> None:
        self.writes[key] = value

    def delete(self, keys: Iterable[bytes]) -> None:
        self.writes.update(dict.fromkeys(keys))

    def load(self, keys: Sequence[bytes], kind: type[T], empty: Callable[[], T]) -> list[T]:
        """MessagePack records, with `empty()` for each absent one."""
        decode = msgspec.msgpack.Decoder(kind).decode
        return [empty() if value is None else decode(value) for value in self.get_many(keys)]

    def save(self, keys: Iterable[bytes], values: Iterable[object]) -> None:
        self.put_many(keys, map(pack, values))


def to_array(values: Sequence[bytes | None], dtype: np.dtype[Any]) -> Records:
    """Fixed-size records as a writable array. Absent records and missing tails are zeros."""
    return np.array([value or b"" for value in values], f"S{dtype.itemsize}").view(dtype)


@njit(cache=True, nogil=True)
def _extents(words: Ints) -> tuple[Ints, Ints]:
    starts = np.arange(len(words)) * 4 * words.shape[1]
    stops = np.empty_like(starts)
    for row in range(len(words)):
        used = words.shape[1]
        while used and words[row, used - 1] == 0:
            used -= 1
        stops[row] = starts[row] + 4 * used
    return starts, stops


def to_values(records: Records) -> list[bytes]:
    """The inverse of `to_array`, without trailing zeros. Sizes are multiples of four bytes."""
    starts, stops = _extents(records.view(np.uint32).reshape(-1, records.dtype.itemsize // 4))
    whole = records.view(np.uint8).tobytes()
    return [whole[start:stop] for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)]
