"""A learner joins or leaves a cohort, or is erased."""

import numpy as np

from ctm_stream.messages.incoming import Enrol
from ctm_stream.messages.ledger import learner_digest
from ctm_stream.messages.tenants import beside, full_name
from ctm_stream.scoring.checkpoints import model_keys
from ctm_stream.state import erasures, hash_pages, history, keys, labels, lists, profiles
from ctm_stream.state.erasures import Mark
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction


def enrol(transaction: Transaction, order: Enrol, offset: int, received: float) -> bool:
    """Returns False, with nothing written, if it takes an unknown learner out of a cohort."""
    learner = full_name(order.learner, order.tenant or "")
    head = Heads.open(transaction, [learner])
    if not head.rows["listed"][0]:
        if not order.member:
            return False
        profiles.list_learners(transaction, head, [0])
    (profile,) = profiles.load(transaction, [learner])
    profile.by_imports.pop(order.cohort, None)
    if order.member:
        profile.enrolled = received
        profiles.enrol(transaction, {learner: profile}, [(learner, order.cohort)])
    else:
        profile.left[order.cohort], head.rows["cohort"] = received, 0
        if order.cohort in profile.cohorts:
            members = beside(learner, keys.members(order.cohort))
            lists.remove(transaction, members, profile.cohorts.pop(order.cohort))
    profile.name = order.name or profile.name
    profile.offsets.append(offset)
    profiles.save(transaction, {learner: profile})
    head.save(transaction)
    return True


def erase(transaction: Transaction, learner: bytes, received: float) -> tuple[Mark, list[int]]:
    """Deletes a learner's records.

    Returns the mark that keeps their answers out from now on, and their offsets in the ledger.
    """
    head = Heads.open(transaction, [learner])
    answers = history.read(transaction, head).answers
    (earlier,) = erasures.load(transaction, [learner])
    until = max(received, earlier.until)
    ahead = answers["id"][answers["timed"] & (answers["clock"] > until)].tolist()
    mark = Mark(until, tuple(sorted({*ahead, *earlier.ahead})))
    erasures.save(transaction, learner_digest(learner), mark)
    (profile,) = profiles.load(transaction, [learner])
    if profile.place is not None:
        lists.remove(transaction, keys.LEARNERS, profile.place)
    for cohort, place in profile.cohorts.items():
        lists.remove(transaction, keys.members(cohort), place)
    for number, place in profile.imports.items():
        lists.remove(transaction, keys.imported(number), place)

    statements = [*map(keys.statement, answers["id"].tolist())]
    owners = zip(statements, transaction.get_many(statements), strict=True)
    transaction.delete(key for key, owner in owners if owner == learner)
    transaction.delete(model_keys(transaction, head, np.zeros(1, np.int64)))
    transaction.delete([*history.chunk_keys(head, 0), *hash_pages.IDS.page_keys(head, 0)])
    singles = keys.head, keys.profile, keys.events, keys.corrections, keys.checkpoint
    transaction.delete(key(learner) for key in singles)
    offsets: list[int] = np.union1d(answers["offset"], np.array(profile.offsets, np.int64)).tolist()
    return mark, offsets


def clear_tenant(whole: Transaction, tenant: str) -> None:
    """Deletes the ids of a tenant's cohorts and items, unless a learner still relies on them."""
    own = whole.of(tenant)
    if lists.whole(own, keys.LEARNERS):
        return
    labels.unregister(whole, lists.whole(own, keys.LABELS))
    members = map(keys.members, lists.whole(own, keys.COHORTS))
    lists.delete(own, [keys.LEARNERS, keys.COHORTS, keys.LABELS, *members])
    own.delete([keys.SWEEP])
    (count,) = lists.lengths(whole, [keys.TENANTS])
    for place, listed in enumerate(lists.read(whole, keys.TENANTS, 0, count)):
        if listed == tenant:
            lists.remove(whole, keys.TENANTS, place)
