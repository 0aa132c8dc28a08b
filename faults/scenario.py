"""Each scenario strikes one kind of fault while messages flow. The audit follows it."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

from deploy.local import Redis
from faults.rig import Rig

SCENARIOS: dict[str, "Scenario"] = {}


class Scenario(NamedTuple):
    play: Callable
    kafka: Callable | None
    """Makes brokers of its own, for a scenario that harms them."""
    redis: Callable | None
    """None for the embedded backend."""

    async def run(self, folder, size, seed, shared_kafka):
        """Returns the rig, or raises `FailedError`."""
        with ExitStack() as running:
            kafka = redis = None
            if self.redis:
                kafka = shared_kafka
                if self.kafka:
                    kafka = await asyncio.to_thread(running.enter_context, self.kafka())
                redis = running.enter_context(self.redis())
            async with Rig(folder, size, seed, kafka, redis) as rig:
                if kafka:
                    await rig.open()
                    await (await rig.start("gateway")).says("Listening")
                await self.play(rig)
                await rig.top_up()
                await rig.audit()
            return rig


def scenario(kafka=None, redis=Redis):
    def register(play):
        SCENARIOS[play.__name__] = Scenario(play, kafka, redis)
        return play

    return register
