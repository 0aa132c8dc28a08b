import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.model.filter.state import LEARNER, SKILL
from ctm_stream.state import keys
from ctm_stream.state.packing import Packing
from tests.support.data import lesson
from tests.support.partition import after

EDGES = [0, 1, 0x7FFF, 0xFFFF, 0xFFFF0000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]


@pytest.mark.parametrize("dtype", [SKILL, LEARNER, np.dtype("V12")])
@given(
    seed=st.integers(0, 10**6),
    count=st.sampled_from([0, 1, 5, 130]),
    zeros=st.sampled_from([0, 0.5, 0.98, 1]),
)
def test_any_bits_come_back_as_they_were(dtype, seed, count, zeros):
    random, shape = np.random.default_rng(seed), (count, dtype.itemsize // 4)
    words = random.integers(2**32, size=shape) >> random.integers(33)
    words = np.where(random.random(shape) < random.random(), random.choice(EDGES, shape), words)
    words = (words * (random.random(shape) >= zeros)).astype(np.uint32)
    packing = Packing(dtype)
    values = packing.pack(words.view(dtype).ravel())
    assert values == [packing.pack(row.view(dtype))[0] for row in words]
    found = packing.unpack([None, *values, None])
    assert found[1:-1].tolist() == words.tolist()
    assert not found[[0, -1]].any()


@given(st.integers(1, 200), st.sampled_from([b"\xff", b"\x20", b"\x55"]))
def test_a_record_of_another_format_spoils_no_other(words, byte):
    packing, record = Packing(SKILL), np.arange(SKILL.itemsize // 4, dtype=np.uint32)
    junk = byte * 4 * words
    found = packing.unpack([junk, *packing.pack(record.view(SKILL)), junk])
    assert found[1].tolist() == record.tolist()


def test_a_skill_is_stored_in_two_thirds_of_its_size():
    state = after(lesson(5, 40)).state
    sizes = [len(value) for key, value in state.items() if key[:1] == keys.skill(0)[:1]]
    assert sizes
    assert np.mean(sizes) < SKILL.itemsize * 2 / 3
