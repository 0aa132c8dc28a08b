"""Responses cut into chunks of whole histories, small enough to go forwards and back through."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ctm_stream.model.filter.advance import NO_STEPS, advance, blank_state
from ctm_stream.model.filter.forward import Answers, Filtered
from ctm_stream.model.filter.layout import lay_out
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import Responses, text_key
from ctm_stream.numerics.arrays import Floats, Ints, Records

FOLDS = 10
_CHUNK_ROWS = 25_000
_LONGEST_HISTORY = 50_000
"""A longer one is taken as several learners'."""
_MOST_SHARE, _MOST_TIMES_MEDIAN = 0.01, 2
"""A history weighs no more than this share of its skill's answers, or so many median histories."""


class Chunk(NamedTuple):
    answers: Answers
    rows: Ints
    """Where each answer stands in the responses."""
    slot_row: Ints
    """The skill row of each skill slot."""
    slot_weight: Floats
    """How much each slot counts in the fit: 1, unless its history is too long to be let decide."""
    fold: int


def learner_keys(responses: Responses) -> Ints:
    return np.fromiter(map(text_key, responses.learners), np.uint64, len(responses.learners))


def split(model: Model, responses: Responses) -> list[Chunk]:
    """Chunks in an order that takes the folds in turn, so that any prefix is a fair sample."""
    rank = np.argsort(np.argsort(learner_keys(responses), kind="stable"))
    place = (rank % FOLDS * len(rank) + rank)[responses.learner]
    order = np.argsort(place, kind="stable")
    place = place[order]
    starts = np.flatnonzero(np.diff(place, prepend=-1))
    folds = place[starts] // len(rank)
    chunks = []
    for fold in np.unique(folds).tolist():
        own = starts[folds == fold]
        end = int(np.searchsorted(place, (fold + 1) * len(rank)))
        cuts = own[np.diff((own - own[0]) // _CHUNK_ROWS, prepend=-1) > 0].tolist()
        pieces = [
            order[first : min(first + _CHUNK_ROWS + _LONGEST_HISTORY, stop)]
            for start, stop in pairwise([*cuts, end])
            for first in range(start, stop, _CHUNK_ROWS + _LONGEST_HISTORY)
        ]
        chunks += [(turn, _chunk(model, responses, rows, fold)) for turn, rows in enumerate(pieces)]
    return _weighted([chunk for _, chunk in sorted(chunks, key=lambda pair: pair[0])])


def _weighted(chunks: list[Chunk]) -> list[Chunk]:
    """Cap the weight of each history, so that no one learner moves everyone's mastery."""
    lengths = [np.bincount(chunk.answers.link_slot) for chunk in chunks]
    length, row = np.concatenate(lengths), np.concatenate([chunk.slot_row for chunk in chunks])
    histories = np.bincount(row)
    middle = np.maximum(histories.cumsum() - histories // 2 - 1, 0)
    median = length[np.lexsort((length, row))][middle]
    most = np.maximum(_MOST_SHARE * np.bincount(row, length), _MOST_TIMES_MEDIAN * median)
    return [
        chunk._replace(slot_weight=np.minimum(most[chunk.slot_row] / own, 1))
        for chunk, own in zip(chunks, lengths, strict=True)
    ]


def _chunk(model: Model, responses: Responses, rows: Ints, fold: int) -> Chunk:
    layout = lay_out(model, responses.take(rows).trimmed())
    skill_rows = np.array([model.skill_row(skill) for skill in layout.skills])
    slot_row = skill_rows[layout.slot_skill]
    return Chunk(layout.answers, rows, slot_row, np.ones(len(slot_row)), fold)


def leading(chunks: Iterable[Chunk], rows: int) -> Iterator[Chunk]:
    """The first chunks, until they hold at least so many rows."""
    for chunk in chunks:
        yield chunk
        rows -= len(chunk.rows)
        if rows <= 0:
            return


def go_forward(
    model: Model, chunk: Chunk, features: Records | None = None, steps: Records = NO_STEPS
) -> Filtered:
    """The stream's own forward step over a chunk, keeping each row's features or link's step."""
    return advance(model, *blank_state(chunk.answers), chunk.answers, features, steps)


def losses(score: Floats, chance: Floats) -> Floats:
    """The log loss of each prediction."""
    chance = np.clip(chance, 1e-7, 1 - 1e-7)
    return np.asarray(-score * np.log(chance) - (1 - score) * np.log1p(-chance))
