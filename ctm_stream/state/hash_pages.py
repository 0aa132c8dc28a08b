"""Per-learner hash tables, split into pages so that a look-up reads one small record.

A table of level L has 2^L pages. A slot is a non-zero 64-bit key and a fixed payload.
"""

from typing import NamedTuple

import numpy as np

from ctm_stream.model.filter.layout import number_pairs
from ctm_stream.model.filter.state import MEMORY
from ctm_stream.numerics.arrays import Bools, Ints, Records
from ctm_stream.numerics.jit import compiled
from ctm_stream.state import keys
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction, to_array, to_values


class Table(NamedTuple):
    prefix: bytes
    level: str
    """The field of the head that holds its level."""
    words: int
    """32-bit words in a slot, the key's two included."""
    load: int
    """The mean number of slots on a page above which the table doubles."""

    def page_keys(self, heads: Heads, slot: int) -> list[bytes]:
        count = 1 << int(heads.rows[self.level][slot])
        return [keys.page(self.prefix, number, heads.names[slot]) for number in range(count)]


IDS = Table(keys.IDS, "id_level", 2, 64)
"""The ids of the responses that have counted."""
ITEMS = Table(keys.ITEMS, "item_level", 2 + MEMORY.itemsize // 4, 48)
"""The model's memory of each item."""


@compiled(brief=True)
def _lay_out(owner: Ints, key: Ints, mask: Ints) -> tuple[Ints, Ints, Ints, Ints, int]:
    """Each key's page; each page's owner and index into the page numbers; those numbers; and the
    most distinct keys that one page gets."""
    number = key & mask
    page, first = number_pairs(owner, number)
    which, distinct = number_pairs(number[first], np.zeros_like(first))
    room = np.bincount(page[number_pairs(page, key)[1]]).max()
    return page, owner[first], which, number[first[distinct]], room


@compiled(brief=True)
def _find_or_insert(pages: Ints, page: Ints, key: Ints) -> tuple[Ints, Bools]:
    place = np.empty(len(key), np.int64)
    found = np.empty(len(key), np.bool_)
    for row in range(len(key)):
        slots, low, high, at = pages[page[row]], key[row, 0], key[row, 1], 0
        while (slots[at, 0] | slots[at, 1]) and (slots[at, 0] != low or slots[at, 1] != high):
            at += 1
        found[row] = (slots[at, 0] | slots[at, 1]) != 0
        slots[at, 0], slots[at, 1] = low, high
        place[row] = page[row] * pages.shape[1] + at
    return place, found


def _read(transaction: Transaction, table: Table, page_keys: list[bytes], room: int) -> Ints:
    """Pages as (page, slot, word), each with at least `room` free slots."""
    values = transaction.get_many(page_keys)
    slots = -(-max(map(len, filter(None, values)), default=0) // (4 * table.words)) + room
    pages = to_array(values, np.dtype(f"V{4 * table.words * slots}"))
    return pages.view("<u4").reshape(len(values), slots, table.words)


class Slots:
    """The slots of some keys, made where absent. A repeated key is found the second time."""

    def __init__(
        self, transaction: Transaction, table: Table, heads: Heads, owner: Ints, key: Ints
    ) -> None:
        key = np.maximum(key, 1).astype("<u8")
        mask = (1 << heads.rows[table.level][owner].astype(np.int64)) - 1
        page, page_owner, which, numbers, room = _lay_out(owner, key.view(np.int64), mask)
        prefixes = [keys.page(table.prefix, number) for number in numbers.tolist()]
        self._keys = keys.joined(prefixes, which, heads.names, page_owner)
        self._transaction = transaction
        self._pages = _read(transaction, table, self._keys, room)
        self._slots = self._pages.reshape(-1, table.words)
        self._place, self.found = _find_or_insert(self._pages, page, key.view("<u4").reshape(-1, 2))

    @property
    def stored(self) -> Bools:
        """Whether each key was in the table beforehand, however often it is repeated here."""
        return ~np.isin(self._place, self._place[~self.found])

    @property
    def payload(self) -> Records:
        """A copy, as (key, word)."""
        return np.ascontiguousarray(self._slots[self._place, 2:])

    def save(self, payload: Records | None = None) -> None:
        if payload is not None:
            self._slots[self._place, 2:] = payload.view("<u4").reshape(len(self._place), -1)
        pages = self._pages.reshape(len(self._keys), -1)
        self._transaction.put_many(
            self._keys, to_values(pages.view(f"V{4 * pages.shape[1]}").ravel())
        )


def contents(
    transaction: Transaction, table: Table, heads: Heads, slots: Ints
) -> tuple[Ints, Ints, Records]:
    """Every slot of these learners' tables, as owner, key and payload."""
    page_keys = [key for slot in slots.tolist() for key in table.page_keys(heads, slot)]
    pages = _read(transaction, table, page_keys, 1)
    page, at = np.nonzero(pages[:, :, 0] | pages[:, :, 1])
    owners = np.repeat(slots, 1 << heads.rows[table.level][slots].astype(np.int64))
    used = pages[page, at]
    return owners[page], used[:, :2].copy().view("<u8").ravel(), used[:, 2:].copy()


def make_room(transaction: Transaction, table: Table, heads: Heads, sizes: Ints) -> None:
    """Doubles each learner's table until it suits that many slots."""
    levels = heads.rows[table.level]
    crowded = np.flatnonzero(sizes > table.load << levels.astype(np.int64))
    if not len(crowded):
        return
    owner, key, payload = contents(transaction, table, heads, crowded)
    transaction.delete(
        key for slot in np.unique(owner).tolist() for key in table.page_keys(heads, slot)
    )
    levels[crowded] = np.ceil(np.log2(sizes[crowded] / table.load))
    if len(key):
        Slots(transaction, table, heads, owner, key).save(payload if payload.size else None)
