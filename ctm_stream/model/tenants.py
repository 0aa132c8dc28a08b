"""One bank for all tenants: which items and skills they share, and what each sees of it.

An item or skill that the operator has listed is shared, and the bank files it under its id. Any
other is its tenant's own, and is filed under its id followed by the tenant's. The operator is the
tenant with the empty name.
"""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ctm_stream.model.bank import Bank, Fit, Item
from ctm_stream.model.responses import GENERAL, Label

S = TypeVar("S", bound=Struct)
_MARK = "\x1f\x7f"
_NOT_IDS = ("features",)
"""Every other table in a bank is by item or by skill."""


def filed_as_own(name: str, tenant: str) -> str:
    return f"{name}{_MARK}{tenant}" if tenant else name


def owned(filed: str) -> tuple[str, str]:
    """An id in the bank as its plain id and its tenant."""
    name, mark, tenant = filed.rpartition(_MARK)
    return (name, tenant) if mark else (filed, "")


def filed_skills(item: Item) -> tuple[str, ...]:
    """Its skills in the bank, or else its owner's general skill."""
    return item.skills or (filed_as_own(GENERAL, owned(item.id)[1]),)


def is_guest(item: Item) -> bool:
    """Whether a tenant gave its parameters, on a shared skill.

    They score that tenant's answers, but say nothing of the skill or of its scale.
    """
    if item.answers is not None or not owned(item.id)[1]:
        return False
    return not all(owned(skill)[1] for skill in item.skills)


def seen_by(tenant: str, skills: Iterable[str]) -> tuple[str, ...]:
    """An item's skills in the bank, by their plain ids and without other tenants' own."""
    return tuple(dict.fromkeys(name for name, owner in map(owned, skills) if owner in ("", tenant)))


class Sharing(NamedTuple):
    items: frozenset[str] = frozenset()
    skills: frozenset[str] = frozenset()
    kept: Mapping[str, Container[str]] = {}
    """By item: the tenants that listed it before the operator did, and so keep their own."""

    def item(self, item: str, tenant: str) -> str:
        """The id under which the bank files a tenant's item."""
        is_shared = item in self.items and tenant not in self.kept.get(item, ())
        return item if is_shared else filed_as_own(item, tenant)

    def skill(self, skill: str, tenant: str) -> str:
        return skill if skill in self.skills else filed_as_own(skill, tenant)

    def filed(self, label: Label) -> Label:
        """The label in the bank's ids."""
        item, skills, family, tenant = label
        if not tenant:
            return label
        return Label(
            self.item(item, tenant),
            tuple([self.skill(skill, tenant) for skill in skills]),
            family and self.item(family, tenant),
        )

    def is_common(self, label: Label) -> bool:
        """Whether it means the same in every tenant."""
        ids = label.item, label.in_bank
        is_listed = self.items.issuperset(ids) and self.kept.keys().isdisjoint(ids)
        return is_listed and self.skills.issuperset(label.skills)


class BankViews:
    """What each tenant sees of a bank: the shared part and its own, under plain ids."""

    def __init__(self, bank: Bank, sharing: Sharing, earlier: "BankViews | None" = None) -> None:
        self._bank, self._sharing = bank, sharing
        self._tables: dict[int, dict[str, dict[str, Any]]] = {}
        if earlier and (added := bank.items_after(earlier._bank)) is not None:
            self.has_tenants: bool = earlier.has_tenants or _names_a_tenant(added)
            """Whether any of the bank is a tenant's own."""
        else:
            self.has_tenants = _names_a_tenant(bank.items)

    @cached_property
    def _items(self) -> dict[str, dict[str, Item]]:
        return _by_owner({item.id: item for item in self._bank.items})

    @cached_property
    def outdated(self) -> int:
        """How many items are filed as a tenant's own, or on its own skill, that is now shared."""
        sharing = self._sharing
        return sum(
            (bool(tenant) and sharing.item(name, tenant) != item.id)
            or any(owner and skill in sharing.skills for skill, owner in map(owned, item.skills))
            for tenant, items in self._items.items()
            for name, item in items.items()
        )

    def of(self, tenant: str) -> Bank:
        if not (tenant or self.has_tenants):
            return self._bank
        sharing = self._sharing

        def visible(table: dict[str, Any]) -> dict[str, Any]:
            owners = self._tables.get(id(table)) or _by_owner(table)
            self._tables[id(table)] = owners
            shared = {
                name: value
                for name, value in owners[""].items()
                if name in sharing.skills or sharing.item(name, tenant) == name
            }
            return shared | owners.get(tenant, {})

        items = {
            name: item
            for owner in ("", tenant)
            for name, item in self._items.get(owner, {}).items()
            if sharing.item(name, tenant) == item.id
        }
        bank = _with_tables(self._bank, visible)
        fit = _own_fit(bank.fit, items.values()) if tenant and bank.fit else bank.fit
        plain = tuple([_plain(item, tenant) for item in items.values()])
        return replace(bank, items=plain, fit=fit)


def _names_a_tenant(items: Sequence[Item]) -> bool:
    skills = chain.from_iterable({*map(attrgetter("skills"), items)})
    return _MARK in " ".join(chain(map(attrgetter("id"), items), skills))


def _own_fit(fit: Fit, items: Iterable[Item]) -> Fit:
    """The fit's totals would tell a tenant how much the others have sent."""
    answers = [item.answers or 0 for item in items]
    learners = max(answers, default=0)
    return replace(fit, log_likelihood=0.0, learners=learners, responses=sum(answers))


def _plain(item: Item, tenant: str) -> Item:
    if _MARK not in "".join((item.id, *item.skills)):
        return item
    return replace(item, id=owned(item.id)[0], skills=seen_by(tenant, item.skills))


def _by_owner(table: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    owners: dict[str, dict[str, Any]] = {"": {}}
    for filed, value in table.items():
        name, owner = owned(filed)
        owners.setdefault(owner, {})[name] = value
    return owners


def _with_tables(part: S, change: Callable[[dict[str, Any]], dict[str, Any]]) -> S:
    """A bank, or a part of one, with each table by item or skill changed."""
    changed: dict[str, Any] = {}
    for name in part.__struct_fields__:
        value = getattr(part, name)
        if isinstance(value, dict) and name not in _NOT_IDS:
            changed[name] = change(value)
        elif isinstance(value, Struct):
            changed[name] = _with_tables(value, change)
    return replace(part, **changed)


def without(bank: Bank, tenant: str) -> Bank:
    """The bank with nothing of one tenant's own."""

    def is_kept(filed: str) -> bool:
        return owned(filed)[1] != tenant

    items = [
        replace(item, skills=tuple(filter(is_kept, item.skills)))
        for item in bank.items
        if is_kept(item.id)
    ]
    rest = _with_tables(bank, lambda table: {k: v for k, v in table.items() if is_kept(k)})
    return replace(rest, items=tuple(items))
