import asyncio
import random
import tempfile
import time
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from ctm_stream.backends.embedded import open_embedded
from ctm_stream.backends.sqlite.blocks import BLOCK
from ctm_stream.messages.ledger import entry_key
from ctm_stream.ports import RETENTION_SECONDS, Parcel, Topic
from tests.support.disk import in_data_folder


async def read(log, start, most, topic=Topic.SCORES):
    found = []
    async with log.read(topic, {0: start}) as reader:
        while records := (await reader.poll(0, most)).get(0):
            assert len(records) <= most
            found += [(record.offset, record.key, record.value) for record in records]
        return found, await reader.position(0)


async def check_against_a_list(folder, seed, sizes):
    draw, due, end = random.Random(seed), [], 0
    async with open_embedded(folder) as (log, _):
        for size in sizes:
            parcel = Parcel(Topic.SCORES, 0)
            for offset in range(end, end := end + size):
                # Entries come again, out of order, from backups and of tenants.
                cause = draw.choice([offset, offset, draw.randint(-50, offset)])
                key = entry_key(cause, draw.choice([b"ada", b"ada\xffnorth"]))
                parcel.add(key, value := None if draw.random() < 0.3 else b"%d" % offset)
                due = [*due, (offset, key, value)] if value else [r for r in due if r[1] != key]
            await log.append([parcel])
    async with open_embedded(folder) as (log, _):
        start = draw.randint(0, end)
        found = await read(log, start, draw.choice([50, 256, 10_000]))
        assert found == ([row for row in due if row[0] >= start], end)


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.lists(st.sampled_from([1, 90, 255, 256, 600]), max_size=6))
def test_blocks_hold_what_a_list_would(seed, sizes):
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(check_against_a_list(Path(folder), seed, sizes))


async def test_a_deleted_entry_leaves_no_byte_in_any_block_old_or_new(tmp_path):
    names = [b"leaver" if n % 100 == 0 else b"stayer" for n in range(3 * BLOCK + 40)]
    keys = [*map(entry_key, range(len(names)), names)]
    async with open_embedded(tmp_path) as (log, _):
        await log.append([Parcel(Topic.SCORES, 0, keys, names)])
        with log.database.reading() as connection:
            blocks = [block for (block,) in connection.execute("SELECT block FROM blocks")]
        assert in_data_folder(tmp_path).count(b":leaver") >= 9
        assert [block[:200] in in_data_folder(tmp_path) for block in blocks] == [True] * 3

        await log.append([Parcel(Topic.SCORES, 0, keys[::100], [None] * 9)])
        await log.scrub()
        stored = in_data_folder(tmp_path)
        assert not any(gone in stored for gone in (b"leaver", *(block[:200] for block in blocks)))
        assert len((await read(log, 0, 1000))[0]) == len(names) - 9


async def test_events_expire_from_the_middle_of_a_block_and_are_deleted_by_learner(
    tmp_path, monkeypatch
):
    old, now = BLOCK + 30, time.time()
    async with open_embedded(tmp_path) as (log, _):
        with monkeypatch.context() as then:
            then.setattr(time, "time", lambda: now - RETENTION_SECONDS - 60)
            await log.append([Parcel(Topic.EVENTS, 0, [b"ada"] * old, [b"expired"] * old)])
        await log.append([Parcel(Topic.EVENTS, 0, [b"ada", b"17"] * BLOCK, [b"new"] * 2 * BLOCK)])
        await log.expire()
        await log.append([Parcel(Topic.EVENTS, 0, [b"17"], [None])])
        await log.scrub()
        assert (await log.spans(Topic.EVENTS))[0].start == old
        found, _ = await read(log, 0, 1000, Topic.EVENTS)
        assert found == [(old + 2 * n, b"ada", b"new") for n in range(BLOCK)]
        assert b"expired" not in in_data_folder(tmp_path)
