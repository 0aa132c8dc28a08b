"""Makes a partition's state anew from the ledger, by the scorer's own decisions.

1. Reset the partition. That fences its scorer, which waits while responses gather in the log.
   The ledger is read meanwhile, and read on to its end afterwards.
2. Choose the offset at which the scorer will go on: all before it must have been published.
3. Decide each ledger entry below that offset again, with the snapshot that it names.
4. If the ledger has an erasure beyond that offset, do the scorer's work up to it.
5. Commit the offset. Only now is the partition whole, so an interrupted rebuild is run again.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine, Sequence
from contextlib import aclosing
from typing import Any, TypeVar

from ctm_stream.control.topic import Control
from ctm_stream.messages.decoding import decode_incoming
from ctm_stream.messages.incoming import Marker
from ctm_stream.messages.tenants import full_name
from ctm_stream.ports import Backend, LogRecord, Parcel, Span, Topic, scan
from ctm_stream.recovery.refill import Refill
from ctm_stream.recovery.sorted_ledger import SortedLedger, sorted_ledger
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.rescoring import sweep_on
from ctm_stream.worker.commit import ShortLogError
from ctm_stream.worker.decision import Decision
from ctm_stream.worker.forwarding import Forwarded, is_new, message_in, unwrap
from ctm_stream.worker.intake import take_in
from ctm_stream.worker.outbox import decode_outbox
from ctm_stream.worker.scorer import GROUP

T = TypeVar("T")
_OURS = b'{"ctm":'
"""How markers and forwarded messages begin."""


async def rebuild(
    backend: Backend,
    control: Control,
    partitions: Sequence[int],
    *,
    rescore: bool = False,
    progress: Callable[[float], None] = lambda share: None,
) -> Counter[str]:
    """With `rescore`, every learner is left up to date with the latest snapshot, which the
    scorers would otherwise see to in the background.

    Returns how many entries of each kind were applied.
    """
    await control.refresh()
    snapshot = control.latest.number if rescore else None
    ledger = await backend.log.spans(Topic.SCORES)
    work, done = 1 + 5 * sum(ledger[p].end for p in partitions if p in ledger), 0

    def advance(amount: int) -> None:
        nonlocal done
        done += amount
        progress(min(done / work, 1.0))

    applied: Counter[str] = Counter()
    for partition in partitions:
        applied += await _Rebuild(backend, control, partition, advance).run(snapshot)
    return applied


class _Rebuild:
    def __init__(
        self, backend: Backend, control: Control, partition: int, advance: Callable[[int], None]
    ) -> None:
        self._log, self._store = backend
        self._control = control
        self._partition = partition
        self._advance = advance
        self._refill = Refill(backend.store, control, partition)

    async def run(self, rescore_with: int | None) -> Counter[str]:
        control, partition = self._control, self._partition
        if partition >= control.installation.partitions:
            offset, _ = await self._reset()
        else:
            with sorted_ledger(self._log, partition) as ledger:
                resetting = asyncio.create_task(self._reset())
                try:
                    await ledger.read(self._advance)
                finally:
                    offset, responses = await resetting
                await ledger.read(self._advance)  # What was published until the reset, or by it.
                if max(offset, ledger.end()) > (await self._responses()).end:
                    raise ShortLogError(partition)
                # What has expired cannot be done again, so the ledger must speak for it.
                offset = max(offset, min(responses.start, ledger.end()))
                await self._replay(ledger, offset)
                await self._look_back(offset, responses)
                last = max([offset, *(erasure.offset for erasure in ledger.erasures.values())])
                if offset < last:
                    await self._pass_the_erased(ledger, range(offset, last))
                    await self._look_back(offset := last, responses)
        if rescore_with:
            await asyncio.to_thread(self._sweep, await control.scoring(rescore_with))
        await self._refill.finish(offset)
        return self._refill.applied

    def _sweep(self, scoring: Scoring) -> None:
        while not sweep_on(self._refill.transaction, scoring):
            self._refill.spill()

    async def _pass_the_erased(self, ledger: SortedLedger, offsets: range) -> None:
        """Scores and publishes these responses again, but none that an erasure has since covered.

        Their learners' earlier answers are gone, so a scorer would publish other numbers for them.
        """
        control, refill, loop = self._control, self._refill, asyncio.get_running_loop()
        installation, partitions = control.installation.id, control.installation.partitions

        def in_loop(work: Coroutine[Any, Any, T]) -> T:
            return asyncio.run_coroutine_threadsafe(work, loop).result()

        def is_kept(record: LogRecord) -> bool:
            message = message_in(record.value, installation)
            name = full_name(
                *(getattr(message, field, None) or "" for field in ("learner", "tenant"))
            )
            return record.offset in offsets and not ledger.is_erased(name, record.offset)

        def scoring_of(number: int) -> Scoring:
            return in_loop(control.scoring(number))

        def is_genuine(marker: Marker) -> bool:
            return in_loop(control.is_genuine(marker))

        def decide(records: Sequence[LogRecord]) -> list[Parcel]:
            decision = Decision(refill.transaction, self._partition, scoring_of, refill.snapshot)
            take_in({decision: [*filter(is_kept, records)]}, partitions, is_genuine, installation)
            refill.snapshot = decision.snapshot
            refill.spill()
            return [*decision.parcels.values()]

        starts = {self._partition: offsets.start}
        async with aclosing(scan(self._log, Topic.RESPONSES, starts)) as batches:
            async for _, records in batches:
                await self._log.append(await asyncio.to_thread(decide, records))
                if records[-1].offset >= offsets.stop:
                    break

    async def _responses(self) -> Span:
        return (await self._log.spans(Topic.RESPONSES))[self._partition]

    async def _reset(self) -> tuple[int, Span]:
        """Returns an offset before which everything is published, and the responses' span."""
        partition, installation = self._partition, self._control.installation.id
        position = await asyncio.to_thread(self._store.position, partition)
        ours = position is not None and position.installation == installation
        if position and ours and position.offset > (await self._responses()).end:
            raise ShortLogError(partition)  # Found before the reset, so that reads go on.
        was = await self._refill.empty()
        if was and was.outbox:
            await self._log.append(decode_outbox(was.outbox))
        acknowledged = (await self._log.acknowledged(Topic.RESPONSES, GROUP))[partition]
        return max(acknowledged, was.offset if was else 0), await self._responses()

    async def _replay(self, ledger: SortedLedger, below: int) -> None:
        self._refill.keep_out(ledger.erasures.values())
        self._refill.applied["erasures"] += len(ledger.erasures)
        for batch in ledger.batches(below):
            await self._refill.apply(batch)
            self._advance(4 * len(batch))
        if strays := ledger.strays:
            tombstones = Parcel(Topic.SCORES, self._partition, strays, [None] * len(strays))
            await self._log.append([tombstones])

    async def _look_back(self, below: int, responses: Span) -> None:
        """Recalls what the ledger does not say: forwarded messages, and the last marker."""
        control, refill, oldest = self._control, self._refill, None
        async with aclosing(scan(self._log, Topic.RESPONSES, {self._partition: 0})) as batches:
            async for _, records in batches:
                oldest = oldest or records[0].timestamp / 1000
                for record in records:
                    if record.offset < below and record.value and record.value.startswith(_OURS):
                        body = record.value
                        found = unwrap(body, control.installation.id) or decode_incoming(body)
                        if isinstance(found, Forwarded):
                            is_new(refill.transaction, found)
                        elif isinstance(found, Marker) and await control.is_genuine(found):
                            refill.snapshot = max(refill.snapshot, found.snapshot)
                if records[-1].offset >= below:
                    break
        for number, activation in control.activations.items():
            if responses.start and (oldest is None or activation.time < oldest):
                refill.snapshot = max(refill.snapshot, number)  # Its marker has expired.
