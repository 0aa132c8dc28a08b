"""The order in which a large file's rows are sent."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.imports.sending import lanes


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
