"""What a tenant may change of a snapshot: its rules, its catalogue and its items' parameters."""

from msgspec.structs import replace

from ctm_stream.errors import ForbiddenError
from ctm_stream.formats.snapshot import Own, Snapshot
from ctm_stream.model.tenants import filed_as_own, owned, seen_by, without


def part_of(whole: Snapshot, tenant: str) -> Snapshot:
    """A snapshot that has the tenant's own items and no others."""
    own = whole.tenants.get(tenant, Own())
    items = [
        replace(item, id=owned(item.id)[0], skills=seen_by(tenant, item.skills))
        for item in whole.bank.items
        if owned(item.id)[1] == tenant
    ]
    bank = replace(whole.bank, items=tuple(items))
    return Snapshot(bank, own.rules or whole.rules, own.catalogue, own.retired, whole.curriculum)


def with_part(whole: Snapshot, tenant: str, wanted: Snapshot) -> Snapshot:
    """The whole, once the tenant has changed what `part_of` gave it into `wanted`."""
    before, sharing, bank = part_of(whole, tenant), whole.sharing(), whole.bank
    if wanted.curriculum != whole.curriculum:
        raise ForbiddenError("All tenants share the curriculum, so only the operator may change it")
    for item in (*wanted.catalogue, *wanted.retired):
        if sharing.item(item, tenant) == item:
            raise ForbiddenError(f"All tenants share {item!r}, so only the operator may change it")
    if wanted.bank != before.bank:
        own = [
            replace(
                item,
                id=filed_as_own(item.id, tenant),
                skills=tuple([sharing.skill(skill, tenant) for skill in item.skills]),
            )
            for item in wanted.bank.items
        ]
        others = [item for item in bank.items if owned(item.id)[1] != tenant]
        bank = replace(bank, items=(*others, *own), version=wanted.bank.version)
    rules = None if wanted.rules == whole.rules else wanted.rules
    if wanted.rules == before.rules:
        rules = whole.tenants.get(tenant, Own()).rules
    listed = Own(rules, wanted.catalogue, wanted.retired)
    return replace(whole, bank=bank, tenants=whole.tenants | {tenant: listed})


def without_tenant(whole: Snapshot, tenant: str) -> Snapshot:
    tenants = {name: own for name, own in whole.tenants.items() if name != tenant}
    return replace(whole, bank=without(whole.bank, tenant), tenants=tenants)


def with_bases(wanted: Snapshot, current: Snapshot, number: int) -> Snapshot:
    """Notes in snapshot `number` whose learners it makes stale, besides everyone's.

    It also keeps shared whatever has been: stored answers rely on that.
    """
    before = current.sharing()
    wanted = replace(wanted, shared=wanted.shared | before.items)
    tenants = {}
    for tenant, own in wanted.tenants.items():
        was = current.tenants.get(tenant, Own())
        tenants[tenant] = replace(own, basis=was.basis if own.scores_as(was) else number)
    now, gone = wanted.sharing(), current.tenants.keys() - tenants.keys()
    is_same = (now.items, now.skills) == (before.items, before.skills) and not gone
    basis = current.tenants_basis if is_same else number
    return replace(wanted, tenants=tenants, tenants_basis=basis)
