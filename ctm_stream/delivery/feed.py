"""Follows `ctm.events` once for all of a process's listeners, each of whom can resume."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing, suppress
from functools import partial
from typing import NamedTuple

import msgspec

from ctm_stream.messages.ledger import learner_digest
from ctm_stream.messages.outgoing import Event
from ctm_stream.messages.user_json import UNREADABLE
from ctm_stream.ports import Log, LogRecord, Topic, scan
from ctm_stream.queries.reading import Reading
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.events import told
from ctm_stream.state import keys, profiles
from ctm_stream.state.transaction import Transaction

_decode = msgspec.json.Decoder(Event).decode
_BATCH = 500
_KEPT_BATCHES = 64
_QUIET_SECONDS = 1.0


class Notice(NamedTuple):
    """An event in its place in the log."""

    partition: int
    offset: int
    event: Event

    @property
    def tenant(self) -> str:
        return self.event.tenant or ""


def notices(partition: int, records: Sequence[LogRecord]) -> list[Notice]:
    """Leaves out whatever is no event, which another producer may have written."""
    found = []
    for record in records:
        with suppress(*UNREADABLE):
            found.append(Notice(partition, record.offset, _decode(record.value or b"")))
    return found


def _audience(
    events: Sequence[Event], transaction: Transaction, _: Scoring
) -> list[Collection[str] | None]:
    names = [event.data.learner.encode() for event in events]
    marks = transaction.get_many([keys.erased(learner_digest(name)) for name in names])
    erased = [name for name, mark in zip(names, marks, strict=True) if mark]
    since = {each.id.hex() for own in told(transaction, erased) for each in own}
    return [
        None if mark and event.id not in since else profile.cohorts
        for event, mark, profile in zip(
            events, marks, profiles.load(transaction, names), strict=True
        )
    ]


async def audience(
    reading: Reading, found: Sequence[Notice]
) -> list[tuple[Notice, Collection[str]]]:
    """Of one partition's events, those that no erasure covers, with their learners' cohorts."""
    if not found:
        return []
    events = [notice.event for notice in found]
    cohorts = await reading.partition(found[0].partition, partial(_audience, events))
    return [(notice, own) for notice, own in zip(found, cohorts, strict=True) if own is not None]


class Stretch(NamedTuple):
    """The events between two offsets of a partition."""

    partition: int
    start: int
    end: int
    notices: list[Notice]


class Feed:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._ends: dict[int, int] = {}
        self._recent: deque[Stretch] = deque(maxlen=_KEPT_BATCHES)
        self._grown, self._wanted = asyncio.Event(), asyncio.Event()
        self._closed = False

    async def run(self) -> None:
        """Starts to read when the first listener comes."""
        await self._wanted.wait()
        spans = await self._log.spans(Topic.EVENTS)
        self._recent.clear()
        self._ends = {partition: span.end for partition, span in spans.items()}
        self._wake()
        async with self._log.read(Topic.EVENTS, self._ends) as reader:
            while True:
                for partition, records in (await reader.poll(1.0, _BATCH)).items():
                    start, end = self._ends[partition], records[-1].offset + 1
                    self._recent.append(Stretch(partition, start, end, notices(partition, records)))
                    self._ends[partition] = end
                    self._wake()

    def of(self, tenant: str) -> "TenantFeed":
        return TenantFeed(self, tenant)

    def close(self) -> None:
        """Ends every listener's stream."""
        self._closed = True
        self._wake()

    def _wake(self) -> None:
        self._grown.set()
        self._grown = asyncio.Event()

    async def follow(
        self, starts: Sequence[int], *, live: bool = True
    ) -> AsyncGenerator[list[Notice], None]:
        """Batches from these offsets on, each of one partition. Quiet gives empty ones."""
        at = dict(enumerate(starts))
        while not self._closed:
            grown = self._grown
            for partition, start, end, found in [*self._recent]:
                if start <= at.get(partition, end) < end:
                    yield [notice for notice in found if notice.offset >= at[partition]]
                    at[partition] = end
            kept = self._ends | {each.partition: each.start for each in reversed(self._recent)}
            behind = {p: start for p, start in at.items() if not live or start < kept.get(p, 0)}
            if behind:
                async with aclosing(scan(self._log, Topic.EVENTS, behind)) as batches:
                    async for partition, records in batches:
                        for first in range(0, len(records), _BATCH):
                            yield notices(partition, records[first : first + _BATCH])
                        at[partition] = records[-1].offset + 1
                if not live:
                    return
                at |= {partition: max(at[partition], kept[partition]) for partition in behind}
                continue
            self._wanted.set()
            try:
                await asyncio.wait_for(grown.wait(), _QUIET_SECONDS)
            except TimeoutError:
                yield []


class TenantFeed:
    def __init__(self, whole: Feed, tenant: str) -> None:
        self._whole, self._tenant = whole, tenant

    async def follow(
        self, starts: Sequence[int], *, live: bool = True
    ) -> AsyncGenerator[list[Notice], None]:
        """As `Feed.follow`, with one tenant's events."""
        async with aclosing(self._whole.follow(starts, live=live)) as batches:
            async for batch in batches:
                yield [notice for notice in batch if notice.tenant == self._tenant]
