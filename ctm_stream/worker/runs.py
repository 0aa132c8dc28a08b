"""Scores runs of responses, from any number of partitions, in one step."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, islice, pairwise, repeat
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ctm_stream.messages.convert import converted
from ctm_stream.messages.incoming import Response
from ctm_stream.messages.ledger import LEDGER_FORMAT, Score, SkillScore
from ctm_stream.model.responses import Responses, text_key
from ctm_stream.scoring import indexes
from ctm_stream.scoring.admit import OUTCOMES, SCORED
from ctm_stream.scoring.batch import Batch, from_messages
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.step import Scored, step
from ctm_stream.state import keys
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction
from ctm_stream.worker.decision import Decision
from ctm_stream.worker.sharing import ReadMany, SharedTransaction

_READ_AHEAD_BELOW = 32
"""So few responses cost less than their round trips to the store."""


class Run(NamedTuple):
    """Responses of one partition's learners, with no instruction between them."""

    decision: Decision
    sent: list[Response]
    """Each has an id or a time."""
    offsets: list[int]
    received: list[float]
    replays: list[int | None] | None = None
    """Each one's `replay` in the ledger, if it comes from there. Such a run is scored alone."""


def update_state(
    runs: Sequence[Run], read: ReadMany | None = None
) -> tuple[list[Response], list[range], Batch, Scored]:
    """`score`, with nothing to publish. Returns all the responses, and each run's rows in them."""
    scoring = runs[0].decision.scoring
    sent = [*chain.from_iterable(run.sent for run in runs)]
    offsets = [*chain.from_iterable(run.offsets for run in runs)]
    received = [*chain.from_iterable(run.received for run in runs)]
    batch = from_messages(scoring, sent, offsets, received)
    if runs[0].replays is not None:
        batch = batch._replace(replays=np.array(runs[0].replays, np.float64))
    starts = [0, *accumulate(len(run.sent) for run in runs)]
    spans = [range(start, stop) for start, stop in pairwise(starts)]
    return sent, spans, batch, _step(runs, spans, scoring, batch, read)


def score(runs: Sequence[Run], read: ReadMany | None = None) -> Scored:
    """Scores the runs, and enters what came of each in its decision.

    The runs are of different partitions and one snapshot. More than one needs `read`.
    """
    sent, spans, batch, scored = update_state(runs, read)
    scoring, starts = runs[0].decision.scoring, [rows.start for rows in spans]
    for run, rows in zip(runs, spans, strict=True):
        run.decision.scored.append((batch, scored, rows))

    outcomes = [*map(OUTCOMES.__getitem__, scored.outcome.tolist())]
    entries = _entries(scoring, sent, batch, scored)
    names = map(batch.names.__getitem__, batch.responses.learner.data)
    replies = [
        run.decision.note(run.sent, outcomes[rows.start : rows.stop], entries, names)
        for run, rows in zip(runs, spans, strict=True)
    ]
    for row, event in scored.events:
        at = bisect(starts, row) - 1
        runs[at].decision.publish([event])
        if reply := replies[at].get(row - starts[at]):
            reply.events.append(event)
    return scored


def _step(
    runs: Sequence[Run], spans: list[range], scoring: Scoring, batch: Batch, read: ReadMany | None
) -> Scored:
    """The step over all runs at once, and each partition's indexes over its own span of rows."""
    parts = [(run.decision.transaction, rows) for run, rows in zip(runs, spans, strict=True)]
    if batch.statements:
        voided = (indexes.voided_statements(own, batch, rows) for own, rows in parts)
        batch = batch._replace(voided=[*chain.from_iterable(voided)])

    transaction, names = _transaction(runs, spans, batch, read), [*batch.names]
    if len(batch.responses) < _READ_AHEAD_BELOW:
        transaction.read_ahead(_likely_keys(names, batch.responses))
    heads = Heads.open(transaction, names)
    scored = step(transaction, scoring, heads, batch)

    if isinstance(transaction, SharedTransaction):
        transaction.read_ahead_for(heads.names_at(np.flatnonzero(~heads.rows["listed"])))
    for own, rows in parts:
        counted = np.flatnonzero(scored.outcome[rows.start : rows.stop] == SCORED)
        indexes.index(own, heads, batch, rows.start + counted)
    heads.save(transaction)
    return scored


def _transaction(
    runs: Sequence[Run], spans: list[range], batch: Batch, read: ReadMany | None
) -> Transaction:
    if len(runs) == 1:
        return runs[0].decision.transaction
    assert read is not None
    partitions = np.empty(len(batch.names), np.int64)
    for run, rows in zip(runs, spans, strict=True):
        partitions[batch.responses.learner[rows.start : rows.stop]] = run.decision.partition
    return SharedTransaction(
        {run.decision.partition: run.decision.transaction for run in runs},
        dict(zip(batch.names, partitions.tolist(), strict=True)),
        read,
    )


def _likely_keys(names: list[bytes], responses: Responses) -> list[bytes]:
    likely = []
    for slot, label in zip(responses.learner.tolist(), responses.label.tolist(), strict=True):
        likely += keys.first_records(names[slot], map(text_key, responses.labels[label].skills))
    return likely


def _entries(
    scoring: Scoring, sent: list[Response], batch: Batch, scored: Scored
) -> Iterator[Score]:
    """A ledger entry for every row, whether or not it counted.

    Each is made when it is needed, in the memory of the last, which the processor still has cached.
    """
    links, responses = scored.links, batch.responses
    labels = [*map(responses.labels.__getitem__, responses.label.data)]
    names = chain.from_iterable(map(attrgetter("skills"), labels))
    figures = (links[name].round(6).data for name in ("before", "mastery", "sd"))
    skills = map(SkillScore, names, *figures, links["answers"].data)
    return converted(
        sent,
        Score,
        format=repeat(LEDGER_FORMAT),
        offset=batch.offsets.data,
        received=batch.received.data,
        snapshot=repeat(scoring.number),
        bank_version=repeat(scoring.model.bank.version),
        score=responses.score.data,
        predicted=scored.predicted.round(6).data,
        skills=map(list, map(islice, repeat(skills), np.diff(scored.link_start).data)),
        retry=scored.retry.data,
        rapid=scored.rapid.data,
        family=map(attrgetter("family"), labels),
        late=scored.late.data,
        replay=map(scored.replays.get, range(len(sent))),
    )
