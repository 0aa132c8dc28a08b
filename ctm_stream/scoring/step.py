"""The step that scores a batch, for the service, for files and for `Tracker` alike.

It touches only the records of the batch's learners. `indexes` keeps the partition's own records.
"""

from dataclasses import dataclass, field

import numpy as np

from ctm_stream.messages.outgoing import Event
from ctm_stream.messages.tenants import split_name
from ctm_stream.model.filter.summary import Summary, summarise
from ctm_stream.numerics.arrays import Bools, Floats, Ints, Records
from ctm_stream.scoring.admit import SCORED, admit
from ctm_stream.scoring.batch import Batch
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.events import announce
from ctm_stream.scoring.ordering import place_in_time, stages
from ctm_stream.scoring.replay import Request, replay
from ctm_stream.scoring.rescoring import catch_up, note_footings
from ctm_stream.scoring.update import Update, load_skills, update
from ctm_stream.state import history
from ctm_stream.state.heads import Heads, take
from ctm_stream.state.transaction import Transaction

LINK = np.dtype([("before", "<f8"), ("mastery", "<f8"), ("sd", "<f8"), ("answers", "<i8")])
"""A link is one response with one of its skills. This is what the response did to that skill."""


@dataclass(slots=True)
class Scored:
    """What came of each row of a batch. The figures are zeros where a row did not count."""

    outcome: Ints
    predicted: Floats
    retry: Bools
    rapid: Bools
    late: Bools
    replays: dict[int, int]
    """By row, for late answers that shared a replay: the offset of the last of them."""
    link_start: Ints
    """Row r's skills are `links[link_start[r] : link_start[r + 1]]`."""
    links: Records
    events: list[tuple[int, Event]] = field(default_factory=list)
    """The new events, each with the row that caused it."""


def step(transaction: Transaction, scoring: Scoring, heads: Heads, batch: Batch) -> Scored:
    """Admits a batch's responses, adds them to the histories, and updates mastery and events.

    `heads` are those of the batch's learners. They are changed in place and not saved.
    """
    responses = batch.responses
    widths = np.array([len(label.skills) for label in responses.labels])[responses.label]
    scored = Scored(
        outcome=admit(transaction, heads, batch),
        predicted=np.zeros(len(responses)),
        retry=np.zeros(len(responses), np.bool_),
        rapid=np.zeros(len(responses), np.bool_),
        late=np.zeros(len(responses), np.bool_),
        replays={},
        link_start=np.concatenate([[0], widths.cumsum()]),
        links=np.zeros(widths.sum(), LINK),
    )
    rows = np.flatnonzero(scored.outcome == SCORED)
    if not len(rows):
        return scored
    catch_up(transaction, scoring, heads)
    note_footings(scoring, heads, responses, rows)

    answers = history.as_answers(responses, batch.label_keys, batch.ids, batch.offsets)
    answers["arrived"] = np.where(answers["timed"], 0.0, batch.received)
    learner, latest = responses.learner[rows], heads.rows["latest"].copy()
    answers["clock"][rows], late = place_in_time(latest, learner, responses.time[rows])
    heads.rows["latest"], scored.late[rows] = latest, late
    sent_with = batch.received if batch.replays is None else batch.replays
    stage, shared = stages(len(latest), learner, late, sent_with[rows])
    for at in np.flatnonzero(shared >= 0).tolist():
        scored.replays[int(rows[at])] = int(batch.offsets[rows[shared[at]]])
    for number in np.flatnonzero(np.bincount(stage)).tolist():
        now = rows[stage == number]
        history.append(transaction, heads, responses.learner[now], take(answers, now))
        if number % 2 == 0:
            _score_in_order(transaction, scoring, heads, batch, now, scored)
        else:
            _score_late(transaction, scoring, heads, batch, now, answers["clock"], scored)
    scored.events.sort(key=lambda pair: pair[0])
    return scored


def _links(link_start: Ints, rows: Ints) -> Ints:
    """The indexes of these rows' links, joined in the order of the rows."""
    widths = link_start[rows + 1] - link_start[rows]
    ends = widths.cumsum()
    return np.asarray((link_start[rows] - ends + widths).repeat(widths) + np.arange(ends[-1]))


def _copy(done: Update, sources: Ints | None, scored: Scored, rows: Ints) -> None:
    """Copies the figures of the update's rows `sources`, or of all, to the batch's `rows`."""
    filtered, links = done.outcome, _links(scored.link_start, rows)
    own_rows = slice(None) if sources is None else sources
    own_links = slice(None) if sources is None else _links(done.layout.answers.link_start, sources)
    scored.predicted[rows] = filtered.predicted[own_rows]
    scored.retry[rows] = filtered.retry[own_rows]
    scored.rapid[rows] = done.layout.answers.rapid[own_rows]
    for name in LINK.names or ():
        scored.links[name][links] = getattr(filtered, name)[own_links]


def _score_in_order(
    transaction: Transaction,
    scoring: Scoring,
    heads: Heads,
    batch: Batch,
    rows: Ints,
    scored: Scored,
) -> None:
    done = update(transaction, scoring.model, heads, batch.responses.take(rows))
    _copy(done, None, scored, rows)
    version, per_row = scoring.model.bank.version, (batch.received[rows], batch.backfill[rows])
    for row, event in announce(transaction, heads, done, version, *per_row, causes={}):
        scored.events.append((int(rows[row]), event))


def _score_late(
    transaction: Transaction,
    scoring: Scoring,
    heads: Heads,
    batch: Batch,
    rows: Ints,
    clock: Floats,
    scored: Scored,
) -> None:
    """Replays each of these rows' learners once. The rows are already in their histories.

    Each row is predicted at its place in time, and reports its skills as they stand now, before
    the replay and after it. A learner's events go with their last row.
    """
    learner = batch.responses.learner
    rows = rows[np.argsort(learner[rows], kind="stable")]
    slots, firsts, counts = np.unique(learner[rows], return_index=True, return_counts=True)
    first_new, last_rows = heads.rows["count"][slots] - counts, rows[firsts + counts - 1]
    earliest = np.minimum.reduceat(clock[rows], firsts)
    backfill = np.logical_and.reduceat(batch.backfill[rows], firsts)
    requests = [
        Request(
            slot=slot,
            received=float(batch.received[last_rows[at]]),
            backfill=bool(backfill[at]),
            earliest=float(earliest[at]),
            first_new=int(first_new[at]),
        )
        for at, slot in enumerate(slots.tolist())
    ]

    labels = batch.responses.labels
    named = zip(learner[rows].tolist(), batch.responses.label[rows].tolist(), strict=True)
    pairs = [(heads.names[slot], skill) for slot, at in named for skill in labels[at].skills]
    before = _standing(transaction, scoring, pairs)
    replayed, done, events = replay(transaction, scoring, heads, requests, batch.labels_by_key())
    assert done is not None
    after = _standing(transaction, scoring, pairs)

    new = np.flatnonzero(replayed.place >= first_new[slots.searchsorted(replayed.learner)])
    _copy(done, new[np.lexsort((replayed.place[new], replayed.learner[new]))], scored, rows)
    links, figures = _links(scored.link_start, rows), scored.links
    figures["before"][links] = np.where(before.answers, before.mastery, figures["before"][links])
    for name in "mastery", "sd", "answers":
        figures[name][links] = getattr(after, name)
    scored.events += [(int(last_rows[slots.searchsorted(slot)]), event) for slot, event in events]


def _standing(
    transaction: Transaction, scoring: Scoring, pairs: list[tuple[bytes, str]]
) -> Summary:
    """The current mastery for each (learner, skill) pair. A pair may come more than once."""
    places: dict[tuple[bytes, str], int] = {}
    index = np.array([places.setdefault(pair, len(places)) for pair in pairs])
    skill_rows = np.array(
        [scoring.model.skill_row(skill, split_name(name)[1]) for name, skill in places]
    )
    summary = summarise(scoring.model, load_skills(transaction, [*places]), skill_rows)
    return Summary(*(column[index] for column in summary))
