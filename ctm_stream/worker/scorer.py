"""The scorer's loop: follows its share of the partitions, through rebalances and outages."""

import asyncio
import logging
import time
from bisect import bisect_left
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from operator import attrgetter
from typing import Any

from ctm_stream.control import backpressure
from ctm_stream.control.topic import Control
from ctm_stream.errors import CtmError, NoRoomError, WipedError
from ctm_stream.ports import Backend, FencedError, LogRecord, Member, Topic
from ctm_stream.worker.commit import Claim, OutdatedError, Owner, Shares
from ctm_stream.worker.decision import Decision

logger = logging.getLogger(__name__)

GROUP = "scorer"
_OFFSET = attrgetter("offset")
_POLL_SECONDS = 0.1
_UPKEEP_SECONDS = 1.0
_QUIET_SECONDS = 0.25
"""A commit checks its claim, so upkeep checks only those that have had none for this long."""
_HOLD_SECONDS = 0.025
"""Publishing one score costs as much as scoring it, so held ones go out at most this often."""
_SWEEP_SHARE = 0.25
"""Of its time, the most that a scorer gives to re-scoring learners who are not answering."""
_REMARK_SECONDS = 10.0
_WIND_UP_SECONDS = 2.0
_TRIAL_SECONDS = 2.0
"""A claim that lasts this long has made its first commit, so the store is no longer full."""
_THREADS = 6
"""Most wait for the store, where each read may queue behind another partition's commit."""
_SHARED_BELOW = 1000
"""A step and its round trips cost as much as 50 responses, so smaller batches are joined."""


def _groups(shares: Shares) -> list[dict[Claim, Sequence[LogRecord]]]:
    groups: list[dict[Claim, Sequence[LogRecord]]] = []
    size = _SHARED_BELOW
    for claim, records in sorted(shares.items(), key=lambda share: -len(share[1])):
        if size >= _SHARED_BELOW:
            groups.append({})
            size = 0
        groups[-1][claim] = records
        size += len(records)
    return groups


class Scorer:
    """Claims the partitions that the consumer group assigns to it, and scores their records.

    `run` raises `UnavailableError` on an outage, and may simply be called again.
    """

    def __init__(
        self,
        backend: Backend,
        control: Control,
        batch_size: int,
        on_commit: Callable[[list[Decision]], None],
    ) -> None:
        self.claims: dict[int, Claim] = {}
        self.lost: set[int] = set()
        """Partitions that wait for a rebuild."""
        self._backend = backend
        self._control = control
        self._batch_size = batch_size
        self._on_commit = on_commit
        self._marked: dict[int, int] = {}
        self._rounds: dict[asyncio.Task[None], set[Claim]] = {}
        """Each task that is still scoring or publishing, with its claims, oldest first."""

    async def run(self) -> None:
        threads = ThreadPoolExecutor(_THREADS, "scorer")
        try:
            async with self._backend.log.join(Topic.RESPONSES, GROUP) as member:
                owner = Owner(self._backend, self._control, threads, self._on_commit)
                try:
                    await self._follow(member, owner)
                except asyncio.CancelledError:
                    await self._wind_up(member, owner)
                    raise
                finally:
                    for task in self._rounds:
                        task.cancel()
                    await asyncio.gather(*self._rounds, return_exceptions=True)
        finally:
            self._rounds.clear()
            self.claims.clear()
            self.lost.clear()
            threads.shutdown(wait=False, cancel_futures=True)

    async def _follow(self, member: Member, owner: Owner) -> None:
        epoch, upkeep_at, sweep_at, publish_at = member.epoch, 0.0, 0.0, 0.0
        while True:
            due = [publish_at] * bool(self._holding()) + [sweep_at] * bool(self._unswept())
            wait = min([_POLL_SECONDS, *(max(at - time.monotonic(), 0.001) for at in due)])
            batches = await member.poll(wait, self._batch_size)
            if member.epoch != epoch:
                epoch = member.epoch
                self.claims.clear()
                self.lost.clear()
            if shares := self._unscored(batches):
                self._rounds[asyncio.create_task(self._round(owner, shares))] = {*shares}
            if time.monotonic() >= upkeep_at:
                await self._keep_up(member, owner, epoch)
                upkeep_at = time.monotonic() + _UPKEEP_SECONDS
            # In a backlog, the next records are scored while these are committed and published.
            is_behind = sum(map(len, batches.values())) >= _SHARED_BELOW
            await self._finish(all_but=1 if is_behind else 0)
            if (now := time.monotonic()) >= publish_at and (holding := self._holding()):
                await self._publish_held(owner, holding)
                publish_at = now + _HOLD_SECONDS
            if not is_behind and (began := time.monotonic()) >= sweep_at:
                await self._each(([c.partition], owner.sweep(c)) for c in self._unswept()[:1])
                sweep_at = began + (time.monotonic() - began) / _SWEEP_SHARE
            if member.assigned - self.claims.keys() - self.lost:
                await self._finish()
                await self._each(
                    ([p], self._claim(member, owner, p))
                    for p in member.assigned - self.claims.keys() - self.lost
                    if member.epoch == epoch
                )

    async def _wind_up(self, member: Member, owner: Owner) -> None:
        """Ends what it has begun, if it can, so that the next owner publishes nothing again."""
        with suppress(CtmError, TimeoutError):
            async with asyncio.timeout(_WIND_UP_SECONDS):
                await self._finish()
                await owner.publish_held(self.claims.values())
                await self._acknowledge(member)

    async def _acknowledge(self, member: Member) -> None:
        """A rebuild relies on this: all that came of the responses before these is published."""
        await member.acknowledge({p: claim.published for p, claim in self.claims.items()})

    async def _publish_held(self, owner: Owner, claims: list[Claim]) -> None:
        """As a round, so that a stop lets it end."""
        job = [claim.partition for claim in claims], owner.publish_held(claims)
        self._rounds[task := asyncio.create_task(self._each([job]))] = {*claims}
        await asyncio.shield(task)
        del self._rounds[task]

    def _idle(self) -> set[Claim]:
        return {*self.claims.values()}.difference(*self._rounds.values())

    def _holding(self) -> list[Claim]:
        return [claim for claim in self._idle() if claim.held]

    def _unswept(self) -> list[Claim]:
        return [claim for claim in self.claims.values() if claim.swept != claim.snapshot]

    async def _finish(self, all_but: int = 0) -> None:
        while len(self._rounds) > all_but:
            await asyncio.shield(oldest := next(iter(self._rounds)))
            del self._rounds[oldest]

    def _unscored(
        self, batches: Mapping[int, Sequence[LogRecord]]
    ) -> dict[Claim, Sequence[LogRecord]]:
        shares = {}
        for partition, records in batches.items():
            claim = self.claims.get(partition)
            if claim and records and records[-1].offset >= claim.taken:
                shares[claim] = records[bisect_left(records, claim.taken, key=_OFFSET) :]
                claim.taken = records[-1].offset + 1
        return shares

    async def _each(self, jobs: Iterable[tuple[list[int], Coroutine[Any, Any, None]]]) -> None:
        """Runs jobs on their partitions. Those of a fenced job are let go, to be claimed again."""
        running = [*jobs]
        if not running:
            return
        results = await asyncio.gather(*(job for _, job in running), return_exceptions=True)
        for (partitions, _), result in zip(running, results, strict=True):
            if isinstance(result, FencedError | WipedError):
                logger.warning("The store moved under partitions %s; claiming again", partitions)
                for partition in partitions:
                    self.claims.pop(partition, None)
            elif result is not None:
                if isinstance(result, NoRoomError):
                    await backpressure.note_full(self._control, partitions[0])
                raise result

    async def _claim(self, member: Member, owner: Owner, partition: int) -> None:
        try:
            claim = await owner.claim(partition)
        except (WipedError, OutdatedError) as error:
            logger.error("%s Until then its responses wait in the log.", error)
            self.lost.add(partition)
        else:
            member.seek(partition, claim.offset)
            self.claims[partition] = claim
            self._marked.pop(partition, None)

    async def _round(self, owner: Owner, shares: Shares) -> None:
        groups = _groups(shares)
        await self._each(([c.partition for c in each], owner.process(each)) for each in groups)

    async def _keep_up(self, member: Member, owner: Owner, epoch: int) -> None:
        async def tend(claim: Claim) -> None:
            if time.monotonic() - claim.committed > _QUIET_SECONDS:
                await owner.check(claim)
            reached = await member.position(claim.partition)
            if reached > claim.taken and member.epoch == epoch:
                await owner.skip_to(claim, reached)

        await self._each(([claim.partition], tend(claim)) for claim in self._idle())
        await self._acknowledge(member)
        tried = time.monotonic() - _TRIAL_SECONDS
        await backpressure.note_room(
            self._control, [p for p, c in self.claims.items() if c.since < tried]
        )
        for partition in sorted(self.lost):
            if await asyncio.to_thread(self._backend.store.position, partition):
                logger.info("Partition %d is back in the store", partition)
                self.lost.remove(partition)
        # Whoever activated the snapshot may have died before every partition had its marker.
        latest = self._control.latest
        if self._control.clock() - latest.time > _REMARK_SECONDS:
            behind = [
                p
                for p, claim in self.claims.items()
                if p < self._control.installation.partitions
                and max(claim.snapshot, self._marked.get(p, 0)) < latest.number
            ]
            if behind:
                await self._control.mark(behind)
                self._marked |= dict.fromkeys(behind, latest.number)
