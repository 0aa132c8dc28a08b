"""A learner's head: the one record that every answer reads, which leads to all the others."""

from typing import NamedTuple, Self

import numpy as np

from ctm_stream.numerics.arrays import Ints, Records
from ctm_stream.state import erasures, keys
from ctm_stream.state.layout import HEAD, SHAPE, head_packing
from ctm_stream.state.migrations import upgraded_head
from ctm_stream.state.transaction import Transaction


class Heads(NamedTuple):
    """Some learners' full names, and their heads. A learner's place in both is their slot."""

    names: list[bytes]
    rows: Records

    @classmethod
    def load(cls, transaction: Transaction, names: list[bytes]) -> Self:
        """For reading. A learner who has no head gets zeros."""
        stored = transaction.get_many(keys.heads(names))
        rows = head_packing().unpack(stored).view(HEAD).ravel()
        for slot in np.flatnonzero(rows["shape"] != SHAPE).tolist():
            if (value := stored[slot]) is not None:
                rows[slot : slot + 1] = upgraded_head(value)
        return cls(names, rows)

    @classmethod
    def open(cls, transaction: Transaction, names: list[bytes]) -> Self:
        """For writing. A learner who has no head gets a new one, which recalls any erasure."""
        heads = cls.load(transaction, names)
        new = np.flatnonzero(heads.rows["shape"] == 0)
        if len(new):
            marks = erasures.load(transaction, heads.names_at(new))
            heads.rows["erased"][new] = [mark.until for mark in marks]
            heads.rows["latest"][new], heads.rows["shape"][new] = -np.inf, SHAPE
        return heads

    def save(self, transaction: Transaction) -> None:
        """Leaves out learners of whom nothing has counted, so that they leave no trace."""
        names, rows = self
        slots = np.flatnonzero(rows["listed"] | rows["corrected"])
        if len(slots) < len(names):
            names, rows = self.some(slots)
        transaction.put_many(keys.heads(names), head_packing().pack(rows))

    def some(self, slots: Ints) -> "Heads":
        """A copy of these learners' heads."""
        return Heads(self.names_at(slots), take(self.rows, slots))

    def names_at(self, slots: Ints) -> list[bytes]:
        return [self.names[slot] for slot in slots.tolist()]


def take(records: Records, rows: Ints) -> Records:
    """`records[rows]`, copied as bytes, which is many times quicker than field by field."""
    return records.view(f"V{records.dtype.itemsize}")[rows].view(records.dtype)
