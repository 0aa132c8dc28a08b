"""An erasure from its request to its end, apart from the scorer's work on the store and the ledger.

Two kinds of control entry track it, both named by the learner's digest. `REQUESTED` is written
before the instruction is sent, and outlives it should it expire unscored: see lost_erasures.py.
The scorer writes `ERASING`, which holds the instruction's offset. Both stay until the sweep has
cleared the dead letters, keys, audit trail, events and file, so a crash only delays that.
"""

import asyncio
import time
from collections.abc import Collection, Sequence

from ctm_stream.control.api_keys import Key, Keys
from ctm_stream.control.topic import Control
from ctm_stream.ingest import dead_letters
from ctm_stream.ingest.sender import Sender
from ctm_stream.ingest.submit import submit_and_wait
from ctm_stream.messages.decoding import tenant_in
from ctm_stream.messages.incoming import Erase
from ctm_stream.messages.ledger import learner_digest
from ctm_stream.messages.outgoing import event_key
from ctm_stream.messages.tenants import full_name, split_name, suffix
from ctm_stream.partitioning import partition_of
from ctm_stream.ports import Backend, Log, Parcel, Topic, scan
from ctm_stream.recovery import audit
from ctm_stream.worker.outbox import unpublished

REQUESTED, ERASING = "erasure-requested", "erasing"
_PAUSE_SECONDS = 0.1
_REST = 4
"""A scrub holds up the embedded backend, so a run of erasures gets a fifth of its time at most."""
_LOT = 100
"""Learners in one commit, which holds a tombstone for each of their answers."""
_GATHER_SECONDS = 5.0


def _open(control: Control) -> set[str]:
    return {*control.whole.entries(REQUESTED, float), *control.whole.entries(ERASING, int)}


def pending(control: Control) -> int:
    """How many learners' erasures have been asked for and have not finished, in all tenants."""
    return len(_open(control))


def pending_of(control: Control) -> int:
    """The same, in the tenant of this view."""
    return sum(digest.partition("/")[2] == control.tenant for digest in _open(control))


async def erase(sender: Sender, learners: Sequence[str]) -> bool:
    """True once all is done. False if that takes longer: the erasure is durable even so."""
    if not learners:
        return True
    names = [full_name(learner, sender.control.tenant) for learner in learners]
    control, digests = sender.control.whole, [*map(learner_digest, names)]
    deadline = time.monotonic() + sender.wait_seconds
    await control.put_many(REQUESTED, dict.fromkeys(digests, control.clock()))
    if not await instruct(sender.backend, control, names, deadline):
        return False
    partitions = {partition_of(each, control.installation.partitions) for each in learners}
    try:
        async with asyncio.timeout(deadline - time.monotonic()):
            for partition in partitions:
                await _published(sender.backend, partition)
            await control.refresh()
            while control.entries(ERASING, int).keys() & digests:  # noqa: ASYNC110
                await asyncio.sleep(_PAUSE_SECONDS)
    except TimeoutError:
        return False
    return True


async def instruct(
    backend: Backend, control: Control, names: Sequence[bytes], deadline: float
) -> bool:
    """Has the scorers erase these learners a lot at a time, so that answers get their turn.

    False if time ran out. Those who were not reached are then left to lost_erasures.py.
    """
    orders = [Erase(who, tenant=tenant or None) for who, tenant in map(split_name, names)]
    for first in range(0, len(orders), _LOT):
        lot, left = orders[first : first + _LOT], deadline - time.monotonic()
        if await submit_and_wait(backend, control.installation.partitions, lot, left) is None:
            return False
    return True


async def sweep(log: Log, control: Control, keys: Keys, *, embedded: bool) -> None:
    """Runs for good. Kafka cannot delete an event, and a tombstone would upset its consumers."""
    while True:
        await asyncio.sleep(_PAUSE_SECONDS)
        if not (due := await _gathered(control)):
            continue
        requests = control.entries(REQUESTED, float)
        await _delete_dead_letters(log, due)
        await _revoke_keys(keys, due)
        await audit.forget(log, due)
        if embedded:
            await _delete_events(log, due)
            await _let_go(log, max(due.values()))
        began = time.monotonic()
        await control.scrub()
        took = time.monotonic() - began
        await control.refresh()
        for kind, swept in (REQUESTED, requests), (ERASING, due):
            now = control.entries(kind, float)  # An entry that has changed is of a later erasure.
            if done := [each for each in due if each in now and now[each] == swept.get(each)]:
                await control.put_many(kind, dict.fromkeys(done))
        await asyncio.sleep(_REST * took)


async def _gathered(control: Control) -> dict[str, int]:
    """The erasures to sweep, once no more lots of the same calls are coming, to share a scrub."""
    due, grew = control.entries(ERASING, int), time.monotonic()
    while due and time.monotonic() < grew + _GATHER_SECONDS:
        requests = control.entries(REQUESTED, float)
        calls = {requests.get(digest) for digest in due}
        if not any(asked in calls for digest, asked in requests.items() if digest not in due):
            break
        await asyncio.sleep(_PAUSE_SECONDS)
        if (now := control.entries(ERASING, int)) != due:
            due, grew = now, time.monotonic()
    return due


async def _revoke_keys(keys: Keys, digests: Collection[str]) -> None:
    def is_theirs(key: Key) -> bool:
        return bool(key.learner and learner_digest(full_name(key.learner, key.tenant)) in digests)

    await keys.revoke_all(is_theirs)


async def _delete_dead_letters(log: Log, digests: Collection[str]) -> None:
    def is_theirs(letter: dead_letters.Letter) -> bool:
        names = dead_letters.learners_in(letter)
        return any(
            learner_digest(full_name(name, letter.tenant or "")) in digests for name in names
        )

    await dead_letters.remove(log, [*await dead_letters.matching(log, is_theirs)])


async def let_ledger_catch_up(sender: Sender) -> None:
    """Waits until all that is in the log now has been scored and published."""
    await sender.let_scorers_catch_up()
    for partition in range(sender.control.installation.partitions):
        await _published(sender.backend, partition)


async def _published(backend: Backend, partition: int) -> None:
    """Waits until the outbox that is there now has gone out. Held scores outlast a commit."""
    first = now = await asyncio.to_thread(backend.store.position, partition)
    oldest = unpublished(first)[:1]
    while first and now and now.outbox:
        if now.offset != first.offset and not (oldest and unpublished(now)[:1] == oldest):
            return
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
