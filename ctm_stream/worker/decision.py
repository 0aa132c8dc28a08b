"""What one partition's messages change and publish, gathered for a single commit."""

from bisect import bisect
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress

from msgspec.structs import replace

from ctm_stream.messages.incoming import (
    Response,
    encode,
)
from ctm_stream.messages.ledger import Score, entry_key
from ctm_stream.messages.outgoing import (
    MESSAGE_FORMAT,
    DeadLetter,
    Event,
    Outcome,
    Result,
    letter_key,
)
from ctm_stream.messages.tenants import full_name
from ctm_stream.ports import Commit, Parcel, Topic
from ctm_stream.scoring.batch import Batch
from ctm_stream.scoring.compiled import FIRST_SNAPSHOT, Scoring
from ctm_stream.scoring.step import Scored
from ctm_stream.state import keys
from ctm_stream.state.transaction import Transaction
from ctm_stream.worker.outbox import encode_outbox

CONFLICT_REASON = "This learner already has a response with this `id`, and another item or score"
_FEW = 20


def snapshot_number(transaction: Transaction) -> int:
    """The number of the snapshot that the partition scores with."""
    return transaction.load([keys.SNAPSHOT], int, lambda: FIRST_SNAPSHOT)[0]


class Decision:
    """Gathers one batch's writes, outgoing messages and replies.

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
        self.scored: list[tuple[Batch, Scored, range]] = []
        """For the metrics: each step, with this partition's rows in it."""
        self._scoring_of = scoring_of
        self._replies: dict[str, list[Result]] = {}
        self._letter_offsets: list[int] = []

    @property
    def scoring(self) -> Scoring:
        return self._scoring_of(self.snapshot)

    def parcel(self, topic: Topic, partition: int | None = None) -> Parcel:
        place = topic, self.partition if partition is None else partition
        return self.parcels.get(place) or self.parcels.setdefault(place, Parcel(*place))

    @property
    def can_wait(self) -> bool:
        """Whether all that it has to publish is a few scores, which nobody is alerted by."""
        parcel = self.parcels.get((Topic.SCORES, self.partition))
        count = len(parcel.keys) if parcel else 0
        return len(self.parcels) == bool(parcel) and count == self.outcomes["scored"] < _FEW

    def follow(self, held: Parcel) -> None:
        """Puts ledger entries that are committed, and not yet published, before its own."""
        own = self.parcel(Topic.SCORES)
        own.keys[:0], own.values[:0] = held.keys, held.values

    def commit(self, offset: int) -> Commit:
        outbox = encode_outbox([*self.parcels.values()]) if self.parcels else None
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
            parcel.keys += [
                entry_key(
                    e.offset, full_name(e.learner, e.tenant) if e.tenant else e.learner.encode()
                )
                for e in counted
            ]
            parcel.values += map(encode, counted)
        if "conflict" in outcomes:
            for response, outcome, entry in zip(sent, outcomes, entries, strict=True):
                if outcome == "conflict":
                    self.set_aside(_conflict_letter(response, entry, self.partition))
        results = {
            row: self.reply(r.ctm_reply, Result(r.id, outcomes[row]))
            for row, r in enumerate(sent)
            if r.ctm_reply
        }
        for row, result in results.items():
            if result.outcome == "scored":
                entry = entries[row]
                result.score, result.retry = None if entry.ctm_import else entry, entry.retry
        return results

    def set_aside(self, letter: DeadLetter) -> None:
        """Adds a dead letter. They are kept in order of offset, whichever step found them."""
        at, parcel = bisect(self._letter_offsets, letter.offset), self.parcel(Topic.DEAD_LETTERS, 0)
        self._letter_offsets.insert(at, letter.offset)
        parcel.keys.insert(at, letter_key(f"{letter.partition}:{letter.offset}", letter.tenant))
        parcel.values.insert(at, encode(letter))

    def publish(self, events: list[Event]) -> None:
        self.events += events
        for event in events:
            self.parcel(Topic.EVENTS).add(event.key, encode(event))

    def reply(self, token: str, result: Result) -> Result:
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
        tenant=response.tenant,
    )
