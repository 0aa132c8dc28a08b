import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.state import history, keys
from ctm_stream.state.counted_ids import CountedIds
from ctm_stream.state.heads import Heads
from ctm_stream.state.layout import ANSWER
from ctm_stream.state.transaction import Transaction


def answered(transaction, heads, owner, ids):
    answers = np.zeros(len(ids), ANSWER)
    answers["id"] = ids
    history.append(transaction, heads, owner, answers)


@given(st.integers(0, 10**6), st.lists(st.sampled_from([1, 5, 40, 300]), min_size=1, max_size=12))
def test_ids_are_told_apart_even_if_their_low_halves_are_equal_or_zero(seed, batch_sizes):
    random, transaction, known = np.random.default_rng(seed), Transaction(), set()
    heads = Heads.open(transaction, [b"a", b"b"])
    for size in batch_sizes:
        drawn = random.integers(0, [2, 4, random.choice([3, 200])], (size, 3)).tolist()
        pairs = [*{(who, high << 32 | low) for who, high, low in drawn}]
        owner, ids = np.array(pairs).T.copy()
        found = CountedIds(transaction, heads, owner, ids := ids.astype(np.uint64))
        assert found.counted.tolist() == [pair in known for pair in pairs]
        assert found.answers["id"].tolist() == ids[found.counted].tolist()
        found.add(new := np.flatnonzero(~found.counted))
        answered(transaction, heads, owner[new], ids[new])
        known.update(pairs)


def test_a_page_of_whole_keys_as_release_0_2_wrote_it_still_serves():
    transaction = Transaction()
    heads, owner = Heads.open(transaction, [b"a"]), np.zeros(300, np.int64)
    ids = np.random.default_rng(0).integers(2**64, size=300, dtype=np.uint64)
    ids[:2] = 7, 7 << 32
    answered(transaction, heads, owner[:40], ids[:40])
    transaction.put(keys.page(keys.IDS, 0, b"a"), ids[:40].astype("<u8").tobytes())
    heads.rows["id_level"] = 1
    for stop in 40, 70, 300:
        found = CountedIds(transaction, heads, owner[:stop], ids[:stop])
        assert found.counted.tolist() == [at < heads.rows["count"][0] for at in range(stop)]
        found.add(new := np.flatnonzero(~found.counted))
        answered(transaction, heads, owner[new], ids[new])
    assert CountedIds(transaction, heads, owner, ids).counted.all()
