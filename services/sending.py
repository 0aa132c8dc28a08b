"""Feeds responses to a running service, through its gateway or straight into its cluster."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TypeAlias

import httpx
import msgspec

from ctm_services.settings import Settings
from ctm_stream.errors import InputError, UnavailableError
from ctm_stream.ingest.sender import Sender
from ctm_stream.messages.incoming import Response, encode
from ctm_stream.messages.limits import MAX_BODY_BYTES
from ctm_stream.messages.receipts import Receipt, Receipts

Route: TypeAlias = Callable[[list[Response], bool], Awaitable[list[Receipt]]]
"""Sends a batch, waiting for its scores or not."""

_PATIENCE_SECONDS = 90


@asynccontextmanager
async def by_gateway(url: str, key: str) -> AsyncIterator[Route]:
    async def post(batch: list[Response], wait: bool) -> list[Receipt]:
        if len(body := encode(batch)) > MAX_BODY_BYTES:
            half = len(batch) // 2
            return await post(batch[:half], wait) + await post(batch[half:], wait)
        try:
            reply = await client.post("/v1/responses", params={"wait": wait}, content=body)
        except httpx.TransportError as error:
            raise UnavailableError(f"Cannot reach {url}: {error or 'no answer'}") from None
        if reply.status_code in (429, 502, 503, 504):
            raise UnavailableError(f"{url} answered {reply.status_code}: {reply.text[:300]}")
        try:
            return msgspec.json.decode(reply.content, type=Receipts).results
        except msgspec.DecodeError:
            raise InputError(f"{url} answered {reply.status_code}: {reply.text[:300]}") from None

    headers = {b"Authorization": f"Bearer {key}".encode(), b"Content-Type": b"application/json"}
    try:
        async with httpx.AsyncClient(base_url=url, headers=headers, timeout=60) as client:
            try:
                await client.get("/healthz")
            except httpx.TransportError as error:
                raise InputError(
                    f"Nothing answers at {url} ({error}). Start `ctm-stream serve`, or give --url."
                ) from None
            yield post
    except httpx.InvalidURL as error:
        raise InputError(f"{url} is not an address: {error}") from None


@asynccontextmanager
async def by_cluster(settings: Settings) -> AsyncIterator[Route]:
    from ctm_services.runtime import open_runtime

    async with open_runtime(settings, serving=False) as (_, backend, control):
        sender = Sender(backend, control, settings.wait_seconds)
        yield lambda batch, wait: sender.send(batch, wait=wait)


@dataclass
class Tally:
    outcomes: Counter[str] = field(default_factory=Counter)
    events: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)

    def add(self, receipts: Iterable[Receipt]) -> None:
        for receipt in receipts:
            self.outcomes[receipt.outcome] += 1
            if receipt.events:
                self.events.update(event.type.removeprefix("ctm.") for event in receipt.events)
            if receipt.error:
                self.errors[receipt.error] += 1


async def _patiently(route: Route, batch: list[Response], wait: bool) -> list[Receipt]:
    """Every response has an id, so sending a batch again is safe."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return await route(batch, wait)
        except UnavailableError as error:
            if time.monotonic() > deadline:
                raise UnavailableError(f"{error}. It is safe to send the file again.") from None
            await asyncio.sleep(2)


async def feed(
    route: Route,
    batches: Iterable[list[Response]],
    *,
    wait: bool,
    rate: float | None,
    sent: Callable[[int], None],
) -> Tally:
    """Stops waiting for scores once a wait has run out."""
    tally, began = Tally(), time.monotonic()
    for batch in batches:
        if rate:
            await asyncio.sleep(began + tally.outcomes.total() / rate - time.monotonic())
        tally.add(await _patiently(route, batch, wait and not tally.outcomes["accepted"]))
        sent(tally.outcomes.total())
    return tally
