"""What one partition's messages change and publish, gathered for a single commit."""

from bisect import bisect
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress, groupby
from typing import NamedTuple

from msgspec.structs import replace

from ctm_stream.messages import ledger
from ctm_stream.messages.incoming import (
    Enrol,
    Erase,
    Instruction,
    Regrade,
    RegradeAt,
    Remark,
    Response,
    Undo,
    Void,
    encode,
)
from ctm_stream.messages.ledger import LEDGER_FORMAT, Score, entry_key
from ctm_stream.messages.outgoing import MESSAGE_FORMAT, DeadLetter, Event, Outcome, Result
from ctm_stream.model.responses import text_key
from ctm_stream.ports import Commit, Parcel, Topic
from ctm_stream.scoring import corrections, membership, undo
from ctm_stream.scoring.batch import Batch
from ctm_stream.scoring.compiled import FIRST_SNAPSHOT, Scoring
from ctm_stream.scoring.step import Scored
from ctm_stream.state import keys
from ctm_stream.state.transaction import Transaction, pack

CONFLICT_REASON = "This learner already has a response with this `id`, and another item or score"


class Order(NamedTuple):
    """An instruction, and where it stood in the log."""

    instruction: Instruction
    offset: int
    received: float


def snapshot_number(transaction: Transaction) -> int:
    """The number of the snapshot that the partition scores with."""
    return transaction.load([keys.SNAPSHOT], int, lambda: FIRST_SNAPSHOT)[0]


class Decision:
    """Gathers one batch's writes, outgoing messages and replies, and carries out its instructions.

    A caller who knows the partition's stored `snapshot` number can pass it, to save a read.
    """

    def __init__(
        self,
        transaction: Transaction,
        partition: int,
        scoring_of: Callable[[int], Scoring],
        snapshot: int | None = None,
    ) -> None:
        self.transaction = transaction
        self.partition = partition
        self.snapshot = snapshot or snapshot_number(transaction)
        self.parcels: dict[tuple[Topic, int], Parcel] = {}
        """What is to be published, by topic and partition."""
        self.outcomes: Counter[str] = Counter()
        self.events: list[Event] = []
        self.scored: list[tuple[Batch, Scored]] = []
        """For the metrics. A step that partitions shared is listed by the first of them."""
        self._scoring_of = scoring_of
        self._replies: dict[str, list[Result]] = {}
        self._letter_offsets: list[int] = []

    @property
    def scoring(self) -> Scoring:
        return self._scoring_of(self.snapshot)

    def parcel(self, topic: Topic, partition: int | None = None) -> Parcel:
        place = topic, self.partition if partition is None else partition
        return self.parcels.get(place) or self.parcels.setdefault(place, Parcel(*place))

    def commit(self, offset: int) -> Commit:
        outbox = pack([*self.parcels.values()]) if self.parcels else None
        replies = {token: encode(results) for token, results in self._replies.items()}
        return Commit(offset, self.transaction.writes, outbox, replies)

    def use_snapshot(self, number: int) -> None:
        """Switches the partition to a snapshot, unless it already has that one or a later one."""
        if number > self.snapshot:
            self.snapshot = number
            self.transaction.save([keys.SNAPSHOT], [number])

    def note(
        self, sent: Sequence[Response], outcomes: Sequence[Outcome], entries: Sequence[Score]
    ) -> dict[int, Result]:
        """Adds a ledger entry for each response that counted, and a dead letter for each conflict.

        Returns the replies that senders are waiting for, by row.
        """
        self.outcomes.update(outcomes)
        if counted := [*compress(entries, map("scored".__eq__, outcomes))]:
            parcel = self.parcel(Topic.SCORES)
            parcel.keys += [entry_key(entry.offset, entry.learner.encode()) for entry in counted]
            parcel.values += map(encode, counted)
        if "conflict" in outcomes:
            for response, outcome, entry in zip(sent, outcomes, entries, strict=True):
                if outcome == "conflict":
                    self.set_aside(_conflict_letter(response, entry, self.partition))
        results = {
            row: self._reply(r.ctm_reply, Result(r.id, outcomes[row]))
            for row, r in enumerate(sent)
            if r.ctm_reply
        }
        for row, result in results.items():
            result.score = entries[row] if result.outcome == "scored" else None
        return results

    def set_aside(self, letter: DeadLetter) -> None:
        """Adds a dead letter. They are kept in order of offset, whichever step found them."""
        at, parcel = bisect(self._letter_offsets, letter.offset), self.parcel(Topic.DEAD_LETTERS, 0)
        self._letter_offsets.insert(at, letter.offset)
        parcel.keys.insert(at, b"%d:%d" % (letter.partition, letter.offset))
        parcel.values.insert(at, encode(letter))

    def publish(self, events: list[Event]) -> None:
        self.events += events
        for event in events:
            self.parcel(Topic.EVENTS).add(event.data.learner.encode(), encode(event))

    def obey(self, orders: Sequence[Order]) -> None:
        """Carries out instructions that follow each other in the log."""

        def companions(order: Order) -> tuple[bool, int | None, float]:
            sent = order.instruction
            undone = sent.ctm_import if isinstance(sent, Undo) else None
            return isinstance(sent, Regrade | Void), undone, order.received

        for (are_corrections, undone, _), alike in groupby(orders, companions):
            together = [*alike]
            if are_corrections:
                results = self._correct(together)
            elif undone is not None:
                results = self._undo(together, undone)
            else:
                results = [*map(self._obey, together)]
            for order, result in zip(together, results, strict=True):
                if order.instruction.ctm_reply:
                    self._reply(order.instruction.ctm_reply, result)

    def _obey(self, order: Order) -> Result:
        instruction, offset, received = order
        match instruction:
            case Enrol(learner=learner, cohort=cohort, member=member, name=name):
                if membership.enrol(self.transaction, instruction, offset, received):
                    entry = ledger.Enrolment(*self._stamp(order), learner, cohort, member, name)
                    self._enter(entry, learner.encode())
            case Erase(learner=learner):
                self._erase(order, learner.encode())
            case RegradeAt():
                self._regrade_at(order, instruction)
            case Remark():
                self._remark(order, instruction)
        return Result(None, "applied")

    def _undo(self, orders: list[Order], number: int) -> list[Result]:
        firsts: dict[bytes, Order] = {}
        for order in orders:
            firsts.setdefault((order.instruction.learner or "").encode(), order)
        offsets = {learner: order.offset for learner, order in firsts.items()}
        done = undo.undo(self.transaction, self.scoring, number, offsets, orders[0].received)
        for learner, events in done.items():
            entry = ledger.Undone(*self._stamp(firsts[learner]), learner.decode(), number)
            self._enter(entry, learner)
            self.publish(events)
        return [Result(None, "applied") for _ in orders]

    def _regrade_at(self, order: Order, sent: RegradeAt) -> None:
        if (id_key := corrections.regraded_answer(self.transaction, sent)) is None:
            return
        learner = sent.learner.encode()
        changes = [
            corrections.Change(learner, text_key(sent.id), None, order.offset),
            corrections.Change(learner, id_key, sent.score, order.offset),
        ]
        done = corrections.correct(self.transaction, self.scoring, changes, order.received)
        entry = ledger.RegradedAt(
            *self._stamp(order), sent.learner, sent.id, sent.score, sent.item, sent.time, id_key
        )
        self._enter(entry, learner)
        self.publish(done[-1].events)

    def _remark(self, order: Order, sent: Remark) -> None:
        learner, id_key = sent.learner.encode(), int(sent.id_key, 16)
        change = corrections.Change(learner, id_key, sent.score, order.offset)
        (done,) = corrections.correct(self.transaction, self.scoring, [change], order.received)
        if done.outcome != "erased":
            stamp = self._stamp(order)
            self._enter(
                ledger.Remarked(*stamp, sent.learner, sent.item, id_key, sent.score), learner
            )
            self.publish(done.events)

    def _erase(self, order: Order, learner: bytes) -> None:
        mark, offsets = membership.erase(self.transaction, learner, order.received)
        digest = ledger.learner_digest(learner)
        self._enter(ledger.Erasure(*self._stamp(order), digest, mark.until, mark.ahead), b"")
        for earlier in offsets:
            self.parcel(Topic.SCORES).add(entry_key(earlier, learner), None)
        # Whoever sees this entry removes what lies outside the partition, such as dead letters.
        self.parcel(Topic.CONTROL, 0).add(b"erasing:" + digest.encode(), encode(order.offset))

    def _correct(self, orders: list[Order]) -> list[Result]:
        """Applies regrades and voids that were sent together, and enters them in the ledger.

        A void with no learner names an xAPI statement, which may not have arrived.
        """
        sent = [each for each, *_ in orders if isinstance(each, Regrade | Void)]
        scores = [each.score if isinstance(each, Regrade) else None for each in sent]
        learners = [self._whose(each) for each in sent]
        changes = [
            corrections.Change(learner, text_key(each.id), score, order.offset)
            for order, each, score, learner in zip(orders, sent, scores, learners, strict=True)
            if learner
        ]
        corrected = iter(
            corrections.correct(self.transaction, self.scoring, changes, orders[0].received)
            if changes
            else ()
        )
        results, replay = [], orders[0].offset if len(orders) > 1 else None
        for order, each, score, learner in zip(orders, sent, scores, learners, strict=True):
            outcome, events = next(corrected) if learner else corrections.Corrected("pending", [])
            if learner is None:
                self.transaction.put(keys.voided_statement(text_key(each.id)), b"1")
            if outcome != "erased":
                named = learner.decode() if learner else None
                entry = ledger.Correction(*self._stamp(order), each.id, score, named, replay)
                self._enter(entry, learner or b"")
            self.publish(events)
            results.append(Result(each.id, outcome, events=events))
        return results

    def _whose(self, correction: Regrade | Void) -> bytes | None:
        if correction.learner:
            return correction.learner.encode()
        return self.transaction.get(keys.statement(text_key(correction.id)))

    def _stamp(self, order: Order) -> tuple[int, int, float, int]:
        """The fields that every ledger entry begins with."""
        return LEDGER_FORMAT, order.offset, order.received, self.snapshot

    def _enter(self, entry: ledger.Entry, learner: bytes) -> None:
        self.parcel(Topic.SCORES).add(entry_key(entry.offset, learner), encode(entry))

    def _reply(self, token: str, result: Result) -> Result:
        self._replies.setdefault(token, []).append(result)
        return result


def _conflict_letter(response: Response, entry: Score, partition: int) -> DeadLetter:
    return DeadLetter(
        format=MESSAGE_FORMAT,
        reason=CONFLICT_REASON,
        partition=partition,
        offset=entry.offset,
        received=entry.received,
        key=response.learner,
        body=encode(replace(response, ctm_reply=None)).decode(),
        truncated=False,
    )
