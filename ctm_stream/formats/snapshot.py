"""A snapshot: all that decides a result besides the responses themselves."""

from collections.abc import Mapping
from itertools import chain, compress, repeat
from operator import attrgetter, ne
from typing import NamedTuple, Self, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ctm_stream.model.bank import EMPTY_BANK, Bank, Item
from ctm_stream.model.curriculum import NO_CURRICULUM, Curriculum
from ctm_stream.model.responses import GENERAL
from ctm_stream.model.rules import Rules
from ctm_stream.model.skill_ids import (
    are_composed,
    composed_bank,
    composed_curriculum,
    composed_rules,
    skill_ids,
)
from ctm_stream.model.tenants import Sharing, seen_by

T = TypeVar("T")


class Listing(Struct, frozen=True, omit_defaults=True, gc=False):
    """An item's entry in the catalogue."""

    skills: tuple[str, ...] = ()
    name: str | None = None
    family: str | None = None


UNLISTED = Listing()
_SHARED_BY = "curriculum", "shared", "tenants"
"""What decides the sharing, besides the items."""


class _Patched(dict[str, T]):
    """A table that knows how it differs from the one that it was made from, without keeping it."""

    identity: object
    base: object
    """The `identity` of that one, if it had any."""
    patch: dict[str, T | None]


def patched(old: dict[str, T], patch: Mapping[str, T | None]) -> dict[str, T]:
    """The inverse of `differences`. It gives `old` itself if nothing changes."""
    if not (changes := {key: value for key, value in patch.items() if value != old.get(key)}):
        return old
    new = _Patched(old)
    new.identity, new.base, new.patch = object(), getattr(old, "identity", None), changes
    for key, value in changes.items():
        if value is None:
            del new[key]
        else:
            new[key] = value
    return new


def differences(old: Mapping[str, T], new: Mapping[str, T]) -> dict[str, T | None]:
    """The entries of `new` that `old` lacks or has otherwise, and None for each that is gone.

    A table that was `patched` from the other knows them. Otherwise it is quickest for a copy with
    a few changes, whose other entries are in the same places.
    """
    if old is new:
        return {}
    if isinstance(old, _Patched) and isinstance(new, _Patched) and new.base is old.identity:
        return new.patch.copy()
    others = compress(new, map(ne, new.items(), chain(old.items(), repeat(None))))
    found: dict[str, T | None] = {key: new[key] for key in others if new[key] != old.get(key)}
    if len(old) + sum(key not in old for key in found) != len(new):
        found.update((key, None) for key in old if key not in new)
    return found


def _composed(listings: dict[str, Listing], earlier: dict[str, Listing]) -> dict[str, Listing]:
    lists = {each.skills for each in differences(earlier, listings).values() if each}
    if are_composed(chain.from_iterable(lists)):
        return listings
    return {item: replace(each, skills=skill_ids(each.skills)) for item, each in listings.items()}


class Relisted(NamedTuple):
    items: set[str]
    moves: bool
    """Whether an item whose skills were listed now has other skills or another family."""
    adds: bool
    """The same, for an item whose skills were not listed."""


class Added(NamedTuple):
    listings: dict[str, Listing]
    in_bank: tuple[Item, ...]
    """Those of the new items that came with parameters."""


class Listings(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What the operator or a tenant has said of its items."""

    catalogue: dict[str, Listing] = {}
    retired: dict[str, Listing] = {}
    """Items that were taken out of the catalogue. They keep their skills, and are not offered."""
    additions: int = 0
    """The last snapshot that gave skills or a family to an item that had no skills listed."""

    def listing(self, item: str) -> Listing | None:
        """The item is scored on its skills and as its family, whatever its responses say."""
        return self.catalogue.get(item) or self.retired.get(item)

    def relisted(self, earlier: "Listings") -> Relisted:
        """The items that were added, changed, retired or brought back since then."""
        catalogue = differences(earlier.catalogue, self.catalogue)
        items = {*catalogue, *differences(earlier.retired, self.retired)}
        pairs = ((self.listing(i) or UNLISTED, earlier.listing(i) or UNLISTED) for i in items)
        moved = [old for new, old in pairs if (new.skills, new.family) != (old.skills, old.family)]
        had_skills = {bool(listing.skills) for listing in moved}
        return Relisted(items, moves=True in had_skills, adds=False in had_skills)

    def _with_composed_listings(self, earlier: "Listings") -> Self:
        catalogue = _composed(self.catalogue, earlier.catalogue)
        return replace(self, catalogue=catalogue, retired=_composed(self.retired, earlier.retired))

    def families(self) -> dict[str, str]:
        listings = self.retired | self.catalogue
        return {item: listing.family for item, listing in listings.items() if listing.family}


class Own(Listings, frozen=True, omit_defaults=True):
    """A tenant's own part of a snapshot. With no `rules`, it follows the operator's."""

    rules: Rules | None = None
    basis: int = 0
    """The last snapshot in which this part changed its rules, or an item's listed skills."""

    def composed(self, earlier: "Own") -> "Own":
        rules = self.rules and composed_rules(self.rules)
        return replace(self._with_composed_listings(earlier), rules=rules)


class Snapshot(Listings, frozen=True):
    bank: Bank = EMPTY_BANK
    rules: Rules = msgspec.field(default_factory=Rules)
    curriculum: Curriculum = NO_CURRICULUM
    shared: frozenset[str] = frozenset()
    """Items that all tenants share besides the catalogue's: a given bank's, and retired ones."""
    tenants: dict[str, Own] = {}
    tenants_basis: int = 0
    """The last snapshot that may have changed which items and skills the tenants share."""

    def composed(self, earlier: "Snapshot") -> "Snapshot":
        """With every skill under its `skill_id`. A part that has them already is the same object.

        `earlier` is composed, so the parts that the two have in common need no checking.
        """
        changed = differences(earlier.tenants, self.tenants)
        tenants = {
            tenant: composed
            for tenant, own in changed.items()
            if own and (composed := own.composed(earlier.tenants.get(tenant, Own()))) != own
        }
        return replace(
            self._with_composed_listings(earlier),
            bank=composed_bank(self.bank, earlier.bank),
            rules=composed_rules(self.rules),
            curriculum=composed_curriculum(self.curriculum),
            tenants=self.tenants | tenants if tenants else self.tenants,
        )

    def sharing(self) -> Sharing:
        tagged = {item: listing for item, listing in self.retired.items() if listing != UNLISTED}
        listings = tagged | self.catalogue if tagged else self.catalogue
        others = self.shared.union(filter(None, map(attrgetter("family"), listings.values())))
        items, listed = others.union(listings), {*map(attrgetter("skills"), listings.values())}
        untagged = {
            item
            for item in (items if () in listed else others)
            if not listings.get(item, UNLISTED).skills
        }
        places = self.bank.places if untagged else {}
        in_bank = (self.bank.items[places[item]] for item in untagged if item in places)
        fitted = {item.id: seen_by("", item.skills) for item in in_bank}
        listed.update(fitted.get(item) or (GENERAL,) for item in untagged)
        kept: dict[str, set[str]] = {}
        for tenant, own in self.tenants.items():
            for item in items.intersection(own.catalogue) | items.intersection(own.retired):
                kept.setdefault(item, set()).add(tenant)
        return Sharing(items, frozenset(self.curriculum.skills).union(*listed), kept)

    def added_since(self, earlier: "Snapshot") -> Added | None:
        """None unless the items differ only by new listings, and by those items' parameters."""
        in_bank = self.bank.items_after(earlier.bank)
        if in_bank is None or self.retired != earlier.retired:
            return None
        changes = differences(earlier.catalogue, self.catalogue)
        new = {item: each for item, each in changes.items() if each and not earlier.listing(item)}
        is_all = len(new) == len(changes) and all(item.id in new for item in in_bank)
        return Added(new, in_bank) if is_all else None

    def sharing_after(self, earlier: "Snapshot", its: Sharing) -> Sharing:
        """`sharing`, at the cost of the new items alone if they are all that differs."""
        is_same = all(getattr(self, name) is getattr(earlier, name) for name in _SHARED_BY)
        if is_same and (added := self.added_since(earlier)):
            more = Snapshot(self.bank, tenants=self.tenants, catalogue=added.listings).sharing()
            if its.items.isdisjoint(more.items) and more.items.isdisjoint(self.retired):
                kept = {**its.kept, **more.kept}
                return Sharing(its.items | more.items, its.skills | more.skills, kept)
        return self.sharing()

    def of(self, tenant: str, bank: Bank, sharing: Sharing) -> "Snapshot":
        """As one tenant has it, given its view of the bank."""
        own = self.tenants.get(tenant, Own())
        catalogue = self.catalogue  # Tenants that have listed nothing need no copy.
        if own.catalogue or own.retired:
            catalogue = catalogue | own.catalogue
            for item in own.retired:
                catalogue.pop(item, None)
        retired = {i: each for i, each in self.retired.items() if sharing.item(i, tenant) == i}
        rules = own.rules or self.rules
        return Snapshot(
            bank, rules, self.curriculum, catalogue=catalogue, retired=retired | own.retired
        )

    def scores_as(self, other: "Snapshot", relisted: Relisted | None = None) -> bool:
        """Whether a history of the items whose skills `other` lists gives the same result here.

        What concerns other items is in `additions`, and what concerns tenants in their own bases.
        """
        in_force = self.bank.prerequisites.in_force
        return (
            (self.bank, self.rules) == (other.bank, other.rules)
            and in_force(self.curriculum) == in_force(other.curriculum)
            and not (relisted or self.relisted(other)).moves
        )
