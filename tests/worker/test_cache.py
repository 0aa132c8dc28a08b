"""What an owner keeps between batches saves reads, and changes nothing."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

from ctm_stream.backends.embedded import open_embedded
from ctm_stream.backends.sqlite.blocks import Row
from ctm_stream.control import banks
from ctm_stream.control.topic import Control
from ctm_stream.messages.incoming import Response, encode
from ctm_stream.partitioning import partition_of
from ctm_stream.ports import Commit, FencedError, Parcel, Topic
from ctm_stream.state import keys
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction
from ctm_stream.worker import commit
from ctm_stream.worker.cache import Cache
from faults import traffic
from tests.support.data import BANK
from tests.support.partition import NOW, Partition, after


@pytest.fixture
def committed():
    return []


@pytest.fixture
async def owning(tmp_path, request, committed):
    async with open_embedded(tmp_path, getattr(request, "param", 1)) as backend:
        control = Control(backend.log)
        await control.install()
        await banks.start(control, BANK)
        # A claim checks that the log reaches as far as the store.
        await backend.log.append([Parcel(Topic.RESPONSES, 0, [b""] * 3, [b""] * 3)])
        with ThreadPoolExecutor(3) as threads:
            yield backend.store, commit.Owner(backend, control, threads, committed.extend)


def rows(messages):
    return [Row(at, int(NOW * 1000) + at, b"", encode(each)) for at, each in enumerate(messages)]


def lesson(count):
    return rows(Response("ada", f"q{n}", n % 2, str(n), float(n)) for n in range(count))


@pytest.mark.parametrize("limit", [0, 20_000, 10**8])
@pytest.mark.parametrize("owning", [2], indirect=True)
async def test_a_cache_of_any_size_changes_no_record(owning, monkeypatch, limit):
    monkeypatch.setattr(commit, "_CACHE_BYTES", limit)
    store, owner = owning
    messages = [each for each in islice(traffic.messages(1, 8), 700) if each.learner]
    logs = {
        await owner.claim(p): rows(m for m in messages if partition_of(m.learner, 2) == p)
        for p in (0, 1)
    }
    for first in range(0, len(messages), 60):  # Three shared steps overlap at a time.
        steps = (
            {claim: own for claim, log in logs.items() if (own := log[at : at + 20])}
            for at in range(first, first + 60, 20)
        )
        await asyncio.gather(*map(owner.process, filter(None, steps)))
    for claim, log in logs.items():
        alone = Partition(number=claim.partition, partitions=2)
        alone.take([record.value for record in log], 20)
        assert len(alone.state) > 20
        assert store.read(claim.partition, [*alone.state]) == [*alone.state.values()]


async def test_a_learner_in_a_lesson_is_read_once(owning, monkeypatch):
    store, owner = owning
    claim, reads, read = await owner.claim(0), [], store.read_many
    monkeypatch.setattr(store, "read_many", lambda wanted: reads.extend(wanted[0]) or read(wanted))
    for record in lesson(40):
        await owner.process({claim: [record]})
    assert reads.count(keys.head(b"ada")) == 1


async def test_nothing_is_committed_from_the_cache_once_the_store_has_gone_back(owning, committed):
    store, owner = owning
    claim, records = await owner.claim(0), lesson(3)
    await owner.process({claim: records[:1]})
    then = after([records[0].value]).state
    await owner.process({claim: records[1:2]})
    lost = committed[-1]
    store.commit(
        0, claim.token, 2, Commit(1, dict.fromkeys(lost.transaction.writes) | then, None, {})
    )
    with pytest.raises(FencedError):
        await owner.process({claim: records[2:]})
    await owner.process({await owner.claim(0): records[1:]})
    due = after([record.value for record in records]).state
    assert store.read(0, [*due]) == [*due.values()]


@pytest.mark.parametrize("is_lost", [False, True])
async def test_a_sweep_is_seen_as_the_store_has_it_even_if_it_was_lost(owning, committed, is_lost):
    store, owner = owning
    records = rows(Response("ada", "q", 1.0, str(n), skills=(s,)) for n, s in enumerate("aba"))
    await owner.process({await owner.claim(0): records[:2]})
    stale = Transaction(lambda wanted: store.read(0, wanted))
    heads = Heads.load(stale, [b"ada"])
    heads.rows["stamp"] = 1
    heads.save(stale)
    stale.delete(key for key in after([r.value for r in records]).state if key.startswith(b"S"))
    claim = await owner.claim(0)
    store.commit(0, claim.token, 2, back := Commit(2, stale.writes, None, {}))
    claim.cache.take_writes(stale.writes)

    await owner.sweep(claim)
    if is_lost:
        store.commit(0, claim.token, 2, back)
    await owner.process({claim: records[2:]})
    decision = committed[-1]
    due = after([record.value for record in records]).state
    assert store.read(0, [*due]) == [*due.values()]
    assert sum(key.startswith(b"S") for key in decision.transaction.writes) == 1 + is_lost


def test_a_cache_keeps_to_its_limit_but_for_the_last_writes():
    cache = Cache(10_000)
    for _ in range(100):
        cache.take_writes({b"same": bytes(1000)})
        cache.take_writes({b"other": None})
    assert {*cache.records} == {b"same", b"other"}
    for number in range(100):
        cache.take_writes({b"%d" % number: bytes(1000)})
        assert b"%d" % number in cache.records
        assert len(cache.records) <= 11
