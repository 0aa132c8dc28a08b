"""What one partition's messages change and publish, gathered for a single commit."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain, compress

import numpy as np

from ctm_stream.formats import ledger
from ctm_stream.formats.incoming import Enrol, Erase, Instruction, Regrade, Response, Void, encode
from ctm_stream.formats.ledger import LEDGER_FORMAT, Score, SkillScore, entry_key
from ctm_stream.formats.outgoing import Event, Outcome, Result
from ctm_stream.model.responses import text_key
from ctm_stream.pipeline import amend
from ctm_stream.pipeline.admit import OUTCOMES, SCORED
from ctm_stream.pipeline.batch import Batch, from_messages
from ctm_stream.pipeline.ports import Commit, Parcel, Topic
from ctm_stream.pipeline.scoring import FIRST_SNAPSHOT, Scoring
from ctm_stream.pipeline.state import keys
from ctm_stream.pipeline.state.draft import Draft, pack
from ctm_stream.pipeline.step import Scored, step


def snapshot_number(draft: Draft) -> int:
    return draft.load([keys.SNAPSHOT], int, lambda: FIRST_SNAPSHOT)[0]


class Decision:
    """`stored_labels` may outlive it only if it is committed."""

    def __init__(
        self,
        draft: Draft,
        partition: int,
        scoring_of: Callable[[int], Scoring],
        stored_labels: set[int],
    ) -> None:
        self.draft = draft
        self.partition = partition
        self.snapshot = snapshot_number(draft)
        self.parcels: dict[tuple[Topic, int], Parcel] = {}
        self.outcomes: Counter[str] = Counter()
        self.events: list[Event] = []
        self.scored: list[tuple[Batch, Scored]] = []
        self._scoring_of = scoring_of
        self._stored_labels = stored_labels
        self._replies: dict[str, list[Result]] = {}

    def parcel(self, topic: Topic, partition: int | None = None) -> Parcel:
        place = topic, self.partition if partition is None else partition
        return self.parcels.get(place) or self.parcels.setdefault(place, Parcel(*place))

    def commit(self, offset: int) -> Commit:
        outbox = pack([*self.parcels.values()]) if self.parcels else None
        replies = {token: encode(results) for token, results in self._replies.items()}
        return Commit(offset, self.draft.writes, outbox, replies)

    def use_snapshot(self, number: int) -> None:
        """A lower number than the current one is ignored."""
        if number > self.snapshot:
            self.snapshot = number
            self.draft.save([keys.SNAPSHOT], [number])

    def score(
        self, sent: Sequence[Response], offsets: Sequence[int], received: Sequence[float]
    ) -> None:
        """Responses of this partition's learners, each with an id or a time."""
        scoring = self._scoring_of(self.snapshot)
        batch = from_messages(scoring, sent, offsets, received)
        scored = step(self.draft, scoring, batch, self._stored_labels)
        self.scored.append((batch, scored))
        counts = np.bincount(scored.outcome, minlength=len(OUTCOMES)).tolist()
        self.outcomes.update(dict(zip(OUTCOMES, counts, strict=True)))

        scores = _scores(scoring, sent, batch, scored)
        if counted := [*compress(scores, (scored.outcome == SCORED).tolist())]:
            parcel = self.parcel(Topic.SCORES)
            parcel.keys += [entry_key(score.offset, score.learner.encode()) for score in counted]
            parcel.values += map(encode, counted)
        self._publish([event for _, event in scored.events])

        results = {
            row: self._reply(r.ctm_reply, Result(r.id, OUTCOMES[scored.outcome[row]]))
            for row, r in enumerate(sent)
            if r.ctm_reply
        }
        for row, result in results.items():
            result.score = scores[row] if result.outcome == "scored" else None
        for row, event in scored.events:
            if row in results:
                results[row].events.append(event)

    def obey(self, order: Instruction, offset: int, received: float) -> None:
        stamp = LEDGER_FORMAT, offset, received, self.snapshot
        match order:
            case Regrade() | Void():
                result = self._correct(order, stamp)
            case Enrol():
                amend.enrol(self.draft, order, offset)
                details = order.learner, order.cohort, order.member, order.name
                self._enter(ledger.Enrolment(*stamp, *details), order.learner.encode())
                result = Result(None, "applied")
            case Erase():
                learner = order.learner.encode()
                until, offsets = amend.erase(self.draft, learner, received)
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
        learner = learner or self.draft.get(keys.statement(id_key))
        if learner is None:
            self.draft.put(keys.voided_statement(id_key), b"1")
            self._enter(ledger.Correction(*stamp, order.id, None, None), b"")
            return Result(order.id, "pending")
        scoring = self._scoring_of(self.snapshot)
        arrived, events = amend.correct(self.draft, scoring, learner, (id_key, score), *stamp[1:3])
        self._enter(ledger.Correction(*stamp, order.id, score, learner.decode()), learner)
        self._publish(events)
        outcome: Outcome = "applied" if arrived else "pending"
        return Result(order.id, outcome, events=events)

    def _enter(self, entry: ledger.Entry, learner: bytes) -> None:
        self.parcel(Topic.SCORES).add(entry_key(entry.offset, learner), encode(entry))

    def _publish(self, events: list[Event]) -> None:
        self.events += events
        for event in events:
            self.parcel(Topic.EVENTS).add(event.data.learner.encode(), encode(event))

    def _reply(self, token: str, result: Result) -> Result:
        self._replies.setdefault(token, []).append(result)
        return result


def _scores(
    scoring: Scoring, sent: Sequence[Response], batch: Batch, scored: Scored
) -> list[Score]:
    """A ledger entry for every row, whether or not it counted."""
    labels = batch.responses.labels
    names = chain.from_iterable([labels[at].skills for at in batch.responses.label.tolist()])
    answers = scored.links[3].astype(np.int64).tolist()
    skills = [*map(SkillScore, names, *scored.links[:3].round(6).tolist(), answers)]
    starts = scored.link_start.tolist()
    number, version = scoring.number, scoring.model.bank.version
    per_row = zip(
        sent,
        batch.offsets.tolist(),
        batch.received.tolist(),
        batch.responses.score.tolist(),
        scored.predicted.round(6).tolist(),
        starts,
        starts[1:],
        scored.retry.tolist(),
        scored.late.tolist(),
        strict=False,
    )
    return [
        Score(
            LEDGER_FORMAT, offset, received, number, version,
            r.learner, r.item, score, r.id or "", predicted, skills[start:stop],
            r.time, r.cohort, r.sitting, r.attempt, retry, late, r.backfill, r.ctm_statement,
        )
        for r, offset, received, score, predicted, start, stop, retry, late in per_row
    ]  # fmt: skip
