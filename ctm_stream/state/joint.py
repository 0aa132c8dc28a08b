"""Several partitions as one transaction, so that small batches share a step and its reads."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TypeAlias

from ctm_stream.numerics.arrays import Ints
from ctm_stream.state.keys import learner_of
from ctm_stream.state.transaction import Transaction, over

ReadMany: TypeAlias = Callable[[Mapping[int, Sequence[bytes]]], Mapping[int, list[bytes | None]]]

_MARK = b"\xff"
"""In no key, since UTF-8 never has it."""


class _Places(dict[bytes, tuple[int, bytes]]):
    """Each key's partition, and what it is called there."""

    def __init__(self, partitions: Mapping[bytes, int]) -> None:
        self._partitions = partitions

    def __missing__(self, key: bytes) -> tuple[int, bytes]:
        plain, marked, partition = key.partition(_MARK)
        self[key] = place = int(partition) if marked else self._partitions[learner_of(key)], plain
        return place

    def read(self, read: ReadMany, keys: Sequence[bytes]) -> list[bytes | None]:
        places = [self[key] for key in keys]
        wanted: dict[int, list[bytes]] = {}
        for partition, key in places:
            wanted.setdefault(partition, []).append(key)
        stored = {partition: iter(values) for partition, values in read(wanted).items()}
        return [next(stored[partition]) for partition, _ in places]


class JointTransaction(Transaction):
    """A learner's key leads to their partition. Any other needs one of `marks` on its end."""

    def __init__(
        self,
        transactions: Mapping[int, Transaction],
        partitions: Mapping[bytes, int],
        read: ReadMany,
    ) -> None:
        self._transactions, self._partitions, self._places = (
            transactions,
            partitions,
            _Places(partitions),
        )
        super().__init__(partial(self._places.read, read))

    def of(self, learner: bytes) -> Transaction:
        return self._transactions[self._partitions[learner]]

    def marks(self, learners: Sequence[bytes]) -> list[bytes]:
        return [b"%b%d" % (_MARK, self._partitions[learner]) for learner in learners]

    def parts(
        self, learners: Sequence[bytes], whose: Ints
    ) -> list[tuple[Transaction, list[int] | slice]]:
        rows: dict[int, list[int]] = {}
        for row, slot in enumerate(whose.tolist()):
            rows.setdefault(self._partitions[learners[slot]], []).append(row)
        return [(self._transactions[partition], own) for partition, own in rows.items()]

    def get_many(self, keys: Sequence[bytes]) -> list[bytes | None]:
        written = {}
        for key in keys:
            partition, plain = self._places[key]
            if plain in (writes := self._transactions[partition].writes):
                written[key] = writes[plain]
        return over(written, self._read, keys)

    def put_many(self, keys: Iterable[bytes], values: Iterable[bytes | None]) -> None:
        for key, value in zip(keys, values, strict=True):
            partition, plain = self._places[key]
            self._transactions[partition].writes[plain] = value
