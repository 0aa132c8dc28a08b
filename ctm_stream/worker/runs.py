"""Scores runs of responses, from any number of partitions, in one step."""

from bisect import bisect
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, chain, pairwise
from operator import add
from typing import NamedTuple

import numpy as np

from ctm_stream.messages.incoming import Response
from ctm_stream.messages.ledger import LEDGER_FORMAT, Score, SkillScore
from ctm_stream.scoring.admit import OUTCOMES
from ctm_stream.scoring.batch import Batch, from_messages
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.step import Scored, step
from ctm_stream.state.joint import JointTransaction, ReadMany
from ctm_stream.worker.decision import Decision


class Run(NamedTuple):
    """Responses of one partition's learners, each with an id or a time."""

    decision: Decision
    sent: list[Response]
    offsets: list[int]
    received: list[float]


def score(runs: Sequence[Run], read: ReadMany | None = None) -> None:
    """The runs are of different partitions and one snapshot. More than one needs `read`."""
    first = runs[0].decision
    transaction, scoring = first.transaction, first.scoring
    if len(runs) > 1:
        assert read is not None
        targets = {r.learner.encode(): run.decision.partition for run in runs for r in run.sent}
        transaction = JointTransaction(
            {d.partition: d.transaction for d, *_ in runs}, targets, read
        )
    sent, offsets, received = (reduce(add, each) for each in [*zip(*runs, strict=True)][1:])
    batch = from_messages(scoring, sent, offsets, received)
    scored = step(transaction, scoring, batch)
    first.scored.append((batch, scored))

    outcomes = [*map(OUTCOMES.__getitem__, scored.outcome.tolist())]
    scores = _scores(scoring, sent, batch, scored)
    starts = [0, *accumulate(len(run.sent) for run in runs)]
    results = [
        run.decision.note(run.sent, outcomes[start:stop], scores[start:stop])
        for run, (start, stop) in zip(runs, pairwise(starts), strict=True)
    ]
    for row, event in scored.events:
        at = bisect(starts, row) - 1
        runs[at].decision.publish([event])
        if result := results[at].get(row - starts[at]):
            result.events.append(event)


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
