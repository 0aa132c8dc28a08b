"""A learner joins or leaves a cohort, or is erased."""

import numpy as np

from ctm_stream.messages.incoming import Enrol
from ctm_stream.messages.ledger import learner_digest
from ctm_stream.scoring.checkpoints import model_keys
from ctm_stream.state import hash_pages, history, keys, lists, profiles
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction


def enrol(transaction: Transaction, order: Enrol, offset: int, received: float) -> bool:
    """Returns False, with nothing written, if it takes an unknown learner out of a cohort."""
    learner = order.learner.encode()
    head = Heads.open(transaction, [learner])
    if not head.rows["listed"][0]:
        if not order.member:
            return False
        profiles.list_learners(transaction, head, [0])
    (profile,) = profiles.load(transaction, [learner])
    profile.by_imports.pop(order.cohort, None)
    if order.member:
        profiles.enrol(transaction, {learner: profile}, [(learner, order.cohort)])
    else:
        profile.left[order.cohort], head.rows["cohort"] = received, 0
        if order.cohort in profile.cohorts:
            lists.remove(transaction, keys.members(order.cohort), profile.cohorts.pop(order.cohort))
    profile.name = order.name or profile.name
    profile.offsets.append(offset)
    profiles.save(transaction, {learner: profile})
    head.save(transaction)
    return True


def erase(transaction: Transaction, learner: bytes, received: float) -> tuple[float, list[int]]:
    """Deletes a learner's records.

    Returns the time up to which their answers now stay out, and their offsets in the ledger.
    """
    head = Heads.open(transaction, [learner])
    until = max(received, float(head.rows["latest"][0]), float(head.rows["erased"][0]))
    transaction.save([keys.erased(learner_digest(learner))], [until])
    answers = history.read(transaction, head).answers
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
    return until, offsets
