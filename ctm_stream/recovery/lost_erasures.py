"""Sends the instruction to erase if its sender never did, or if it expired before it was scored.

Its request stays in the control topic, by the learner's digest alone. If the scorers pass the place
where the instruction was and the request is still open, the ledger gives the learner's id back.
"""

import asyncio
import logging
import time
from collections.abc import Collection, Iterator, Mapping, Sequence

from ctm_stream.control.topic import Control
from ctm_stream.messages.incoming import Erase
from ctm_stream.messages.ledger import learner_digest, split_key
from ctm_stream.messages.tenants import full_name
from ctm_stream.ports import Backend, LogRecord, Topic, scan
from ctm_stream.recovery.erasure import ERASING, REQUESTED, instruct
from ctm_stream.worker.forwarding import message_in
from ctm_stream.worker.scorer import GROUP

logger = logging.getLogger(__name__)
_PERIOD_SECONDS = 3.0
"""Also the time that a request's instruction is given to reach the log."""
_PATIENCE_SECONDS = 600.0
_NO_OFFSET = -1


async def repeat_lost(backend: Backend, control: Control) -> None:
    """Runs for good."""
    log = backend.log
    while True:
        requests = control.entries(REQUESTED, float)
        waiting = _unanswered(control, requests)
        await asyncio.sleep(_PERIOD_SECONDS)
        if not _unanswered(control, requests):
            continue
        spans = await log.spans(Topic.RESPONSES)
        while _unanswered(control, requests):
            published = await log.acknowledged(Topic.RESPONSES, GROUP)
            if all(published[partition] >= span.end for partition, span in spans.items()):
                break
            await asyncio.sleep(_PERIOD_SECONDS)
        await control.refresh()
        # If any has been answered meanwhile, a sender may still be working through its lots.
        if waiting and _unanswered(control, requests) == waiting:
            await _repeat(backend, control, waiting)


def _unanswered(control: Control, requests: Mapping[str, float]) -> set[str]:
    """Those of the requests that are still open, and that no scorer has carried out."""
    still_open = requests.items() & control.entries(REQUESTED, float).items()
    return {digest for digest, _ in still_open} - control.entries(ERASING, int).keys()


async def _repeat(backend: Backend, control: Control, digests: Collection[str]) -> None:
    def named_in(records: Sequence[LogRecord]) -> dict[str, bytes]:
        learners = {split_key(record.key)[1] for record in records if record.key}
        return {d: name for name in learners if (d := learner_digest(name)) in digests}

    logger.warning("%d erasures have not reached a scorer. Sending them now.", len(digests))
    learners: dict[str, bytes] = {}
    async for _, records in scan(backend.log, Topic.SCORES):
        learners |= await asyncio.to_thread(named_in, records)
    await control.refresh()
    if not (digests := _unanswered(control, control.entries(REQUESTED, float)) & {*digests}):
        return
    await control.put_many(
        REQUESTED, dict.fromkeys(digests, control.clock())
    )  # Others wait afresh.
    names = [name for digest, name in learners.items() if digest in digests]
    await instruct(backend, control, names, time.monotonic() + _PATIENCE_SECONDS)
    # Nothing of the others was scored, so only what the sweep removes can be left.
    if others := digests - learners.keys():
        await control.put_many(ERASING, dict.fromkeys(others, _NO_OFFSET))


async def note_waiting(backend: Backend, control: Control) -> None:
    """Runs for good. Notes as a request each erasure that waits in a stalled partition."""
    log, installation = backend.log, control.installation.id
    earlier: dict[int, int] = {}
    searched: dict[int, int] = {}

    def scored(partitions: Collection[int]) -> dict[int, int]:
        pairs = zip(partitions, backend.store.positions(partitions), strict=True)
        return {partition: at.offset for partition, at in pairs if at}

    while True:
        await asyncio.sleep(_PERIOD_SECONDS)
        now = await asyncio.to_thread(scored, await log.spans(Topic.RESPONSES))
        stalled = {p: max(at, searched.get(p, 0)) for p, at in now.items() & earlier.items()}
        earlier = now
        async for partition, records in scan(log, Topic.RESPONSES, stalled):
            for offset, digest in _erasures_in(records, installation):
                if control.entry(REQUESTED, digest, float) is None:
                    await control.put(REQUESTED, digest, control.clock())
                    # Left behind by a sweep that has just ended, it would erase them twice.
                    moved = await asyncio.to_thread(scored, [partition])
                    if moved.get(partition, 0) > offset:
                        await control.put(REQUESTED, digest, None)
            searched[partition] = records[-1].offset + 1


def _erasures_in(records: Sequence[LogRecord], installation: str) -> Iterator[tuple[int, str]]:
    """Each one's offset, and its learner's digest."""
    for record in records:
        if record.value and b'"erase"' in record.value:
            message = message_in(record.value, installation)
            if isinstance(message, Erase):
                yield (
                    record.offset,
                    learner_digest(full_name(message.learner, message.tenant or "")),
                )
