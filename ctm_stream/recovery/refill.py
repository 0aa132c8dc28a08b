"""Fills an emptied partition from ledger entries, by the scorer's own decisions."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter

from ctm_stream.control.topic import Control
from ctm_stream.errors import StateError
from ctm_stream.messages.incoming import Enrol, Instruction, Regrade, RegradeAt, Remark, Undo, Void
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
from ctm_stream.ports import REBUILDING, Commit, FencedError, Position, Store
from ctm_stream.scoring.compiled import FIRST_SNAPSHOT, Scoring
from ctm_stream.state import erasures, keys
from ctm_stream.state.transaction import Transaction
from ctm_stream.worker import runs
from ctm_stream.worker.decision import Decision
from ctm_stream.worker.orders import Order, obey

_HELD_RECORDS = 300_000
"""A record that stays in memory is written once, however many batches change it."""
_COMMITTED_RECORDS = 10_000
"""A commit holds up the other partitions, so it is kept short."""


class Refill:
    """From `empty` until `finish` the partition is lost to all others, so its writes can wait.

    `among` is how many partitions are being filled at once, and share the memory for that.
    """

    def __init__(self, store: Store, control: Control, partition: int, among: int = 1) -> None:
        self.transaction = Transaction()
        """What is not written yet, over what is. An emptied partition has nothing to read."""
        self.snapshot = FIRST_SNAPSHOT
        """The one that the scorer is to go on with: at first, the highest that an entry named."""
        self.applied: Counter[str] = Counter()
        """How many entries there were of each kind."""
        self._store, self._control, self._partition = store, control, partition
        self._most_held = _HELD_RECORDS // among
        self._token = secrets.token_hex(16)

    async def empty(self) -> Position | None:
        """Fences the partition's scorer, and returns where it stood."""
        owner = self._partition, self._token, self._control.installation.id
        return await asyncio.to_thread(self._store.reset, *owner)

    def keep_out(self, erased: Collection[Erasure]) -> None:
        for each in erased:
            erasures.save(self.transaction, each.digest, erasures.Mark(each.until, each.ahead))

    async def apply(self, batch: Sequence[Entry]) -> None:
        """The next entries, with no erasure among them, and all that was sent with them."""
        for number, entries in groupby(batch, attrgetter("snapshot")):
            scoring = await self._control.scoring(number)
            await asyncio.to_thread(self._decide, scoring, [*entries])
            self.snapshot = max(self.snapshot, number)
        await asyncio.to_thread(self.spill)

    def spill(self) -> None:
        """Writes what is held, if that is too much."""
        if len(self.transaction.writes) > self._most_held:
            self._write()

    async def finish(self, offset: int) -> None:
        """Makes the partition whole, for its scorer to go on at this offset."""
        self.transaction.save([keys.SNAPSHOT], [self.snapshot])
        await asyncio.to_thread(self._write)
        await asyncio.to_thread(self._commit, Commit(offset, {}, None, {}))

    def _decide(self, scoring: Scoring, entries: list[Entry]) -> None:
        decision = Decision(self.transaction, self._partition, lambda _: scoring, scoring.number)
        for _, group in groupby(entries, _applied_with):
            alike = [*group]
            if scores := [entry for entry in alike if isinstance(entry, Score)]:
                offsets, received = [s.offset for s in scores], [s.received for s in scores]
                replays = [score.replay for score in scores]
                run = runs.Run(decision, responses_of(scores), offsets, received, replays)
                runs.update_state([run])
                self.applied["responses"] += len(scores)
            else:
                changes = [entry for entry in alike if not isinstance(entry, Score | Erasure)]
                orders = [Order(_instruction(c), c.offset, c.received) for c in changes]
                for order, change in zip(orders, changes, strict=True):
                    order.instruction.tenant = change.tenant
                obey(decision, orders)
                self.applied.update(
                    "enrolments" if isinstance(c, Enrolment) else "corrections" for c in changes
                )

    def _write(self) -> None:
        writes = self.transaction.writes
        ordered = sorted(writes)
        for start in range(0, len(ordered), _COMMITTED_RECORDS):
            part = {key: writes[key] for key in ordered[start : start + _COMMITTED_RECORDS]}
            self._commit(Commit(REBUILDING, part, None, {}))
        read = partial(self._store.read, self._partition, rebuilding=True)
        self.transaction = Transaction(read, self.transaction.labels)

    def _commit(self, commit: Commit) -> None:
        try:
            self._store.commit(self._partition, self._token, REBUILDING, commit)
        except FencedError:
            raise StateError(
                f"Partition {self._partition} was lost again, or another rebuild took it over"
            ) from None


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
