"""Seeded responses, and a cluster installation to put them through."""

import asyncio
import logging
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

from ctm_services.settings import Settings
from ctm_stream.backends.cluster import open_cluster
from ctm_stream.backends.kafka.client import KafkaAccess
from ctm_stream.ingest.submit import submit
from ctm_stream.messages.incoming import Response
from ctm_stream.model.curve import curves, midpoints
from ctm_stream.psychometrics.simulate import START, simulate_bank

OURS = str(Path(sys.executable).with_name("ctm-stream"))
SKILLS, BURST = 10, 20
BANK = simulate_bank(1000, skills=SKILLS, seed=0)


class Workload(NamedTuple):
    """Responses come from random learners, so state is as cold as it can be, unless in bursts."""

    learners: int
    before: int
    """Responses that build up state and warm the worker, and are not measured."""
    measured: int
    in_turn: bool = False
    """Each learner answers once first, so that all of them are stored."""
    at_once: int = 0
    """In bursts: so many learners are at work at a time, each on one skill for `BURST` answers."""

    def batches(self, size: int = 20_000) -> Iterator[list[Response]]:
        random, total = np.random.default_rng(0), self.before + self.measured
        chances = curves([item.parameters for item in BANK.items], midpoints(64))
        cell = (random.beta(2, 2, self.learners) * 64).astype(np.int64)
        if self.at_once:
            seats = total // (BURST * self.at_once) + 1, self.at_once
            seated, subject = (random.integers(n, size=seats) for n in (self.learners, SKILLS))
        for start in range(0, total, size):
            count = min(size, total - start)
            learner = random.integers(self.learners, size=count)
            if self.in_turn and start < self.learners:
                learner = np.arange(start, start + count) % self.learners
            item = random.integers(len(BANK.items), size=count)
            if self.at_once:
                lesson = np.arange(start, start + count) // (BURST * self.at_once)
                place = lesson, random.integers(self.at_once, size=count)
                learner, item = seated[place], item - item % SKILLS + subject[place]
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
    """Makes only the topics, so that any release can start its installation in them."""

    async def send() -> None:
        own = Settings.model_validate(settings)
        access = KafkaAccess(settings["kafka_brokers"])
        async with open_cluster(
            access, settings["redis_url"], own.prefix, own.partitions
        ) as backend:
            for batch in workload.batches():
                await submit(backend.log, own.partitions, batch)

    logging.getLogger("aiokafka").setLevel(logging.ERROR)  # It waits for new topics' leaders.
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
