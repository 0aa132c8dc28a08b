"""The order in which a large file's rows are sent."""

import asyncio
import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.backends.embedded import open_embedded
from ctm_stream.control import banks
from ctm_stream.control.topic import Control
from ctm_stream.formats.response_files import Upload, read_responses
from ctm_stream.imports.importer import Importer
from ctm_stream.imports.outline import outline
from ctm_stream.imports.sending import lanes, send_file
from ctm_stream.ingest.sender import Sender
from ctm_stream.queries.reading import Reading
from ctm_stream.worker.scorer import Scorer
from faults import audit
from faults.traffic import Who
from tests.support.data import BANK


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), max_size=60), st.integers(1, 20))
def test_each_learners_rows_go_once_in_order_and_in_one_lane(file, size):
    learner = np.array([who for who, _ in file], np.int64)
    rows = np.flatnonzero([is_new for _, is_new in file])
    shares = lanes(learner, rows, size)
    assert all(0 < len(batch) <= size for share in shares for batch in share)
    sent = [[row for batch in share for row in batch] for share in shares]
    assert sum(map(len, sent)) == len(rows)
    for who in set(learner[rows]):
        in_lanes = [own for lane in sent if (own := [row for row in lane if learner[row] == who])]
        assert in_lanes == [rows[learner[rows] == who].tolist()]


def test_rows_that_fit_in_one_batch_keep_the_files_order():
    ((batch,),) = lanes(np.array([2, 0, 1, 0]), np.arange(4), 4)
    assert batch.tolist() == [0, 1, 2, 3]


async def test_a_file_in_many_batches_gives_what_one_batch_gives(tmp_path, monkeypatch):
    chance, names, rows = random.Random(0), [*"abcdefg"], ["learner,item,score,time"]
    for turn in range(400):
        item, time = chance.choice(BANK.items[:12]).id, f"{1.7e9 + 60 * turn:.0f}" * (turn % 9 > 0)
        rows.append(f"{chance.choice(names)},{item},{int(chance.random() < 0.8)},{time}")
    file = read_responses(Upload("log.csv", "\n".join(rows).encode()))

    async def sent(size):
        monkeypatch.setattr("ctm_stream.imports.sending.MAX_BATCH", size)
        async with open_embedded(tmp_path / str(size)) as backend:
            await (control := Control(backend.log)).install()
            await banks.start(control, BANK)
            scoring = asyncio.create_task(Scorer(backend, control, 1000, lambda _: None).run())
            importer = Importer(Sender(backend, control, 90), Reading(backend, control))
            record, events, _ = await send_file(
                importer, file, outline(file, "log", None, again=False)
            )
            scoring.cancel()
            await asyncio.gather(scoring, return_exceptions=True)
            stored = await audit.stored(backend, control)
            states = [audit.portrait(stored(Who(name, "")), name)["posteriors"] for name in names]
        return record.counts, events, states

    counts, events, states = await sent(400)
    assert min(counts.counted, counts.retries, events.total()) > 0
    assert await sent(37) == (counts, events, states)
