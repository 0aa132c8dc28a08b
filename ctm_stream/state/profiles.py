"""What is kept of a learner besides answers: their cohorts, name and corrections."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import TypeAlias

from msgspec import Struct

from ctm_stream.messages.tenants import beside, split_name
from ctm_stream.state import keys, lists
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction

Corrections: TypeAlias = dict[int, float | None]
"""New scores by the key of the response's id. None voids the response."""


class Profile(Struct, array_like=True):
    place: int | None = None
    """In the partition's list of learners."""
    cohorts: dict[str, int] = {}
    """Their place in each cohort's list."""
    name: str | None = None
    offsets: list[int] = []
    """Of their ledger entries that are not scores, for erasure to tombstone."""
    left: dict[str, float] = {}
    """When they were taken out of each cohort. Older answers do not put them back."""
    imports: dict[int, int] = {}
    """Their place in the list of each import that brought them answers."""
    by_imports: dict[str, list[int]] = {}
    """The cohorts that only imports put them in, each with those imports."""
    enrolled: float = 0.0
    """When a roster last put them in a cohort, or 0. A retention time counts that as activity."""


def load(transaction: Transaction, learners: Sequence[bytes]) -> list[Profile]:
    return transaction.load([*map(keys.profile, learners)], Profile, Profile)


def save(transaction: Transaction, profiles: Mapping[bytes, Profile]) -> None:
    transaction.save(map(keys.profile, profiles), profiles.values())


def corrections(transaction: Transaction, learners: Sequence[bytes]) -> list[Corrections]:
    return transaction.load([*map(keys.corrections, learners)], Corrections, dict)


def list_learners(transaction: Transaction, heads: Heads, slots: Sequence[int]) -> None:
    """Adds learners who are not yet `listed` to the partition's list."""
    if not slots:
        return
    names = [heads.names[slot] for slot in slots]
    # Only an early correction, or an import that was undone, can have given them a profile.
    early = [*compress(names, heads.rows["corrected"][slots])]
    profiles = {name: Profile() for name in names}
    profiles.update(zip(early, load(transaction, early), strict=True))
    places = lists.add_learners(transaction, [(name, keys.LEARNERS) for name in names])
    for place, profile in zip(places, profiles.values(), strict=True):
        profile.place = place
    firsts = (split_name(name)[1] for name, at in zip(names, places, strict=True) if at == 0)
    if tenants := [*filter(None, firsts)]:
        lists.extend(transaction, {keys.TENANTS: tenants})
    save(transaction, profiles)
    heads.rows["listed"][slots] = True


def enrol(
    transaction: Transaction, profiles: Mapping[bytes, Profile], pairs: Iterable[tuple[bytes, str]]
) -> None:
    """Puts learners in cohorts that they may already be in, and saves their profiles."""
    joining = [(who, c) for who, c in dict.fromkeys(pairs) if c not in profiles[who].cohorts]
    if not joining:
        return
    places = lists.add_learners(transaction, [(who, keys.members(c)) for who, c in joining])
    founded: dict[bytes, list[str]] = {}
    for (learner, cohort), place in zip(joining, places, strict=True):
        profiles[learner].cohorts[cohort] = place
        profiles[learner].left.pop(cohort, None)
        if place == 0:
            founded.setdefault(beside(learner, keys.COHORTS), []).append(cohort)
    save(transaction, profiles)
    lists.extend(transaction, founded)
