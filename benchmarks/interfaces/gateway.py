"""The service over HTTP, in both backends: bulk ingest, and answering then asking.

python -m benchmarks.interfaces.gateway [--runs N] [--beside OTHER/bin/ctm-stream]
    [embedded] [cluster] [cluster-serve]
"""

import argparse
import asyncio
import tempfile
import time
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path

import aiohttp
import numpy as np

from benchmarks.stream.workload import BANK, OURS, Workload, installation, running
from ctm_stream.formats.bank_file import save_bank
from ctm_stream.messages.incoming import Response, encode
from deploy.local import Kafka, Redis, free_port

INGEST = Workload(20_000, 60_000, 200_000)
PAIRS_A_SECOND, PAIR_SECONDS = 200, 20
SETUPS = {"embedded": ["serve"], "cluster": ["gateway", "scorer"], "cluster-serve": ["serve"]}


async def post(session: aiohttp.ClientSession, path: str, body: bytes, status: int) -> None:
    async with session.post(path, data=body) as reply:
        text = await reply.read()
        if reply.status != status:
            raise SystemExit(f"{path} answered {reply.status}: {text[:200]!r}")


async def ingest(session: aiohttp.ClientSession, bodies: list[bytes]) -> float:
    """Responses a second. The last batch waits, and has learners in every partition."""
    began = time.monotonic()
    for body in bodies[:-1]:
        await post(session, "/v1/responses", body, 202)
    await post(session, "/v1/responses?wait=true", bodies[-1], 200)
    return 1000 * len(bodies) / (time.monotonic() - began)


async def pair(session: aiohttp.ClientSession, number: int, due: float) -> float:
    learner, item = (
        f"learner-{number * 7 % INGEST.learners:07}",
        BANK.items[number % len(BANK.items)],
    )
    answer = Response(learner, item.id, number % 2, time=time.time())
    await post(session, "/v1/responses?wait=true", encode(answer), 200)
    await post(session, "/v1/next", encode({"learner": learner, "skill": item.skills[0]}), 200)
    return time.monotonic() - due


async def measure(backend: str, port: int) -> None:
    bodies = [encode(batch) for batch in INGEST.batches(1000)]
    headers = {"Authorization": "Bearer a-key-for-benchmarks", "Content-Type": "application/json"}
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", headers=headers) as session:
        for _ in range(600):
            with suppress(aiohttp.ClientConnectionError):
                await post(session, "/v1/responses", b"[]", 202)
                break
            await asyncio.sleep(0.2)
        await ingest(session, bodies[: INGEST.before // 1000])
        rate = await ingest(session, bodies[INGEST.before // 1000 :])
        print(f"{backend}: {rate:,.0f} responses a second, in batches of 1,000, scored", flush=True)

        for number in range(20):
            await pair(session, number, 0)
        began, pairs = time.monotonic(), []
        for number in range(PAIRS_A_SECOND * PAIR_SECONDS):
            due = began + number / PAIRS_A_SECOND
            await asyncio.sleep(due - time.monotonic())
            pairs.append(asyncio.create_task(pair(session, number, due)))
        times = (await asyncio.gather(*pairs))[len(pairs) // 4 :]
        p50, p99 = np.percentile(times, [50, 99]) * 1000
        print(f"{backend}: answer and next item: median {p50:.0f} ms, p99 {p99:.0f} ms", flush=True)


def run(name: str, setup: str, program: str, kafka: Kafka | None) -> None:
    with ExitStack() as stack:
        folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
        save_bank(BANK, bank := folder / "bank.json")
        settings = {"bank": str(bank), "data": str(folder)}
        if kafka and setup != "embedded":
            settings = installation(kafka.brokers, stack.enter_context(Redis()).url, bank)
        settings |= {"port": str(port), "api_key": "a-key-for-benchmarks", "wait_seconds": "50"}
        for command in SETUPS[setup]:
            stack.enter_context(running(settings | {"frozen": "1"}, program, command))
        asyncio.run(measure(name, port))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("setups", nargs="*", default=[*SETUPS])
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--beside", help="the command of another release, to measure once too")
    options = parser.parse_args()
    with nullcontext() if options.setups == ["embedded"] else Kafka() as kafka:
        for setup in options.setups:
            for _ in range(options.runs):
                run(setup, setup, OURS, kafka)
            if options.beside:
                run(f"{setup}, beside", setup, options.beside, kafka)


if __name__ == "__main__":
    main()
