"""Reads what earlier imports brought for a file's learners, to compare the file with."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from ctm_stream.imports.outline import ROW, Outline, moment_keys, row_keys
from ctm_stream.imports.records import Import
from ctm_stream.imports.repeats import Earlier, Rows
from ctm_stream.model.ids import content_keys, derive_ids, text_keys
from ctm_stream.model.responses import Label, Responses
from ctm_stream.numerics.arrays import Bools, Floats, Ints, Records
from ctm_stream.queries.cohorts import walk
from ctm_stream.queries.reading import Reading
from ctm_stream.scoring import timeline
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.state import history, keys
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction

BEFORE_IMPORTS = 0
"""The number of all the files that release 0.2.0 took, which kept no record of them."""
_LEARNERS_AT_ONCE = 500
_STORED = np.dtype([*ROW.descr, ("id", "<u8"), ("import", "<u4")])
"""An item that the file lacks has the index after its last."""


class Past(NamedTuple):
    imports: dict[int, Earlier]
    """By number, oldest first."""
    erased: Floats
    """For each of the file's learners, when they were erased, or −∞."""
    any_known: bool
    """Whether any of the file's learners has answers."""


class _Learner(NamedTuple):
    rows: Records
    imports: list[int]
    erased: float


def keys_of(rows: Records) -> Rows:
    learner, item = rows["learner"].astype(np.int64) + 1, rows["item"]
    return Rows(row_keys(learner, item, rows), content_keys(learner, item))


async def learners_of(reading: Reading, number: int) -> list[str]:
    """Those who have answers from an import."""
    found, _ = await walk(reading, keys.imported(number), None, 2**62)
    return [learner for _, learner in found]


def _read(
    items: Mapping[str, int],
    wanted: Callable[[Records], Bools],
    transaction: Transaction,
    _: Scoring,
    names: list[str],
) -> list[_Learner]:
    heads = Heads.open(transaction, [*map(str.encode, names)])
    answers, slot, _place = history.read(transaction, heads)
    label_keys, label = np.unique(answers["label"], return_inverse=True)
    labels = timeline.labels_of(transaction, label_keys.tolist())
    rows = np.zeros(len(answers), _STORED)
    rows["item"] = np.array([items.get(each.item, len(items)) for each in labels], np.int64)[label]
    rows["time"] = np.where(answers["timed"], answers["clock"], np.nan)
    rows["import"] = answers["ctm_import"]
    for column in "score", "sitting", "id":
        rows[column] = answers[column]
    return [
        _Learner(own[wanted(own)], np.unique(own["import"]).tolist(), at)
        for own, at in zip(
            np.split(rows, slot.searchsorted(np.arange(1, len(names)))),
            heads.rows["erased"].tolist(),
            strict=True,
        )
    ]


async def _stored(
    reading: Reading, sent: Outline, names: list[str], wanted: Callable[[Records], Bools]
) -> tuple[Records, list[_Learner]]:
    """The wanted answers of these learners, all together and by learner."""
    read = partial(_read, {item: place for place, item in enumerate(sent.items)}, wanted)
    found: list[_Learner] = []
    for first in range(0, len(names), _LEARNERS_AT_ONCE):
        found += await reading.learners(names[first : first + _LEARNERS_AT_ONCE], read)
    stored = np.concatenate([np.empty(0, _STORED), *(each.rows for each in found)])
    stored["learner"] = np.arange(len(found)).repeat([len(each.rows) for each in found])
    return stored, found


class Overlap(NamedTuple):
    """The answers of earlier imports that have the learner, item and time of a file's rows."""

    imports: set[int]
    remarked: Counter[int]
    """By import, how many of them have another score in the file."""


async def read_overlap(reading: Reading, sent: Outline, imports: Sequence[Import]) -> Overlap:
    numbers, rows = [each.number for each in imports], sent.timed_rows()
    stored, _ = await _stored(
        reading, sent, sent.learners, lambda own: np.isin(own["import"], numbers)
    )

    def find() -> Overlap:
        key = moment_keys(stored["learner"], stored["item"], stored["time"])
        theirs = content_keys(key, stored["score"].astype(np.float32).view(np.uint32))
        ours = content_keys(rows["key"], rows["score"].view(np.uint32))
        # A date alone is shared by a day's tries, so a file may have fewer of them, or more.
        lost = ~np.isin(theirs, ours) & np.isin(key, rows["key"][~np.isin(ours, theirs)])
        shared = np.unique(stored["import"][np.isin(key, rows["key"])])
        return Overlap({*shared.tolist()}, Counter(stored["import"][lost].tolist()))

    return await asyncio.to_thread(find)


async def read_past(reading: Reading, sent: Outline, prefix: str, live: Sequence[Import]) -> Past:
    """`prefix` goes before each learner's name. `live` are the imports to compare with."""
    names = [prefix + learner for learner in sent.learners]
    stored, found = await _stored(
        reading, sent, names, lambda own: np.isnan(own["time"]) | sent.numbered
    )
    erased = np.array([each.erased for each in found])

    imports: dict[int, Earlier] = {}
    unrecorded = stored[(stored["import"] == BEFORE_IMPORTS) & (stored["item"] < len(sent.items))]
    if len(unrecorded):
        imports[BEFORE_IMPORTS] = _before_imports(sent, names, unrecorded, np.isfinite(erased))
    met = {number for each in found for number in each.imports}
    held = {int(each, 16) for i in live if i.number in met for each in i.holds if each}
    for record in live:
        if record.number in met | held and (theirs := await learners_of(reading, record.number)):
            own = keys_of(stored[stored["import"] == record.number])
            holds = [int(each, 16) if each else BEFORE_IMPORTS for each in record.holds]
            imports[record.number] = Earlier(own, set(theirs) <= set(names), holds)
    return Past(imports, erased, bool(met))


def _released_ids(sent: Outline, names: list[str], rows: Records, scores: Floats) -> Ints:
    """The keys of the ids that release 0.2.0 gave to these rows of a file."""
    responses = Responses(
        learners=names,
        labels=[Label(item, ()) for item in sent.items],
        learner=rows["learner"].astype(np.int64),
        label=rows["item"].astype(np.int64),
        score=np.ascontiguousarray(scores),
        time=rows["time"].copy(),
        sitting=rows["sitting"].copy(),
        attempt=np.zeros(len(rows), np.uint8),
    )
    return text_keys(derive_ids(responses, count_repeats=True))


def _before_imports(sent: Outline, names: list[str], stored: Records, erased: Bools) -> Earlier:
    """Of the answers that no import brought, those that came from files. Their ids show it.

    Where one file ended and the next began is not known. So a file repeats them if all its rows
    are among them, or if it has every one of them on its own learners and items.
    """
    rows = sent.compared_rows()
    in_file = np.isin(stored["id"], _released_ids(sent, names, rows, rows["score"]))
    if np.count_nonzero(in_file) == np.count_nonzero(~erased[rows["learner"]]):
        return Earlier(keys_of(stored[in_file]), whole=True)
    # A stored score is rounded, and an id came of the exact one, which was a mark over full marks.
    rounded, which = np.unique(stored["score"], return_inverse=True)
    exact = np.array([float(Fraction(each).limit_denominator(1000)) for each in rounded.tolist()])
    from_files = in_file | np.isin(stored["id"], _released_ids(sent, names, stored, exact[which]))
    return Earlier(keys_of(stored[from_files]), whole=True)
