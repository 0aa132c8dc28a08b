"""The demo: every service on a throwaway folder, and a simulated class that answers live."""

import asyncio
import logging
import secrets
import socket
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydantic import SecretStr

from ctm_services.cli import console
from ctm_services.everything import SERVICES
from ctm_services.host import Job, run
from ctm_services.runtime import Runtime
from ctm_services.sending import Route, Tally, by_gateway
from ctm_services.settings import Settings
from ctm_stream.formats.incoming import Response
from ctm_stream.formats.outgoing import Event
from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses

_SKILLS = ("Fractions", "Decimals", "Ratios", "Equations")
_LEARNERS, _ITEMS, _ANSWERS = 48, 48, 240
_LESSON_SECONDS = 45.0
_ROUNDS = 120


def _class() -> Iterator[list[Response]]:
    """The lesson in rounds. Most learners start low and learn; some stay where they are."""
    random, shape = np.random.default_rng(7), (_LEARNERS, len(_SKILLS))
    start = np.clip(random.beta(2, 4, (_LEARNERS, 1)) + random.normal(0, 0.1, shape), 0.03, 0.95)
    growth = random.uniform(0.6, 0.95, shape) * (random.random(shape) < 0.65)
    bank = simulate_bank(_ITEMS, skills=_SKILLS, seed=7)
    simulated = simulate_responses(
        bank, _LEARNERS, answers=_ANSWERS, mastery=start, growth=growth, start_time=None, seed=7
    ).responses
    in_turns = np.arange(len(simulated)).reshape(_LEARNERS, _ANSWERS).T.ravel()
    for rows in np.array_split(in_turns, _ROUNDS):
        part = simulated.take(rows)
        yield [
            Response(
                learner=part.learners[learner],
                item=part.labels[label].item,
                score=score,
                time=time.time(),
                skills=part.labels[label].skills,
                cohort=f"Class {'AB'[learner % 2]}",
                attempt=1,
            )
            for learner, label, score in zip(
                part.learner, part.label, part.score.tolist(), strict=True
            )
        ]


def _in_words(event: Event) -> str:
    data, kind = event.data, event.type.removeprefix("ctm.")
    figure = f"at {data.mastery:.2f}"
    if data.from_mastery is not None and data.to_mastery is not None:
        figure = f"from {data.from_mastery:.2f} to {data.to_mastery:.2f}"
    return f"  {kind:<10}  {data.learner}  {data.skill:<9}  {figure}, after {data.answers} answers"


async def _lesson(runtime: Runtime, route: Route, seconds: float) -> None:
    tally, version, began = Tally(), 0, time.monotonic()
    for number, answers in enumerate(_class()):
        await asyncio.sleep(began + seconds * number / _ROUNDS - time.monotonic())
        receipts = await route(answers, True)
        tally.add(receipts)
        if (latest := runtime.control.latest).bank_version != version:
            version = latest.bank_version
            console.out.print(f"Bank {version} is live, with {latest.items} items", style="bold")
        for event in (event for receipt in receipts for event in receipt.events or ()):
            console.out.print(_in_words(event))
    console.summary(
        "The lesson is over",
        {
            "Learners": _LEARNERS,
            "Responses scored": tally.outcomes["scored"],
            "Banks published": version,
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
    look = f"curl -H 'Authorization: Bearer {key}' '{url}/v1/mastery?learner=learner-01'"

    async def simulated_class(runtime: Runtime) -> dict[str, Job]:
        async def job() -> None:
            began = time.monotonic()
            console.out.print(f"A simulated class is answering, from an empty bank. Try:\n  {look}")
            async with by_gateway(url, key) as route:
                await _lesson(runtime, route, min(_LESSON_SECONDS, seconds or np.inf))
            if seconds is None:
                console.out.print(f"Still serving, until Ctrl-C:\n  {look}")
                await asyncio.Event().wait()
            else:
                await asyncio.sleep(began + seconds - time.monotonic())

        return {"demo": job}

    console.out.print("Starting. The first run compiles the filter, which takes a moment.")
    with tempfile.TemporaryDirectory(prefix="ctm-demo-") as folder:
        # Not from the environment, which may name a real cluster.
        settings = Settings.model_construct(data=Path(folder), port=port, api_key=SecretStr(key))
        run(settings, *SERVICES, simulated_class, log_level=logging.WARNING)
