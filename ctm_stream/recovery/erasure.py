"""An erasure from its request to its end, apart from the scorer's work on the store and the ledger.

Two kinds of control entry track it, both named by the learner's digest. `REQUESTED` is written
before the instruction is sent, and outlives it should it expire unscored: see lost_erasures.py.
The scorer writes `ERASING`, which holds the instruction's offset. Both stay until the sweep has
cleared the dead letters, the events and the file, so a crash only delays that.
"""

import asyncio
import time
from collections.abc import Collection

from ctm_stream.control.topic import Control
from ctm_stream.ingest import dead_letters
from ctm_stream.ingest.submit import submit_and_wait
from ctm_stream.messages.incoming import Erase, tenant_in
from ctm_stream.messages.ledger import learner_digest
from ctm_stream.messages.outgoing import event_key
from ctm_stream.messages.tenants import full_name, suffix
from ctm_stream.partitioning import partition_of
from ctm_stream.ports import Backend, Log, Parcel, Topic, scan

REQUESTED, ERASING = "erasure-requested", "erasing"
_PAUSE_SECONDS = 0.1
_REST = 4
"""A scrub holds up the embedded backend, so a run of erasures gets a fifth of its time at most."""


def pending(control: Control) -> int:
    """How many learners' erasures have been asked for, and have not finished."""
    return len({*control.entries(REQUESTED, float), *control.entries(ERASING, int)})


async def erase(backend: Backend, control: Control, learner: str, seconds: float) -> bool:
    """True once all is done. False if that takes longer: the erasure is durable even so."""
    digest, control = learner_digest(full_name(learner, control.tenant)), control.whole
    partitions = control.installation.partitions
    deadline = asyncio.get_running_loop().time() + seconds
    await control.put(REQUESTED, digest, control.clock())
    if await submit_and_wait(backend, partitions, [Erase(learner)], seconds) is None:
        return False
    try:
        async with asyncio.timeout_at(deadline):
            await _published(backend, partition_of(learner, partitions))
            await control.refresh()
            while control.entry(ERASING, digest, int) is not None:  # noqa: ASYNC110
                await asyncio.sleep(_PAUSE_SECONDS)
    except TimeoutError:
        return False
    return True


async def sweep(log: Log, control: Control, *, embedded: bool) -> None:
    """Runs for good. Kafka cannot delete an event, and a tombstone would upset its consumers."""
    while True:
        await asyncio.sleep(_PAUSE_SECONDS)
        if not (due := control.entries(ERASING, int)):
            continue
        requests = control.entries(REQUESTED, float)
        await _delete_dead_letters(log, due)
        if embedded:
            await _delete_events(log, due)
            await _let_go(log, max(due.values()))
        began = time.monotonic()
        await log.scrub()
        took = time.monotonic() - began
        await control.refresh()
        for digest, offset in due.items():  # An entry that has changed is of a later erasure.
            if digest in requests and control.entry(REQUESTED, digest, float) == requests[digest]:
                await control.put(REQUESTED, digest, None)
            if control.entry(ERASING, digest, int) == offset:
                await control.put(ERASING, digest, None)
        await asyncio.sleep(_REST * took)


async def _delete_dead_letters(log: Log, digests: Collection[str]) -> None:
    def is_theirs(letter: dead_letters.Letter) -> bool:
        names = dead_letters.learners_in(letter)
        return any(
            learner_digest(full_name(name, letter.tenant or "")) in digests for name in names
        )

    await dead_letters.remove(log, [*await dead_letters.matching(log, is_theirs)])


async def _published(backend: Backend, partition: int) -> None:
    """Waits until the outbox that is there now has gone out."""
    first = now = await asyncio.to_thread(backend.store.position, partition)
    while first and now and now.outbox and now.offset == first.offset:
        await asyncio.sleep(0.01)
        now = await asyncio.to_thread(backend.store.position, partition)


async def _delete_events(log: Log, digests: Collection[str]) -> None:
    seen: dict[int, dict[bytes, bytes | None]] = {}
    async for partition, records in scan(log, Topic.EVENTS):
        seen.setdefault(partition, {}).update((r.key or b"", r.value) for r in records)
    for partition, events in seen.items():
        if own := [key for key, event in events.items() if _digest_of(key, event) in digests]:
            await log.append([Parcel(Topic.EVENTS, partition, own, [None] * len(own))])


def _digest_of(key: bytes, event: bytes | None) -> str:
    tenant = tenant_in(event) or ""
    return learner_digest(key.removesuffix(event_key("", tenant)) + suffix(tenant))


async def _let_go(log: Log, offset: int) -> None:
    """Waits until the instruction, which names the learner, has left the responses topic."""
    while any(  # noqa: ASYNC110
        start <= offset < end for start, end in (await log.spans(Topic.RESPONSES)).values()
    ):
        await asyncio.sleep(_PAUSE_SECONDS)
