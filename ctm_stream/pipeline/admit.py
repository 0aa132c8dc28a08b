"""Decides which of a batch's responses count."""

from operator import add

import numpy as np

from ctm_stream.formats.outgoing import Outcome
from ctm_stream.model.arrays import Ints
from ctm_stream.pipeline.batch import Batch
from ctm_stream.pipeline.state import keys, pages, profiles
from ctm_stream.pipeline.state.draft import Draft
from ctm_stream.pipeline.state.heads import Heads

OUTCOMES: tuple[Outcome, ...] = ("scored", "duplicate", "voided", "erased")
SCORED, DUPLICATE, VOIDED, ERASED = range(4)


def admit(draft: Draft, heads: Heads, batch: Batch) -> Ints:
    """Each row's outcome. Records the ids that count; regrades that came first change `score`."""
    responses = batch.responses
    outcome = np.full(len(responses), SCORED, np.uint8)
    _apply_waiting_corrections(draft, heads, batch, outcome)
    outcome[responses.time <= heads.rows["erased"][responses.learner]] = ERASED

    rows = np.flatnonzero(outcome == SCORED)
    if len(rows):
        learner = responses.learner[rows]
        sizes = heads.rows["count"] + np.bincount(learner, minlength=len(heads.names))
        pages.make_room(draft, pages.IDS, heads, sizes)
        ids = pages.Slots(draft, pages.IDS, heads, learner, batch.ids[rows])
        ids.save()
        outcome[rows[ids.found]] = DUPLICATE
    return outcome


def _apply_waiting_corrections(draft: Draft, heads: Heads, batch: Batch, outcome: Ints) -> None:
    if batch.statements:
        owners = [heads.names[slot] for slot in batch.responses.learner[batch.statements].tolist()]
        pending = map(keys.voided_statement, batch.ids[batch.statements].tolist())
        voids = draft.get_many([*map(add, pending, draft.marks(owners))])
        outcome[[row for row, void in zip(batch.statements, voids, strict=True) if void]] = VOIDED

    slots = np.flatnonzero(heads.rows["corrected"]).tolist()
    if not slots:
        return
    loaded = profiles.corrections(draft, [heads.names[slot] for slot in slots])
    by_slot, learner = dict(zip(slots, loaded, strict=True)), batch.responses.learner
    for row in np.flatnonzero(heads.rows["corrected"][learner]).tolist():
        score = by_slot[learner[row]].get(int(batch.ids[row]), batch.responses.score[row])
        if score is None:
            outcome[row] = VOIDED
        else:
            batch.responses.score[row] = score
