"""Which of a file's rows repeat earlier imports. Pure.

A row with neither id nor time says nothing of when it was answered, and next week's quiz has many
rows that equal this week's. So a row is a repeat only if the file holds all of its import.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ctm_stream.numerics.arrays import Bools, Ints


class Rows(NamedTuple):
    content: Ints
    """A key of the learner, item, score, time and sitting."""
    pair: Ints
    """A key of the learner and item alone."""


class Earlier(NamedTuple):
    """The rows that an earlier import brought for the file's learners."""

    rows: Rows
    whole: bool
    """Whether those are all its rows, apart from the erased."""
    holds: Sequence[int] = ()
    """The imports that it held in turn. Their rows were in its file too."""


class Comparison(NamedTuple):
    repeats: Bools
    holds: list[int]
    resembles: tuple[int, int] | None
    """If it holds none: the likest import, and how many of its rows equal the file's."""


def compare(file: Rows, earlier: Mapping[int, Earlier]) -> Comparison:
    """`earlier` is by import's number, oldest first. No row repeats more than one earlier row."""
    contents, which, counts = np.unique(file.content, return_inverse=True, return_counts=True)
    pairs, left = np.unique(file.pair), counts.copy()
    holds, resembles, best = list[int](), None, 0.0
    for number, (rows, whole, held) in earlier.items():
        known = rows.content[np.isin(rows.content, contents)]
        wanted = np.bincount(contents.searchsorted(known), minlength=len(contents))
        inside = whole and len(known) == len(rows.content) and (wanted <= left).all()
        with_its_own = all(each in holds or each not in earlier for each in held)
        if len(known) and inside and (with_its_own or len(known) == len(which)):
            left -= wanted
            holds.append(number)
            continue
        shared = int(np.isin(rows.pair, pairs).sum())
        equal = int(np.minimum(wanted, counts).sum())
        if shared and 2 * shared >= min(len(rows.pair), len(which)) and shared + equal >= best:
            resembles, best = (number, equal), shared + equal

    # Of several equal rows, the first are the repeats.
    order = np.argsort(which, kind="stable")
    occurrence = np.empty(len(which), np.int64)
    occurrence[order] = np.arange(len(which)) - (counts.cumsum() - counts)[which[order]]
    return Comparison(occurrence < (counts - left)[which], holds, None if holds else resembles)
