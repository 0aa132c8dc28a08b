"""Reads of all partitions at once, so that each step of a query is one round trip."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ctm_stream.state import keys, lists
from ctm_stream.state.transaction import Transaction
from ctm_stream.worker.sharing import ReadMany, SharedTransaction


class Listed(NamedTuple):
    entries: dict[str, int]
    """Each distinct entry, with a partition that has it."""
    sampled: bool


class Together:
    def __init__(self, read_many: ReadMany, partitions: range) -> None:
        self._read_many = read_many
        self._transactions = {p: Transaction(partial(self._read, p)) for p in partitions}

    def _read(self, partition: int, wanted: Sequence[bytes]) -> list[bytes | None]:
        return self._read_many({partition: wanted})[partition]

    def _read_ahead(self, wanted: Mapping[int, Sequence[bytes]]) -> None:
        for partition, values in (self._read_many(wanted) if wanted else {}).items():
            self._transactions[partition].remember(wanted[partition], values)

    def listed(self, names: Sequence[bytes], most_pages: float = math.inf) -> Listed:
        """These lists of every partition. A sample of pages is spread from oldest to newest."""
        self._read_ahead(dict.fromkeys(self._transactions, (*map(keys.list_length, names),)))
        pages = sorted(
            (start / length, partition, keys.list_page(start // lists.PAGE, name))
            for partition, transaction in self._transactions.items()
            for name, length in zip(names, lists.lengths(transaction, names), strict=True)
            for start in range(0, length, lists.PAGE)
        )
        count, wanted = int(min(len(pages), most_pages)), dict[int, list[bytes]]()
        for _, partition, key in (pages[at * len(pages) // count] for at in range(count)):
            wanted.setdefault(partition, []).append(key)
        self._read_ahead(wanted)
        entries: dict[str, int] = {}
        for partition, own in wanted.items():
            for page in self._transactions[partition].load(own, list[str | None], list):
                entries |= dict.fromkeys(filter(None, page), partition)
        return Listed(entries, count < len(pages))

    def of_learners(self, partition_of: Mapping[bytes, int]) -> Transaction:
        """Has the records of these learners, wherever they are."""
        return SharedTransaction(self._transactions, partition_of, self._read_many)
