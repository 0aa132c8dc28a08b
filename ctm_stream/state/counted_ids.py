"""Tells which ids a learner's history already has, nearly always without reading it.

A table keeps the low 32 bits of each id's key. Only where those match is the history read, which
has the whole key. That is needed anyway for a repeat, to compare it with the answer that counted.
"""

import numpy as np

from ctm_stream.model.filter.layout import number_pairs
from ctm_stream.numerics.arrays import Ints
from ctm_stream.state import history
from ctm_stream.state.hash_pages import IDS, Slots
from ctm_stream.state.heads import Heads, take
from ctm_stream.state.layout import ANSWER
from ctm_stream.state.transaction import Transaction

_LATEST = 64
"""Most repeats are retries, so they are first looked for among so many answers."""


class CountedIds:
    """Some ids' keys, each looked up for its owner."""

    def __init__(self, transaction: Transaction, heads: Heads, owner: Ints, ids: Ints) -> None:
        self._heads, self._owner = heads, owner
        self._slots = Slots(transaction, IDS, heads, owner, ids)
        self.counted = np.zeros(len(ids), np.bool_)
        self.answers = np.zeros(0, ANSWER)
        """The answer that counted, for each row that is `counted`."""
        # Zero marks a free slot, so the table cannot speak for such a key.
        rows = np.flatnonzero(self._slots.stored | (ids.astype(np.uint32) == 0))
        if not len(rows):
            return
        slots = np.unique(owner[rows])
        for starts in np.maximum(heads.rows["count"][slots].astype(np.int64) - _LATEST, 0), 0:
            stored = history.read(transaction, heads, slots, starts)
            numbers, firsts = number_pairs(
                np.concatenate([stored.learner, owner[rows]]),
                np.concatenate([stored.answers["id"], ids[rows]]).view(np.int64),
            )
            places = firsts[numbers[len(stored.learner) :]]
            if (found := places < len(stored.learner)).all():
                break
        self.counted[rows], self.answers = found, take(stored.answers, places[found])

    def add(self, rows: Ints) -> None:
        """Enters the ids of answers that are about to join their histories."""
        more = np.bincount(self._owner[rows], minlength=len(self._heads.names))
        self._slots.save(self._heads.rows["count"] + more, rows)
