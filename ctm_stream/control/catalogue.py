"""Changing the catalogue, which lives in the snapshot beside the bank."""

from collections.abc import Container, Mapping

from msgspec.structs import replace

from ctm_stream.control.banks import Change, change, renumbered
from ctm_stream.control.topic import Control
from ctm_stream.errors import InputError
from ctm_stream.formats.bank_file import decode_bank, encode_bank
from ctm_stream.formats.snapshot import UNLISTED, Listing, Snapshot, patched
from ctm_stream.model.bank import EMPTY_BANK, Bank, parameter_names
from ctm_stream.model.tenants import owned

MAX_ITEMS = 500_000
MAX_TENANTS_ITEMS = 100_000

_LeftOut = Mapping[str, Container[int]]
"""By item, the places among its four parameters of those that were not given."""


def _founded(bank: Bank, known: Bank) -> Bank:
    """The operator's first items bring their model and prior, unless a fit has settled those."""
    if not bank.items:
        return replace(known, version=bank.version)
    if bank.has_settings_of(EMPTY_BANK) and all(owned(item.id)[1] for item in bank.items):
        # Tenants came first, and their items may use all four parameters.
        widest = replace(known, version=bank.version, model="4pl" if known.is_logistic else "4p")
        return widest.with_items(bank.items)
    return bank


def _merged_bank(
    bank: Bank, known: Bank, left_out: _LeftOut, listings: Mapping[str, Listing]
) -> Bank:
    """The bank takes the catalogue's skills too, since they decide a skill's expected score."""
    if known.items and known.is_logistic != bank.is_logistic:
        names = ", ".join(parameter_names(bank.model))
        raise InputError(f"The live bank is {bank.model}, so give the parameters as {names}")
    given = {item.id: item for item in known.items}
    places = bank.places
    changed = {name: bank.items[places[name]] for name in (*listings, *given) if name in places}
    for name, item in given.items():
        old, values = changed.get(name, item), known.values_of(item)
        if name in changed and (omitted := left_out.get(name)):
            pairs = enumerate(zip(bank.values_of(old), values, strict=True))
            a, b, c, d = (before if place in omitted else now for place, (before, now) in pairs)
            values = a, b, c, d
        kept = {"skills": old.skills, "is_family": old.is_family, "dispersion": old.dispersion}
        changed[name] = bank.item_from(values, id=name, **kept)
    for name, item in changed.items():
        changed[name] = replace(item, skills=listings.get(name, UNLISTED).skills or item.skills)
    if not changed:
        return bank
    # Reading them back refuses a parameter that the bank's model does not have.
    few = Bank(items=tuple(changed.values()), model=bank.model, half_range=bank.half_range)
    return bank.with_items(decode_bank(encode_bank(few)).items)


async def update(
    control: Control,
    listings: Mapping[str, Listing],
    known: Bank,
    left_out: _LeftOut | None = None,
    *,
    whole: bool = False,
) -> int:
    """Adds or changes items; what a listing leaves out stays. Returns the catalogue's size.

    Listing a retired item brings it back. With `whole`, the listings replace the catalogue, and
    the items that it loses are retired.
    """
    size, most = 0, MAX_TENANTS_ITEMS if control.tenant else MAX_ITEMS

    def propose(current: Snapshot) -> Change | None:
        nonlocal size
        kept, merged = {} if whole else current.catalogue, {}
        for item, listing in listings.items():
            before = kept.get(item) or current.retired.get(item, listing)
            merged[item] = Listing(
                listing.skills or before.skills,
                listing.name or before.name,
                listing.family or before.family,
            )
        catalogue = patched(kept, merged)
        if (size := len(catalogue)) > most:
            raise InputError(f"The catalogue may have at most {most:,} items")
        bank = _founded(current.bank, known) if known.items and not control.tenant else current.bank
        bank = _merged_bank(bank, known, left_out if left_out and not whole else {}, listings)
        bank = current.bank if bank == current.bank else renumbered(control, bank)
        ever = current.retired | current.catalogue if whole else current.retired
        retired = {item: listing for item, listing in ever.items() if item not in catalogue}
        wanted = replace(current, bank=bank, catalogue=catalogue, retired=retired)
        return None if wanted == current else Change(wanted, "catalogue")

    await change(control, propose)
    return size


async def retire(control: Control, item: str) -> None:
    """Takes an item out of the catalogue, if it is there, and stops it from being offered."""

    def propose(current: Snapshot) -> Change | None:
        if item in current.retired:
            return None
        rest = patched(current.catalogue, {item: None})
        retired = current.retired | {item: current.catalogue.get(item, UNLISTED)}
        return Change(replace(current, catalogue=rest, retired=retired), "catalogue")

    await change(control, propose)


async def bring_back(control: Control, item: str) -> None:
    """Undoes `retire`. The operator's own item stays unlisted, since listing would share it."""

    def propose(current: Snapshot) -> Change | None:
        if item not in current.retired:
            return None
        rest = {name: listing for name, listing in current.retired.items() if name != item}
        is_listed = control.tenant or item in current.sharing().items
        catalogue = current.catalogue | ({item: current.retired[item]} if is_listed else {})
        return Change(replace(current, catalogue=catalogue, retired=rest), "catalogue")

    await change(control, propose)
