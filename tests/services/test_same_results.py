"""With a frozen bank, the cluster, the embedded service and `score` agree."""

import json

import polars as pl
import pytest

from ctm_stream.formats.bank_file import load_bank
from ctm_stream.formats.response_files import read_responses
from ctm_stream.model.filter.layout import run
from ctm_stream.model.filter.tables import Model
from ctm_stream.ports import Topic
from ctm_stream.queries.reading import Reading
from ctm_stream.scoring.mastery import standing
from tests.support.data import lesson, untidy, write_csv
from tests.support.stack import Stack, eventually


@pytest.fixture(scope="module")
def scored(tmp_path_factory, bank_file):
    """A folder with a file of timed and untimed learners, and what `score` makes of it."""
    folder = tmp_path_factory.mktemp("scored")
    untimed = [
        row | {"learner": f"untimed {row['learner']}"} for row in lesson(4, seed=1, timed=False)
    ]
    timed = [row | {"time": row["time"] - 3e7} for row in lesson(4)]
    write_csv(untidy(timed + untimed), folder / "rows.csv")
    with Stack(folder) as stack:
        stack.run("score", "rows.csv", "--bank", bank_file, "--out", ".")
    return folder


@pytest.mark.parametrize("batch_size", [1, 37, 10_000])
def test_the_service_gives_what_score_gives(stack, scored, bank_file, batch_size):
    serving = stack.serve("--bank", bank_file, "--frozen", batch_size=batch_size)
    stack.run("send", scored / "rows.csv", "--url", stack.url)

    expected = pl.read_csv(scored / "mastery.csv")
    rows = pl.read_csv(scored / "predictions.csv").height
    learners = expected["learner"].unique(maintain_order=True)
    served = [row for learner in learners for row in stack.mastery(learner).values()]
    assert pl.DataFrame(served).select(expected.columns).rows() == expected.rows()
    eventually(lambda: stack.metric("ctm_responses_total", outcome="scored") == rows)
    assert serving.stop() == 0

    events = [json.loads(line) for line in (scored / "events.jsonl").read_text().splitlines()]
    assert {"ctm.growth", "ctm.mastered"} <= {event["type"] for event in events}
    assert {e["id"]: e for e in stack.topic(Topic.EVENTS)} == {e["id"]: e for e in events}

    ledger = {(s["learner"], s["offset"]): s["predicted"] for s in stack.topic(Topic.SCORES)}
    predictions = pl.read_csv(scored / "predictions.csv").sort("learner", maintain_order=True)
    assert [ledger[key] for key in sorted(ledger)] == predictions["predicted"].to_list()

    async def stored(runtime):
        reading = Reading(runtime.backend, runtime.control)
        return [await reading.learner(n, lambda d, _, n=n: standing(d, [n])) for n in learners]

    bare = run(Model(load_bank(bank_file)), read_responses(scored / "rows.csv").responses)
    states = [state.tobytes() for found in stack.inside(stored) for state in found.states]
    assert sorted(states) == sorted(state.tobytes() for state in bare.skills)
