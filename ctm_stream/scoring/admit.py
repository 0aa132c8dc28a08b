"""Decides which of a batch's responses count."""

import numpy as np

from ctm_stream.messages.moments import moment_id
from ctm_stream.messages.outgoing import Outcome
from ctm_stream.model.filter.layout import number_pairs
from ctm_stream.model.responses import text_key
from ctm_stream.numerics.arrays import Bools, Ints, Records
from ctm_stream.scoring import timeline
from ctm_stream.scoring.batch import CLOCK_TOLERANCE, Batch
from ctm_stream.state import erasures, history, profiles
from ctm_stream.state.counted_ids import CountedIds
from ctm_stream.state.heads import Heads, take
from ctm_stream.state.transaction import Transaction

OUTCOMES: tuple[Outcome, ...] = ("scored", "duplicate", "conflict", "voided", "erased")
SCORED, DUPLICATE, CONFLICT, VOIDED, ERASED = range(len(OUTCOMES))


def admit(transaction: Transaction, heads: Heads, batch: Batch) -> Ints:
    """Each row's outcome, as an index into `OUTCOMES`.

    It records the ids that count, and gives each response the score of a regrade that came first.
    """
    responses = batch.responses
    outcome = np.full(len(responses), SCORED, np.uint8)
    outcome[[*batch.voided]] = VOIDED
    regraded = _apply_corrections(transaction, heads, batch, outcome)
    outcome[_were_erased(transaction, heads, batch)] = ERASED

    rows = np.flatnonzero(outcome == SCORED)
    if not len(rows):
        return outcome
    learner = responses.learner[rows]
    numbers, firsts = number_pairs(learner, batch.ids[rows].view(np.int64))
    ids = CountedIds(transaction, heads, learner[firsts], batch.ids[rows[firsts]])
    ids.add(new := np.flatnonzero(~ids.counted))
    if len(new) < len(rows):
        repeats = np.ones(len(rows), np.bool_)
        repeats[firsts[new]] = False
        own = responses.take(rows), batch.label_keys, batch.ids[rows], batch.offsets[rows]
        sent = history.as_answers(*own)
        originals = take(sent, firsts)
        originals[ids.counted] = ids.answers
        pair = take(originals, numbers[repeats]), take(sent, np.flatnonzero(repeats))
        differs = _differs(transaction, batch, *pair, regraded[rows[repeats]])
        outcome[rows[repeats]] = np.where(differs, CONFLICT, DUPLICATE)
    return outcome


def _were_erased(transaction: Transaction, heads: Heads, batch: Batch) -> Bools:
    """The rows that belong to an erased history.

    They are timed before their learner's erasure, or are erased answers that a fast clock had
    timed after it, which are known by their ids.
    """
    time, learner = batch.responses.time, batch.responses.learner
    until = heads.rows["erased"][learner]
    erased: Bools = time <= until
    if len(unsure := np.flatnonzero(~erased & (time <= until + CLOCK_TOLERANCE))):
        slots = np.unique(learner[unsure])
        marks = erasures.load(transaction, heads.names_at(slots))
        ahead = {slot: {*mark.ahead} for slot, mark in zip(slots.tolist(), marks, strict=True)}
        pairs = zip(learner[unsure].tolist(), batch.ids[unsure].tolist(), strict=True)
        erased[unsure] = [id_key in ahead[slot] for slot, id_key in pairs]
    return erased


def _apply_corrections(
    transaction: Transaction, heads: Heads, batch: Batch, outcome: Ints
) -> Bools:
    """Voids or regrades the rows that have a correction. Returns which were regraded.

    A correction names a response by its id, or a statement by its item and time.
    """
    learner, scores = batch.responses.learner, batch.responses.score
    regraded = np.zeros(len(learner), np.bool_)
    slots = np.flatnonzero(heads.rows["corrected"])
    if not len(slots):
        return regraded
    loaded = profiles.corrections(transaction, heads.names_at(slots))
    by_slot = dict(zip(slots.tolist(), loaded, strict=True))
    statements = {*batch.statements}
    for row in np.flatnonzero(heads.rows["corrected"][learner]).tolist():
        corrections, id_key = by_slot[learner[row]], int(batch.ids[row])
        if id_key not in corrections and row in statements:
            item = batch.responses.labels[batch.responses.label[row]].item
            id_key = text_key(moment_id(item, batch.responses.time[row]))
        if id_key not in corrections:
            continue
        if (score := corrections[id_key]) is None:
            outcome[row] = VOIDED
        else:
            scores[row], regraded[row] = score, True
    return regraded


def _differs(
    transaction: Transaction, batch: Batch, first: Records, again: Records, regraded: Bools
) -> Bools:
    """Whether each repeat of an id has another item or score than the answer that counted.

    Once an id is regraded, any score may come with it.
    """
    differs: Bools = (first["score"] != again["score"]) & ~regraded
    # Labels also differ where only the skills do, as they may after a change of the catalogue.
    unsure, known = np.flatnonzero(first["label"] != again["label"]), batch.labels_by_key()
    labels = timeline.labels_of(transaction, first["label"][unsure].tolist(), known)
    for at, label in zip(unsure.tolist(), labels, strict=True):
        differs[at] |= label.item != known[int(again["label"][at])].item
    return differs
