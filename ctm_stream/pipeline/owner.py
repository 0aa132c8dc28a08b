"""The commit protocol of one partition. docs/guarantees.md says what each crash leads to.

1. Claim: write a random owner token, and publish what an earlier owner left in the outbox.
2. Commit a batch's state, outbox and next offset together, if token and offset are unchanged.
3. Publish, await every acknowledgement, then clear the outbox.
4. After any error, drop this object and claim again.
5. While idle, check the token and the offset, or a store that rolled back goes unseen.
"""

import asyncio
import secrets
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Executor
from contextlib import aclosing
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import msgspec

from ctm_stream.errors import CtmError, StateError
from ctm_stream.formats.ledger import split_key
from ctm_stream.pipeline import rescoring
from ctm_stream.pipeline.control import Control
from ctm_stream.pipeline.decision import Decision, snapshot_number
from ctm_stream.pipeline.intake import set_aside, take_in
from ctm_stream.pipeline.ports import (
    REBUILDING,
    Commit,
    FencedError,
    Home,
    Parcel,
    Record,
    Span,
    Topic,
    scan,
)
from ctm_stream.pipeline.scoring import FIRST_SNAPSHOT, Scoring
from ctm_stream.pipeline.state.draft import Draft

T = TypeVar("T")
decode_outbox = msgspec.msgpack.Decoder(list[Parcel]).decode


class OutdatedError(StateError):
    """The store went back to a state from which the responses topic cannot bring it up to date."""

    def __init__(self, partition: int, since: str) -> None:
        super().__init__(
            f"The store holds an old copy of partition {partition}, from before {since}. "
            "Scoring from it would give wrong numbers. Run `ctm-stream rebuild`."
        )


class ShortLogError(StateError):
    def __init__(self, partition: int) -> None:
        super().__init__(
            f"Partition {partition} of the responses topic ends before what has been scored, so "
            "it was deleted or cut short, and new responses would be taken for old ones. Run "
            "`ctm-stream backup`, then `ctm-stream restore` under a new CTM_PREFIX."
        )


class _Gap(NamedTuple):
    offset: int
    timestamp: int
    key: None = None
    value: None = None


class Owner:
    def __init__(self, home: Home, control: Control, partition: int, threads: Executor) -> None:
        self.partition = partition
        self.offset = 0
        self.snapshot = FIRST_SNAPSHOT
        self._log, self._store = home
        self._control = control
        self._threads = threads
        self._loop = asyncio.get_running_loop()
        self._token = secrets.token_hex(16)
        self._stored_labels: set[int] = set()

    async def claim(self) -> Self:
        partition, installation = self.partition, self._control.installation.id
        ledger = (await self._log.spans(Topic.SCORES)).get(partition)
        unused = ledger is None or ledger.end == 0
        position = await self._in_thread(
            partial(self._store.claim, partition, self._token, installation, create=unused)
        )
        self.offset = position.offset
        if partition < self._control.installation.partitions:
            await self._check_continuity((await self._log.spans(Topic.RESPONSES))[partition])
        self.snapshot = await self._in_thread(lambda: snapshot_number(self._draft()))
        if position.outbox:
            await self._publish(decode_outbox(position.outbox))
        return self

    async def _check_continuity(self, responses: Span) -> None:
        partition = self.partition
        if self.offset > responses.end:
            raise ShortLogError(partition)
        stored = await self._in_thread(lambda: rescoring.stored(self._draft()))
        if stored < rescoring.wanted(self._control, partition):
            await self._give_up("its history was scored again")
        if expired := range(self.offset, responses.start):
            async with aclosing(scan(self._log, Topic.SCORES, {partition: 0})) as batches:
                async for _, records in batches:
                    if any(r.key and split_key(r.key)[0] in expired for r in records):
                        await self._give_up("responses that have since expired")

    async def _give_up(self, since: str) -> None:
        """Marks the partition as lost, so that gateways stop serving it too."""
        lost = Commit(REBUILDING, {}, None, {})
        await self._in_thread(
            partial(self._store.commit, self.partition, self._token, self.offset, lost)
        )
        raise OutdatedError(self.partition, since)

    async def process(self, records: Sequence[Record]) -> Decision:
        gap = range(0)
        if self.offset < records[0].offset:
            span = (await self._log.spans(Topic.RESPONSES)).get(self.partition)
            gap = range(self.offset, span.start if span else 0)
        try:
            decision = await self._in_thread(partial(self._decide_and_commit, records, gap))
        except CtmError:
            raise
        except Exception:
            await self.check()  # A store that moved during the batch gave records that do not fit.
            raise
        self.offset, self.snapshot = records[-1].offset + 1, decision.snapshot
        if decision.parcels:
            await self._publish([*decision.parcels.values()])
        return decision

    async def check(self) -> None:
        position = await self._in_thread(partial(self._store.position, self.partition))
        if position is None or (position.owner, position.offset) != (self._token, self.offset):
            raise FencedError
        if position.outbox:
            await self._publish(decode_outbox(position.outbox))

    def _decide_and_commit(self, records: Sequence[Record], gap: range) -> Decision:
        control = self._control
        decision = Decision(self._draft(), self.partition, self._scoring, self._stored_labels)
        if gap:
            reason = f"Offsets {gap[0]} to {gap[-1]} expired before they were scored"
            set_aside(decision, _Gap(gap[0], records[0].timestamp), reason)
        take_in(
            decision,
            records,
            control.installation.partitions,
            lambda marker: self._in_loop(control.is_genuine(marker)),
            control.installation.id,
        )
        commit = decision.commit(records[-1].offset + 1)
        self._store.commit(self.partition, self._token, self.offset, commit)
        return decision

    async def _publish(self, parcels: list[Parcel]) -> None:
        await self._log.append(parcels)
        await self._in_thread(
            partial(self._store.clear_outbox, self.partition, self._token, self.offset)
        )

    def _draft(self) -> Draft:
        return Draft(partial(self._store.read, self.partition))

    def _scoring(self, number: int) -> Scoring:
        return self._control.compiled(number) or self._in_loop(self._control.scoring(number))

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await self._loop.run_in_executor(self._threads, work)

    def _in_loop(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()
