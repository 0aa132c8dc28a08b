"""What is kept of a learner besides answers: their cohorts, name and corrections."""

from collections.abc import Iterable, Sequence
from operator import add

import numpy as np
from msgspec import Struct

from ctm_stream.messages.ledger import learner_digest
from ctm_stream.state import keys, lists
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction


class Profile(Struct, array_like=True):
    place: int | None = None
    """In the partition's list of learners."""
    cohorts: dict[str, int] = {}
    """Their place in each cohort's list."""
    name: str | None = None
    offsets: list[int] = []
    """Of their ledger entries that are not scores, for erasure to tombstone."""


def load(transaction: Transaction, learners: Sequence[bytes]) -> list[Profile]:
    return transaction.load([*map(keys.profile, learners)], Profile, Profile)


def corrections(
    transaction: Transaction, learners: Sequence[bytes]
) -> list[dict[int, float | None]]:
    """New scores by id key; None for a void."""
    return transaction.load([*map(keys.corrections, learners)], dict[int, float | None], dict)


def open_heads(transaction: Transaction, learners: list[bytes]) -> Heads:
    """Loads heads, and starts one for each learner who has none."""
    heads = Heads.load(transaction, learners)
    new = np.flatnonzero(~heads.rows["known"])
    if len(new):
        names = [learners[slot] for slot in new.tolist()]
        erased = map(add, map(keys.erased, map(learner_digest, names)), transaction.marks(names))
        heads.rows["erased"][new] = transaction.load([*erased], float, lambda: -np.inf)
        heads.rows["latest"][new] = -np.inf
    return heads


def introduce(transaction: Transaction, heads: Heads, slots: Iterable[int]) -> None:
    """Lists learners who are not yet `known`."""
    slots = [*slots]
    if slots:
        names = [heads.names[slot] for slot in slots]
        by_list: dict[bytes, list[bytes]] = {}
        for name, mark in zip(names, transaction.marks(names), strict=True):
            by_list.setdefault(keys.LEARNERS + mark, []).append(name)
        additions = {key: [*map(bytes.decode, new)] for key, new in by_list.items()}
        for new, first in zip(by_list.values(), lists.extend(transaction, additions), strict=True):
            transaction.save(map(keys.profile, new), map(Profile, range(first, first + len(new))))
        heads.rows["known"][slots] = True


def enrol(transaction: Transaction, pairs: Iterable[tuple[bytes, str]]) -> None:
    """Puts known learners in cohorts that they may already be in."""
    pairs = dict.fromkeys(pairs)
    learners = [*dict.fromkeys(learner for learner, _ in pairs)]
    profiles = dict(zip(learners, load(transaction, learners), strict=True))
    joining: dict[str, list[bytes]] = {}
    for learner, cohort in pairs:
        if cohort not in profiles[learner].cohorts:
            joining.setdefault(cohort, []).append(learner)
    if not joining:
        return
    additions = {keys.members(c): [name.decode() for name in new] for c, new in joining.items()}
    starts = dict(zip(joining, lists.extend(transaction, additions), strict=True))
    for cohort, new in joining.items():
        for place, learner in enumerate(new, starts[cohort]):
            profiles[learner].cohorts[cohort] = place
    transaction.save(map(keys.profile, profiles), profiles.values())
    if founded := [cohort for cohort, start in starts.items() if start == 0]:
        lists.extend(transaction, {keys.COHORTS: founded})
