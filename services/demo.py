"""The demo: every service on a throwaway folder, and a simulated class that answers live."""

import asyncio
import logging
import secrets
import socket
import tempfile
import time
from itertools import groupby
from pathlib import Path

from pydantic import SecretStr

from ctm_services.cli import console
from ctm_services.compile import compile_calibration
from ctm_services.demo_class import LEARNERS, lesson
from ctm_services.everything import SERVICES
from ctm_services.host import Job, run
from ctm_services.runtime import Runtime
from ctm_services.sending import Route, Tally, by_gateway
from ctm_services.settings import Settings
from ctm_stream.messages.outgoing import Event
from ctm_stream.recalibrate.calibrator import last_calibration

_LESSON_SECONDS = 60.0
_ROUNDS_A_SECOND = 3
_REPORTS = 10
_OPENING = 1200
"""Responses after which the class waits for a fit. Until then no item is evidence of growth."""
_PATIENCE_SECONDS = 45


def _in_words(event: Event) -> str:
    data = event.data
    change = f"from {data.from_mastery:.2f} to {data.to_mastery:.2f}"
    return f"First growth: {data.learner} rose {change} in {data.skill}"


async def _await_fit(runtime: Runtime) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        if (fit := last_calibration(runtime.control)) and fit.responses >= _OPENING / 2:
            return
        await asyncio.sleep(0.1)


async def _teach(runtime: Runtime, route: Route, seconds: float) -> None:
    """Prints the first bank, the first growth, and a few lines of progress."""
    tally, began, reported, version = Tally(), time.monotonic(), 0, 0
    rounds, paused = round(seconds * _ROUNDS_A_SECOND), 0.0

    def say(text: str, style: str | None = None) -> None:
        console.out.print(f"{time.monotonic() - began:4.0f} s  {text}", style=style)

    for number, timed in groupby(lesson(), lambda each: int(each[0] * rounds)):
        await asyncio.sleep(began + paused + seconds * number / rounds - time.monotonic())
        answers = [response for _, response in timed]
        for response in answers:
            response.time = time.time()
        receipts = await route(answers, True)
        if tally.outcomes.total() < _OPENING <= tally.outcomes.total() + len(answers):
            await _await_fit(runtime)
            paused = time.monotonic() - began - seconds * number / rounds
        if not version and (version := runtime.control.latest.bank_version):
            say(f"Bank {version} is live: the items have been calibrated", "bold")
        grown = (e for each in receipts for e in each.events or () if e.type == "ctm.growth")
        if not tally.events["growth"] and (first := next(grown, None)):
            say(_in_words(first), "bold")
        tally.add(receipts)
        if (due := number * _REPORTS // rounds) > reported:
            reported, bank = due, runtime.control.latest.bank_version
            scored = tally.outcomes["scored"]
            say(f"{scored:,} responses, bank {bank}. Events: {console.counted(tally.events)}")
    console.summary(
        "The lesson is over",
        {
            "Learners": LEARNERS,
            "Responses scored": tally.outcomes["scored"],
            "Banks published": runtime.control.latest.bank_version,
            "Events": console.counted(tally.events),
        },
    )


def _free_port(wanted: int) -> int:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", wanted))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def run_demo(port: int | None, seconds: float | None) -> None:
    port, key = port or _free_port(8000 if port is None else 0), secrets.token_urlsafe(18)
    url = f"http://127.0.0.1:{port}"
    link = f"  {url}/#key={key}"

    async def simulated_class(runtime: Runtime) -> dict[str, Job]:
        await asyncio.to_thread(compile_calibration)

        async def job() -> None:
            began = time.monotonic()
            console.out.print("\nTwo simulated classes are answering. This link signs you in:")
            console.out.print(f"{link}\n", style="bold")
            async with by_gateway(url, key) as route:
                await _teach(runtime, route, min(_LESSON_SECONDS, seconds or _LESSON_SECONDS))
            if seconds is None:
                console.out.print(f"Still serving, until Ctrl-C:\n{link}")
                await asyncio.Event().wait()
            else:
                await asyncio.sleep(began + seconds - time.monotonic())

        return {"demo": job}

    with tempfile.TemporaryDirectory(prefix="ctm-demo-") as folder:
        # Not from the environment, which may name a real cluster.
        settings = Settings.model_construct(data=Path(folder), port=port, api_key=SecretStr(key))
        run(settings, *SERVICES, simulated_class, log_level=logging.WARNING)
