"""The items that can measure one skill, with the tables that selection reads."""

from collections.abc import Iterable, Mapping, Sequence, Set
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from ctm_stream.model.bank import REVERSED, Item
from ctm_stream.model.filter.layout import NO_CATALOGUE, Catalogue
from ctm_stream.model.filter.mean_curves import DEFAULT_ITEM
from ctm_stream.model.filter.tables import ANY_SKILL, THETA, Model
from ctm_stream.model.levels import CHANCE, ItemCurves, from_mastery, score_moments
from ctm_stream.model.responses import GENERAL, Label, text_key
from ctm_stream.numerics.arrays import Bools, Floats, Ints
from ctm_stream.psychometrics.information import fisher_information

_ROOM = 500_000
"""Items in the pools that are kept, beyond twice the whole bank. Each takes about 600 bytes."""
_MOST_AREAS = 1000


class Pool:
    """With no skill, its items are taken to measure one trait."""

    def __init__(self, model: Model, skill: str | None, items: Sequence[str]) -> None:
        self.model, self.skill, self.items = model, skill, items
        self.places = {item: place for place, item in enumerate(items)}
        skills = (skill or ANY_SKILL,)
        self.skill_row = model.skill_row(*skills)
        self.rows = np.array([model.item_row(item, skills) for item in items], np.int64)
        self.calibrated: Bools = model.items["calibrated"][self.rows]
        self.uncalibrated = None if self.calibrated.all() else ~self.calibrated
        self._strata: dict[tuple[int, bool], Ints] = {}

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def keys(self) -> Ints:
        return np.array([*map(text_key, self.items)], np.uint64)

    @cached_property
    def right(self) -> Floats:
        """(cells, items): the chance of success, as the filter has it."""
        return np.ascontiguousarray(self.model.items["right"][self.rows].T)

    @cached_property
    def parameters(self) -> Floats:
        """(items, 4): α, β, γ and δ, which are typical ones for an item that the bank lacks."""
        known = self.model.row_items
        rows = [known[r].parameters if r < len(known) else DEFAULT_ITEM for r in self.rows.tolist()]
        return np.reshape(rows, (-1, 4))

    @cached_property
    def information(self) -> Floats:
        """(cells, items)"""
        table = fisher_information(self.parameters, THETA)
        if len(self.graded):
            table[self.graded] = self.graded_information(THETA)
        return np.ascontiguousarray(table.T, np.float32)

    @cached_property
    def graded(self) -> Ints:
        """The places of the items that are graded, or whose partial scores have a dispersion."""
        return np.flatnonzero(~self.model.items["plain"][self.rows])

    @cached_property
    def _graded_curves(self) -> ItemCurves:
        items = [self.model.row_items[row] for row in self.rows[self.graded].tolist()]
        return ItemCurves.of(self.model.bank, items)

    def graded_information(self, mastery: Floats) -> Floats:
        """(graded, points): information about mastery."""
        bank = self.model.bank
        unit = np.ptp(from_mastery(bank, [0, 1]))
        return np.asarray(self._graded_curves.information(from_mastery(bank, mastery)) * unit**2)

    @cached_property
    def graded_square(self) -> Floats:
        """(cells, graded): the mean square of the score."""
        curves = self._graded_curves
        chance = curves.table(from_mastery(self.model.bank, THETA))[CHANCE]
        mean, variance = score_moments(chance, curves.top)
        return np.asarray(mean**2 + variance / curves.weight[:, None]).T

    def strata(self, count: int, blocked: bool) -> Ints:
        """Each calibrated item's stratum of slope, from 0 for the flattest.

        With blocking, each run of `count` items of like difficulty gives one to every stratum.
        """
        if (found := self._strata.get((count, blocked))) is None:
            places = np.flatnonzero(self.calibrated)
            slope, difficulty = self.parameters[places, :2].T
            rank = np.arange(len(places))
            size = count if blocked else max(len(places), 1)
            block = np.argsort(np.argsort(difficulty, kind="stable")) // size
            sizes = np.minimum(size, len(places) - rank // size * size)
            found = np.zeros(len(self), np.int64)
            found[places[np.lexsort((slope, block))]] = (
                (2 * (rank % size) + 1) * count // (2 * sizes)
            )
            self._strata = {(count, blocked): found}
        return found

    def among(self, items: Iterable[str | int]) -> Bools:
        """Which of the pool's items are these. Other names are ignored."""
        mask = np.zeros(len(self), bool)
        mask[[place for item in items if (place := self.places.get(str(item))) is not None]] = True
        return mask


class Pools:
    """Every skill's pool. A miskeyed or retired item is in none.

    An item belongs to the skills that the catalogue gives it or, failing that, to those that the
    bank and responses give it. One that is known by its parameters alone serves any skill that
    the catalogue does not list. A family stands in for its variants.
    """

    def __init__(
        self,
        model: Model,
        catalogue: Catalogue = NO_CATALOGUE,
        retired: Iterable[str] = (),
        families: Mapping[str, str] | None = None,
    ) -> None:
        """`families` are the catalogue's, by variant."""
        self.model, self._family_of = model, families or {}
        self.families, self._barred, self._spare = set[str](), set(retired), set[str]()
        self._catalogue, self._listed, self._named = NO_CATALOGUE, set[str](), set[str]()
        self._members: Mapping[str | None, Set[str]] = {}
        self._is_bare = True
        """Whether none of the bank's items that may be offered has a skill."""
        self._take_in(model.bank.items, catalogue)

    def _take_in(self, in_bank: Sequence[Item], listed: Catalogue) -> None:
        """Adds items of the bank and the catalogue. It changes no set, as a copy may share it."""
        self.families = self.families | {item.id for item in in_bank if item.is_family}
        self._catalogue = {**self._catalogue, **listed}
        self._listed = self._listed.union(*listed.values())
        self._barred = self._barred.union(
            item.id for item in in_bank if REVERSED in item.flags or item.delta <= item.gamma
        )
        self._named = self._named.union(self._listed, *{item.skills for item in in_bank})
        self._built = 0
        self._pools: dict[str | None, Pool] = {}
        self._areas: dict[tuple[str | None, str], tuple[Pool, Set[str], Bools]] = {}

        items = [item for item in in_bank if item.id not in self._barred]
        self._is_bare &= all(set(item.skills) <= {GENERAL} for item in items)
        self._spare = self._spare.union(
            item.id for item in items if self._is_bare or not (item.skills or item.answers)
        )
        labels = [Label(item.id, item.skills) for item in items]
        labels += [Label(item, self.model.item_skills(item)) for item in listed]
        self.add(labels)

    @property
    def members(self) -> Mapping[str | None, Set[str]]:
        """Each skill's own items. Any change makes a new mapping."""
        return self._members

    @property
    def skills(self) -> list[str]:
        return sorted(skill for skill in self._members if skill is not None)

    def add(self, labels: Iterable[Label]) -> None:
        """Takes in items as responses named them. Other threads may go on reading meanwhile."""
        new: dict[str | None, set[str]] = {}
        tagged = set()
        for own, sent, named, _ in labels:
            self._named.update(sent)
            if family := self._family_of.get(own, named):
                self.families.add(family)
            item = family or own
            if own not in self._barred and item not in self._barred:
                listed = self._catalogue.get(own) or self._catalogue.get(item)
                skills = listed or sent or self.model.item_skills(family or "") or (GENERAL,)
                if item in self._spare and skills != (GENERAL,):
                    tagged.add(item)
                for skill in (None, *skills):
                    if item not in self._members.get(skill, ()):
                        new.setdefault(skill, set()).add(item)
        for skill, items in new.items():
            items.update(self._members.get(skill, ()))
        if new:
            self._members, self._spare = {**self._members, **new}, self._spare - tagged
            kept = {} if tagged else self._pools.copy()
            self._pools = {skill: pool for skill, pool in kept.items() if skill not in new}

    def with_listed(self, model: Model, listed: Catalogue, in_bank: Sequence[Item]) -> Self | None:
        """A copy whose catalogue has these items too, for a model whose bank has gained `in_bank`.

        None if an item may have to leave its pools: if one of these is known already, or if they
        bring the bank its first skill.
        """
        known = self._members.get(None, ()), self._catalogue, self._barred, self.families
        if any(item in each for item in listed for each in known):
            return None
        more = copy(self)
        more.model = model
        more._take_in(in_bank, listed)
        return more if more._is_bare == self._is_bare else None

    def of(self, skill: str | None) -> Pool:
        """With no skill, every item."""
        pools = self._pools
        if (pool := pools.get(skill)) is None:
            items = self._members.get(skill, frozenset()) | self._lent(skill)
            self._built += len(items) + 10
            if self._built > _ROOM + 2 * len(self._members.get(None, ())):
                self._built, self._areas = 0, {}
                pools.clear()
            pool = pools[skill] = Pool(self.model, skill, sorted(items))
        return pool

    def area(self, pool: Pool, skill: str) -> Bools:
        """Which of a pool's items belong to this skill as well."""
        members = self._members[skill]
        kept = self._areas.get((pool.skill, skill))
        if kept is None or kept[0] is not pool or kept[1] is not members:
            if len(self._areas) > _MOST_AREAS:
                self._areas.clear()
            kept = self._areas[pool.skill, skill] = pool, members, pool.among(members)
        return kept[2]

    def has(self, skill: str) -> bool:
        return skill in self._members

    def knows(self, skill: str) -> bool:
        """Whether the skill has a pool, or is named by an item that may not be offered."""
        return skill in self._named or len(self.of(skill)) > 0

    def is_borrowed(self, skill: str) -> bool:
        """Whether most of its pool are items with no skill, whose answers may go to `general`."""
        return len(self._lent(skill)) > len(self._members.get(skill, ()))

    def _lent(self, skill: str | None) -> Set[str]:
        return frozenset() if skill in self._listed else self._spare
