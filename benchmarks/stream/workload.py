"""Seeded responses, and a cluster installation to put them through."""

import asyncio
import os
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from ctm_services.runtime import open_runtime
from ctm_services.settings import Settings
from ctm_stream.ingest.submit import submit
from ctm_stream.messages.incoming import Response
from ctm_stream.model.curve import curves, midpoints
from ctm_stream.psychometrics.simulate import START, simulate_bank

OURS = str(Path(sys.executable).with_name("ctm-stream"))
BANK = simulate_bank(1000, skills=10, seed=0)


class Workload(NamedTuple):
    """Each response comes from a random learner, so state is as cold as it can be."""

    learners: int
    before: int
    """Responses that build up state and warm the worker, and are not measured."""
    measured: int
    in_turn: bool = False
    """Each learner answers once first, so that all of them are stored."""

    def batches(self, size: int = 20_000) -> Iterator[list[Response]]:
        random, total = np.random.default_rng(0), self.before + self.measured
        chances = curves([item.parameters for item in BANK.items], midpoints(64))
        cell = (random.beta(2, 2, self.learners) * 64).astype(np.int64)
        for start in range(0, total, size):
            count = min(size, total - start)
            learner = random.integers(self.learners, size=count)
            if self.in_turn and start < self.learners:
                learner = np.arange(start, start + count) % self.learners
            item = random.integers(len(BANK.items), size=count)
            right = random.random(count) < chances[item, cell[learner]]
            rows = zip(learner.tolist(), item.tolist(), right.tolist(), strict=True)
            yield [
                Response(
                    f"learner-{who:07}",
                    BANK.items[what].id,
                    float(score),
                    id=f"{number:032x}",
                    time=START + number,
                    skills=BANK.items[what].skills,
                )
                for number, (who, what, score) in enumerate(rows, start)
            ]


def installation(brokers: str, redis_url: str, bank: Path) -> dict[str, str]:
    prefix = f"bench{uuid.uuid4().hex[:8]}"
    return {"kafka_brokers": brokers, "redis_url": redis_url, "prefix": prefix, "bank": str(bank)}


def fill(settings: dict[str, str], workload: Workload) -> None:
    async def send() -> None:
        async with open_runtime(Settings.model_validate(settings)) as (_, backend, control):
            for batch in workload.batches():
                await submit(backend.log, control.installation.partitions, batch)

    asyncio.run(send())


@contextmanager
def running(settings: dict[str, str], *command: str) -> Iterator[psutil.Process]:
    """A process that takes these settings from its environment."""
    environment = os.environ | {f"CTM_{name.upper()}": value for name, value in settings.items()}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return float(times.user + times.system + times.children_user + times.children_system)
