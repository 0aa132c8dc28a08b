import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.imports.repeats import Earlier, Rows, compare

files = st.lists(st.integers(0, 7), min_size=1, max_size=8)


def rows(contents):
    """Contents 2n and 2n + 1 are a wrong and a right answer of one learner to one item."""
    return Rows(np.array(contents, np.uint64), np.array(contents, np.uint64) // 2)


def send(earlier, contents):
    """Adds the file to the earlier imports, and returns the rows that counted."""
    found = compare(rows(contents), earlier)
    new = [each for each, repeat in zip(contents, found.repeats, strict=True) if not repeat]
    if new:
        earlier[len(earlier) + 1] = Earlier(rows(new), True, found.holds)
    return new


@given(st.lists(files, min_size=1, max_size=4), st.randoms())
def test_a_file_sent_again_at_once_adds_nothing_in_any_order(sent, random):
    earlier = {}
    for contents in sent:
        send(earlier, contents)
        assert send(earlier, random.sample(contents, len(contents))) == []


@given(st.lists(files, min_size=1, max_size=4))
def test_a_growing_file_adds_only_its_new_rows(parts):
    earlier, whole = {}, []
    for part in parts:
        whole += part
        assert send(earlier, whole) == part


@given(files, files)
def test_a_file_that_lacks_a_row_of_the_earlier_one_counts_in_full(first, second):
    earlier = {}
    send(earlier, [*first, 9])
    assert send(earlier, second) == second


def test_holding_only_what_a_grown_file_added_is_not_holding_that_file():
    earlier = {}
    send(earlier, [0, 2])
    send(earlier, [0, 2, 4])
    assert send(earlier, [1, 2, 4]) == [1, 2, 4]
