import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.state import hash_pages
from ctm_stream.state.hash_pages import ITEMS, Slots
from ctm_stream.state.heads import Heads
from ctm_stream.state.layout import RECENT
from ctm_stream.state.transaction import Transaction

NAMES, EVERYONE = [b"a", b"b", b"c"], np.arange(3)


def write(transaction, table, pairs, mark):
    """Checks the slots against `table`, which is a plain dict, and then writes to both."""
    heads = Heads.open(transaction, NAMES)
    heads.rows["listed"] = True
    owner, key = np.array(pairs).T.copy()
    slots = Slots(transaction, ITEMS, heads, owner, key.astype(np.uint64))
    assert slots.stored.tolist() == [pair in table for pair in pairs]
    assert slots.payload[:, -1].tolist() == [table.get(pair, 0) for pair in pairs]
    table.update(dict.fromkeys(pairs, mark))
    sizes = np.bincount([who for who, _ in table], minlength=len(NAMES))
    slots.save(sizes, payload=np.full_like(slots.payload, mark))
    heads.save(transaction)
    return heads


@given(st.integers(0, 10**6), st.lists(st.sampled_from([1, 5, 40, 300]), min_size=1, max_size=12))
def test_a_table_is_a_dict_however_it_grows(seed, batch_sizes):
    random, transaction, table = np.random.default_rng(seed), Transaction(), {}
    for mark, size in enumerate(batch_sizes, 1):
        drawn = random.integers([0, 1], [3, random.choice([20, 400])], (size, 2))
        heads = write(transaction, table, [*dict.fromkeys(map(tuple, drawn.tolist()))], mark)
    owner, key, payload = hash_pages.contents(transaction, ITEMS, heads, EVERYONE)
    found = zip(zip(owner.tolist(), key.tolist(), strict=True), payload[:, 0].tolist(), strict=True)
    assert sorted(found) == sorted(table.items())

    hash_pages.clear(transaction, ITEMS, heads, EVERYONE)
    assert not any(value for key, value in transaction.writes.items() if key[:1] == ITEMS.prefix)
    assert not len(hash_pages.contents(transaction, ITEMS, heads, EVERYONE)[0])


def test_a_page_is_written_only_when_the_head_is_full():
    transaction, table = Transaction(), {}
    for key in range(1, RECENT + 2):
        assert not any(key[:1] == ITEMS.prefix for key in transaction.writes)
        write(transaction, table, [(0, key)], 1)
    assert sum(key[:1] == ITEMS.prefix for key in transaction.writes) == 1
