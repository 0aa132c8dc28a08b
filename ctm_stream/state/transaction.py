"""A partition's records as one batch sees them: the store, under its own uncommitted writes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from typing import Any, TypeAlias, TypeVar

import msgspec
import numpy as np

from ctm_stream.messages.tenants import suffix
from ctm_stream.numerics.arrays import Records
from ctm_stream.state.keys import in_tenant

Read: TypeAlias = Callable[[Sequence[bytes]], list[bytes | None]]
T = TypeVar("T")

pack = msgspec.msgpack.Encoder().encode
_decoder: Callable[[Any], msgspec.msgpack.Decoder[Any]] = cache(msgspec.msgpack.Decoder)


def _nothing(keys: Sequence[bytes]) -> list[bytes | None]:
    return [None] * len(keys)


def read_through(
    known: Mapping[bytes, bytes | None], read: Read, keys: Sequence[bytes]
) -> list[bytes | None]:
    """The keys' values: from `known` where it has them, and otherwise from one call of `read`."""
    if not known or known.keys().isdisjoint(keys):
        return read(keys) if keys else []
    unknown = [key for key in keys if key not in known]
    stored = iter(read(unknown) if unknown else ())
    return [known[key] if key in known else next(stored) for key in keys]


class Transaction:
    """Reads go to the store, and writes gather in `writes` until someone commits them.

    With no store to read, it is a whole partition in memory. `tenant` says whose records its plain
    keys lead to.
    """

    def __init__(
        self, read: Read = _nothing, labels: set[int] | None = None, tenant: str = ""
    ) -> None:
        self.tenant = tenant
        self._stored: dict[bytes, bytes | None] = {}
        self._read: Read = partial(read_through, self._stored, read)
        self.writes: dict[bytes, bytes | None] = {}
        self.labels = set() if labels is None else labels
        """Keys of labels known to be stored. They hold for later transactions if this commits."""

    def read_ahead(self, likely: Sequence[bytes]) -> None:
        """Reads these now, in one round trip, for later calls to find."""
        self.remember(likely, self._read(likely))

    def remember(self, keys: Sequence[bytes], stored: Sequence[bytes | None]) -> None:
        """Takes values that the caller has just read from the store, to save reading them again."""
        self._stored.update(zip(keys, stored, strict=True))

    def get_many(self, keys: Sequence[bytes]) -> list[bytes | None]:
        return read_through(self.writes, self._read, keys)

    def get(self, key: bytes) -> bytes | None:
        return self.get_many([key])[0]

    def put_many(self, keys: Iterable[bytes], values: Iterable[bytes | None]) -> None:
        self.writes.update(zip(keys, values, strict=True))

    def put(self, key: bytes, value: bytes | None) -> None:
        self.put_many([key], [value])

    def delete(self, keys: Iterable[bytes]) -> None:
        gone = dict.fromkeys(keys)
        self.put_many(gone, gone.values())

    def load(self, keys: Sequence[bytes], kind: type[T], empty: Callable[[], T]) -> list[T]:
        """MessagePack records, with `empty()` for each absent one."""
        decode = _decoder(kind).decode
        return [empty() if value is None else decode(value) for value in self.get_many(keys)]

    def save(self, keys: Iterable[bytes], values: Iterable[object]) -> None:
        self.put_many(keys, map(pack, values))

    def of(self, tenant: str) -> "Transaction":
        """One tenant's records in this transaction, under their plain keys."""
        return _Within(self, tenant) if tenant else self


class _Within(Transaction):
    def __init__(self, whole: Transaction, tenant: str) -> None:
        self.tenant, self._whole = tenant, whole
        self._full = partial(in_tenant, ending=suffix(tenant))

    def get_many(self, keys: Sequence[bytes]) -> list[bytes | None]:
        return self._whole.get_many(self._full(keys))

    def put_many(self, keys: Iterable[bytes], values: Iterable[bytes | None]) -> None:
        self._whole.put_many(self._full(keys), values)

    def read_ahead(self, likely: Sequence[bytes]) -> None:
        self._whole.read_ahead(self._full(likely))


def to_array(values: Sequence[bytes | None], dtype: np.dtype[Any]) -> Records:
    """Fixed-size records as a writable array. Absent records and missing tails are zeros."""
    return np.array([value or b"" for value in values], f"S{dtype.itemsize}").view(dtype)


def to_values(records: Records) -> list[bytes]:
    """The inverse of `to_array`, without trailing zeros."""
    values: list[bytes] = records.view(f"S{records.dtype.itemsize}").tolist()
    return values
