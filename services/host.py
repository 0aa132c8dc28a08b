"""Hosts jobs in a Faust app until a signal comes, or one of them ends.

Faust's own Kafka client is off. Its streams skip a message whose handler fails and commit the
offset all the same, and cost a hundred times more than a batch from aiokafka.
"""

import asyncio
import gc
import itertools
import logging
import os
import signal
import tempfile
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeAlias

import faust
import mode
import uvloop

from ctm_services.monitoring.logs import start_logging
from ctm_services.monitoring.probes import serve_probes
from ctm_services.monitoring.watch import WATCH
from ctm_services.runtime import Runtime, open_runtime
from ctm_services.settings import Settings
from ctm_stream.errors import UnavailableError

logger = logging.getLogger(__name__)

Job: TypeAlias = Callable[[], Awaitable[None]]
Service: TypeAlias = Callable[[Runtime], Awaitable[Mapping[str, Job]]]
"""Gets a service ready, and returns its jobs by name."""

_REFRESH_SECONDS = 0.5
_LONGEST_PAUSE = 5.0
_GRACE_SECONDS = 7.0
_COLLECTION_SECONDS, _FULL_COLLECTION_SECONDS = 4, 300


async def _through_outages(name: str, job: Job) -> None:
    pause, loop = 0.25, asyncio.get_running_loop()
    while True:
        began = loop.time()
        try:
            return await job()
        except UnavailableError as error:
            pause = 0.25 if loop.time() - began > 60 else min(2 * pause, _LONGEST_PAUSE)
            logger.warning("The %s will try again in %.1f s. %s", name, pause, error)
            WATCH.note_failure(name, error, pause)
            await asyncio.sleep(pause)


async def _collect_garbage() -> None:
    """By the clock, where Python would go by the number of new objects.

    A batch makes very many objects and no cycles, so looking often wastes CPU. Requests make a few
    cycles each, and all of them wait while those are freed, so looking seldom makes long pauses.
    """
    gc.freeze()
    gc.set_threshold(100_000)
    for seconds in itertools.count(_COLLECTION_SECONDS, _COLLECTION_SECONDS):
        await asyncio.sleep(_COLLECTION_SECONDS)
        gc.collect(1 if seconds % _FULL_COLLECTION_SECONDS else 2)


async def _host(jobs: Mapping[str, Job]) -> None:
    tasks: list[asyncio.Task[None]] = []
    # Faust makes folders as it starts, and uses none. Gone at once, they outlast no kill.
    unused = tempfile.TemporaryDirectory(prefix="ctm-faust-")
    app = faust.App("ctm-stream", web_enabled=False, datadir=unused.name)
    app.boot_strategy.enable_kafka = False

    @app.service
    class Jobs(mode.Service):
        mundane_level = "debug"

        async def on_start(self) -> None:
            tasks.extend(asyncio.create_task(_through_outages(*job)) for job in jobs.items())

        async def on_stop(self) -> None:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    try:
        with unused:
            await app.start()
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in ended:
            task.result()
    finally:
        await app.stop()


def _exit_soon() -> None:
    """Threads cannot be cancelled, and one may be compiling or waiting for a server that is gone.

    Nothing depends on a clean exit: what was not committed is done again.
    """
    timer = threading.Timer(_GRACE_SECONDS, os._exit, [0])
    timer.daemon = True
    timer.start()


@contextmanager
def _until_signal() -> Iterator[None]:
    """SIGINT and SIGTERM end the block in good order. A second one kills the process."""
    task, loop = asyncio.current_task(), asyncio.get_running_loop()
    assert task is not None

    def stop(*_: object) -> None:
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, signal.SIG_DFL)
        _exit_soon()
        loop.call_soon_threadsafe(task.cancel)

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, stop)
    try:
        yield
    except asyncio.CancelledError:
        if not task.cancelling():  # A client's own task was cancelled, which is no clean end.
            raise


async def _run(settings: Settings, services: tuple[Service, ...]) -> None:
    with _until_signal():
        async with open_runtime(settings) as runtime:

            async def follow_control() -> None:
                while True:
                    await asyncio.sleep(_REFRESH_SECONDS)
                    await runtime.control.refresh()

            async def expire() -> None:
                while True:
                    pause = await runtime.backend.log.expire()
                    await asyncio.sleep(pause)

            jobs: dict[str, Job] = {"control reader": follow_control, "log's expiry": expire}
            for service in *services, WATCH.service:
                jobs |= await service(runtime)
            await _host(jobs | {"garbage collector": _collect_garbage})


def run(settings: Settings, *services: Service, log_level: int = logging.INFO) -> None:
    start_logging(log_level)
    if settings.metrics_port is not None:
        serve_probes(settings.host, settings.metrics_port)
    uvloop.run(_run(settings, services))
