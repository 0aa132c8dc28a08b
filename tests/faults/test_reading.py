import asyncio

from ctm_stream.pipeline import banks
from ctm_stream.pipeline.control import Control
from ctm_stream.pipeline.reading import Reading
from tests.support.data import BANK


async def test_more_reads_than_threads_can_wait_for_one_snapshot(home):
    starter, gateway = Control(home.log), Control(home.log)
    await starter.install()
    await banks.start(starter, BANK)
    home.store.claim(0, "scorer", (await gateway.install()).id, create=True)
    reading = Reading(home, gateway)
    reads = [reading.partition(0, lambda _, scoring: scoring.number) for _ in range(200)]
    assert await asyncio.wait_for(asyncio.gather(*reads), 60) == [1] * 200
