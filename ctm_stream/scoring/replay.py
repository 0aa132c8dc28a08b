"""Scores learners' histories again: after late answers, corrections or a new snapshot.

Whatever the reason, a learner's state becomes what their whole history gives under the snapshot.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ctm_stream.messages.outgoing import Event
from ctm_stream.model.responses import Label
from ctm_stream.numerics.arrays import Ints
from ctm_stream.scoring import checkpoints, timeline
from ctm_stream.scoring.checkpoints import Checkpoint
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.events import Cause, announce, mark_untold
from ctm_stream.scoring.update import Update, update
from ctm_stream.state.heads import Heads
from ctm_stream.state.history import History
from ctm_stream.state.transaction import Transaction

_MARGIN = 32
"""A checkpoint goes this many answers before the late one, so that it also serves earlier ones."""
_WORTHWHILE = 128
"""A checkpoint is stored only if it spares a later replay at least this many answers."""


class Request(NamedTuple):
    """Why one learner's history is replayed."""

    slot: int
    received: float
    """The arrival time of the message that caused the replay."""
    cause: Cause = Cause.REPLAY
    backfill: bool = False
    earliest: float = -np.inf
    """The clock of the earliest new answer. Nothing before it has changed."""
    first_new: int | None = None
    """The place from which the history holds new answers, if it has any."""


class Replayed(NamedTuple):
    history: History
    """The answers that were scored again after any checkpoint, and so all the new ones."""
    update: Update | None
    """The filter's results, with a row for each answer in `history`. None if that is empty."""
    events: list[tuple[int, Event]]
    """The events to publish, each with its learner's slot. Earlier events are not repeated."""


def replay(
    transaction: Transaction,
    scoring: Scoring,
    heads: Heads,
    requests: Sequence[Request],
    labels: Mapping[int, Label] = timeline.NO_LABELS,
) -> Replayed:
    """Computes these learners' state again from their histories, or from a checkpoint on.

    `requests` are in order of slot. `labels` are any that the store does not have yet.
    The heads are changed in place and not saved.
    """
    history, starts = _rewind(transaction, heads, requests)
    causes = {request.slot: request.cause for request in requests}
    received, backfill = np.zeros(len(heads.names)), np.zeros(len(heads.names), np.bool_)
    to_save: list[slice] = []
    early = np.zeros(len(history.place), np.bool_)
    for request, start in zip(requests, starts, strict=True):
        received[request.slot], backfill[request.slot] = request.received, request.backfill
        if request.first_new is not None:
            first, stop = history.learner.searchsorted([request.slot, request.slot + 1]).tolist()
            unchanged = int(np.argmax(history.place[first:stop] >= request.first_new))
            if unchanged == 0 and start.place < 0:
                causes[request.slot] = Cause.NEW_START
            if unchanged - _MARGIN >= _WORTHWHILE:
                to_save.append(slice(first + unchanged - _MARGIN, stop))
                early[first : to_save[-1].start] = True

    events: list[tuple[int, Event]] = []

    def score(part: History) -> Update | None:
        if not len(part.place):
            return None
        responses = timeline.named(transaction, scoring, heads, part, labels)
        done = update(transaction, scoring.model, heads, responses)
        per_row = received[part.learner], backfill[part.learner]
        found = announce(transaction, heads, done, scoring.model.bank.version, *per_row, causes)
        events.extend((int(part.learner[row]), event) for row, event in found)
        return done

    if to_save:
        score(history.take(np.flatnonzero(early)))
        for rest in to_save:
            last = rest.start - 1
            checkpoints.save(
                transaction,
                heads,
                slot=int(history.learner[last]),
                clock=float(history.answers["clock"][last]),
                place=int(history.place[last]),
                start=int(history.place[rest].min()),
            )
        history = history.take(np.flatnonzero(~early))
    done = score(history)
    mark_untold(transaction, [heads.names[request.slot] for request in requests])
    return Replayed(history, done, events)


def _rewind(
    transaction: Transaction, heads: Heads, requests: Sequence[Request]
) -> tuple[History, list[Checkpoint]]:
    """Puts each learner back to their checkpoint if it still holds, or else to the start.

    Returns the answers that are left to apply, and where each learner was put.
    """
    slots: Ints = np.array([request.slot for request in requests], np.int64)
    starts = [Checkpoint()] * len(requests)
    late = [at for at, request in enumerate(requests) if request.first_new is not None]
    for at, stored in zip(late, checkpoints.load(transaction, heads, slots[late]), strict=True):
        if stored.clock <= requests[at].earliest:
            starts[at] = stored
    checkpoints.restore(transaction, heads, slots, starts)

    history = timeline.applied(transaction, heads, slots, np.array([s.start for s in starts]))
    if all(start.place < 0 for start in starts):
        return history, starts
    owner, clock = slots.searchsorted(history.learner), history.answers["clock"]
    done_clock = np.array([start.clock for start in starts])[owner]
    done_place = np.array([start.place for start in starts])[owner]
    left = (clock > done_clock) | ((clock == done_clock) & (history.place > done_place))
    return history.take(np.flatnonzero(left)), starts
