"""What the pipeline relies on, checked on both backends."""

import asyncio
import time

import pytest

from ctm_stream.errors import ForeignStoreError, WipedError
from ctm_stream.ports import REBUILDING, Commit, Fence, FencedError, Parcel, Span, Topic, scan
from tests.support.stack import eventually


def parcel(partition, *values, topic=Topic.EVENTS):
    return Parcel(topic, partition, [b"key"] * len(values), list(values))


async def values_of(log, topic, starts=None):
    found = {}
    async for partition, records in scan(log, topic, starts):
        found.setdefault(partition, []).extend(record.value for record in records)
    return found


async def test_the_log_keeps_order_offsets_and_times(backend):
    large = [b"%d" % n + b"x" * 60_000 for n in range(50)]
    await backend.log.append([parcel(0, b"a", b"b"), parcel(2, *large)])
    await backend.log.append([parcel(0, b"c")])
    assert await backend.log.spans(Topic.EVENTS) == {0: Span(0, 3), 1: Span(0, 0), 2: Span(0, 50)}
    assert await values_of(backend.log, Topic.EVENTS) == {0: [b"a", b"b", b"c"], 2: large}
    async with backend.log.read(Topic.EVENTS, {0: 2}) as reader:
        ((record,),) = (await reader.poll(10, 10)).values()
        assert (record.offset, record.key, await reader.position(0)) == (2, b"key", 3)
        assert record.timestamp == pytest.approx(time.time() * 1000, abs=120_000)
        assert await reader.poll(0.05, 10) == {}


async def test_a_tombstone_is_the_last_word_on_its_key(backend):
    await backend.log.append([Parcel(Topic.SCORES, 1, [b"a", b"b", b"a"], [b"1", b"2", None])])
    batches = [records async for _, records in scan(backend.log, Topic.SCORES)]
    last = {record.key: record.value for batch in batches for record in batch}
    assert (last.get(b"a"), last[b"b"]) == (None, b"2")


async def first_of(member, partition):
    while partition not in (batches := await member.poll(0.1, 1)):
        pass
    return batches[partition][0].value


@pytest.mark.parametrize("most", [1, 7, 25])
async def test_a_member_never_parts_what_was_sent_together(backend, most):
    for _ in range(3):
        await backend.log.append([parcel(p, *[b"x"] * 10, topic=Topic.RESPONSES) for p in (0, 2)])
        await asyncio.sleep(0.002)
    offsets = {0: [], 2: []}
    async with backend.log.join(Topic.RESPONSES, "readers") as member:
        while sum(map(len, offsets.values())) < 60:
            for partition, records in (await member.poll(0.1, most)).items():
                assert len(records) % 10 == 0
                offsets[partition] += [record.offset for record in records]
    assert offsets == {0: [*range(30)], 2: [*range(30)]}


async def test_a_group_goes_on_where_it_acknowledged_and_can_seek(opening):
    async with opening() as backend, backend.log.join(Topic.EVENTS, "readers") as member:
        await backend.log.append([parcel(1, b"a", b"b", b"c")])
        assert await first_of(member, 1) == b"a"
        assert member.assigned == {0, 1, 2}
        await member.acknowledge({1: 2})
        assert await backend.log.acknowledged(Topic.EVENTS, "readers") == {0: 0, 1: 2, 2: 0}
    async with opening() as backend, backend.log.join(Topic.EVENTS, "readers") as member:
        assert await first_of(member, 1) == b"c"
        member.seek(1, 1)
        assert await first_of(member, 1) == b"b"


async def test_a_commit_is_whole_lasting_and_the_partitions_own(opening):
    many = {b"k\x00%d" % n: b"\xff%d" % n for n in range(9000)}
    async with opening() as (_, store):
        for partition in 0, 1:
            assert store.claim(partition, "me", "ours", create=True) == ("ours", "me", 0, None)
        store.commit(0, "me", 0, Commit(5, many | {b"empty": b""}, None, {}))
        gone = dict.fromkeys([*many][:4500])
        store.commit(0, "me", 5, Commit(9, gone | {b"new": b"1"}, b"outbox", {"t": b"reply"}))
        assert [await store.take_replies(p, "t", 0.2) for p in (1, 0, 0)] == [[], [b"reply"], []]
    async with opening() as (_, store):
        assert store.read(0, [*many, b"empty", b"new"]) == [*(many | gone).values(), b"", b"1"]
        assert store.read(1, [b"new"]) == [None]
        assert store.claim(0, "next", "ours", create=False) == ("ours", "next", 9, b"outbox")
        store.clear_outboxes([Fence(0, "next", 9)])
        assert store.position(0) == ("ours", "next", 9, None)


async def test_partitions_are_read_and_committed_together(backend):
    store = backend.store
    for partition in 0, 1:
        store.claim(partition, "me", "ours", create=True)
    store.commit_many({Fence(p, "me", 0): Commit(2, {b"k": b"%d" % p}, b"out", {}) for p in (0, 1)})
    store.clear_outboxes([Fence(p, "me", 2) for p in (0, 1)])
    assert store.read_many({1: [b"none", b"k"], 0: [b"k"]}) == {1: [None, b"1"], 0: [b"0"]}
    assert store.positions([0, 2, 1]) == [("ours", "me", 2, None), None, ("ours", "me", 2, None)]
    assert store.positions([]) == []
    with pytest.raises(WipedError, match="partition 2"):
        store.read_many({0: [b"k"], 2: [b"k"]})
    change = Commit(3, {b"k": b"new"}, None, {})
    with pytest.raises(FencedError) as refused:
        store.commit_many({Fence(0, "me", 2): change, Fence(1, "stale", 2): change})
    assert [*refused.value.written] == [Fence(0, "me", 2)] * (store.position(0).offset == 3)
    assert store.read(1, [b"k"]) == [b"1"]
    assert (store.position(0).offset, *store.read(0, [b"k"])) in [(2, b"0"), (3, b"new")]


async def test_a_reply_reaches_each_request_that_waits_for_it(backend):
    store, tokens = backend.store, [f"t{number}" for number in range(120)]
    store.claim(0, "me", "ours", create=True)

    async def wait(token):
        while not (replies := await store.take_replies(0, token, 30)):
            pass
        return replies

    waiting = asyncio.gather(*map(wait, tokens))
    await asyncio.sleep(0.05)
    replies = {token: token.encode() for token in tokens}
    await asyncio.to_thread(store.commit, 0, "me", 0, Commit(1, {}, None, replies))
    assert await waiting == [[reply] for reply in replies.values()]


async def test_a_stale_owner_or_offset_writes_nothing(backend):
    store = backend.store
    store.claim(0, "old", "ours", create=True)
    store.claim(0, "new", "ours", create=True)
    store.commit(0, "new", 0, Commit(3, {b"k": b"kept"}, b"outbox", {}))
    for owner, expected in ("old", 3), ("new", 0):
        with pytest.raises(FencedError):
            store.commit(0, owner, expected, Commit(7, {b"k": b"lost"}, None, {"t": b"lost"}))
        with pytest.raises(FencedError):
            store.clear_outboxes([Fence(0, owner, expected)])
    assert store.position(0) == ("ours", "new", 3, b"outbox")
    assert (store.read(0, [b"k"]), await store.take_replies(0, "t", 0.2)) == ([b"kept"], [])


async def test_a_missing_or_foreign_partition_is_refused(backend):
    with pytest.raises(WipedError):
        backend.store.read(0, [b"k"])
    with pytest.raises(WipedError):
        backend.store.claim(0, "me", "ours", create=False)
    assert backend.store.position(0) is None
    backend.store.claim(0, "me", "ours", create=True)
    with pytest.raises(ForeignStoreError):
        backend.store.claim(0, "stranger", "theirs", create=True)
    assert backend.store.position(0).owner == "me"


async def test_a_counter_stops_at_its_share_of_the_total(backend):
    store = backend.store
    assert all(store.count("{g}", "all", "all", float("inf"), 0) for _ in range(10))
    assert [store.count("{g}", "item", "all", 0.2, 1) for _ in range(5)] == [True] * 3 + [False] * 2
    assert store.counts("{g}", ["item", "all", "other"]) == [3, 10, 0]
    assert store.counts("other", ["item"]) + store.counts("other", []) == [0]


async def test_a_partition_is_lost_to_all_others_from_its_reset_to_its_last_commit(backend):
    store = backend.store
    store.claim(0, "scorer", "ours", create=True)
    store.commit(0, "scorer", 0, Commit(3, {b"old": b"1"}, b"outbox", {}))
    with pytest.raises(ForeignStoreError):
        store.reset(0, "stranger", "theirs")
    assert store.reset(0, "rebuild", "ours") == ("ours", "scorer", 3, b"outbox")
    store.commit(0, "rebuild", REBUILDING, Commit(REBUILDING, {b"new": b"2"}, None, {}))
    assert store.read(0, [b"old", b"new"], rebuilding=True) == [None, b"2"]
    assert store.position(0) is None
    with pytest.raises(WipedError):
        store.read(0, [b"new"])
    with pytest.raises(WipedError):
        store.claim(0, "scorer", "ours", create=True)
    with pytest.raises(FencedError):
        store.commit(0, "scorer", 3, Commit(4, {}, None, {}))
    store.commit(0, "rebuild", REBUILDING, Commit(3, {}, None, {}))
    assert store.claim(0, "scorer", "ours", create=False) == ("ours", "scorer", 3, None)
    assert store.read(0, [b"old", b"new"]) == [None, b"2"]


async def test_the_first_value_is_held_until_its_time_is_up(backend):
    store = backend.store
    assert [store.hold("a", value, 600) for value in (None, b"1", b"2", None)] == [
        None,
        None,
        b"1",
        b"1",
    ]
    store.hold("b", b"1", 1)
    assert eventually(lambda: store.hold("b", None, 1) is None)


async def test_a_backlog_starves_no_other_partition(backend):
    for _ in range(6):
        await backend.log.append([parcel(0, *[b"x" * 1000] * 800)])
    await backend.log.append([parcel(2, b"waiting")])
    async with backend.log.read(Topic.EVENTS, {0: 0, 2: 0}) as reader:
        while 2 not in await reader.poll(1, 100):
            pass
        assert await reader.position(0) < 2400
