"""Several partitions' drafts as one, so that their small batches share a step and its reads."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TypeAlias

from ctm_stream.model.arrays import Ints
from ctm_stream.pipeline.state.draft import Draft, over
from ctm_stream.pipeline.state.keys import learner_of

ReadMany: TypeAlias = Callable[[Mapping[int, Sequence[bytes]]], Mapping[int, list[bytes | None]]]

_MARK = b"\xff"
"""In no key, since UTF-8 never has it."""


class _Places(dict[bytes, tuple[int, bytes]]):
    """Each key's partition, and what it is called there."""

    def __init__(self, homes: Mapping[bytes, int]) -> None:
        self._homes = homes

    def __missing__(self, key: bytes) -> tuple[int, bytes]:
        plain, marked, home = key.partition(_MARK)
        self[key] = place = int(home) if marked else self._homes[learner_of(key)], plain
        return place

    def read(self, read: ReadMany, keys: Sequence[bytes]) -> list[bytes | None]:
        places = [self[key] for key in keys]
        wanted: dict[int, list[bytes]] = {}
        for home, key in places:
            wanted.setdefault(home, []).append(key)
        stored = {home: iter(values) for home, values in read(wanted).items()}
        return [next(stored[home]) for home, _ in places]


class JointDraft(Draft):
    """A learner's key leads to their partition. Any other needs one of `marks` on its end."""

    def __init__(
        self, drafts: Mapping[int, Draft], homes: Mapping[bytes, int], read: ReadMany
    ) -> None:
        self._drafts, self._homes, self._places = drafts, homes, _Places(homes)
        super().__init__(partial(self._places.read, read))

    def of(self, learner: bytes) -> Draft:
        return self._drafts[self._homes[learner]]

    def marks(self, learners: Sequence[bytes]) -> list[bytes]:
        return [b"%b%d" % (_MARK, self._homes[learner]) for learner in learners]

    def parts(
        self, learners: Sequence[bytes], whose: Ints
    ) -> list[tuple[Draft, list[int] | slice]]:
        rows: dict[int, list[int]] = {}
        for row, slot in enumerate(whose.tolist()):
            rows.setdefault(self._homes[learners[slot]], []).append(row)
        return [(self._drafts[home], own) for home, own in rows.items()]

    def get_many(self, keys: Sequence[bytes]) -> list[bytes | None]:
        written = {}
        for key in keys:
            home, plain = self._places[key]
            if plain in (writes := self._drafts[home].writes):
                written[key] = writes[plain]
        return over(written, self._read, keys)

    def put_many(self, keys: Iterable[bytes], values: Iterable[bytes | None]) -> None:
        for key, value in zip(keys, values, strict=True):
            home, plain = self._places[key]
            self._drafts[home].writes[plain] = value
