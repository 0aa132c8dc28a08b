"""A snapshot, compiled for scoring."""

from collections.abc import Callable, Iterable
from functools import cached_property

from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.model.filter.layout import skills_of
from ctm_stream.model.filter.state import FILTER_STATE_VERSION, READOUT_STATE_VERSION
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import Label
from ctm_stream.scoring.rollup import Rollup
from ctm_stream.state.labels import label_key

FIRST_SNAPSHOT = 1
"""What a partition scores with until it meets a marker."""
_REMEMBERED = 200_000
_Sent = tuple[str, tuple[str, ...], str | None]
"""A `Label`, or a plain tuple of its fields."""


class Scoring:
    """A snapshot with its model's tables, and the stamp of the states that are computed under it.

    `basis` is the number of the earliest snapshot since which no result has changed, and `since`
    the time at which that one went live.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        number: int = FIRST_SNAPSHOT,
        basis: int | None = None,
        since: float = 0.0,
    ) -> None:
        self.snapshot = snapshot
        self.number = number
        self.since = since
        self.stamp = (basis or number) << 32 | FILTER_STATE_VERSION << 16 | READOUT_STATE_VERSION
        """A learner whose head has another stamp must be scored again before they are used."""
        self.model = Model(snapshot.bank, snapshot.rules, curriculum=snapshot.curriculum)
        self._catalogue, self._families = snapshot.item_skills(), snapshot.families()
        self._resolved: dict[_Sent, tuple[Label, int]] = {}
        self._relabelled: dict[int, Label] = {}

    @cached_property
    def roll_up(self) -> Rollup:
        return Rollup(self.snapshot.curriculum, self.model)

    def resolve(self, sent: Iterable[_Sent]) -> tuple[list[Label], list[int]]:
        """Items with the skills that they are scored on, and those labels' keys."""
        if len(self._resolved) > _REMEMBERED:
            self._resolved = {}
        known = self._resolved.get
        pairs = [known(label) or self._resolve(Label(*label)) for label in sent]
        return [pair[0] for pair in pairs], [pair[1] for pair in pairs]

    def _resolve(self, sent: Label) -> tuple[Label, int]:
        label = sent._replace(family=self._families.get(sent.item, sent.family))
        label = label._replace(skills=skills_of(label, self._catalogue, self.model))
        self._resolved[sent] = pair = label, label_key(label)
        return pair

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
