"""A snapshot: all that decides a result besides the responses themselves."""

import zlib

import msgspec
from msgspec import Struct

from ctm_stream.errors import StateError
from ctm_stream.formats.bank_file import decode_bank, encode_bank
from ctm_stream.model.bank import EMPTY_BANK, Bank
from ctm_stream.model.curriculum import NO_CURRICULUM, Curriculum, Skill
from ctm_stream.model.rules import Rules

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


class Snapshot(Struct, frozen=True):
    bank: Bank = EMPTY_BANK
    rules: Rules = msgspec.field(default_factory=Rules)
    catalogue: dict[str, Listing] = {}
    retired: dict[str, Listing] = {}
    """Items that were taken out of the catalogue. They keep their skills, and are not offered."""
    curriculum: Curriculum = NO_CURRICULUM

    def item_skills(self) -> dict[str, tuple[str, ...]]:
        """The items that are scored on these skills, whatever their responses say."""
        listings = self.retired | self.catalogue
        return {item: listing.skills for item, listing in listings.items() if listing.skills}

    def families(self) -> dict[str, str]:
        """The items that are scored as these families, whatever their responses say."""
        listings = self.retired | self.catalogue
        return {item: listing.family for item, listing in listings.items() if listing.family}

    def scores_as(self, other: "Snapshot") -> bool:
        """Whether every history gives the same result under both, so nobody needs re-scoring."""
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


def encode_snapshot(snapshot: Snapshot) -> bytes:
    bank = msgspec.Raw(encode_bank(snapshot.bank))
    stored = _Stored(SNAPSHOT_FORMAT, bank, snapshot.rules, snapshot.catalogue, snapshot.retired)
    stored.curriculum = tuple(snapshot.curriculum.skills.values())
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
    return Snapshot(bank, rules, stored.catalogue, stored.retired, curriculum)
