"""Several partitions as one transaction, so that their small batches share a step and its reads.

This only saves round trips to the store. The step does not know of it, and writes the same
records either way.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

from ctm_stream.messages.ledger import learner_digest
from ctm_stream.messages.tenants import beside
from ctm_stream.state import keys, lists
from ctm_stream.state.transaction import Transaction, read_through

ReadMany: TypeAlias = Callable[[Mapping[int, Sequence[bytes]]], Mapping[int, list[bytes | None]]]


class SharedTransaction(Transaction):
    """Sends each read and write to the transaction of the partition that its key belongs to."""

    def __init__(
        self,
        transactions: Mapping[int, Transaction],
        partition_of: Mapping[bytes, int],
        read_many: ReadMany,
    ) -> None:
        self._transactions = transactions
        self._partition_of = partition_of
        self._read_many = read_many
        self._found: dict[bytes, int] = {}
        super().__init__(self._read_partitions)

    @cached_property
    def _erasures(self) -> dict[bytes, int]:
        pairs = self._partition_of.items()
        return {keys.erased(learner_digest(learner)): partition for learner, partition in pairs}

    def _partition(self, key: bytes) -> int:
        if (partition := self._found.get(key)) is None:
            is_erasure = key.startswith(keys.ERASED)
            partition = (
                self._erasures[key] if is_erasure else self._partition_of[keys.learner_of(key)]
            )
            self._found[key] = partition
        return partition

    def _read_partitions(self, wanted: Sequence[bytes]) -> list[bytes | None]:
        partitions = [*map(self._partition, wanted)]
        by_partition: dict[int, list[bytes]] = {}
        for key, partition in zip(wanted, partitions, strict=True):
            by_partition.setdefault(partition, []).append(key)
        stored = {p: iter(values) for p, values in self._read_many(by_partition).items()}
        return [next(stored[partition]) for partition in partitions]

    def get_many(self, wanted: Sequence[bytes]) -> list[bytes | None]:
        if wanted and wanted[0].startswith(keys.LABEL):
            # A label's key is a hash of its content, so any partition's copy will do.
            copies = [each.get_many(wanted) for each in self._transactions.values()]
            return [next(filter(None, values), None) for values in zip(*copies, strict=True)]
        written = {}
        for key in wanted:
            if key in (writes := self._transactions[self._partition(key)].writes):
                written[key] = writes[key]
        return read_through(written, self._read, wanted)

    def put_many(self, wanted: Iterable[bytes], values: Iterable[bytes | None]) -> None:
        for key, value in zip(wanted, values, strict=True):
            self._transactions[self._partition(key)].writes[key] = value

    def read_ahead_for(self, newcomers: Iterable[bytes]) -> None:
        """Reads the ends of the lists that new learners will join, for all partitions at once."""
        joining: dict[int, dict[bytes, None]] = {}
        for name in newcomers:
            joining.setdefault(self._partition_of[name], {})[beside(name, keys.LEARNERS)] = None
        if len(joining) < 2:
            return
        self._remember({p: [*map(keys.list_length, names)] for p, names in joining.items()})
        self._remember({p: lists.last_pages(self._transactions[p], [*joining[p]]) for p in joining})

    def _remember(self, wanted: Mapping[int, Sequence[bytes]]) -> None:
        for partition, values in self._read_many(wanted).items():
            self._transactions[partition].remember(wanted[partition], values)
