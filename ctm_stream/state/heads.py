"""A learner's head: the one record that every answer reads, which leads to all the others."""

from typing import NamedTuple, Self

import numpy as np

from ctm_stream.model.filter.state import LEARNER
from ctm_stream.numerics.arrays import Ints, Records
from ctm_stream.state import keys
from ctm_stream.state.transaction import Transaction, to_array, to_values

ANSWER = np.dtype(
    [
        ("id", "<u8"),  # text_key of the response's id
        ("label", "<u8"),  # its item and the skills that it was scored on
        ("clock", "<f8"),  # its time; if untimed, the learner's latest time when it arrived
        ("offset", "<i8"),  # in ctm.responses, and so its key in the ledger
        ("sitting", "<u4"),
        ("score", "<f4"),
        ("attempt", "u1"),
        ("timed", "?"),
    ]
)
CHUNK = 16
"""Answers in a sealed chunk of history. The newest, fewer than this, are in the head."""

HEAD = np.dtype(
    [
        ("latest", "<f8"),  # the latest time among the answers, or −∞
        ("erased", "<f8"),  # answers timed up to here were erased, or −∞
        ("cohort", "<u8"),  # key of the cohort that the last response to name one named
        ("count", "<u4"),  # answers in the history
        ("items", "<u4"),  # slots in the table of items
        ("id_level", "u1"),
        ("item_level", "u1"),
        ("corrected", "?"),  # whether there is a record of corrections
        ("known", "?"),
        ("model", f"V{LEARNER.itemsize}"),
        ("tail", f"V{ANSWER.itemsize}", (CHUNK,)),
    ]
)


class Heads(NamedTuple):
    """Some learners' ids in UTF-8, and their heads."""

    names: list[bytes]
    rows: Records

    @classmethod
    def load(cls, transaction: Transaction, names: list[bytes]) -> Self:
        return cls(names, to_array(transaction.get_many(keys.heads(names)), HEAD))

    def one(self, slot: int) -> "Heads":
        """A view of one learner."""
        return Heads([self.names[slot]], self.rows[slot : slot + 1])

    def save(self, transaction: Transaction, slots: Ints | None = None) -> None:
        names, rows = self
        if slots is not None and len(slots) < len(names):
            names, rows = [names[slot] for slot in slots.tolist()], take(rows, slots)
        transaction.put_many(keys.heads(names), to_values(rows))


def take(records: Records, rows: Ints) -> Records:
    """`records[rows]`, copied as bytes, which is many times quicker than field by field."""
    return records.view(f"V{records.dtype.itemsize}")[rows].view(records.dtype)
