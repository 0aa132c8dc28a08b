"""The log as one tenant sees it."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import NamedTuple

from ctm_stream.errors import ForbiddenError
from ctm_stream.messages.decoding import tenant_in
from ctm_stream.messages.incoming import encode
from ctm_stream.messages.ledger import entry_key, split_key
from ctm_stream.messages.outgoing import letter_key
from ctm_stream.messages.tenants import split_name
from ctm_stream.ports import Log, LogRecord, Member, Parcel, Reader, Span, Topic

Append = Callable[[Sequence[Parcel]], Awaitable[None]]
_READABLE = (Topic.SCORES, Topic.EVENTS, Topic.DEAD_LETTERS)


class _Record(NamedTuple):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


class TenantLog:
    """Sends messages in its tenant's name, and reads that tenant's records alone.

    Offsets are those of the whole log. `append` may stand in for the log's own.
    """

    def __init__(self, whole: Log, tenant: str, append: Append | None = None) -> None:
        self._whole, self._tenant, self._append = whole, tenant, append or whole.append
        self._naming = b',"tenant":%b}' % encode(tenant or None)
        self._letter_ending = letter_key("", tenant)

    async def append(self, parcels: Sequence[Parcel]) -> None:
        await self._append([*map(self._owned, parcels)])

    def _owned(self, parcel: Parcel) -> Parcel:
        keys, values = parcel.keys, parcel.values
        if self._tenant or b'"tenant"' in b"".join(filter(None, values)):
            values = [*map(self._named, values)]
        if parcel.topic == Topic.DEAD_LETTERS:
            keys = [key + self._letter_ending for key in keys]
        elif parcel.topic != Topic.RESPONSES:
            raise ForbiddenError(f"A tenant cannot write to the topic {parcel.topic}")
        return Parcel(parcel.topic, parcel.partition, keys, values)

    def _named(self, message: bytes | None) -> bytes | None:
        """A JSON object with `tenant` as its last field, which wins over any earlier one."""
        if message and (self._tenant or b'"tenant"' in message):
            return message[:-1] + self._naming
        return message

    @asynccontextmanager
    async def read(self, topic: Topic, starts: Mapping[int, int]) -> AsyncIterator[Reader]:
        if topic not in _READABLE:
            raise ForbiddenError(f"A tenant cannot read the topic {topic}")
        async with self._whole.read(topic, starts) as reader:
            yield _Filtered(reader, lambda record: self._plain(topic, record))

    def _plain(self, topic: Topic, record: LogRecord) -> LogRecord | None:
        """The record with a key that names no tenant, or None if it is another's."""
        key = record.key or b""
        if topic == Topic.DEAD_LETTERS:
            key, slash, rest = key.partition(b"/")
            is_own = slash + rest == self._letter_ending
        elif topic == Topic.SCORES:
            is_own = False
            with suppress(ValueError):  # No scorer wrote it.
                offset, name = split_key(key)
                learner, tenant = split_name(name)
                key, is_own = (
                    entry_key(offset, learner.encode()),
                    bool(name) and tenant == self._tenant,
                )
        else:
            is_own = (tenant_in(record.value) or "") == self._tenant
        return _Record(record.offset, record.timestamp, key, record.value) if is_own else None

    def join(self, topic: Topic, group: str) -> AbstractAsyncContextManager[Member]:
        raise ForbiddenError("A tenant cannot join a group of readers")

    async def spans(self, topic: Topic) -> dict[int, Span]:
        return await self._whole.spans(topic)

    async def acknowledged(self, topic: Topic, group: str) -> dict[int, int]:
        return await self._whole.acknowledged(topic, group)

    async def scrub(self, control_read: int = 0) -> None:
        await self._whole.scrub(control_read)

    async def expire(self) -> float:
        return await self._whole.expire()


class _Filtered:
    def __init__(self, reader: Reader, own: Callable[[LogRecord], LogRecord | None]) -> None:
        self._reader, self._own = reader, own

    async def poll(self, wait: float, most: int) -> Mapping[int, Sequence[LogRecord]]:
        batches = (await self._reader.poll(wait, most)).items()
        return {
            p: own for p, records in batches if (own := [*filter(None, map(self._own, records))])
        }

    async def position(self, partition: int) -> int:
        return await self._reader.position(partition)
