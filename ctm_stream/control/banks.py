"""Changing the live snapshot: new banks, older banks, rules and the catalogue."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ctm_stream.control.own_part import part_of, with_bases, with_part, without_tenant
from ctm_stream.control.topic import Activation, Control
from ctm_stream.errors import ForbiddenError, InputError
from ctm_stream.formats.bank_file import encode_bank
from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.model.bank import Bank
from ctm_stream.model.curriculum import MOST_SKILLS
from ctm_stream.model.rules import Rules
from ctm_stream.model.tenants import Sharing
from ctm_stream.reasons import in_plain_words


class Change(NamedTuple):
    snapshot: Snapshot
    reason: str
    pinned: bool | None = None
    """Whether the calibrator must leave the bank alone. None keeps it as it is."""
    source: str | None = None
    erases: bool = False


async def change(
    control: Control, propose: Callable[[Snapshot], Change | None]
) -> Activation | None:
    """Activates the change that `propose` makes to the latest snapshot, if it makes one.

    If another process activates a snapshot first, `propose` is called again with that one.
    For a tenant, it gets that tenant's own part, and can change nothing else.
    """
    control, tenant = control.whole, control.tenant
    while True:
        await control.refresh()
        number = len(control.activations)
        live = await control.scoring(number) if number else None
        current, sharing = (live.snapshot, live.sharing) if live else (Snapshot(), Sharing())
        own = part_of(current, tenant) if tenant else current
        if (wanted := propose(own)) is None:
            return None
        snapshot = wanted.snapshot
        if tenant:
            snapshot = with_part(current, sharing, tenant, own, snapshot)
        pinned = bool(number and control.latest.pinned) if wanted.pinned is None else wanted.pinned
        snapshot, are_all_stale = with_bases(snapshot, current, sharing, number + 1)
        basis = None if are_all_stale or not number else control.activations[number].basis or number
        won = await control.activate(
            number + 1,
            snapshot,
            wanted.reason,
            pinned=pinned,
            source=wanted.source,
            basis=basis,
            erases=wanted.erases,
        )
        if won:
            if number:
                await control.mark([*range(control.installation.partitions)])
            return won


def renumbered(control: Control, bank: Bank) -> Bank:
    """The bank under a version that no other has had here: its own, if that is high enough."""
    highest = max((a.bank_version for a in control.activations.values()), default=0)
    return replace(bank, version=max(bank.version, highest + 1))


async def start(
    control: Control, bank: Bank | None = None, rules: Rules | None = None
) -> Activation | None:
    """Makes the first snapshot. At later starts, only a bank or rules that are new change it.

    So a restart with the same files undoes no refit, and no rule that was set meanwhile.
    """
    await control.refresh()
    if control.activations and rules == control.entry("given", "rules", Rules):
        rules = None
    source = None if bank is None else hashlib.sha256(encode_bank(bank)).hexdigest()[:32]

    def propose(current: Snapshot) -> Change | None:
        wanted = replace(current, rules=rules or current.rules)
        current.curriculum.refuse_groups(rules.skills if rules else ())
        if bank is not None:
            wanted = replace(wanted, shared=wanted.shared.union(item.id for item in bank.items))
        if bank is not None and all(a.source != source for a in control.activations.values()):
            return Change(replace(wanted, bank=renumbered(control, bank)), "given", source=source)
        if not control.activations:
            return Change(wanted, "first start")
        if wanted.rules != current.rules:
            return Change(wanted, "new rules")
        return None if wanted.shared <= current.sharing().items else Change(wanted, "shared")

    activation = await change(control, propose)
    if rules:
        await control.put("given", "rules", rules)
    return activation


async def set_rules(control: Control, changes: Mapping[str, Any], *, whole: bool = False) -> Rules:
    """Changes the named rules. With `whole`, the others go back to their defaults."""
    wanted = Rules()

    def propose(current: Snapshot) -> Change | None:
        nonlocal wanted
        kept = {} if whole else msgspec.to_builtins(current.rules)
        try:
            wanted = msgspec.convert({**kept, **changes}, Rules)
        except msgspec.ValidationError as error:
            raise InputError(in_plain_words(error)) from None
        if len(wanted.skills) > MOST_SKILLS:
            raise InputError(f"At most {MOST_SKILLS:,} skills may have rules of their own")
        current.curriculum.refuse_groups(changes.get("skills", ()))
        same = wanted == current.rules
        return None if same else Change(replace(current, rules=wanted), "new rules")

    await change(control, propose)
    return wanted


async def publish(
    control: Control, bank: Bank, replaces: int, reason: str, read_under: int = 0
) -> Activation | None:
    """A refit goes live unless the bank that it was fitted from has been replaced or pinned.

    Nor does it if a tenant has been erased since snapshot `read_under`, when its answers were read.
    """

    def propose(current: Snapshot) -> Change | None:
        since = (each for each in control.activations.values() if each.number > read_under)
        if any(each.erases for each in since):
            return None
        if current.bank.version != replaces or control.latest.pinned:
            return None
        return Change(replace(current, bank=renumbered(control, bank)), reason)

    return await change(control, propose)


async def bank_of(control: Control, version: int) -> Bank:
    await control.refresh()
    for activation in reversed(control.activations.values()):
        if activation.bank_version == version:
            return (await control.scoring(activation.number)).snapshot.bank
    raise InputError(f"There is no bank version {version}")


async def restore(control: Control, version: int, *, pinned: bool) -> Activation | None:
    """Makes any earlier bank the live one, or pins or unpins the live one."""
    if control.tenant:
        raise ForbiddenError("All tenants share the bank, so only the operator may choose it")
    bank = await bank_of(control.whole, version)

    def propose(current: Snapshot) -> Change | None:
        if current.bank.version != version:
            return Change(replace(current, bank=bank), "rolled back", pinned)
        if control.latest.pinned != pinned:
            return Change(current, "pinned" if pinned else "unpinned", pinned)
        return None

    return await change(control, propose)


async def forget_tenant(control: Control) -> None:
    """Takes the tenant's rules, catalogue and items out of the live snapshot."""

    def propose(current: Snapshot) -> Change | None:
        # Even if that changes nothing, it is activated, to stop a fit that has the tenant's items.
        rest = without_tenant(current, control.tenant)
        bank = current.bank if rest.bank == current.bank else renumbered(control, rest.bank)
        return Change(replace(rest, bank=bank), "items removed", erases=True)

    if control.tenant:
        await change(control.whole, propose)
