"""The rest of an erasure, after the scorer has cleared the store and the ledger.

The scorer leaves an `erasing` entry in the control topic, named by the learner's digest and
holding the instruction's offset. It stays until the sweep is done, so a crash only delays that.
"""

import asyncio
import time
from collections.abc import Collection

from ctm_stream.control.topic import Control
from ctm_stream.ingest import dead_letters
from ctm_stream.ingest.submit import submit_and_wait
from ctm_stream.messages.incoming import Erase
from ctm_stream.messages.ledger import learner_digest
from ctm_stream.partitioning import partition_of
from ctm_stream.ports import Backend, Log, Parcel, Topic, scan

_KIND = "erasing"
_PAUSE_SECONDS = 0.1
_REST = 4
"""A scrub holds up the embedded backend, so a run of erasures gets a fifth of its time at most."""


async def erase(backend: Backend, control: Control, learner: str, seconds: float) -> bool:
    """True once all is done. False if that takes longer: the instruction is durable even so."""
    partitions, digest = control.installation.partitions, learner_digest(learner.encode())
    deadline = asyncio.get_running_loop().time() + seconds
    if await submit_and_wait(backend, partitions, [Erase(learner)], seconds) is None:
        return False
    try:
        async with asyncio.timeout_at(deadline):
            await _published(backend, partition_of(learner, partitions))
            await control.refresh()
            while control.entry(_KIND, digest, int) is not None:  # noqa: ASYNC110
                await asyncio.sleep(_PAUSE_SECONDS)
    except TimeoutError:
        return False
    return True


async def _published(backend: Backend, partition: int) -> None:
    """Waits until the outbox that is there now has gone out."""
    first = now = await asyncio.to_thread(backend.store.position, partition)
    while first and now and now.outbox and now.offset == first.offset:
        await asyncio.sleep(0.01)
        now = await asyncio.to_thread(backend.store.position, partition)


async def _delete_events(log: Log, digests: Collection[str]) -> None:
    seen: dict[int, set[bytes]] = {}
    async for partition, records in scan(log, Topic.EVENTS):
        seen.setdefault(partition, set()).update(record.key or b"" for record in records)
    for partition, learners in seen.items():
        if own := [learner for learner in learners if learner_digest(learner) in digests]:
            await log.append([Parcel(Topic.EVENTS, partition, own, [None] * len(own))])


async def _let_go(log: Log, offset: int) -> None:
    """Waits until the instruction, which names the learner, has left the responses topic."""
    while any(  # noqa: ASYNC110
        start <= offset < end for start, end in (await log.spans(Topic.RESPONSES)).values()
    ):
        await asyncio.sleep(_PAUSE_SECONDS)


async def sweep(log: Log, control: Control, *, embedded: bool) -> None:
    """Runs for good. Kafka cannot delete an event, and a tombstone would upset its consumers."""
    while True:
        await asyncio.sleep(_PAUSE_SECONDS)
        if not (due := control.entries(_KIND, int)):
            continue

        def is_theirs(letter: dead_letters.Letter, due: Collection[str] = due) -> bool:
            names = dead_letters.learners_in(letter)
            return any(learner_digest(name.encode()) in due for name in names)

        await dead_letters.remove(log, [*await dead_letters.matching(log, is_theirs)])
        if embedded:
            await _delete_events(log, due)
            await _let_go(log, max(due.values()))
        began = time.monotonic()
        await log.scrub()
        took = time.monotonic() - began
        await control.refresh()
        for digest, offset in due.items():
            if control.entry(_KIND, digest, int) == offset:
                await control.put(_KIND, digest, None)
        await asyncio.sleep(_REST * took)
