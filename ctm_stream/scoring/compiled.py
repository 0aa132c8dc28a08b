"""A snapshot, compiled for scoring."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import filterfalse

import numpy as np

from ctm_stream.formats.snapshot import UNLISTED, Listing, Snapshot
from ctm_stream.model.filter.layout import skills_of
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.filter.tenant_tables import TenantModel, with_tenants
from ctm_stream.model.responses import Label, Responses
from ctm_stream.model.skill_ids import composed_label
from ctm_stream.model.tenants import BankViews, Sharing
from ctm_stream.numerics.arrays import Ints
from ctm_stream.scoring.rollup import Rollup
from ctm_stream.scoring.stamps import Footing, Stamps
from ctm_stream.state.labels import label_key

FIRST_SNAPSHOT = 1
"""What a partition scores with until it meets a marker."""
_REMEMBERED = 200_000
_VIEWS_KEPT = 256
_Sent = tuple[str, tuple[str, ...], str | None] | Label
"""A `Label`, or a plain tuple of its fields."""


def _modelled(snapshot: Snapshot) -> tuple[object, ...]:
    return snapshot.bank, snapshot.rules, snapshot.curriculum


class Scoring:
    """A snapshot with its model's tables, and the stamp of the states that are computed under it.

    `basis` is the number of the last snapshot that made every learner stale, and `since` the
    time at which that one went live. It scores all tenants together, and `of` gives the same
    numbers for one. It takes over what still holds of an `earlier` one's tables.

    Here each skill gets its `skill_id`, in the snapshot and in every label, whether sent or stored.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        number: int = FIRST_SNAPSHOT,
        basis: int | None = None,
        since: float = 0.0,
        earlier: "Scoring | None" = None,
    ) -> None:
        self.number, self.since = number, since
        snapshot = snapshot.composed(earlier.snapshot if earlier else Snapshot())
        self.sharing: Sharing = (
            snapshot.sharing_after(earlier.snapshot, earlier.sharing)
            if earlier
            else snapshot.sharing()
        )
        rules = {tenant: own.rules for tenant, own in snapshot.tenants.items() if own.rules}
        if earlier and _modelled(earlier.snapshot) == _modelled(snapshot):
            model = earlier.model
        else:
            last = earlier.model if earlier else None
            model = Model(
                snapshot.bank, snapshot.rules, curriculum=snapshot.curriculum, earlier=last
            )
        self._use(snapshot, with_tenants(model, self.sharing, rules), "")
        self._stamps = Stamps(snapshot, basis or number)
        views = earlier.banks if earlier else None
        self.banks: BankViews = BankViews(snapshot.bank, self.sharing, views)
        self._views: dict[str, Scoring] = {}

    def _use(self, snapshot: Snapshot, model: Model, tenant: str) -> None:
        self.snapshot, self.model, self._tenant = snapshot, model, tenant
        self._footings: dict[Label, int] = {}
        self._resolved: dict[_Sent, tuple[Label, int]] = {}
        self._relabelled: dict[int, Label] = {}
        self._common: dict[_Sent, bool] = {}

    def of(self, tenant: str) -> "Scoring":
        """The snapshot as one tenant has it, in that tenant's plain ids."""
        if (view := self.cached_view(tenant)) is None:
            own = self.snapshot.of(tenant, self.banks.of(tenant), self.sharing)
            model = TenantModel(self.model, tenant, own.bank, own.rules)
            view = _View(self, own, model, tenant)
            self._views = dict([*self._views.items(), (tenant, view)][-_VIEWS_KEPT:])
        return view

    def cached_view(self, tenant: str) -> "Scoring | None":
        """What `of` gives, if it has nothing to work out."""
        return self._views.get(tenant) if tenant or self.banks.has_tenants else self

    def stamp_of(self, tenant: str) -> int:
        """It changes whenever any of the tenant's learners may have become stale."""
        return int(self._stamps.of(self._tenant or tenant)[Footing.UNLISTED])

    def stamps(self, names: Sequence[bytes], footings: Ints) -> Ints:
        """The stamp that each of these learners should have."""
        return self._stamps.due(names, footings, self._tenant)

    def footings(self, labels: Sequence[Label]) -> Ints:
        if len(self._footings) > _REMEMBERED:
            self._footings = {}
        known = self._footings
        for label in filterfalse(known.__contains__, labels):
            listed = Footing.OWN if label.tenant else Footing.SHARED
            is_listed = self._listing(label.item, label.tenant).skills
            known[label] = listed if is_listed else Footing.UNLISTED
        return np.fromiter(map(known.__getitem__, labels), np.int64, len(labels))

    @cached_property
    def roll_up(self) -> Rollup:
        return Rollup(self.snapshot.curriculum, self.model)

    def resolve(self, sent: Iterable[_Sent]) -> tuple[list[Label], list[int]]:
        """Items with the skills that they are scored on, and those labels' keys."""
        if len(self._resolved) > _REMEMBERED:
            self._resolved = {}
        known = self._resolved.get
        pairs = [known(label) or self._resolve(label) for label in sent]
        return [pair[0] for pair in pairs], [pair[1] for pair in pairs]

    def _resolve(self, sent: _Sent) -> tuple[Label, int]:
        label = self._identified(Label(*sent))
        catalogue = {i: self._listing(i, label.tenant).skills for i in (label.item, label.in_bank)}
        label = label._replace(skills=skills_of(label, catalogue, self.model))
        self._resolved[sent] = pair = label, label_key(label)
        return pair

    def _listing(self, item: str, tenant: str) -> Listing:
        own = self.snapshot.tenants.get(tenant)
        return (own and own.listing(item)) or self.snapshot.listing(item) or UNLISTED

    def _identified(self, label: Label) -> Label:
        """With its skills' ids, and in the catalogue's family."""
        family = self._listing(label.item, label.tenant).family or label.family
        return composed_label(label)._replace(family=family)

    def are_common(self, sent: Sequence[_Sent]) -> list[bool]:
        """For each label, whether it means the same in every tenant."""
        if len(self._common) > _REMEMBERED:
            self._common = {}
        known = self._common
        if new := [label for label in sent if label not in known]:
            known.update(zip(new, map(self.sharing.is_common, self.resolve(new)[0]), strict=True))
        return [*map(known.__getitem__, sent)]

    def as_filed(self, responses: Responses) -> Responses:
        """For calibration: in the catalogue's families, and under the bank's ids."""
        labels = [self.sharing.filed(self._identified(label)) for label in responses.labels]
        return replace(responses, labels=labels)

    def relabel(
        self, label_keys: list[int], load: Callable[[list[int]], list[Label]]
    ) -> list[Label]:
        """Stored labels as this snapshot resolves them. `load` gets the keys not met before."""
        if len(self._relabelled) > _REMEMBERED:
            self._relabelled = {}
        known = self._relabelled
        if new := [key for key in label_keys if key not in known]:
            known.update(zip(new, self.resolve(load(new))[0], strict=True))
        return [known[key] for key in label_keys]


class _View(Scoring):
    def __init__(self, whole: Scoring, snapshot: Snapshot, model: Model, tenant: str) -> None:
        self.number, self.since, self.sharing = whole.number, whole.since, whole.sharing
        self._stamps = whole._stamps
        self._use(snapshot, model, tenant)
