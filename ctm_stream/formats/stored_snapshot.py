"""A snapshot as it is stored: whole, or as a patch that holds what differs from the one before."""

import zlib

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from ctm_stream.errors import StateError
from ctm_stream.formats.bank_file import decode_bank, encode_bank
from ctm_stream.formats.snapshot import Listing, Listings, Own, Snapshot, differences, patched
from ctm_stream.model.bank import Bank
from ctm_stream.model.curriculum import Curriculum, Skill
from ctm_stream.model.rules import Rules
from ctm_stream.model.tenants import without

SNAPSHOT_FORMAT = 2
_FORMAT_1_DEFAULTS = {
    "threshold": 0.75,
    "confidence": 0.95,
    "struggling_threshold": 0.4,
    "struggling_answers": 15,
}
"""Format 1 spelled out every rule. Those that were left at these defaults take today's."""
_ABSENT = Raw()


class _Listings(Struct, omit_defaults=True, kw_only=True):
    """In each table, None takes an entry out."""

    catalogue: dict[str, Listing | None] = {}
    retired: dict[str, Listing | None] = {}
    additions: int = 0


class _Own(_Listings, omit_defaults=True):
    rules: Rules | None = None
    basis: int = 0


class _Stored(_Listings, omit_defaults=True):
    """What it leaves out stays as it was."""

    format: int
    bank: Raw = _ABSENT
    items: Raw = _ABSENT
    """In place of `bank`, one that holds only the version and the items that are new or changed."""
    rules: Raw = _ABSENT
    curriculum: tuple[Skill, ...] | None = None
    shared: tuple[str, ...] = ()
    tenants: dict[str, _Own | None] = {}
    tenants_basis: int = 0


def encode_snapshot(snapshot: Snapshot, base: Snapshot | None = None) -> bytes:
    """With a `base` it gives a patch, which can only be decoded with that."""
    stored, earlier = _Stored(SNAPSHOT_FORMAT), base or Snapshot()
    _note_listings(stored, earlier, snapshot)
    if base and (items := _changed_items(base.bank, snapshot.bank)):
        stored.items = Raw(encode_bank(items))
    elif not base or snapshot.bank != base.bank:
        stored.bank = Raw(encode_bank(snapshot.bank))
    if not base or snapshot.rules != base.rules:
        stored.rules = Raw(msgspec.json.encode(snapshot.rules))
    if snapshot.curriculum != earlier.curriculum:
        stored.curriculum = tuple(snapshot.curriculum.skills.values())
    if snapshot.shared is not earlier.shared:
        stored.shared = tuple(sorted(snapshot.shared - earlier.shared))
    for tenant, own in differences(earlier.tenants, snapshot.tenants).items():
        stored.tenants[tenant] = None
        if own is not None:
            stored.tenants[tenant] = patch = _Own(own.rules, own.basis)
            _note_listings(patch, earlier.tenants.get(tenant, Own()), own)
    stored.tenants_basis = snapshot.tenants_basis
    return _pack(stored)


def _note_listings(patch: _Listings, old: Listings, new: Listings) -> None:
    patch.catalogue = differences(old.catalogue, new.catalogue)
    patch.retired = differences(old.retired, new.retired)
    patch.additions = new.additions


def _changed_items(old: Bank, new: Bank) -> Bank | None:
    """None unless `new` is `old` with items changed in their places, or added after them."""
    if new is old or not new.has_settings_of(old):
        return None
    if (places := new.changed_places(old)) is None:
        return None
    items = tuple(new.items[place] for place in places)
    return Bank(items=items, version=new.version, model=new.model, half_range=new.half_range)


def decode_snapshot(body: bytes, base: Snapshot | None = None) -> Snapshot:
    """Whatever a patch leaves as it was is the very object that `base` has."""
    stored, old = _unpack(body), base or Snapshot()
    bank = decode_bank(bytes(stored.bank)) if stored.bank else old.bank
    if stored.items:
        changed = decode_bank(bytes(stored.items))
        bank = replace(bank.with_items(changed.items), version=changed.version)
    tenants = {
        tenant: None if patch is None else _own(old.tenants.get(tenant, Own()), patch)
        for tenant, patch in stored.tenants.items()
    }
    return Snapshot(
        bank,
        _rules(stored) if stored.rules else old.rules,
        old.curriculum if stored.curriculum is None else Curriculum(stored.curriculum),
        old.shared.union(stored.shared) if stored.shared else old.shared,
        patched(old.tenants, tenants),
        stored.tenants_basis,
        catalogue=patched(old.catalogue, stored.catalogue),
        retired=patched(old.retired, stored.retired),
        additions=stored.additions,
    )


def _own(old: Own, patch: _Own) -> Own:
    catalogue = patched(old.catalogue, patch.catalogue)
    retired = patched(old.retired, patch.retired)
    return Own(
        patch.rules, patch.basis, catalogue=catalogue, retired=retired, additions=patch.additions
    )


def _rules(stored: _Stored) -> Rules:
    rules = msgspec.json.decode(stored.rules, type=Rules)
    if stored.format > 1:
        return rules
    unset = [name for name, value in _FORMAT_1_DEFAULTS.items() if getattr(rules, name) == value]
    return replace(rules, **{name: getattr(Rules(), name) for name in unset})


def without_tenant(body: bytes, tenant: str) -> bytes | None:
    """The stored snapshot or patch with nothing of one tenant's. None if it has nothing already."""
    stored = _unpack(body)
    rest = replace(stored, tenants={k: own for k, own in stored.tenants.items() if k != tenant})
    for field in "bank", "items":
        if written := getattr(stored, field):
            bank = decode_bank(bytes(written))
            if (others := without(bank, tenant)) != bank:
                setattr(rest, field, Raw(encode_bank(others)))
    return None if rest == stored else _pack(rest)


def _pack(stored: _Stored) -> bytes:
    return zlib.compress(msgspec.json.encode(stored), 1)


def _unpack(body: bytes) -> _Stored:
    stored = msgspec.json.decode(zlib.decompress(body), type=_Stored)
    if stored.format > SNAPSHOT_FORMAT:
        raise StateError(f"A snapshot has format {stored.format}: upgrade ctm-stream to read it")
    return stored
