import asyncio

from ctm_stream.control import banks
from ctm_stream.control.topic import Control
from ctm_stream.queries.reading import Reading
from tests.support.data import BANK


async def test_more_reads_than_threads_can_wait_for_one_snapshot(backend):
    starter, gateway = Control(backend.log), Control(backend.log)
    await starter.install()
    await banks.start(starter, BANK)
    backend.store.claim(0, "scorer", (await gateway.install()).id, create=True)
    reading = Reading(backend, gateway)
    reads = [reading.partition(0, lambda _, scoring: scoring.number) for _ in range(200)]
    assert await asyncio.wait_for(asyncio.gather(*reads), 60) == [1] * 200
