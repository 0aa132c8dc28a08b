"""The two interfaces that the pipeline is written against: a log and a store.

Both raise `UnavailableError` when their server cannot be reached or refuses a write.
"""

from collections.abc import AsyncGenerator, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from enum import StrEnum
from typing import NamedTuple, Protocol

from msgspec import Struct

from ctm_stream.errors import CtmError

RETENTION_SECONDS = 7 * 24 * 3600
"""How long responses, events and dead letters stay in the log."""


class Topic(StrEnum):
    RESPONSES = "responses"
    SCORES = "scores"
    EVENTS = "events"
    DEAD_LETTERS = "dead-letters"
    CONTROL = "control"
    SNAPSHOTS = "snapshots"
    AUDIT = "audit"


BY_LEARNER = (Topic.RESPONSES, Topic.SCORES, Topic.EVENTS)
"""The other topics have one partition."""


class LogRecord(Protocol):
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int:
        """Unix milliseconds."""

    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...


class Parcel(Struct, array_like=True):
    """Messages for one partition, in order. A value of None is a tombstone for its key."""

    topic: Topic
    partition: int
    keys: list[bytes] = []
    values: list[bytes | None] = []

    def add(self, key: bytes, value: bytes | None) -> None:
        self.keys.append(key)
        self.values.append(value)


class Span(NamedTuple):
    """A partition's first offset, and the one that its next record will get."""

    start: int
    end: int


class Reader(Protocol):
    async def poll(self, wait: float, most: int) -> Mapping[int, Sequence[LogRecord]]:
        """Up to `most` further records by partition, waiting `wait` seconds if there are none."""

    async def position(self, partition: int) -> int:
        """The offset of the next record that `poll` could return."""


class Member(Reader, Protocol):
    """A reader that shares a topic's partitions with the others of its group.

    Its `poll` never parts a partition's records that share a timestamp because they were sent
    together. It returns more than `most` if it has to, or keeps the last of them for next time.
    """

    @property
    def assigned(self) -> frozenset[int]: ...
    @property
    def epoch(self) -> int:
        """Changes whenever partitions are dealt again, which also moves every position."""

    def seek(self, partition: int, offset: int) -> None: ...
    async def acknowledge(self, offsets: Mapping[int, int]) -> None:
        """Tells the log how far the group has come. A new member starts there unless it seeks."""


class Log(Protocol):
    async def append(self, parcels: Sequence[Parcel]) -> None:
        """Returns once every message is durable. After an error, any of them may be."""

    async def spans(self, topic: Topic) -> dict[int, Span]: ...
    def read(self, topic: Topic, starts: Mapping[int, int]) -> AbstractAsyncContextManager[Reader]:
        """Follows the given partitions, each from its offset or the first one still kept."""

    def join(self, topic: Topic, group: str) -> AbstractAsyncContextManager[Member]: ...
    async def acknowledged(self, topic: Topic, group: str) -> dict[int, int]:
        """How far a group has come in each partition: 0 where the log does not know."""

    async def scrub(self, control_read: int = 0) -> None:
        """Leaves no byte of what was deleted, where the log can.

        The control topic's tombstones before `control_read` have been seen, and may go too.
        """

    async def expire(self) -> float:
        """Sees that old and deleted records go, even if no more are written.

        Returns the seconds after which to call it again.
        """


REBUILDING = -1
"""The offset of a partition that is not whole: it has been `reset`, or committed as lost."""


class Position(NamedTuple):
    """Where a partition stands in the store."""

    installation: str
    owner: str
    offset: int
    outbox: bytes | None


class Commit(NamedTuple):
    """All that one batch changes, to be written whole or not at all."""

    offset: int
    writes: Mapping[bytes, bytes | None]
    """None deletes."""
    outbox: bytes | None
    replies: Mapping[str, bytes]
    """By request token. They are kept for about a minute."""


class Fence(NamedTuple):
    """A partition, with the owner and the offset that a write expects to find there."""

    partition: int
    owner: str
    offset: int


class FencedError(CtmError):
    """Another owner has the partition, or the store is not where this owner left it."""

    written: Collection[Fence] = ()
    """Of several partitions that were written to together, those that took their write."""


class Store(Protocol):
    """Blocking calls, for worker threads."""

    def read_many(
        self, keys: Mapping[int, Sequence[bytes]], *, rebuilding: bool = False
    ) -> dict[int, list[bytes | None]]:
        """Raises `WipedError` unless each partition is whole, or this is its rebuild."""

    def read(
        self, partition: int, keys: Sequence[bytes], *, rebuilding: bool = False
    ) -> list[bytes | None]:
        return self.read_many({partition: keys}, rebuilding=rebuilding)[partition]

    def positions(self, partitions: Collection[int]) -> list[Position | None]:
        """None for each that is not whole."""

    def position(self, partition: int) -> Position | None:
        return self.positions([partition])[0]

    def reset(self, partition: int, owner: str, installation: str) -> Position | None:
        """Empties a partition for `owner` to rebuild, and returns where it stood.

        To all others it is lost, until a commit moves its offset on from `REBUILDING`.
        """

    def claim(self, partition: int, owner: str, installation: str, *, create: bool) -> Position:
        """Makes `owner` the only one who may commit.

        Raises `WipedError` if the partition is absent and not to be created, and
        `ForeignStoreError` if it is another installation's.
        """

    def commit_many(self, commits: Mapping[Fence, Commit]) -> None:
        """Raises `FencedError` if a fence does not hold, and writes nothing to that partition.

        After any error, each of the others is either whole or not written at all.
        """

    def commit(self, partition: int, owner: str, expected: int, commit: Commit) -> None:
        self.commit_many({Fence(partition, owner, expected): commit})

    def clear_outboxes(self, fences: Sequence[Fence]) -> None:
        """Fenced as a commit is."""

    async def take_replies(self, partition: int, token: str, seconds: float) -> list[bytes]:
        """Some of those that have been committed. If there are none, waits up to that long."""

    def counts(self, group: str, names: Sequence[str]) -> list[int]:
        """Counters that all gateways share. They are in no ledger, so a wipe starts them anew."""

    def count(self, group: str, name: str, total: str, cap: float, slack: float) -> bool:
        """Adds one to `name`, unless that takes it above `cap` × the counter `total` + `slack`."""

    def hold(self, name: str, value: bytes | None, seconds: int) -> bytes | None:
        """What `name` held. If that is nothing, it holds `value` from now on for `seconds`."""


class Backend(NamedTuple):
    log: Log
    store: Store


async def scan(
    log: Log, topic: Topic, starts: Mapping[int, int] | None = None
) -> AsyncGenerator[tuple[int, Sequence[LogRecord]], None]:
    """Batches of records by partition, at least up to where the topic ends now."""
    spans = await log.spans(topic)
    starts = dict.fromkeys(spans, 0) if starts is None else starts
    left = {p: start for p, start in starts.items() if max(start, spans[p].start) < spans[p].end}
    if not left:
        return
    async with log.read(topic, left) as reader:
        while left:
            for batch in (await reader.poll(0.2, 10_000)).items():
                yield batch
            left = {p: at for p in left if (at := await reader.position(p)) < spans[p].end}
