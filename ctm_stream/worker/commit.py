"""The commit protocol of each partition. docs/guarantees.md says what each crash leads to.

1. Claim: write a random owner token, and publish what an earlier owner left in the outbox.
2. Commit a batch's state, outbox and next offset together, if token and offset are unchanged.
3. Publish, await every acknowledgement, then clear the outbox. A few scores may be held instead,
   to go out with other partitions'. Until then each commit puts them in the outbox again.
4. After any error, drop the claim and claim again.
5. While idle, check the token and the offset, or a store that rolled back goes unseen.
"""

import asyncio
import secrets
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

from ctm_stream.control.topic import Control
from ctm_stream.errors import CtmError, StateError
from ctm_stream.messages.ledger import split_key
from ctm_stream.ports import (
    REBUILDING,
    Backend,
    Commit,
    Fence,
    FencedError,
    LogRecord,
    Parcel,
    Span,
    Topic,
    scan,
)
from ctm_stream.scoring.compiled import FIRST_SNAPSHOT, Scoring
from ctm_stream.scoring.rescoring import sweep_on
from ctm_stream.state.transaction import Transaction
from ctm_stream.worker.cache import Cache, read_cached
from ctm_stream.worker.decision import Decision, snapshot_number
from ctm_stream.worker.intake import set_aside, take_in
from ctm_stream.worker.outbox import decode_outbox

T = TypeVar("T")
_CACHE_BYTES = 64 << 20
"""For all partitions together."""


class OutdatedError(StateError):
    """The store went back to a state from which the responses topic cannot bring it up to date."""

    def __init__(self, partition: int) -> None:
        super().__init__(
            f"The store holds an old copy of partition {partition}, from before responses that "
            "have since expired. Scoring from it would give wrong numbers. "
            "Run `ctm-stream rebuild`."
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


def _note_expired(decision: Decision, offsets: range, timestamp: int) -> None:
    if offsets:
        reason = f"Offsets {offsets[0]} to {offsets[-1]} expired before they were scored"
        set_aside(decision, _Gap(offsets[0], timestamp), reason)


class _Turn:
    """How far one call of `process` has come, for the next to wait on."""

    def __init__(self) -> None:
        self.decided, self.ended = asyncio.Event(), asyncio.Event()
        self.failed = True


async def _succeeded(turns: Iterable[_Turn]) -> None:
    for turn in turns:
        await turn.ended.wait()
        if turn.failed:
            raise FencedError


@dataclass(eq=False)
class Claim:
    """What the owner of a partition knows of it. It is void after any error."""

    partition: int
    cache: Cache
    token: str = field(default_factory=partial(secrets.token_hex, 16))
    offset: int = 0
    published: int = 0
    """All that came of the records before this offset is published. It trails `offset`."""
    held: Parcel | None = None
    """Ledger entries that are in the outbox, and wait for `Owner.publish_held`."""
    decided: int = 0
    """Records before this offset are scored. Until they are committed, see `cache`."""
    taken: int = 0
    """Records before this offset are polled, and are scored or waiting to be."""
    snapshot: int = FIRST_SNAPSHOT
    labels: set[int] = field(default_factory=set)
    turn: _Turn | None = None
    swept: int = 0
    """The last snapshot under which all of its learners were found to be up to date."""
    since: float = field(default_factory=time.monotonic)
    committed: float = 0.0
    """When its last commit was taken, by the same clock."""

    @property
    def fence(self) -> Fence:
        return Fence(self.partition, self.token, self.offset)


Shares: TypeAlias = Mapping[Claim, Sequence[LogRecord]]


class Owner:
    """`on_commit` is told of every decision that the store took, whatever befalls it next."""

    def __init__(
        self,
        backend: Backend,
        control: Control,
        threads: Executor,
        on_commit: Callable[[list[Decision]], None] = lambda decisions: None,
    ) -> None:
        self._log, self._store = backend
        self._control = control
        self._threads = threads
        self._on_commit = on_commit
        self._loop = asyncio.get_running_loop()

    async def claim(self, partition: int) -> Claim:
        cache = Cache(_CACHE_BYTES // self._control.installation.partitions)
        claim, installation = Claim(partition, cache), self._control.installation.id
        ledger = (await self._log.spans(Topic.SCORES)).get(partition)
        unused = ledger is None or ledger.end == 0
        position = await self._in_thread(
            partial(self._store.claim, partition, claim.token, installation, create=unused)
        )
        claim.offset = claim.published = claim.decided = claim.taken = position.offset
        if partition < self._control.installation.partitions:
            await self._check_continuity(claim, (await self._log.spans(Topic.RESPONSES))[partition])
        claim.snapshot = await self._in_thread(lambda: snapshot_number(self._transaction(claim)))
        if position.outbox:
            await self._publish([claim], decode_outbox(position.outbox))
        return claim

    async def _check_continuity(self, claim: Claim, responses: Span) -> None:
        partition = claim.partition
        if claim.offset > responses.end:
            raise ShortLogError(partition)
        if expired := range(claim.offset, responses.start):
            async with aclosing(scan(self._log, Topic.SCORES, {partition: 0})) as batches:
                async for _, records in batches:
                    if any(r.key and split_key(r.key)[0] in expired for r in records):
                        await self._give_up(claim)

    async def _give_up(self, claim: Claim) -> None:
        """Marks the partition as lost, so that gateways stop serving it too."""
        lost = Commit(REBUILDING, {}, None, {})
        await self._in_thread(partial(self._store.commit_many, {claim.fence: lost}))
        raise OutdatedError(claim.partition)

    async def process(self, shares: Shares) -> None:
        """Scores, commits and publishes the next records of some partitions, together.

        It may be called again before it ends. A partition is then scored while its last batch is
        being committed.
        """
        earlier, turn = {claim.turn for claim in shares if claim.turn}, _Turn()
        for claim in shares:
            claim.turn = turn
        try:
            for each in earlier:
                await each.decided.wait()
            gaps = await self._gaps(shares)
            try:
                decisions = await self._in_thread(partial(self._decide, shares, gaps))
            except CtmError:
                raise
            except Exception:
                await _succeeded(earlier)
                for claim in shares:  # A store that moved in mid-batch gave records that misfit.
                    await self.check(claim)
                raise
            await _succeeded(earlier)
            for claim, decision in decisions.items():
                claim.decided, claim.snapshot = shares[claim][-1].offset + 1, decision.snapshot
                claim.cache.take_writes(decision.transaction.writes)
            turn.decided.set()
            await self._settle(decisions)
            turn.failed = False
        finally:
            turn.decided.set()
            turn.ended.set()

    async def _gaps(self, shares: Shares) -> dict[Claim, range]:
        """The offsets that expired before these records."""
        return {
            claim: await self._expired(claim, records[0].offset)
            for claim, records in shares.items()
            if claim.decided < records[0].offset
        }

    async def _expired(self, claim: Claim, below: int) -> range:
        span = (await self._log.spans(Topic.RESPONSES)).get(claim.partition)
        return range(claim.decided, min(below, span.start) if span else 0)

    async def skip_to(self, claim: Claim, offset: int) -> None:
        """Moves a partition that is not being committed over offsets that hold no message.

        They have expired, or are a transactional producer's markers and aborted records.
        """
        decision = Decision(
            self._transaction(claim), claim.partition, self._scoring, claim.snapshot
        )
        expired = await self._expired(claim, offset)
        _note_expired(decision, expired, int(1000 * self._control.clock()))
        claim.decided = claim.taken = offset
        await self._settle({claim: decision})

    async def _settle(self, decisions: Mapping[Claim, Decision]) -> None:
        can_wait = all(decision.can_wait for decision in decisions.values())
        for claim, decision in decisions.items():
            if claim.held:
                decision.follow(claim.held)
        commits = {c.fence: decision.commit(c.decided) for c, decision in decisions.items()}
        try:
            await self._in_thread(partial(self._store.commit_many, commits))
        except FencedError as error:
            self._on_commit([each for c, each in decisions.items() if c.fence in error.written])
            raise
        try:
            await self._follow_up(decisions, can_wait)
        finally:
            self._on_commit([*decisions.values()])

    async def _follow_up(self, decisions: Mapping[Claim, Decision], can_wait: bool) -> None:
        """Publishes what committed decisions have to tell, or holds it."""
        for claim, decision in decisions.items():
            claim.offset, claim.committed = claim.decided, time.monotonic()
            if not decision.parcels:
                claim.published = claim.offset
            elif can_wait:
                claim.held = decision.parcel(Topic.SCORES)
        if not can_wait:
            sending = [claim for claim, decision in decisions.items() if decision.parcels]
            parcels = [parcel for claim in sending for parcel in decisions[claim].parcels.values()]
            await self._publish(sending, parcels)

    async def publish_held(self, claims: Iterable[Claim]) -> None:
        """For partitions that are not being committed."""
        if held := {claim: claim.held for claim in claims if claim.held}:
            await self._publish([*held], [*held.values()])

    async def check(self, claim: Claim) -> None:
        """Raises `FencedError` if the claim no longer holds, and publishes any outbox that is left.

        Call it only while the partition is not being committed.
        """
        position = await self._in_thread(partial(self._store.position, claim.partition))
        if position is None or (position.owner, position.offset) != (claim.token, claim.offset):
            raise FencedError
        if position.outbox:
            await self._publish([claim], decode_outbox(position.outbox))

    async def sweep(self, claim: Claim) -> None:
        """Brings a few more learners up to date, for a partition that is not being committed."""
        await self.publish_held([claim])
        scoring = await self._control.scoring(claim.snapshot)

        def work() -> bool:
            transaction = self._transaction(claim)
            is_done = sweep_on(transaction, scoring)
            if transaction.writes:
                # This commit moves no offset, so the fence would not tell if the store lost it.
                claim.cache.drop(transaction.writes)
                commit = Commit(claim.offset, transaction.writes, None, {})
                self._store.commit_many({claim.fence: commit})
            return is_done

        try:
            if await self._in_thread(work):
                claim.swept = scoring.number
        except CtmError:
            raise
        except Exception:
            await self.check(claim)  # A store that moved in mid-step gave records that misfit.
            raise

    def _decide(self, shares: Shares, gaps: Mapping[Claim, range]) -> dict[Claim, Decision]:
        control, caches = self._control, {claim.partition: claim.cache for claim in shares}
        read_many = partial(read_cached, caches, self._store.read_many)

        def begin(claim: Claim) -> Decision:
            own = claim.partition
            transaction = Transaction(lambda keys: read_many({own: keys})[own], claim.labels)
            return Decision(transaction, own, self._scoring, claim.snapshot)

        decisions = {claim: begin(claim) for claim in shares}
        for claim, gap in gaps.items():
            _note_expired(decisions[claim], gap, shares[claim][0].timestamp)
        take_in(
            {decisions[claim]: records for claim, records in shares.items()},
            control.installation.partitions,
            lambda marker: self._in_loop(control.is_genuine(marker)),
            control.installation.id,
            read_many,
        )
        return decisions

    async def _publish(self, claims: list[Claim], parcels: list[Parcel]) -> None:
        await self._log.append(parcels)
        await self._in_thread(partial(self._store.clear_outboxes, [c.fence for c in claims]))
        for claim in claims:
            claim.published, claim.held = claim.offset, None

    def _transaction(self, claim: Claim) -> Transaction:
        """On the store itself, for a partition that is not being committed."""
        return Transaction(partial(self._store.read, claim.partition), claim.labels)

    def _scoring(self, number: int) -> Scoring:
        return self._control.compiled(number) or self._in_loop(self._control.scoring(number))

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await self._loop.run_in_executor(self._threads, work)

    def _in_loop(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()
