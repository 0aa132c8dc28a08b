"""The mean curves of a bank's items: each skill's, and that of an item which the bank lacks.

What a tenant adds to the bank must not move another tenant's mastery. So an item tells about the
unknown items of a skill only if the two have one owner.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ctm_stream.model.bank import REVERSED, Item
from ctm_stream.model.curve import curves, midpoints
from ctm_stream.model.filter.state import CELLS
from ctm_stream.model.responses import GENERAL
from ctm_stream.model.tenants import filed_as_own, filed_skills, is_guest, owned
from ctm_stream.numerics.arrays import Floats

DEFAULT_ITEM = (2.0, 0.5, 0.02, 0.98)
"""α, β, γ and δ of an item when the bank holds none. It is passed with about chance θ."""
POINTS = np.concatenate([[0.0], midpoints(CELLS), [1.0]])
"""Where a curve is worked out: at each cell, and at its two ends, γ and δ."""
_TYPICAL_ITEMS = 2
"""The typical curve counts as this many of a skill's items, in the curve of an unknown one."""


class _Sum(NamedTuple):
    """Of some items' curves. They are added in the bank's order, so later items can follow."""

    size: int = 0
    total: Floats = np.zeros(len(POINTS))


def _added(
    sums: Mapping[str, _Sum], members: Mapping[str, list[int]], chance: Floats
) -> dict[str, _Sum]:
    more = dict(sums)
    for name, rows in members.items():
        size, total = sums.get(name, _Sum())
        more[name] = _Sum(size + len(rows), np.vstack([total, chance[rows]]).sum(0))
    return more


def _means(sums: Sequence[_Sum], typical: Floats) -> tuple[Floats, Floats]:
    """Each one's mean curve, or the typical one if it has no items, and its number of items."""
    sizes = np.array([[each.size] for each in sums], float)
    totals = np.array([each.total for each in sums])
    return np.where(sizes, totals / np.maximum(sizes, 1), typical), sizes


class Sums(NamedTuple):
    """All that the skills' rows, and those of unknown items, need of a bank's items.

    Reversed items and guests are in none of the sums.
    """

    by_tenant: Mapping[str, _Sum] = {}
    by_skill: Mapping[str, _Sum] = {}
    of_owner: Mapping[str, _Sum] = {}
    """For each skill, of those items that belong to the skill's owner."""
    waiting: frozenset[str] = frozenset()
    """The skills that have items, but none in `of_owner`."""

    def plus(self, items: Sequence[Item], chance: Floats) -> "Sums":
        by_tenant, by_skill, of_owner = (defaultdict[str, list[int]](list) for _ in range(3))
        named, tenants = {*self.waiting}, [owned(item.id)[1] for item in items]
        for row, item in enumerate(items):
            if REVERSED in item.flags or is_guest(item):
                named.update(filed_skills(item))
            else:
                by_tenant[tenants[row]].append(row)
                for skill in filed_skills(item):
                    by_skill[skill].append(row)
        for skill, rows in by_skill.items():
            owner = owned(skill)[1]
            if own := [row for row in rows if tenants[row] == owner]:
                of_owner[skill] = own
        owners = _added(self.of_owner, of_owner, chance)
        return Sums(
            _added(self.by_tenant, by_tenant, chance),
            _added(self.by_skill, by_skill, chance),
            owners,
            frozenset(named.union(by_skill).difference(owners)),
        )

    def ends_a_wait(self, items: Iterable[Item]) -> bool:
        """Whether any of these may be the first in `of_owner` for a skill that has items."""
        return any(
            skill in self.waiting and owned(skill)[1] == owned(item.id)[1]
            for item in items
            for skill in filed_skills(item)
        )

    def mean_curves(self, skills: Sequence[str]) -> tuple[Floats, Floats]:
        """For each skill: the curve behind its expected score, and that of an unknown item.

        A shared skill's expected score is over all tenants' fitted items while the operator has
        none in the bank.
        """
        owners = [owned(skill)[1] for skill in skills]
        by_owner = {owner: self._typical(owner) for owner in {*owners}}
        typical = np.array([by_owner[owner] for owner in owners])
        own, sizes = _means([self.of_owner.get(skill, _Sum()) for skill in skills], typical)
        of_all = _means([self.by_skill.get(skill, _Sum()) for skill in skills], typical)[0]
        unknown = (own * sizes + typical * _TYPICAL_ITEMS) / (sizes + _TYPICAL_ITEMS)
        return np.where(sizes, own, of_all), unknown

    def _typical(self, tenant: str) -> Floats:
        """Of its items and the operator's: those on the general skill, or else all."""
        owners = dict.fromkeys(("", tenant))
        general = [self.of_owner.get(filed_as_own(GENERAL, owner)) for owner in owners]
        sums = [*filter(None, general)] or [*filter(None, map(self.by_tenant.get, owners))]
        if not sums:
            return np.asarray(curves(DEFAULT_ITEM, POINTS)[0])
        sizes, totals = zip(*sums, strict=True)
        return np.asarray(sum(totals) / sum(sizes))
