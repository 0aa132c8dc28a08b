"""Packs fixed-size records into fewer bytes, with no loss.

A record is cut into grids and the plain words between them, and each of those into groups of eight.
Of plain words, a bit says which are not zero, and only those are stored. A grid is smooth, so it is
stored as its first cell and then the changes in its slope, each group in as few bits as it needs.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers

from ctm_stream.model.filter.state import COARSE
from ctm_stream.numerics.arrays import Ints, Records
from ctm_stream.numerics.jit import compiled, inlined

_GROUP, _WIDTH_BITS = 8, 6
_PLAIN, _GRID_32, _GRID_16 = range(3)
_AT_ONCE = 128
"""So many packed records stay in the processor's cache until they are cut apart."""
_WORD = 0xFFFFFFFF
_leading_zeros: Any = numbers.leading_zeros
_trailing_zeros: Any = numbers.trailing_zeros


def _grids(dtype: np.dtype[Any], start: int = 0) -> list[tuple[int, int, int]]:
    """Where each grid begins and ends in a record, in bytes, and its kind."""
    found = []
    for field, at, *_ in (dtype.fields or {}).values():
        found += _grids(field, start + at)
        if field.shape and field.shape[0] % COARSE == 0:
            kind = {4: _GRID_32, 2: _GRID_16}[field.base.itemsize]
            found.append((start + at, start + at + field.itemsize, kind))
    return found


class Packing:
    """How one kind of record is packed. Its first `header` bytes stay as they are.

    The header, the record and the place of each grid are all multiples of four bytes.
    """

    def __init__(self, dtype: np.dtype[Any], header: int = 0) -> None:
        parts, at = [], header
        for start, stop, kind in _grids(dtype):
            parts += [(at, start, _PLAIN), (start, stop, kind)]
            at = stop
        parts.append((at, dtype.itemsize, _PLAIN))
        assert not any(edge % 4 for part in parts for edge in part[:2])
        self._words = dtype.itemsize // 4
        self._parts = np.array([(a // 4, b // 4, kind) for a, b, kind in parts if a < b])

    def pack(self, records: Records) -> list[bytes]:
        words, values = records.view(np.uint32).reshape(-1, self._words), []
        stream = np.empty(2 * words[:_AT_ONCE].size + 1, np.uint32)
        changes = np.empty(_GROUP, np.int64)
        for first in range(0, len(words), _AT_ONCE):
            some = words[first : first + _AT_ONCE]
            edges = np.zeros(len(some) + 1, np.int64)
            _pack(some, some.view(np.uint16), self._parts, changes, stream, edges)
            whole, cuts = stream[: edges[-1]].tobytes(), (4 * edges).tolist()
            values += [whole[start:stop] for start, stop in pairwise(cuts)]
        return values

    def unpack(self, values: Sequence[bytes | None]) -> Ints:
        """A row of words for each. An absent record is zeros, and one of another format is junk."""
        present = [value or b"" for value in values]
        sizes = np.fromiter(map(len, present), np.int64, len(present))
        # However wrong the last record is, its reading ends within these zeros.
        present.append(bytes(16 * self._words))
        stream = np.frombuffer(b"".join(present), np.uint32)
        words = np.zeros((len(values), self._words), np.uint32)
        _unpack(stream, sizes, self._parts, words, words.view(np.uint16))
        return words


@inlined
def _put(stream: Ints, at: int, held: int, number: int | np.int64, width: int) -> tuple[int, int]:
    """Writes at bit `at`. `held` is what the word there has so far. Returns the next of both."""
    held |= int(number) << (at & 31)
    stream[np.uint64(at >> 5)] = held
    return at + width, held >> ((at & 31) + width & 32)


@inlined
def _get(stream: Ints, at: int, width: int) -> int:
    word = np.uint64(at >> 5)
    both = np.int64(stream[word]) | np.int64(stream[word + np.uint64(1)]) << 32
    return both >> (at & 31) & (1 << width) - 1  # type: ignore[return-value]


@inlined
def _put_plain(stream: Ints, at: int, held: int, words: Ints) -> tuple[int, int]:
    for first in range(0, len(words), _GROUP):
        group, used = words[first : first + _GROUP], 0
        for n in range(_GROUP):  # A fixed length lets the compiler unroll the loop.
            used |= (n < len(group) and group[n] != 0) << n
        at, held = _put(stream, at, held, used, _GROUP)
        while used:
            at, held = _put(stream, at, held, np.int64(group[_trailing_zeros(used)]), 32)
            used &= used - 1
    return at, held


@inlined
def _get_plain(stream: Ints, at: int, words: Ints) -> int:
    for first in range(0, len(words), _GROUP):
        group, used, at = words[first : first + _GROUP], _get(stream, at, _GROUP), at + _GROUP
        used &= (1 << len(group)) - 1
        while used:
            group[_trailing_zeros(used)], at = _get(stream, at, 32), at + 32
            used &= used - 1
    return at


@inlined
def _put_grid(stream: Ints, at: int, held: int, cells: Ints, changes: Ints) -> tuple[int, int]:
    last, slope = np.int64(cells[0]), 0
    at, held = _put(stream, at, held, last, 8 * cells.itemsize)
    for first in range(0, len(cells), _GROUP):
        group, bits = cells[first:], 0
        for n in range(_GROUP):
            change = np.int64(np.int32(group[n] - last - slope))
            last, slope = np.int64(group[n]), group[n] - last
            changes[n] = (change << 1 ^ change >> 31) & _WORD  # The sign goes last.
            bits |= changes[n]
        width = 64 - _leading_zeros(bits)
        at, held = _put(stream, at, held, width, _WIDTH_BITS)
        for n in range(_GROUP):
            at, held = _put(stream, at, held, changes[n], width)
    return at, held


@inlined
def _get_grid(stream: Ints, at: int, cells: Ints) -> int:
    last, slope, at = _get(stream, at, 8 * cells.itemsize), 0, at + 8 * cells.itemsize
    for first in range(0, len(cells), _GROUP):
        group, width, at = cells[first:], min(_get(stream, at, _WIDTH_BITS), 32), at + _WIDTH_BITS
        for n in range(_GROUP):
            change, at = _get(stream, at, width), at + width
            slope += change >> 1 ^ -(change & 1)
            group[n] = last = last + slope
    return at


@compiled(brief=True, allocates=False)
def _pack(words: Ints, halves: Ints, parts: Ints, changes: Ints, stream: Ints, edges: Ints) -> None:
    for row in range(len(words)):
        at, held = 32 * edges[row], 0
        for n in range(parts[0, 0]):
            at, held = _put(stream, at, held, np.int64(words[row, n]), 32)
        for n in range(len(parts)):
            start, stop, kind = parts[n, 0], parts[n, 1], parts[n, 2]
            if kind == _PLAIN:
                at, held = _put_plain(stream, at, held, words[row, start:stop])
            elif kind == _GRID_32:
                at, held = _put_grid(stream, at, held, words[row, start:stop], changes)
            else:
                at, held = _put_grid(stream, at, held, halves[row, 2 * start : 2 * stop], changes)
        stream[at >> 5] = held
        edges[row + 1] = at + 31 >> 5


@compiled(brief=True, allocates=False)
def _unpack(stream: Ints, sizes: Ints, parts: Ints, words: Ints, halves: Ints) -> None:
    end = 0
    for row in range(len(sizes)):
        at, end = 8 * end, end + sizes[row]
        if not sizes[row]:
            continue
        for n in range(parts[0, 0]):
            words[row, n], at = _get(stream, at, 32), at + 32
        for n in range(len(parts)):
            start, stop, kind = parts[n, 0], parts[n, 1], parts[n, 2]
            if kind == _PLAIN:
                at = _get_plain(stream, at, words[row, start:stop])
            elif kind == _GRID_32:
                at = _get_grid(stream, at, words[row, start:stop])
            else:
                at = _get_grid(stream, at, halves[row, 2 * start : 2 * stop])
