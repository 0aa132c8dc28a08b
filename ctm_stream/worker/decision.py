"""What one partition's messages change and publish, gathered for a single commit."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress

from ctm_stream.messages import ledger
from ctm_stream.messages.incoming import Enrol, Erase, Instruction, Regrade, Response, Void, encode
from ctm_stream.messages.ledger import LEDGER_FORMAT, Score, entry_key
from ctm_stream.messages.outgoing import Event, Outcome, Result
from ctm_stream.model.responses import text_key
from ctm_stream.ports import Commit, Parcel, Topic
from ctm_stream.scoring import corrections
from ctm_stream.scoring.batch import Batch
from ctm_stream.scoring.compiled import FIRST_SNAPSHOT, Scoring
from ctm_stream.scoring.step import Scored
from ctm_stream.state import keys
from ctm_stream.state.transaction import Transaction, pack


def snapshot_number(transaction: Transaction) -> int:
    return transaction.load([keys.SNAPSHOT], int, lambda: FIRST_SNAPSHOT)[0]


class Decision:
    """`snapshot` spares a read, for a caller who knows the stored number."""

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
        self.outcomes: Counter[str] = Counter()
        self.events: list[Event] = []
        self.scored: list[tuple[Batch, Scored]] = []
        """A step that partitions shared is listed by the first of them."""
        self._scoring_of = scoring_of
        self._replies: dict[str, list[Result]] = {}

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
        """A lower number than the current one is ignored."""
        if number > self.snapshot:
            self.snapshot = number
            self.transaction.save([keys.SNAPSHOT], [number])

    def note(
        self, sent: Sequence[Response], outcomes: Sequence[Outcome], scores: Sequence[Score]
    ) -> dict[int, Result]:
        """Enters what came of some responses. Returns the replies that were asked for, by row."""
        self.outcomes.update(outcomes)
        if counted := [*compress(scores, map("scored".__eq__, outcomes))]:
            parcel = self.parcel(Topic.SCORES)
            parcel.keys += [entry_key(score.offset, score.learner.encode()) for score in counted]
            parcel.values += map(encode, counted)
        results = {
            row: self._reply(r.ctm_reply, Result(r.id, outcomes[row]))
            for row, r in enumerate(sent)
            if r.ctm_reply
        }
        for row, result in results.items():
            result.score = scores[row] if result.outcome == "scored" else None
        return results

    def obey(self, order: Instruction, offset: int, received: float) -> None:
        stamp = LEDGER_FORMAT, offset, received, self.snapshot
        match order:
            case Regrade() | Void():
                result = self._correct(order, stamp)
            case Enrol():
                corrections.enrol(self.transaction, order, offset)
                details = order.learner, order.cohort, order.member, order.name
                self._enter(ledger.Enrolment(*stamp, *details), order.learner.encode())
                result = Result(None, "applied")
            case Erase():
                learner = order.learner.encode()
                until, offsets = corrections.erase(self.transaction, learner, received)
                self._enter(ledger.Erasure(*stamp, ledger.learner_digest(learner), until), b"")
                for earlier in offsets:
                    self.parcel(Topic.SCORES).add(entry_key(earlier, learner), None)
                # What lies outside this partition is swept by whoever sees this entry.
                sweep = b"erasing:" + ledger.learner_digest(learner).encode()
                self.parcel(Topic.CONTROL, 0).add(sweep, encode(offset))
                result = Result(None, "applied")
        if order.ctm_reply:
            self._reply(order.ctm_reply, result)

    def _correct(self, order: Regrade | Void, stamp: tuple[int, int, float, int]) -> Result:
        id_key, score = text_key(order.id), order.score if isinstance(order, Regrade) else None
        learner = order.learner.encode() if order.learner else None
        learner = learner or self.transaction.get(keys.statement(id_key))
        if learner is None:
            self.transaction.put(keys.voided_statement(id_key), b"1")
            self._enter(ledger.Correction(*stamp, order.id, None, None), b"")
            return Result(order.id, "pending")
        change = id_key, score
        arrived, events = corrections.correct(
            self.transaction, self.scoring, learner, change, *stamp[1:3]
        )
        self._enter(ledger.Correction(*stamp, order.id, score, learner.decode()), learner)
        self.publish(events)
        outcome: Outcome = "applied" if arrived else "pending"
        return Result(order.id, outcome, events=events)

    def _enter(self, entry: ledger.Entry, learner: bytes) -> None:
        self.parcel(Topic.SCORES).add(entry_key(entry.offset, learner), encode(entry))

    def publish(self, events: list[Event]) -> None:
        self.events += events
        for event in events:
            self.parcel(Topic.EVENTS).add(event.data.learner.encode(), encode(event))

    def _reply(self, token: str, result: Result) -> Result:
        self._replies.setdefault(token, []).append(result)
        return result
