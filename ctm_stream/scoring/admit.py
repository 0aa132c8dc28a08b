"""Decides which of a batch's responses count."""

from operator import add

import numpy as np

from ctm_stream.messages.outgoing import Outcome
from ctm_stream.numerics.arrays import Ints
from ctm_stream.scoring.batch import Batch
from ctm_stream.state import hash_pages, keys, profiles
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction

OUTCOMES: tuple[Outcome, ...] = ("scored", "duplicate", "voided", "erased")
SCORED, DUPLICATE, VOIDED, ERASED = range(4)


def admit(transaction: Transaction, heads: Heads, batch: Batch) -> Ints:
    """Each row's outcome. Records the ids that count; regrades that came first change `score`."""
    responses = batch.responses
    outcome = np.full(len(responses), SCORED, np.uint8)
    _apply_waiting_corrections(transaction, heads, batch, outcome)
    outcome[responses.time <= heads.rows["erased"][responses.learner]] = ERASED

    rows = np.flatnonzero(outcome == SCORED)
    if len(rows):
        learner = responses.learner[rows]
        sizes = heads.rows["count"] + np.bincount(learner, minlength=len(heads.names))
        hash_pages.make_room(transaction, hash_pages.IDS, heads, sizes)
        ids = hash_pages.Slots(transaction, hash_pages.IDS, heads, learner, batch.ids[rows])
        ids.save()
        outcome[rows[ids.found]] = DUPLICATE
    return outcome


def _apply_waiting_corrections(
    transaction: Transaction, heads: Heads, batch: Batch, outcome: Ints
) -> None:
    if batch.statements:
        owners = [heads.names[slot] for slot in batch.responses.learner[batch.statements].tolist()]
        pending = map(keys.voided_statement, batch.ids[batch.statements].tolist())
        voids = transaction.get_many([*map(add, pending, transaction.marks(owners))])
        outcome[[row for row, void in zip(batch.statements, voids, strict=True) if void]] = VOIDED

    slots = np.flatnonzero(heads.rows["corrected"]).tolist()
    if not slots:
        return
    loaded = profiles.corrections(transaction, [heads.names[slot] for slot in slots])
    by_slot, learner = dict(zip(slots, loaded, strict=True)), batch.responses.learner
    for row in np.flatnonzero(heads.rows["corrected"][learner]).tolist():
        score = by_slot[learner[row]].get(int(batch.ids[row]), batch.responses.score[row])
        if score is None:
            outcome[row] = VOIDED
        else:
            batch.responses.score[row] = score
