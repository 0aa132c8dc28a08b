"""A snapshot: all that decides a result besides the responses themselves."""

import zlib

import msgspec
from msgspec import Struct

from ctm_stream.errors import StateError
from ctm_stream.formats.bank_file import decode_bank, encode_bank
from ctm_stream.model.bank import EMPTY_BANK, Bank
from ctm_stream.model.curriculum import NO_CURRICULUM, Curriculum, Skill
from ctm_stream.model.responses import GENERAL
from ctm_stream.model.rules import Rules
from ctm_stream.model.tenants import Sharing, seen_by

SNAPSHOT_FORMAT = 2
_FORMAT_1_DEFAULTS = {
    "threshold": 0.75,
    "confidence": 0.95,
    "struggling_threshold": 0.4,
    "struggling_answers": 15,
}
"""Format 1 spelled out every rule. Those that were left at these defaults take today's."""


class Listing(Struct, frozen=True, omit_defaults=True):
    """An item's entry in the catalogue."""

    skills: tuple[str, ...] = ()
    name: str | None = None
    family: str | None = None


def _scored_on(listings: dict[str, Listing]) -> dict[str, tuple[str, ...]]:
    return {item: listing.skills for item, listing in listings.items() if listing.skills}


def _families(listings: dict[str, Listing]) -> dict[str, str]:
    return {item: listing.family for item, listing in listings.items() if listing.family}


class Own(Struct, frozen=True, omit_defaults=True):
    """A tenant's own part of a snapshot. With no `rules`, it follows the operator's."""

    rules: Rules | None = None
    catalogue: dict[str, Listing] = {}
    retired: dict[str, Listing] = {}
    basis: int = 0
    """The last snapshot in which this part changed a result."""

    def scores_as(self, other: "Own") -> bool:
        ours, theirs = self.retired | self.catalogue, other.retired | other.catalogue
        same_items = all(read(ours) == read(theirs) for read in (_scored_on, _families))
        return self.rules == other.rules and same_items


class Snapshot(Struct, frozen=True):
    bank: Bank = EMPTY_BANK
    rules: Rules = msgspec.field(default_factory=Rules)
    catalogue: dict[str, Listing] = {}
    retired: dict[str, Listing] = {}
    """Items that were taken out of the catalogue. They keep their skills, and are not offered."""
    curriculum: Curriculum = NO_CURRICULUM
    shared: frozenset[str] = frozenset()
    """Items that all tenants share besides the catalogue's: a given bank's, and retired ones."""
    tenants: dict[str, Own] = {}
    tenants_basis: int = 0
    """The last snapshot that changed which items and skills the tenants share."""

    def sharing(self) -> Sharing:
        tagged = (item for item, listing in self.retired.items() if listing != Listing())
        items = self.shared.union(self.catalogue, tagged, self.families().values())
        listed = self.item_skills()
        fitted = {item.id: seen_by("", item.skills) for item in self.bank.items if item.id in items}
        each_items = (listed.get(item) or fitted.get(item) or (GENERAL,) for item in items)
        kept: dict[str, set[str]] = {}
        for tenant, own in self.tenants.items():
            for item in items.intersection(own.catalogue | own.retired):
                kept.setdefault(item, set()).add(tenant)
        return Sharing(items, frozenset(self.curriculum.skills).union(*each_items), kept)

    def of(self, tenant: str, bank: Bank, sharing: Sharing) -> "Snapshot":
        """As one tenant has it, given its view of the bank."""
        own = self.tenants.get(tenant, Own())
        catalogue, retired = (
            {item: each for item, each in listings.items() if sharing.item(item, tenant) == item}
            for listings in (self.catalogue, self.retired)
        )
        rules = own.rules or self.rules
        return Snapshot(
            bank, rules, catalogue | own.catalogue, retired | own.retired, self.curriculum
        )

    def item_skills(self) -> dict[str, tuple[str, ...]]:
        """The items that are scored on these skills, whatever their responses say."""
        return _scored_on(self.retired | self.catalogue)

    def families(self) -> dict[str, str]:
        """The items that are scored as these families, whatever their responses say."""
        return _families(self.retired | self.catalogue)

    def scores_as(self, other: "Snapshot") -> bool:
        """Whether every history gives the same result under both, so nobody needs re-scoring.

        What concerns tenants alone is in their own bases.
        """
        same_model = (self.bank, self.rules) == (other.bank, other.rules)
        same_families = self.families() == other.families()
        in_force = self.bank.prerequisites.in_force
        same_needs = in_force(self.curriculum) == in_force(other.curriculum)
        same_skills = self.item_skills() == other.item_skills()
        return same_model and same_families and same_needs and same_skills


class _Stored(Struct):
    format: int
    bank: msgspec.Raw
    rules: Rules
    catalogue: dict[str, Listing]
    retired: dict[str, Listing] = {}
    curriculum: tuple[Skill, ...] = ()
    shared: tuple[str, ...] = ()
    tenants: dict[str, Own] = {}
    tenants_basis: int = 0


def encode_snapshot(snapshot: Snapshot) -> bytes:
    bank = msgspec.Raw(encode_bank(snapshot.bank))
    stored = _Stored(SNAPSHOT_FORMAT, bank, snapshot.rules, snapshot.catalogue, snapshot.retired)
    stored.curriculum = tuple(snapshot.curriculum.skills.values())
    stored.shared = tuple(sorted(snapshot.shared.difference(snapshot.catalogue)))
    stored.tenants, stored.tenants_basis = snapshot.tenants, snapshot.tenants_basis
    return zlib.compress(msgspec.json.encode(stored), 1)


def decode_snapshot(body: bytes) -> Snapshot:
    stored = msgspec.json.decode(zlib.decompress(body), type=_Stored)
    if stored.format > SNAPSHOT_FORMAT:
        raise StateError(f"A snapshot has format {stored.format}: upgrade ctm-stream to read it")
    rules = stored.rules
    if stored.format == 1:
        unset = [
            name for name, value in _FORMAT_1_DEFAULTS.items() if getattr(rules, name) == value
        ]
        rules = msgspec.structs.replace(rules, **{name: getattr(Rules(), name) for name in unset})
    bank, curriculum = decode_bank(bytes(stored.bank)), Curriculum(stored.curriculum)
    of_tenants = frozenset(stored.shared), stored.tenants, stored.tenants_basis
    return Snapshot(bank, rules, stored.catalogue, stored.retired, curriculum, *of_tenants)
