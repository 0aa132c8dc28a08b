"""A snapshot, compiled for scoring."""

from collections.abc import Iterable

from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.model.filter.layout import skills_of
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import Label
from ctm_stream.state.labels import label_key

FIRST_SNAPSHOT = 1
"""What a partition scores with until it meets a marker."""
_REMEMBERED = 200_000


class Scoring:
    def __init__(self, snapshot: Snapshot, number: int = FIRST_SNAPSHOT) -> None:
        self.snapshot = snapshot
        self.number = number
        self.model = Model(snapshot.bank, snapshot.rules)
        self._catalogue = {item: listing.skills for item, listing in snapshot.catalogue.items()}
        self._resolved: dict[tuple[str, tuple[str, ...]], tuple[Label, int]] = {}

    def resolve(self, sent: Iterable[tuple[str, tuple[str, ...]]]) -> tuple[list[Label], list[int]]:
        """Items with the skills that they are scored on, and those labels' keys."""
        if len(self._resolved) > _REMEMBERED:
            self._resolved = {}
        known = self._resolved.get
        pairs = [known(label) or self._resolve(Label(*label)) for label in sent]
        return [pair[0] for pair in pairs], [pair[1] for pair in pairs]

    def _resolve(self, sent: Label) -> tuple[Label, int]:
        label = Label(sent.item, skills_of(sent, self._catalogue, self.model))
        self._resolved[sent] = pair = label, label_key(label)
        return pair
