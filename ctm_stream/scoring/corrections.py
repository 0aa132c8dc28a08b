"""Regrades and voids."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from ctm_stream.messages.incoming import RegradeAt
from ctm_stream.messages.outgoing import Event
from ctm_stream.model.responses import text_key
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.mastery import standing_of
from ctm_stream.scoring.ordering import add_correction
from ctm_stream.scoring.overturned import overturned
from ctm_stream.scoring.replay import Request, replay
from ctm_stream.scoring.rescoring import catch_up
from ctm_stream.state import history, keys, labels, profiles
from ctm_stream.state.counted_ids import CountedIds
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction


class Change(NamedTuple):
    learner: bytes
    id_key: int
    score: float | None
    """None voids the response."""
    offset: int
    """The correction's offset in the responses topic, which also keys its ledger entry."""


class Corrected(NamedTuple):
    outcome: Literal["applied", "pending", "erased"]
    """`pending` until its response arrives. `erased` if its learner is: then nothing is kept."""
    events: list[Event]


def regraded_answer(transaction: Transaction, order: RegradeAt) -> int | None:
    """The id key of the learner's last answer with the order's item and time.

    None if there is no such answer, or if this order has been applied already.
    """
    learner, own_key = order.learner.encode(), text_key(order.id)
    answers = history.read(transaction, Heads.load(transaction, [learner])).answers
    if (
        np.uint64(own_key) in answers["id"]
        or own_key in profiles.corrections(transaction, [learner])[0]
    ):
        return None
    alike = answers[answers["timed"] & (answers["clock"] == order.time)]
    found = zip(
        alike["id"].tolist(), labels.load(transaction, alike["label"].tolist()), strict=True
    )
    id_keys: list[int] = [key for key, label in found if label.item == order.item]
    return id_keys[-1] if id_keys else None


def correct(
    transaction: Transaction, scoring: Scoring, changes: Sequence[Change], received: float
) -> list[Corrected]:
    """Applies corrections that were sent together, with one replay for each learner.

    A learner's events go with their last correction. A correction alone does not add anyone to
    the list of learners.
    """
    slot_of: dict[bytes, int] = {}
    owner = np.array([slot_of.setdefault(change.learner, len(slot_of)) for change in changes])
    heads = Heads.open(transaction, [*slot_of])
    catch_up(transaction, scoring, heads)
    is_erased = np.isfinite(heads.rows["erased"]) & ~heads.rows["listed"]
    id_keys = np.array([change.id_key for change in changes], np.uint64)
    arrived = CountedIds(transaction, heads, owner, id_keys).counted
    own_profiles = profiles.load(transaction, heads.names)
    own_corrections = profiles.corrections(transaction, heads.names)

    results, last_result, changed = [], {}, set()
    for change, slot, is_here in zip(changes, owner.tolist(), arrived.tolist(), strict=True):
        if is_erased[slot]:
            results.append(Corrected("erased", []))
            continue
        own_profiles[slot].offsets.append(change.offset)
        if add_correction(own_corrections[slot], change.id_key, change.score) and is_here:
            changed.add(slot)
        results.append(Corrected("applied" if is_here else "pending", []))
        last_result[slot] = results[-1]

    for slot in last_result:
        profiles.save(transaction, {heads.names[slot]: own_profiles[slot]})
        transaction.save([keys.corrections(heads.names[slot])], [own_corrections[slot]])
        heads.rows["corrected"][slot] = True
    if changed:
        requests = [Request(slot, received) for slot in sorted(changed)]
        before = standing_of(transaction, heads.some(np.array(sorted(changed))))
        for slot, event in replay(transaction, scoring, heads, requests).events:
            last_result[slot].events.append(event)
        for event in overturned(transaction, scoring.model, before, received, backfill=False):
            last_result[slot_of[event.data.learner.encode()]].events.append(event)
    heads.save(transaction)
    return results
