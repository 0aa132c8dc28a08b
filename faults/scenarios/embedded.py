"""The embedded service: killed, out of disk, or started twice."""

import asyncio
import time

import psutil

from ctm_stream.messages.incoming import encode
from faults.launcher import require, until
from faults.rig import is_plain
from faults.scenario import scenario


async def _serve(rig):
    service = await rig.start("serve")
    await service.says("Listening")
    return service


async def _scored(rig):
    """One partition has them all, so the last message's reply speaks for the rest."""
    await rig.flowed(0.4)
    await _wait_for_all(rig)


async def _wait_for_all(rig):
    async def replied():
        reply = await rig.http.post("/v1/responses?wait=true", content=encode(rig.sent[0]))
        return reply.status_code == 200

    await until(replied, "the service to catch up")


@scenario(redis=None)
async def embedded_service(rig):
    rig.messages = filter(is_plain, rig.messages)
    service = await _serve(rig)
    async with rig.traffic():
        second = await rig.start("serve")
        require(await second.ended() == 1 and "already using" in second.output, second.output)

        for _ in range(3 * rig.size.rounds):
            await rig.flowed(0.2)
            await asyncio.sleep(rig.chance.uniform(0, 1))
            service.kill()
            began, service = time.monotonic(), await _serve(rig)
            await _scored(rig)
            rig.times["the embedded service is started again"].append(time.monotonic() - began)

        # No file of the process can grow, as on a full disk. Its output is far below the limit.
        process, limit = psutil.Process(service.pid), psutil.RLIMIT_FSIZE
        unlimited = process.rlimit(limit)
        largest = max(file.stat().st_size for file in rig.settings["data"].iterdir())
        process.rlimit(limit, (largest + 100_000, unlimited[1]))
        await until(lambda: rig.refusals > 5, "the full disk to refuse senders")
        process.rlimit(limit, unlimited)
        began = time.monotonic()
        await _scored(rig)
        rig.times["the disk has room again"].append(time.monotonic() - began)
    await rig.top_up()
    await _wait_for_all(rig)
    await asyncio.sleep(1)
    await service.stop()
    await rig.open()
