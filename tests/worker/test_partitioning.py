from aiokafka.partitioner import DefaultPartitioner
from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.partitioning import partitions_of


@given(st.lists(st.binary(max_size=40)), st.integers(1, 1000))
def test_learners_live_where_kafkas_own_clients_put_them(keys, count):
    everywhere = list(range(count))
    expected = [DefaultPartitioner()(key, everywhere, everywhere) for key in keys]
    assert partitions_of(keys, count) == expected
