"""Changes to a learner other than a new answer: corrections, cohorts and erasure."""

import numpy as np

from ctm_stream.messages.incoming import Enrol
from ctm_stream.messages.ledger import learner_digest
from ctm_stream.messages.outgoing import Event
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.replay import model_keys, replay
from ctm_stream.state import hash_pages, history, keys, lists, profiles
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction


def _open(transaction: Transaction, learner: bytes, offset: int) -> Heads:
    """The learner's head, with a note that the ledger will name them at this offset."""
    head = profiles.open_heads(transaction, [learner])
    if not head.rows["known"][0]:
        profiles.introduce(transaction, head, [0])
    (profile,) = profiles.load(transaction, [learner])
    profile.offsets.append(offset)
    transaction.save([keys.profile(learner)], [profile])
    return head


def correct(
    transaction: Transaction,
    scoring: Scoring,
    learner: bytes,
    change: tuple[int, float | None],
    offset: int,
    received: float,
) -> tuple[bool, list[Event]]:
    """Gives an id key a new score, or None. Returns whether its response is here, and events."""
    head, (id_key, score) = _open(transaction, learner, offset), change
    (corrections,) = profiles.corrections(transaction, [learner])
    unchanged = id_key in corrections and corrections[id_key] in (None, score)
    arrived = bool((history.read(transaction, head)["id"] == id_key).any())
    events: list[Event] = []
    if not unchanged:
        transaction.save([keys.corrections(learner)], [corrections | {id_key: score}])
        head.rows["corrected"] = True
        if arrived:
            events = replay(transaction, scoring, head, received).events
    head.save(transaction)
    return arrived, events


def enrol(transaction: Transaction, order: Enrol, offset: int) -> None:
    learner = order.learner.encode()
    head = _open(transaction, learner, offset)
    if order.member:
        profiles.enrol(transaction, [(learner, order.cohort)])
    (profile,) = profiles.load(transaction, [learner])
    if not order.member and order.cohort in profile.cohorts:
        lists.remove(transaction, keys.members(order.cohort), profile.cohorts.pop(order.cohort))
        head.rows["cohort"] = 0
    profile.name = order.name or profile.name
    transaction.save([keys.profile(learner)], [profile])
    head.save(transaction)


def erase(transaction: Transaction, learner: bytes, received: float) -> tuple[float, list[int]]:
    """Deletes a learner's records. Returns up to what time, and their offsets in the ledger."""
    head = profiles.open_heads(transaction, [learner])
    until = max(received, float(head.rows["latest"][0]), float(head.rows["erased"][0]))
    transaction.save([keys.erased(learner_digest(learner))], [until])
    answers, (profile,) = history.read(transaction, head), profiles.load(transaction, [learner])
    if profile.place is not None:
        lists.remove(transaction, keys.LEARNERS, profile.place)
    for cohort, place in profile.cohorts.items():
        lists.remove(transaction, keys.members(cohort), place)

    statements = [*map(keys.statement, answers["id"].tolist())]
    owners = transaction.get_many(statements)
    transaction.delete(
        key for key, owner in zip(statements, owners, strict=True) if owner == learner
    )
    transaction.delete(model_keys(transaction, head))
    transaction.delete([*history.chunk_keys(head), *hash_pages.IDS.page_keys(head, 0)])
    singles = keys.head, keys.profile, keys.events, keys.corrections, keys.checkpoint
    transaction.delete(key(learner) for key in singles)
    offsets: list[int] = np.union1d(answers["offset"], np.array(profile.offsets, np.int64)).tolist()
    return until, offsets
