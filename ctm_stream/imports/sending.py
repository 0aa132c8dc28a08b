"""The sender's side of an import: a file's rows, batch by batch, to wherever the importer is."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from ctm_stream.formats.response_files import ResponseFile
from ctm_stream.imports.importer import Sent
from ctm_stream.imports.outline import ERASED, NEW, REPEAT, Outline, Plan, anonymous, compared
from ctm_stream.imports.records import Counts, Import
from ctm_stream.messages.incoming import Response
from ctm_stream.numerics.arrays import Ints
from ctm_stream.scoring.batch import derive_ids

_AS_READ = ("sitting", "attempt", "choice", "hints", "seconds")
"""The columns of a file that go into a response unchanged."""
_BATCH = 5000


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


def batches(
    file: ResponseFile, record: Import, rows: Ints, size: int, *, live: bool
) -> Iterator[list[Response]]:
    """These rows, `size` at a time, with ids that make sending a batch twice harmless.

    Untimed rows are a backfill unless they are `live`.
    """
    learners = [(record.learner_prefix or "") + learner for learner in file.responses.learners]
    responses, labels = replace(file.responses, learners=learners), file.responses.labels
    derived = derive_ids(responses, count_repeats=True)
    for start in range(0, len(rows), size):
        places = rows[start : start + size]
        part = responses.take(places)
        columns = zip(
            places.tolist(),
            *(column.tolist() for column in (part.learner, part.label, part.score, part.time)),
            *(x.gather(places).to_list() for x in (file.id, file.cohort)),
            pl.DataFrame(
                {name: getattr(file, name).gather(places) for name in _AS_READ}
            ).to_dicts(),
            strict=True,
        )
        yield [
            Response(
                learner=learners[learner],
                item=labels[label].item,
                score=score,
                # The digest keeps an untimed row apart from an equal one in another file.
                id=given or (f"{derived[row]}.{record.digest}" if math.isnan(at) else derived[row]),
                time=None if math.isnan(at) else at,
                skills=labels[label].skills,
                family=labels[label].family,
                cohort=cohort or record.cohort,
                backfill=math.isnan(at) and not live,
                **details,
            )
            for row, learner, label, score, at, given, cohort, details in columns
        ]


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

    rows = np.flatnonzero(verdicts == NEW)
    size = _BATCH if rate is None else max(1, min(_BATCH, int(rate / 5)))
    coming, done, began = batches(file, record, rows, size, live=live), 0, time.monotonic()
    while batch := await asyncio.to_thread(next, coming, None):
        if rate:
            await asyncio.sleep(began + done / rate - time.monotonic())
        sent = await destination.send(record.id, batch, wait=wait and not counts.accepted)
        counts, done = counts + sent.counts, done + len(batch)
        events.update(sent.events)
        progress(done / len(rows))
    return Imported(await destination.finish(record.id, counts), events, plan.notes)
