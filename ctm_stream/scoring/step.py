"""The step that scores a batch: the one path of the cluster, the embedded backend and files.

Its results are those of taking the responses one at a time, whatever the batch holds.
"""

from dataclasses import dataclass, field
from operator import add

import numpy as np

from ctm_stream.messages.outgoing import Event
from ctm_stream.model.filter.summary import summarise
from ctm_stream.model.responses import Responses, text_key
from ctm_stream.numerics.arrays import Bools, Floats, Ints, Records
from ctm_stream.scoring.admit import SCORED, admit
from ctm_stream.scoring.batch import Batch, text_keys
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.events import announce
from ctm_stream.scoring.replay import replay
from ctm_stream.scoring.update import load_skills, update
from ctm_stream.state import history, keys, labels, profiles
from ctm_stream.state.heads import ANSWER, Heads, take
from ctm_stream.state.transaction import Transaction

_READ_AHEAD_BELOW = 32
"""So few responses cost less than their round trips to the store."""


@dataclass(slots=True)
class Scored:
    """Per row of the batch, and in `links` per row and skill. Zeros where a row did not count."""

    outcome: Ints
    predicted: Floats
    retry: Bools
    late: Bools
    link_start: Ints
    links: Floats
    """Rows: mastery before, mastery, its SD, answers."""
    events: list[tuple[int, Event]] = field(default_factory=list)


def step(transaction: Transaction, scoring: Scoring, batch: Batch) -> Scored:
    responses = batch.responses
    names = [*map(str.encode, responses.learners)]
    if len(responses) < _READ_AHEAD_BELOW:
        _read_ahead(transaction, names, responses)
    heads = profiles.open_heads(transaction, names)
    widths = np.array([len(label.skills) for label in responses.labels])[responses.label]
    scored = Scored(
        outcome=admit(transaction, heads, batch),
        predicted=np.zeros(len(responses)),
        retry=np.zeros(len(responses), np.bool_),
        late=np.zeros(len(responses), np.bool_),
        link_start=np.concatenate([[0], widths.cumsum()]),
        links=np.zeros((4, widths.sum())),
    )
    rows = np.flatnonzero(scored.outcome == SCORED)
    if len(rows):
        _note(transaction, heads, batch, rows)
        _score(transaction, scoring, heads, batch, rows, scored)
    heads.save(transaction, np.flatnonzero(heads.rows["known"]))
    return scored


def _read_ahead(transaction: Transaction, names: list[bytes], responses: Responses) -> None:
    likely = []
    for slot, label in zip(responses.learner.tolist(), responses.label.tolist(), strict=True):
        likely += keys.first_records(names[slot], map(text_key, responses.labels[label].skills))
    transaction.read_ahead(likely)


def _note(transaction: Transaction, heads: Heads, batch: Batch, rows: Ints) -> None:
    """Indexes the learners, items, cohorts and statements of the rows that count."""
    responses, names = batch.responses, heads.names
    slots, used = responses.learner[rows], responses.label[rows]
    profiles.introduce(
        transaction, heads, dict.fromkeys(slots[~heads.rows["known"][slots]].tolist())
    )
    for own, places in transaction.parts(names, slots):
        labels.register(own, responses.labels, batch.label_keys, used[places])

    if batch.cohorts:
        naming = [row for row in rows.tolist() if row in batch.cohorts]
        whose, cohorts = responses.learner[naming], [batch.cohorts[row] for row in naming]
        cohort_keys = text_keys(cohorts)
        news = np.flatnonzero(heads.rows["cohort"][whose] != cohort_keys)
        for own, places in transaction.parts(names, whose[news]):
            profiles.enrol(own, [(names[whose[at]], cohorts[at]) for at in news[places].tolist()])
        heads.rows["cohort"][whose] = cohort_keys

    if batch.statements:
        statements = np.intersect1d(rows, batch.statements)
        owners = [names[slot] for slot in responses.learner[statements].tolist()]
        index = map(keys.statement, batch.ids[statements].tolist())
        transaction.put_many(map(add, index, transaction.marks(owners)), owners)


def _as_answers(batch: Batch, rows: Ints, clock: Floats) -> Records:
    responses, answers = batch.responses, np.empty(len(rows), ANSWER)
    answers["id"], answers["offset"], answers["clock"] = batch.ids[rows], batch.offsets[rows], clock
    answers["label"] = np.array(batch.label_keys, np.uint64)[responses.label[rows]]
    answers["sitting"], answers["attempt"] = responses.sitting[rows], responses.attempt[rows]
    answers["score"], answers["timed"] = responses.score[rows], ~np.isnan(responses.time[rows])
    return answers


def _score(
    transaction: Transaction,
    scoring: Scoring,
    heads: Heads,
    batch: Batch,
    rows: Ints,
    scored: Scored,
) -> None:
    """Goes by stages: each learner's answers up to a late one together, then the late ones."""
    learner, latest = batch.responses.learner[rows], heads.rows["latest"].copy()
    clock, stages = history.clocks(latest, learner, batch.responses.time[rows])
    heads.rows["latest"] = latest
    answers = _as_answers(batch, rows, clock)
    for stage in np.flatnonzero(np.bincount(stages)).tolist():
        now = np.flatnonzero(stages == stage)
        history.append(transaction, heads, learner[now], take(answers, now))
        if stage % 2 == 0:
            _score_in_order(transaction, scoring, heads, batch, rows[now], scored)
        else:
            for row in rows[now].tolist():
                own = transaction.of(heads.names[batch.responses.learner[row]])
                _score_late(own, scoring, heads, batch, row, scored)
    scored.events.sort(key=lambda pair: pair[0])


def _score_in_order(
    transaction: Transaction,
    scoring: Scoring,
    heads: Heads,
    batch: Batch,
    rows: Ints,
    scored: Scored,
) -> None:
    done = update(transaction, scoring.model, heads, batch.responses.take(rows))
    outcome, starts = done.outcome, done.layout.answers.link_start
    scored.predicted[rows], scored.retry[rows] = outcome.predicted, outcome.retry
    links = (scored.link_start[rows] - starts[:-1]).repeat(np.diff(starts)) + np.arange(starts[-1])
    scored.links[:, links] = outcome.before, outcome.mastery, outcome.sd, outcome.answers
    version = scoring.model.bank.version
    for row, event in announce(
        transaction, done, version, batch.received[rows], batch.backfill[rows]
    ):
        scored.events.append((int(rows[row]), event))


def _score_late(
    transaction: Transaction, scoring: Scoring, heads: Heads, batch: Batch, row: int, scored: Scored
) -> None:
    """It is predicted at its place in time, and reported by what it does to mastery now."""
    responses, model = batch.responses, scoring.model
    head, skills = heads.one(responses.learner[row]), responses.labels[responses.label[row]].skills
    pairs = [(head.names[0], skill) for skill in skills]
    skill_rows = np.array([*map(model.skill_row, skills)])
    before = summarise(model, load_skills(transaction, pairs), skill_rows)
    done, at, events = replay(
        transaction,
        scoring,
        head,
        batch.received[row],
        late=responses.time[row],
        backfill=batch.backfill[row],
    )
    assert done is not None
    after = summarise(model, load_skills(transaction, pairs), skill_rows)
    starting = done.outcome.before[slice(*done.layout.answers.link_start[at : at + 2])]
    scored.predicted[row], scored.retry[row] = done.outcome.predicted[at], done.outcome.retry[at]
    scored.late[row] = True
    scored.links[:, slice(*scored.link_start[row : row + 2])] = (
        np.where(before.answers > 0, before.mastery, starting),
        after.mastery,
        after.sd,
        after.answers,
    )
    scored.events.extend((row, event) for event in events)
