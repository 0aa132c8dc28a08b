"""Scores one learner's history again, after a late answer or a correction.

The result is what the whole history gives under the current snapshot. A checkpoint only saves
work: it is made by a replay, so learners whose answers come in order never pay for one.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ctm_stream.messages.outgoing import Event
from ctm_stream.model.responses import text_key
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.events import Cause, announce
from ctm_stream.scoring.update import Update, skill_names, update
from ctm_stream.state import hash_pages, history, keys, labels, profiles
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction, to_array

_MARGIN = 32
"""Answers between a new checkpoint and the late answer, for others that are as late."""
_WORTHWHILE = 128
"""The fewest answers that a new checkpoint must save."""


class Checkpoint(Struct, array_like=True):
    """The model's records after every answer up to (`clock`, `place`). Empty: before any."""

    snapshot: int = 0
    clock: float = -np.inf
    place: int = -1
    start: int = 0
    """The first place in the history that holds an answer after it."""
    learner: bytes = b""
    items: int = 0
    item_level: int = 0
    records: dict[bytes, bytes | None] = {}


class Replayed(NamedTuple):
    update: Update | None
    row: int
    """The late answer's row in the update."""
    events: list[Event]


def model_keys(transaction: Transaction, head: Heads) -> list[bytes]:
    """The keys of all that the filter derives from a learner's history, besides the head."""
    (name,), (skills,) = head.names, skill_names(transaction, head.names)
    own = [keys.skill(text_key(skill), name) for skill in skills]
    return [keys.skill_names(name), *own, *hash_pages.ITEMS.page_keys(head, 0)]


def _restore(transaction: Transaction, head: Heads, checkpoint: Checkpoint) -> None:
    transaction.delete(model_keys(transaction, head))
    transaction.put_many(checkpoint.records, checkpoint.records.values())
    head.rows["model"] = to_array([checkpoint.learner], head.rows.dtype["model"])
    head.rows["items"], head.rows["item_level"] = checkpoint.items, checkpoint.item_level


def _save(
    transaction: Transaction, head: Heads, snapshot: int, clock: float, place: int, start: int
) -> None:
    row, own = head.rows[0], model_keys(transaction, head)
    model = row["model"].tobytes(), int(row["items"]), int(row["item_level"])
    records = dict(zip(own, transaction.get_many(own), strict=True))
    checkpoint = Checkpoint(snapshot, clock, place, start, *model, records)
    transaction.save([keys.checkpoint(head.names[0])], [checkpoint])


def replay(
    transaction: Transaction,
    scoring: Scoring,
    head: Heads,
    received: float,
    *,
    late: float | None = None,
    backfill: bool = False,
) -> Replayed:
    """`late` is the time of the newest arrival, if that is the cause. The head is not saved."""
    key = keys.checkpoint(head.names[0])
    (checkpoint,) = transaction.load([key], Checkpoint, Checkpoint)
    if late is None or late < checkpoint.clock or checkpoint.snapshot != scoring.number:
        checkpoint = Checkpoint()
        transaction.put(key, None)
    _restore(transaction, head, checkpoint)

    corrections = (
        profiles.corrections(transaction, head.names)[0] if head.rows["corrected"][0] else {}
    )
    answers, places = history.as_they_apply(
        history.read(transaction, head, checkpoint.start), corrections
    )
    places += checkpoint.start
    tied = (answers["clock"] == checkpoint.clock) & (places <= checkpoint.place)
    done = np.count_nonzero(tied | (answers["clock"] < checkpoint.clock))
    answers, places = answers[done:], places[done:]
    if not len(answers):
        return Replayed(None, 0, [])

    responses = labels.as_responses(transaction, head.names[0].decode(), answers)
    events: list[Event] = []
    row = int(places.argmax())
    leads = late is not None and row == 0 and checkpoint.place < 0
    cause = Cause.NEW_START if leads else Cause.REPLAY

    def run(rows: slice) -> Update:
        part = update(transaction, scoring.model, head, responses.take(rows))
        per_row = np.full(len(part.responses), received), np.full(len(part.responses), backfill)
        found = announce(transaction, part, scoring.model.bank.version, *per_row, cause)
        events.extend(event for _, event in found)
        return part

    cut = row - _MARGIN if late is not None and row - _MARGIN >= _WORTHWHILE else 0
    if cut:
        run(slice(cut))
        last = float(answers["clock"][cut - 1]), int(places[cut - 1])
        _save(transaction, head, scoring.number, *last, start=int(places[cut:].min()))
    return Replayed(run(slice(cut, None)), row - cut, events)
