"""Reading every partition's lists in a few round trips."""

from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.queries.together import Together
from ctm_stream.state import lists
from ctm_stream.state.transaction import Transaction


@given(st.lists(st.integers(0, 5 * lists.PAGE), min_size=1, max_size=4), st.integers(1, 12))
def test_lists_are_read_in_two_round_trips_whole_or_as_a_sample(lengths, most_pages):
    partitions, trips = [Transaction() for _ in lengths], []
    every = {f"{p}/{n}": p for p, length in enumerate(lengths) for n in range(length)}
    for p, partition in enumerate(partitions):
        lists.extend(partition, {b"names": [name for name in every if every[name] == p]})

    def read_many(wanted):
        trips.append(wanted)
        return {p: partitions[p].get_many(keys) for p, keys in wanted.items()}

    entries, sampled = Together(read_many, range(len(lengths))).listed([b"names"], most_pages)
    assert len(trips) <= 2
    assert entries.items() <= every.items()
    assert sampled == (entries != every)
    assert sampled == (sum(-(-length // lists.PAGE) for length in lengths) > most_pages)
