"""What one partition's messages change and publish, gathered for a single commit."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count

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
        self._replies: defaultdict[str, list[Result]] = defaultdict(list)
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
        entries = len(parcel.keys) if parcel else 0
        return len(self.parcels) == bool(parcel) and entries == self.outcomes["scored"] < _FEW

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
        self,
        sent: Sequence[Response],
        outcomes: Sequence[Outcome],
        entries: Iterator[Score],
        names: Iterator[bytes],
    ) -> dict[int, Result]:
        """Adds a ledger entry for each response that counted, and a dead letter for each conflict.

        It takes the next entry, and the next full name of a learner, for each response. Returns
        the replies that senders are waiting for, by row.
        """
        self.outcomes.update(outcomes)
        ledger_keys, values, results = [], [], {}
        for row, response, outcome, entry, name in zip(
            count(), sent, outcomes, entries, names, strict=False
        ):
            if outcome == "scored":
                ledger_keys.append(entry_key(entry.offset, name))
                values.append(encode(entry))
            elif outcome == "conflict":
                self.set_aside(_conflict_letter(response, entry, self.partition))
            if token := response.ctm_reply:
                if outcome != "scored":
                    result = Result(response.id, outcome)
                elif entry.ctm_import:
                    result = Result(None, outcome, retry=entry.retry)
                else:
                    result = Result(response.id, outcome, entry, retry=entry.retry)
                self._replies[token].append(result)
                results[row] = result
        if values:
            parcel = self.parcel(Topic.SCORES)
            parcel.keys += ledger_keys
            parcel.values += values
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

    def reply(self, token: str, result: Result) -> None:
        self._replies[token].append(result)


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
