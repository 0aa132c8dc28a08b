"""Regrades and voids."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from ctm_stream.messages.incoming import RegradeAt
from ctm_stream.messages.outgoing import Event
from ctm_stream.model.responses import text_key
from ctm_stream.scoring import checkpoints
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.ordering import add_correction
from ctm_stream.scoring.overturned import Before, overturned
from ctm_stream.scoring.replay import Request, replay
from ctm_stream.scoring.rescoring import catch_up
from ctm_stream.state import hash_pages, history, keys, labels, profiles
from ctm_stream.state.counted_ids import CountedIds
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction

_SHORT_HISTORY = 256
"""A longer one is not read ahead. It would take memory, and its replay outweighs its reads."""


class Change(NamedTuple):
    learner: bytes
    """Their full name."""
    id_key: int
    score: float | None
    """None voids the response."""
    offset: int
    """The correction's offset in the responses topic, which also keys its ledger entry."""
    received: float


class Corrected(NamedTuple):
    outcome: Literal["applied", "pending", "erased"]
    """`pending` until its response arrives. `erased` if its learner is: then nothing is kept."""
    events: list[Event]


def read_ahead(transaction: Transaction, learners: list[bytes]) -> None:
    """Reads what correcting these learners will, in two round trips however many they are."""
    likely = [key for learner in learners for key in keys.first_records(learner, ())]
    for kind in keys.profile, keys.corrections, keys.events:
        likely += map(kind, learners)
    transaction.read_ahead(likely)
    heads = Heads.load(transaction, learners)
    slots = np.flatnonzero(heads.rows["count"] <= _SHORT_HISTORY)
    likely = checkpoints.model_keys(transaction, heads, slots)
    for slot in slots.tolist():
        likely += history.chunk_keys(heads, slot) + hash_pages.IDS.page_keys(heads, slot)
    transaction.read_ahead(likely)


def regraded_answers(
    transaction: Transaction, orders: Mapping[bytes, RegradeAt]
) -> dict[bytes, int]:
    """By learner, the id key of their last answer with their order's item and time.

    It leaves out those who have no such answer, and those whose order has been applied already.
    """
    if not orders:
        return {}
    names, sent = [*orders], [*orders.values()]
    answers, owner, _ = history.read(transaction, Heads.load(transaction, names))
    own_keys = [text_key(order.id) for order in sent]
    applied = {*owner[answers["id"] == np.array(own_keys, np.uint64)[owner]].tolist()}
    corrected = profiles.corrections(transaction, names)
    times = np.array([order.time for order in sent])
    rows = np.flatnonzero(answers["timed"] & (answers["clock"] == times[owner]))
    named = labels.load(transaction, answers["label"][rows].tolist())
    alike = zip(owner[rows].tolist(), answers["id"][rows].tolist(), named, strict=True)
    return {
        names[slot]: id_key
        for slot, id_key, label in alike
        if label.item == sent[slot].item
        and slot not in applied
        and own_keys[slot] not in corrected[slot]
    }


def correct(
    transaction: Transaction, scoring: Scoring, changes: Sequence[Change]
) -> list[Corrected]:
    """Applies corrections with one replay for each learner, whose own were all sent together.

    A learner's events go with their last correction. A correction alone does not add anyone to
    the list of learners.
    """
    if not changes:
        return []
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
        received = {change.learner: change.received for change in changes}
        requests = [Request(slot, received[heads.names[slot]]) for slot in sorted(changed)]
        before = Before.of(transaction, heads.some(np.array(sorted(changed))))
        for slot, event in replay(transaction, scoring, heads, requests).events:
            last_result[slot].events.append(event)
        for name, event in overturned(transaction, scoring.model, before, received, backfill=False):
            last_result[slot_of[name]].events.append(event)
    heads.save(transaction)
    return results
