"""The sender's side of an import: a file's rows, batch by batch, to wherever the importer is."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple, Protocol

import numpy as np

from ctm_stream.formats.response_files import ResponseFile
from ctm_stream.imports.outline import ERASED, NEW, REPEAT, Outline, Plan, anonymous, compared
from ctm_stream.imports.records import Counts, Import, Sent
from ctm_stream.messages.convert import from_columns
from ctm_stream.messages.incoming import Response
from ctm_stream.messages.limits import MAX_BATCH
from ctm_stream.model.ids import derive_ids
from ctm_stream.numerics.arrays import Ints

_AS_READ = ("sitting", "attempt", "choice", "hints", "seconds")
"""The columns of a file that go into a response unchanged."""


class Destination(Protocol):
    """An `Importer`, or a gateway that has one."""

    async def begin(self, sent: Outline, *, dry_run: bool = False) -> Plan: ...
    async def send(self, import_id: str, rows: Sequence[Response], *, wait: bool) -> Sent: ...
    async def finish(self, import_id: str, counts: Counts) -> Import: ...


class Imported(NamedTuple):
    record: Import
    events: Counter[str]
    notes: list[str]


def _verdicts(file: ResponseFile, plan: Plan) -> Ints:
    """For every row. One with an id or a time is always sent: the scorer knows its repeats."""
    verdicts = np.full(len(file.responses), NEW, np.uint8)
    verdicts[compared(file)] = np.frombuffer(plan.verdicts, np.uint8)
    verdicts[~anonymous(file)] = NEW
    return verdicts


class Rows:
    """A file's rows as responses, with ids that make sending one twice harmless.

    Untimed rows are a backfill unless they are `live`.
    """

    def __init__(self, file: ResponseFile, record: Import, *, live: bool) -> None:
        self._file, self._record, self._live = file, record, live
        learners = [(record.learner_prefix or "") + learner for learner in file.responses.learners]
        self._responses = replace(file.responses, learners=learners)
        self._derived = derive_ids(self._responses, count_repeats=True)

    def at(self, places: Ints) -> list[Response]:
        file, record, part = self._file, self._record, self._responses.take(places)
        labels = [part.labels[at] for at in part.label.tolist()]
        times = [None if math.isnan(at) else at for at in part.time.tolist()]
        derived = map(self._derived.__getitem__, places.tolist())
        ids = zip(file.id.gather(places).to_list(), derived, times, strict=True)
        return from_columns(
            Response,
            learner=map(part.learners.__getitem__, part.learner.tolist()),
            item=map(attrgetter("item"), labels),
            score=part.score.tolist(),
            # The digest keeps an untimed row apart from an equal one in another file.
            id=[
                given or (f"{made}.{record.digest}" if at is None else made)
                for given, made, at in ids
            ],
            time=times,
            skills=map(attrgetter("skills"), labels),
            family=map(attrgetter("family"), labels),
            cohort=[own or record.cohort for own in file.cohort.gather(places).to_list()],
            backfill=[at is None and not self._live for at in times],
            **{name: getattr(file, name).gather(places).to_list() for name in _AS_READ},
        )


def _cut(rows: Ints, size: int) -> list[Ints]:
    return [np.sort(rows[start : start + size]) for start in range(0, len(rows), size)]


def lanes(learner: Ints, rows: Ints, size: int) -> list[list[Ints]]:
    """The rows in batches of `size`, and those in two lanes that share no learner.

    A learner's rows keep their order, and go in as few batches as can be, since the scorer reads
    and writes a learner's state once for each batch. One lane's batch is scored while the other's
    is stored or on its way.
    """
    if len(rows) <= size:
        return [_cut(rows, size)]
    rows = rows[np.argsort(learner[rows], kind="stable")]
    middle = np.searchsorted(learner[rows], learner[rows[len(rows) // 2]])
    return [_cut(half, size) for half in np.split(rows, [middle])]


async def send_file(
    destination: Destination,
    file: ResponseFile,
    outline: Outline,
    *,
    dry_run: bool = False,
    wait: bool = True,
    live: bool = False,
    rate: float | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Imported:
    """Stops waiting for scores once a wait has run out. `rate` is in responses a second."""
    plan = await destination.begin(outline, dry_run=dry_run)
    record, verdicts, events = plan.record, _verdicts(file, plan), Counter[str]()
    counts = Counts(repeats=int((verdicts == REPEAT).sum()), erased=int((verdicts == ERASED).sum()))
    if dry_run:
        record.counts = counts
        return Imported(record, events, plan.notes)

    new, done = np.flatnonzero(verdicts == NEW), 0
    rows = await asyncio.to_thread(Rows, file, record, live=live)
    began = time.monotonic()

    async def send_in_turn(batches: list[Ints]) -> None:
        nonlocal counts, done
        making = map(rows.at, batches)
        make_next = partial(asyncio.get_running_loop().run_in_executor, None, next, making, [])
        coming: Awaitable[list[Response]] = make_next()
        while batch := await coming:
            coming = make_next()  # It is made while this one is scored.
            if rate:
                await asyncio.sleep(began + done / rate - time.monotonic())
            sent = await destination.send(record.id, batch, wait=wait and not counts.accepted)
            counts, done = counts + sent.counts, done + len(batch)
            events.update(sent.events)
            progress(done / len(new))

    if rate:  # A paced file is a lesson played again, so it goes in order of time.
        shares = [_cut(new, max(1, min(MAX_BATCH, int(rate / 5))))]
    else:
        shares = await asyncio.to_thread(lanes, file.responses.learner, new, MAX_BATCH)
    sending = [asyncio.create_task(send_in_turn(share)) for share in shares]
    try:
        await asyncio.gather(*sending)
    finally:
        for task in sending:
            task.cancel()
    return Imported(await destination.finish(record.id, counts), events, plan.notes)
