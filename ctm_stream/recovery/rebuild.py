"""Makes a partition's state anew from the ledger, by the scorer's own decisions.

1. Reset the partition. That fences its scorer, which waits while responses gather in the log.
2. Choose the offset at which the scorer will go on: all before it must have been published.
3. Decide each ledger entry below that offset again, with the snapshot that it names.
4. If the ledger has an erasure beyond that offset, do the scorer's work up to it.
5. Commit the offset. Only now is the partition whole, so an interrupted rebuild is run again.
"""

import asyncio
import secrets
from collections import Counter
from collections.abc import Callable, Coroutine, Sequence
from contextlib import aclosing
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any, TypeVar

from ctm_stream.control.topic import Control
from ctm_stream.errors import StateError
from ctm_stream.messages.incoming import (
    Enrol,
    Instruction,
    Marker,
    Regrade,
    RegradeAt,
    Remark,
    Undo,
    Void,
    decode_incoming,
)
from ctm_stream.messages.ledger import (
    Correction,
    Enrolment,
    Entry,
    Erasure,
    RegradedAt,
    Remarked,
    Score,
    Undone,
    responses_of,
)
from ctm_stream.messages.tenants import full_name
from ctm_stream.ports import (
    REBUILDING,
    Backend,
    Commit,
    FencedError,
    LogRecord,
    Parcel,
    Span,
    Topic,
    scan,
)
from ctm_stream.recovery.sorted_ledger import SortedLedger, sorted_ledger
from ctm_stream.scoring.compiled import FIRST_SNAPSHOT, Scoring
from ctm_stream.scoring.rescoring import sweep_on
from ctm_stream.state import erasures, keys
from ctm_stream.state.transaction import Transaction
from ctm_stream.worker import runs
from ctm_stream.worker.commit import ShortLogError
from ctm_stream.worker.decision import Decision
from ctm_stream.worker.forwarding import Forwarded, is_new, message_in, unwrap
from ctm_stream.worker.intake import take_in
from ctm_stream.worker.orders import Order, obey
from ctm_stream.worker.outbox import decode_outbox
from ctm_stream.worker.scorer import GROUP

T = TypeVar("T")
_OURS = b'{"ctm":'
"""How markers and forwarded messages begin."""
_HELD_RECORDS = 300_000
"""A record that stays in memory is written once, however many batches change it."""
_COMMITTED_RECORDS = 10_000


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
        try:
            await _Rebuild(backend, control, partition, applied, advance).run(snapshot)
        except FencedError:
            raise StateError(
                f"Partition {partition} was lost again, or another rebuild took it over"
            ) from None
    return applied


class _Rebuild:
    def __init__(
        self,
        backend: Backend,
        control: Control,
        partition: int,
        applied: Counter[str],
        advance: Callable[[int], None],
    ) -> None:
        self._log, self._store = backend
        self._control = control
        self._partition = partition
        self._applied = applied
        self._advance = advance
        self._token = secrets.token_hex(16)
        self._stored_labels: set[int] = set()

    async def run(self, rescore_with: int | None) -> None:
        control, partition = self._control, self._partition
        offset, responses = await self._reset()
        if partition < control.installation.partitions:
            async with sorted_ledger(self._log, partition, self._advance) as ledger:
                if max(offset, ledger.end()) > (await self._responses()).end:
                    raise ShortLogError(partition)
                # What has expired cannot be done again, so the ledger must speak for it.
                offset = max(offset, min(responses.start, ledger.end()))
                used = await self._replay(ledger, offset)
                await self._look_back(offset, responses, used)
                last = max([offset, *(erasure.offset for erasure in ledger.erasures.values())])
                if offset < last:
                    await self._pass_the_erased(ledger, range(offset, last))
                    await self._look_back(offset := last, responses, used)
        if rescore_with:
            await asyncio.to_thread(self._sweep, await control.scoring(rescore_with))
        whole = Commit(offset, {}, None, {})
        await asyncio.to_thread(self._store.commit, partition, self._token, REBUILDING, whole)

    def _sweep(self, scoring: Scoring) -> None:
        is_done = False
        while not is_done:
            is_done = sweep_on(transaction := self._transaction(), scoring)
            self._commit(transaction)

    async def _pass_the_erased(self, ledger: SortedLedger, offsets: range) -> None:
        """Scores and publishes these responses again, but none that an erasure has since covered.

        Their learners' earlier answers are gone, so a scorer would publish other numbers for them.
        """
        control, loop = self._control, asyncio.get_running_loop()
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
            decision = Decision(self._transaction(), self._partition, scoring_of)
            take_in({decision: [*filter(is_kept, records)]}, partitions, is_genuine, installation)
            self._commit(decision.transaction)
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
        was = await asyncio.to_thread(self._store.reset, partition, self._token, installation)
        if was and was.outbox:
            await self._log.append(decode_outbox(was.outbox))
        acknowledged = (await self._log.acknowledged(Topic.RESPONSES, GROUP))[partition]
        return max(acknowledged, was.offset if was else 0), await self._responses()

    async def _replay(self, ledger: SortedLedger, below: int) -> int:
        """Returns the highest snapshot that was used."""
        transaction = Transaction(labels=self._stored_labels)  # The store has nothing to read yet.
        for digest, erasure in ledger.erasures.items():
            erasures.save(transaction, digest, erasures.Mark(erasure.until, erasure.ahead))
        self._applied["erasures"] += len(ledger.erasures)

        highest = FIRST_SNAPSHOT
        for batch in ledger.batches(below):
            for number, entries in groupby(batch, attrgetter("snapshot")):
                scoring = await self._control.scoring(number)
                await asyncio.to_thread(self._decide, transaction, scoring, [*entries])
                highest = max(highest, number)
            if len(transaction.writes) > _HELD_RECORDS:
                await asyncio.to_thread(self._commit, transaction)
                transaction = self._transaction()
            self._advance(4 * len(batch))
        await asyncio.to_thread(self._commit, transaction)
        if strays := ledger.strays:
            tombstones = Parcel(Topic.SCORES, self._partition, strays, [None] * len(strays))
            await self._log.append([tombstones])
        return highest

    def _decide(self, transaction: Transaction, scoring: Scoring, entries: list[Entry]) -> None:
        decision = Decision(transaction, self._partition, lambda _: scoring)
        for _, group in groupby(entries, _applied_with):
            alike = [*group]
            if scores := [entry for entry in alike if isinstance(entry, Score)]:
                offsets, received = [s.offset for s in scores], [s.received for s in scores]
                replays = [score.replay for score in scores]
                run = runs.Run(decision, responses_of(scores), offsets, received, replays)
                runs.update_state([run])
                self._applied["responses"] += len(scores)
            else:
                changes = [entry for entry in alike if not isinstance(entry, Score | Erasure)]
                orders = [Order(_instruction(c), c.offset, c.received) for c in changes]
                for order, change in zip(orders, changes, strict=True):
                    order.instruction.tenant = change.tenant
                obey(decision, orders)
                self._applied.update(
                    "enrolments" if isinstance(c, Enrolment) else "corrections" for c in changes
                )

    async def _look_back(self, below: int, responses: Span, snapshot: int) -> None:
        """Recalls what the ledger does not say: forwarded messages, and the last marker."""
        control, transaction, oldest = self._control, self._transaction(), None
        async with aclosing(scan(self._log, Topic.RESPONSES, {self._partition: 0})) as batches:
            async for _, records in batches:
                oldest = oldest or records[0].timestamp / 1000
                for record in records:
                    if record.offset < below and record.value and record.value.startswith(_OURS):
                        body = record.value
                        found = unwrap(body, control.installation.id) or decode_incoming(body)
                        if isinstance(found, Forwarded):
                            is_new(transaction, found)
                        elif isinstance(found, Marker) and await control.is_genuine(found):
                            snapshot = max(snapshot, found.snapshot)
                if records[-1].offset >= below:
                    break
        for number, activation in control.activations.items():
            if responses.start and (oldest is None or activation.time < oldest):
                snapshot = max(snapshot, number)  # Its marker has expired.
        transaction.save([keys.SNAPSHOT], [snapshot])
        await asyncio.to_thread(self._commit, transaction)

    def _transaction(self) -> Transaction:
        read = partial(self._store.read, self._partition, rebuilding=True)
        return Transaction(read, self._stored_labels)

    def _commit(self, transaction: Transaction) -> None:
        """In parts, so that other partitions get their turn. Nobody reads this one yet."""
        writes, ordered = transaction.writes, sorted(transaction.writes)
        for start in range(0, len(ordered), _COMMITTED_RECORDS):
            part = {key: writes[key] for key in ordered[start : start + _COMMITTED_RECORDS]}
            commit = Commit(REBUILDING, part, None, {})
            self._store.commit(self._partition, self._token, REBUILDING, commit)


def _applied_with(entry: Entry) -> object:
    """Neighbours in the ledger that give the same here are applied in one call, as they were."""
    if isinstance(entry, Correction):
        return ("alone", entry.offset) if entry.replay is None else ("together", entry.replay)
    return type(entry)


def _instruction(entry: Correction | RegradedAt | Remarked | Undone | Enrolment) -> Instruction:
    if isinstance(entry, Undone):
        return Undo(entry.learner, entry.ctm_import)
    if isinstance(entry, RegradedAt):
        return RegradeAt(entry.learner, entry.id, entry.score, entry.item, entry.time)
    if isinstance(entry, Remarked):
        return Remark(entry.learner, entry.item, f"{entry.id_key:016x}", entry.score)
    if isinstance(entry, Enrolment):
        return Enrol(entry.learner, entry.cohort, entry.member, entry.name)
    if entry.score is None or entry.learner is None:
        return Void(entry.id, entry.learner)
    return Regrade(entry.learner, entry.id, entry.score)
