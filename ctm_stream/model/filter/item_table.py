"""A model's table of items, whose memory a model with more items can share.

It has the bank's items, then room for more, then the rows of unknown items. Those depend on every
item, so each model puts its own after the last model's. No row that a model reads is ever changed.
"""

from contextlib import suppress

import numpy as np

from ctm_stream.numerics.arrays import Records

_ROOM_FOR_ITEMS, _ROOM_FOR_UNKNOWN = 1 / 16, 1 / 4
"""As shares of the bank's items. The table is copied when either runs out."""


class ItemTable:
    def __init__(self, rows: Records, known: int, room_end: int, unknown: range) -> None:
        self.rows, self.first_unknown = rows[: unknown.stop], unknown.start
        self._known, self._room_end = known, room_end
        self._unclaimed = [rows]
        """Only one later table may write to the room. `pop` gives it away, even among threads."""

    @classmethod
    def of(cls, rows: Records, known: int) -> "ItemTable":
        """With no room. The first `known` of the rows are the bank's."""
        return cls(rows, known, known, range(known, len(rows)))

    def followed_by(self, more: "ItemTable") -> "ItemTable":
        """This table's items and then those of `more`, with the unknown items of `more`."""
        known, unknown = self._known + more._known, more.rows[more.first_unknown :]
        rows, room_end, start = self.rows, self._room_end, len(self.rows)
        with suppress(IndexError):
            rows = self._unclaimed.pop()
        if known > room_end or start + len(unknown) > len(rows):
            start = room_end = known + int(known * _ROOM_FOR_ITEMS)
            rows = np.zeros(start + len(unknown) + int(known * _ROOM_FOR_UNKNOWN), rows.dtype)
            _copy(self.rows[: self._known], rows, 0)
        _copy(more.rows[: more._known], rows, self._known)
        _copy(unknown, rows, start)
        return ItemTable(rows, known, room_end, range(start, start + len(unknown)))


def _copy(source: Records, target: Records, start: int) -> None:
    """As bytes, which is many times quicker than field by field."""
    target[start : start + len(source)].view(np.uint8)[:] = source.view(np.uint8)
