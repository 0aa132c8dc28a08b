"""Scoring whole histories at once, by the same step as the stream, with a store in memory."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ctm_stream.formats.response_files import to_responses
from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.messages.outgoing import Event
from ctm_stream.model.bank import Bank
from ctm_stream.model.curriculum import NO_CURRICULUM, Curriculum
from ctm_stream.model.filter.state import SKILL
from ctm_stream.model.filter.summary import Summary
from ctm_stream.model.ids import text_keys
from ctm_stream.model.matrix import Frame, ResponsesLike
from ctm_stream.model.responses import GENERAL, Responses
from ctm_stream.model.rules import Rules
from ctm_stream.numerics.arrays import Bools, Floats, Ints
from ctm_stream.scoring.admit import SCORED
from ctm_stream.scoring.batch import Batch, prepare
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.mastery import Standing, standing_of
from ctm_stream.scoring.rollup import as_frame
from ctm_stream.scoring.step import step
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction

_CHUNK_ROWS = 100_000


class Scores(NamedTuple):
    predicted: Floats
    """Per row; NaN for a repeated id."""
    retry: Bools
    mastery: pl.DataFrame
    """`learner`, `skill` and the fields of `Summary`."""
    events: list[Event]
    event_rows: list[int]
    groups: pl.DataFrame
    """The fields of `GroupMastery`. It has no rows without a curriculum."""

    def __repr__(self) -> str:
        sizes = f"{len(self.predicted):,} predicted, {self.mastery.height:,} rows of mastery"
        return f"Scores({sizes}, {len(self.events):,} events)"


def _id_keys(given: Sequence[str | None] | None, rows: Ints) -> Ints:
    """Rows of one file with no id never repeat each other, so any distinct keys will do."""
    id_keys = (rows.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    if given is not None:
        named = {at: text for at, row in enumerate(rows.tolist()) if (text := given[row])}
        id_keys[[*named]] = text_keys([*named.values()])
    return id_keys


def score_responses(
    responses: Frame | ResponsesLike,
    bank: Bank,
    rules: Rules | None = None,
    *,
    curriculum: Curriculum = NO_CURRICULUM,
    ids: Sequence[str | None] | None = None,
    now: float | None = None,
    progress: Callable[[float], None] | None = None,
) -> Scores:
    """What the stream gives for these rows, sent in this order at time `now` as a backfill.

    `now` is by default the time of the call. It decides which times come from a wrong clock.
    """
    responses, now = to_responses(responses), time.time() if now is None else now
    curriculum.refuse_groups(rules.skills if rules else ())
    scoring = Scoring(Snapshot(bank, rules or Rules(), curriculum=curriculum))
    predicted, retry = np.full(len(responses), np.nan), np.zeros(len(responses), np.bool_)
    events: list[tuple[int, Event]] = []
    frames, groups = [], []
    order = np.argsort(responses.learner, kind="stable")
    whose = responses.learner[order]
    cuts = np.unique(np.searchsorted(whose, whose[::_CHUNK_ROWS]))
    for rows in np.split(order, cuts)[1:]:
        received = np.full(len(rows), now)
        part, label_keys = prepare(scoring, responses.take(rows).trimmed(), received)
        untimed = np.isnan(responses.time[rows])
        batch = Batch(part, label_keys, _id_keys(ids, rows), rows, received, untimed)
        transaction = Transaction()
        heads = Heads.open(transaction, [*map(str.encode, part.learners)])
        scored = step(transaction, scoring, heads, batch)
        predicted[rows] = np.where(scored.outcome == SCORED, scored.predicted, np.nan)
        retry[rows] = scored.retry
        events += [(int(rows[row]), event) for row, event in scored.events]
        found = standing_of(transaction, heads)
        summary = found.summary(scoring.model)
        frames.append(_frame(found, summary))
        if curriculum.members:
            groups += scoring.roll_up(found.rows_from(summary))
        if progress:
            progress(
                float(np.searchsorted(whose, responses.learner[rows[-1]], "right") / len(order))
            )

    found = _unanswered(responses, scoring)
    frames.append(_frame(found, found.summary(scoring.model)))
    events.sort(key=lambda pair: pair[0])
    return Scores(
        predicted,
        retry,
        pl.concat(frames),
        [e for _, e in events],
        [row for row, _ in events],
        as_frame(groups),
    )


def _unanswered(responses: Responses, scoring: Scoring) -> Standing:
    """A learner who is listed with no answers keeps the prior, on every skill."""
    counts = np.bincount(responses.learner, minlength=len(responses.learners))
    learners = [responses.learners[slot] for slot in np.flatnonzero(counts == 0).tolist()]
    labels = scoring.resolve(responses.labels)[0] if learners else []
    skills = sorted({skill for label in labels for skill in label.skills}) or [GENERAL]
    return Standing(
        [learner for learner in learners for _ in skills],
        skills * len(learners),
        np.zeros(len(learners) * len(skills), SKILL),
    )


def _frame(found: Standing, summary: Summary) -> pl.DataFrame:
    names = {"learner": found.learners, "skill": found.skills}
    return pl.DataFrame(
        names | summary._asdict(),
        schema_overrides=dict.fromkeys(names, pl.String),
    )
