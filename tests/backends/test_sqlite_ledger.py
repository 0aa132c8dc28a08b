import asyncio
import random
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from ctm_stream.backends.embedded import open_embedded
from ctm_stream.backends.sqlite import ledger
from ctm_stream.messages.ledger import entry_key
from ctm_stream.ports import Parcel, Topic
from tests.support.disk import in_data_folder


async def read(log, start, most):
    found = []
    async with log.read(Topic.SCORES, {0: start}) as reader:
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
    names = [b"leaver" if n % 100 == 0 else b"stayer" for n in range(3 * ledger.BLOCK + 40)]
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
