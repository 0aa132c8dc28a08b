"""What a tenant may change of a snapshot: its rules, its catalogue and its items' parameters."""

from msgspec.structs import replace

from ctm_stream.errors import ForbiddenError
from ctm_stream.formats.snapshot import UNLISTED, Own, Snapshot, differences
from ctm_stream.model.tenants import Sharing, filed_as_own, owned, seen_by, without


def part_of(whole: Snapshot, tenant: str) -> Snapshot:
    """A snapshot that has the tenant's own items and no others."""
    own = whole.tenants.get(tenant, Own())
    items = [
        replace(item, id=owned(item.id)[0], skills=seen_by(tenant, item.skills))
        for item in whole.bank.items
        if owned(item.id)[1] == tenant
    ]
    bank = replace(whole.bank, items=tuple(items))
    rules = own.rules or whole.rules
    return Snapshot(bank, rules, whole.curriculum, catalogue=own.catalogue, retired=own.retired)


def with_part(
    whole: Snapshot, sharing: Sharing, tenant: str, before: Snapshot, wanted: Snapshot
) -> Snapshot:
    """The whole, once the tenant has changed `before`, which `part_of` gave it, into `wanted`."""
    bank = whole.bank
    if wanted.curriculum != whole.curriculum:
        raise ForbiddenError("All tenants share the curriculum, so only the operator may change it")
    for item in sorted(wanted.relisted(before).items):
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
        bank = replace(bank.with_items(own), version=wanted.bank.version)
    rules = None if wanted.rules == whole.rules else wanted.rules
    if wanted.rules == before.rules:
        rules = whole.tenants.get(tenant, Own()).rules
    listed = Own(rules, catalogue=wanted.catalogue, retired=wanted.retired)
    return replace(whole, bank=bank, tenants=whole.tenants | {tenant: listed})


def without_tenant(whole: Snapshot, tenant: str) -> Snapshot:
    tenants = {name: own for name, own in whole.tenants.items() if name != tenant}
    return replace(whole, bank=without(whole.bank, tenant), tenants=tenants)


def with_bases(
    wanted: Snapshot, current: Snapshot, sharing: Sharing, number: int
) -> tuple[Snapshot, bool]:
    """Notes in snapshot `number` whose learners it makes stale. Returns too whether all are.

    It also keeps shared whatever has been, by the current `sharing`: stored answers rely on that.
    """
    changes = wanted.relisted(current)
    relisted = changes.items
    families = ((current.listing(item) or UNLISTED).family for item in relisted)
    at_risk = sharing.items.intersection([*relisted, *filter(None, families)])
    if unlisted := {item for item in at_risk if item not in wanted.catalogue}:
        wanted = replace(wanted, shared=wanted.shared | unlisted)
    tenants = dict(wanted.tenants)
    for tenant, own in differences(current.tenants, wanted.tenants).items():
        if own is not None:
            was = current.tenants.get(tenant, Own())
            _, moves, adds = own.relisted(was)
            tenants[tenant] = replace(
                own,
                basis=number if moves or own.rules != was.rules else was.basis,
                additions=number if adds else was.additions,
            )
    given = () if wanted.shared is current.shared else wanted.shared
    is_same = (
        sharing.items.issuperset([*given, *(i for i in relisted if i in wanted.catalogue)])
        and wanted.curriculum.skills.keys() == current.curriculum.skills.keys()
        and current.tenants.keys() <= tenants.keys()
    )
    basis = current.tenants_basis if is_same else number
    additions = number if changes.adds else current.additions
    noted = replace(wanted, tenants=tenants, tenants_basis=basis, additions=additions)
    return noted, not wanted.scores_as(current, changes)
