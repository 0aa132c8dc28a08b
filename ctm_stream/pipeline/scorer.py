"""The scorer's loop: follows its share of the partitions, through rebalances and outages."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ctm_stream.errors import WipedError
from ctm_stream.pipeline.control import Control
from ctm_stream.pipeline.decision import Decision
from ctm_stream.pipeline.owner import OutdatedError, Owner
from ctm_stream.pipeline.ports import FencedError, Home, Member, Record, Topic

logger = logging.getLogger(__name__)

GROUP = "scorer"
_UPKEEP_SECONDS = 1.0
_REMARK_SECONDS = 10.0


class Scorer:
    """`run` raises `UnavailableError` on an outage, and may simply be called again."""

    def __init__(
        self, home: Home, control: Control, batch_size: int, on_commit: Callable[[Decision], None]
    ) -> None:
        self.owners: dict[int, Owner] = {}
        self.lost: set[int] = set()
        """Partitions that wait for a rebuild."""
        self._home = home
        self._control = control
        self._batch_size = batch_size
        self._on_commit = on_commit
        self._marked: dict[int, int] = {}

    async def run(self) -> None:
        threads = ThreadPoolExecutor(2, "scorer")
        try:
            async with self._home.log.join(Topic.RESPONSES, GROUP) as member:
                await self._follow(member, threads)
        finally:
            self.owners.clear()
            self.lost.clear()
            threads.shutdown(wait=False, cancel_futures=True)

    async def _follow(self, member: Member, threads: ThreadPoolExecutor) -> None:
        epoch, upkeep_at = member.epoch, 0.0
        while True:
            batches = await member.poll(0.1, self._batch_size)
            if member.epoch != epoch:
                epoch = member.epoch
                self.owners.clear()
                self.lost.clear()
            await self._each(
                (p, self._process(self.owners[p], records))
                for p, records in batches.items()
                if p in self.owners and records
            )
            if time.monotonic() >= upkeep_at:
                await self._keep_up(member)
                upkeep_at = time.monotonic() + _UPKEEP_SECONDS
            if member.epoch == epoch:
                await self._each(
                    (p, self._claim(member, Owner(self._home, self._control, p, threads)))
                    for p in member.assigned - self.owners.keys() - self.lost
                )

    async def _each(self, jobs: Iterable[tuple[int, Coroutine[Any, Any, None]]]) -> None:
        """Runs one job a partition. A fenced partition is let go, to be claimed again."""
        running = dict(jobs)
        results = await asyncio.gather(*running.values(), return_exceptions=True)
        for partition, result in zip(running, results, strict=True):
            if isinstance(result, FencedError | WipedError):
                logger.warning("Partition %d moved in the store; claiming it again", partition)
                self.owners.pop(partition, None)
            elif result is not None:
                raise result

    async def _claim(self, member: Member, owner: Owner) -> None:
        try:
            await owner.claim()
        except (WipedError, OutdatedError) as error:
            logger.error("%s Until then its responses wait in the log.", error)
            self.lost.add(owner.partition)
        else:
            member.seek(owner.partition, owner.offset)
            self.owners[owner.partition] = owner
            self._marked.pop(owner.partition, None)

    async def _process(self, owner: Owner, records: Sequence[Record]) -> None:
        if records[0].offset < owner.offset:
            records = [record for record in records if record.offset >= owner.offset]
        if records:
            self._on_commit(await owner.process(records))

    async def _keep_up(self, member: Member) -> None:
        await self._each((p, owner.check()) for p, owner in self.owners.items())
        # A rebuild relies on this: all that came of the responses before these is published.
        await member.acknowledge({p: owner.offset for p, owner in self.owners.items()})
        for partition in sorted(self.lost):
            if await asyncio.to_thread(self._home.store.position, partition):
                logger.info("Partition %d is back in the store", partition)
                self.lost.remove(partition)
        # Whoever activated the snapshot may have died before every partition had its marker.
        latest = self._control.latest
        if self._control.clock() - latest.time > _REMARK_SECONDS:
            behind = [
                p
                for p, owner in self.owners.items()
                if p < self._control.installation.partitions
                and max(owner.snapshot, self._marked.get(p, 0)) < latest.number
            ]
            if behind:
                await self._control.mark(behind)
                self._marked |= dict.fromkeys(behind, latest.number)
