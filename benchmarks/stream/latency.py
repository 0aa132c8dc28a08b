"""From handing a response to Kafka's client to reading its score, at 5,000 a second.

python -m benchmarks.stream.latency
"""

import asyncio
import gc
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.stream.workload import BANK, OURS, Workload, installation, running
from ctm_services.runtime import open_runtime
from ctm_services.settings import Settings
from ctm_stream.formats.bank_file import save_bank
from ctm_stream.ingest.submit import submit, submit_and_wait
from ctm_stream.ports import Topic
from deploy.local import Kafka, Redis

RATE, TICK = 5000, 0.01
WORKLOAD = Workload(100_000, 20 * RATE, 20 * RATE)


class _Score(msgspec.Struct):
    id: str


async def measure(settings: dict[str, str]) -> None:
    size, decode = int(RATE * TICK), msgspec.json.Decoder(_Score).decode
    first, *batches = WORKLOAD.batches(size)
    due, read = np.zeros((2, WORKLOAD.before + WORKLOAD.measured))
    gc.disable()
    async with open_runtime(Settings.model_validate(settings)) as (_, backend, control):
        partitions = control.installation.partitions
        await submit_and_wait(backend, partitions, first, 120)

        async def listen() -> None:
            async with backend.log.read(
                Topic.SCORES, dict.fromkeys(range(partitions), 0)
            ) as reader:
                count = 0
                while count < len(read):
                    for records in (await reader.poll(1, 10_000)).values():
                        read[[int(decode(r.value or b"").id, 16) for r in records]] = (
                            time.monotonic()
                        )
                        count += len(records)

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(listen())
            began = time.monotonic()
            for number, batch in enumerate(batches, 1):
                due[number * size : (number + 1) * size] = at = began + number * TICK
                await asyncio.sleep(at - time.monotonic())
                tasks.create_task(submit(backend.log, partitions, batch))
    p50, p99 = np.percentile((read - due)[WORKLOAD.before :], [50, 99]) * 1000
    print(f"answer to score at {RATE:,} a second: median {p50:.0f} ms, p99 {p99:.0f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Kafka() as kafka, Redis() as redis:
        save_bank(BANK, bank := Path(folder) / "bank.json")
        settings = installation(kafka.brokers, redis.url, bank)
        with running(settings, OURS, "scorer"):
            asyncio.run(measure(settings))


if __name__ == "__main__":
    main()
