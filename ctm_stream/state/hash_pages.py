"""Per-learner hash tables, split into pages so that a look-up reads one small record.

A slot is a non-zero 64-bit key and a fixed payload or, if it has only one word, the key's low half.
The slots that were written last are in the learner's head, and move to the pages together when
there is no room for another, so most answers write no page. A table of level L has 2^(L−1) pages,
and one of level 0 has none.
"""

from typing import NamedTuple

import numpy as np

from ctm_stream.model.filter.layout import number_pairs
from ctm_stream.numerics.arrays import Ints, Records
from ctm_stream.numerics.jit import compiled
from ctm_stream.state import keys
from ctm_stream.state.heads import Heads
from ctm_stream.state.layout import HEAD, RECENT
from ctm_stream.state.transaction import Transaction, read_through, to_array, to_values


class Table(NamedTuple):
    prefix: bytes
    level: str
    recent: str
    """The fields of the head that hold its level and its latest slots."""
    load: int
    """The mean number of slots on a page above which the table doubles."""

    @property
    def words(self) -> int:
        """32-bit words in a slot, the key's included."""
        return HEAD[self.recent].itemsize // (4 * RECENT)

    def page_counts(self, heads: Heads, slots: Ints | int) -> Ints:
        counts: Ints = 1 << heads.rows[self.level][slots].astype(np.int64) >> 1
        return counts

    def page_keys(self, heads: Heads, slot: int) -> list[bytes]:
        numbers = range(self.page_counts(heads, slot))
        return [keys.page(self.prefix, number, heads.names[slot]) for number in numbers]

    def in_heads(self, heads: Heads) -> Ints:
        """A copy of the latest slots, as (learner, slot, word)."""
        return heads.rows[self.recent].copy().view("<u4").reshape(-1, RECENT, self.words)


IDS = Table(keys.IDS, "id_level", "recent_ids", 64)
"""The ids of the responses that have counted: see `counted_ids`."""
ITEMS = Table(keys.ITEMS, "item_level", "recent_items", 48)
"""The model's memory of each item."""


@compiled(brief=True)
def _probe(pages: Ints, page: Ints, slots: Ints, writes: bool) -> Ints:
    """Looks for each slot's key on its page, and copies the slot from there or else to there.

    Returns 0 for each that is not found, or for which there is no room.
    """
    done, last = np.zeros(len(slots), np.uint8), min(slots.shape[1], 2) - 1
    for row in range(len(slots)):
        number, low, high, place = page[row], slots[row, 0], slots[row, last], -1
        for at in range(pages.shape[1]):
            if pages[number, at, 0] == low and pages[number, at, last] == high:
                place = at
                break
            if writes and place < 0 and pages[number, at, 0] | pages[number, at, last] == 0:
                place = at
        done[row] = place >= 0
        for word in range(slots.shape[1] * done[row]):
            if writes:
                pages[number, place, word] = slots[row, word]
            else:
                slots[row, word] = pages[number, place, word]
    return done


def _as_pages(table: Table, values: list[bytes | None], room: int) -> Ints:
    """As (page, slot, word), each with at least `room` free slots."""
    slots = -(-max(map(len, filter(None, values)), default=0) // (4 * table.words)) + room
    pages = to_array(values, np.dtype(f"V{4 * table.words * slots}"))
    return pages.view("<u4").reshape(len(values), slots, table.words)


def _used(pages: Ints, owners: Ints) -> tuple[Ints, Ints]:
    """The owner and the words of each slot that has a key. `owners` has one for each page."""
    page, at = np.nonzero(pages[:, :, 0] | pages[:, :, :2][:, :, -1])
    return owners[page], pages[page, at]


def _joined(*parts: tuple[Ints, Ints]) -> tuple[Ints, Ints]:
    return np.concatenate([each[0] for each in parts]), np.concatenate([each[1] for each in parts])


def _paged(transaction: Transaction, table: Table, heads: Heads, whose: Ints) -> tuple[Ints, Ints]:
    page_keys = [key for slot in whose.tolist() for key in table.page_keys(heads, slot)]
    pages = _as_pages(table, transaction.get_many(page_keys), 1)
    return _used(pages, whose.repeat(table.page_counts(heads, whose)))


class Slots:
    """The slots of some keys, each in its owner's table. An absent one has a payload of zeros."""

    def __init__(
        self, transaction: Transaction, table: Table, heads: Heads, owner: Ints, key: Ints
    ) -> None:
        self._transaction, self._table, self._heads = transaction, table, heads
        self._owner, self._recent = owner, table.in_heads(heads)
        self._slots = np.zeros((len(key), table.words), "<u4")
        halves = np.maximum(key, 1).astype("<u8").view("<u4").reshape(-1, 2)
        self._slots[:, :2] = halves[:, : table.words]
        self._read: dict[bytes, bytes | None] = {}
        self.stored = _probe(self._recent, owner, self._slots, False).view(np.bool_)
        """Whether each key is in the table."""
        if len(rest := np.flatnonzero(~self.stored & (heads.rows[table.level][owner] > 0))):
            slots = self._slots[rest]
            page, page_keys = self._pages_of(owner[rest], slots)
            values = transaction.get_many(page_keys)
            self._read.update(zip(page_keys, values, strict=True))
            self.stored[rest] = _probe(_as_pages(table, values, 1), page, slots, False)
            self._slots[rest] = slots

    @property
    def payload(self) -> Records:
        """A copy, as (key, word)."""
        return self._slots[:, 2:].copy()

    def save(
        self, sizes: Ints, rows: Ints | slice = slice(None), payload: Records | None = None
    ) -> None:
        """Writes these rows' slots. `sizes` is how many each learner's table then has."""
        owner, slots, recent = self._owner[rows], self._slots[rows], self._recent
        if payload is not None:
            slots[:, 2:] = payload.view("<u4").reshape(len(slots), -1)
        if len(left := np.flatnonzero(_probe(recent, owner, slots, True) == 0)):
            full = np.unique(owner[left])
            moving = _used(recent[full], full), (owner[left], slots[left])
            self._write_pages(*_joined(self._make_room(full, sizes[full]), *moving))
            recent[full] = 0
        field = self._table.recent
        self._heads.rows[field] = recent.reshape(len(recent), -1).view(HEAD[field]).ravel()

    def _pages_of(self, owner: Ints, slots: Ints) -> tuple[Ints, list[bytes]]:
        """Each slot's page, as an index into the keys of the pages."""
        number = slots[:, 0] & self._table.page_counts(self._heads, owner) - 1
        page, first = number_pairs(owner, number)
        numbers, which = np.unique(number[first], return_inverse=True)
        prefixes = [keys.page(self._table.prefix, each) for each in numbers.tolist()]
        return page, keys.joined(prefixes, which, self._heads.names, owner[first])

    def _make_room(self, learners: Ints, sizes: Ints) -> tuple[Ints, Ints]:
        """Doubles each table until it suits its size. Returns the slots that must be put back."""
        table, heads = self._table, self._heads
        counts = table.page_counts(heads, learners)
        is_crowded = sizes > table.load * counts
        old = learners[is_crowded & (counts > 0)]
        taken_out = _paged(self._transaction, table, heads, old)
        self._transaction.delete(
            key for slot in old.tolist() for key in table.page_keys(heads, slot)
        )
        levels = 1 + np.ceil(np.log2(np.maximum(sizes[is_crowded] / table.load, 1)))
        heads.rows[table.level][learners[is_crowded]] = levels
        for slot in learners[is_crowded].tolist():
            self._read.update(dict.fromkeys(table.page_keys(heads, slot)))
        return taken_out

    def _write_pages(self, owner: Ints, slots: Ints) -> None:
        page, page_keys = self._pages_of(owner, slots)
        values = read_through(self._read, self._transaction.get_many, page_keys)
        pages = _as_pages(self._table, values, int(np.bincount(page).max()))
        _probe(pages, page, slots, True)
        flat = pages.reshape(len(pages), -1)
        self._transaction.put_many(page_keys, to_values(flat.view(f"V{flat[0].nbytes}").ravel()))


def contents(
    transaction: Transaction, table: Table, heads: Heads, slots: Ints
) -> tuple[Ints, Ints, Records]:
    """Every slot of these learners' tables, as owner, key and payload."""
    recent = _used(table.in_heads(heads)[slots], slots)
    owner, used = _joined(recent, _paged(transaction, table, heads, slots))
    key = used[:, :2].copy().view("<u8").ravel()
    _, latest = number_pairs(owner, key.view(np.int64))
    return owner[latest], key[latest], used[latest, 2:]


def clear(transaction: Transaction, table: Table, heads: Heads, slots: Ints) -> None:
    transaction.delete(key for slot in slots.tolist() for key in table.page_keys(heads, slot))
    heads.rows[table.level][slots] = 0
    heads.rows[table.recent][slots] = np.zeros(1, HEAD[table.recent])
