"""Stored state holds these ids, so they stay what release 0.2.0 derived."""

import numpy as np

from ctm_stream.model.ids import derive_ids
from ctm_stream.model.responses import Label, Responses

ROWS = Responses(
    learners=["ada", "béa"],
    labels=[Label("q1", ()), Label("q2", ("fractions",))],
    learner=np.array([0, 1, 0, 0]),
    label=np.array([0, 1, 0, 1]),
    score=np.array([1, 0.5, 1, -0.0]),
    time=np.array([np.nan, 1.7e9 + 0.1234567, np.nan, -0.0]),
)


def test_ids_are_those_of_the_release():
    ids = ["9e8bf27c5e24d0d9", "07e200d0098ac9d9", "9e8bf27c5e24d0d9", "e074b8141befd314"]
    assert derive_ids(ROWS, count_repeats=False) == ids
    ids[2] = "95d634f0bdfcda88"
    assert derive_ids(ROWS, count_repeats=True) == ids
