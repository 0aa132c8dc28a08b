"""Reaches a running service to send to it: through its gateway, or straight into its cluster."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias, TypeVar

import httpx
import msgspec

from ctm_services.settings import load_settings
from ctm_stream.errors import InputError, NoServiceError, UnavailableError
from ctm_stream.imports.outline import Outline, Plan, encode_outline
from ctm_stream.imports.records import Counts, Import, Sent
from ctm_stream.imports.sending import Destination
from ctm_stream.messages.incoming import Response, encode
from ctm_stream.messages.limits import MAX_BODY_BYTES
from ctm_stream.messages.receipts import Receipt, Receipts

T = TypeVar("T")
Route: TypeAlias = Callable[[list[Response], bool], Awaitable[list[Receipt]]]
"""Sends a batch, waiting for its scores or not."""

_PATIENCE_SECONDS = 90


def _why(refusal: httpx.Response) -> str:
    """A gateway's own words in full, or the start of whatever else has answered."""
    try:
        return str(refusal.json()["detail"])
    except (ValueError, LookupError, TypeError):
        return refusal.text[:300]


class _Gateway:
    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client

    async def _post(self, path: str, body: bytes, shape: type[T], **query: bool) -> T:
        url = self._client.base_url
        try:
            reply = await self._client.post(path, params=query, content=body)
        except httpx.TransportError as error:
            raise UnavailableError(f"Cannot reach {url}: {error or 'no answer'}") from None
        if reply.status_code in (429, 502, 503, 504):
            raise UnavailableError(f"{url} answered {reply.status_code}: {_why(reply)}")
        try:
            return msgspec.json.decode(reply.raise_for_status().content, type=shape)
        except (httpx.HTTPStatusError, msgspec.DecodeError):
            raise InputError(f"{url} answered {reply.status_code}: {_why(reply)}") from None

    async def respond(self, batch: list[Response], wait: bool) -> list[Receipt]:
        return (await self._post("/v1/responses", encode(batch), Receipts, wait=wait)).results

    async def begin(self, sent: Outline, *, dry_run: bool = False) -> Plan:
        return await self._post("/v1/imports/begin", encode_outline(sent), Plan, dry_run=dry_run)

    async def send(self, import_id: str, rows: Sequence[Response], *, wait: bool) -> Sent:
        if len(body := encode(rows)) <= MAX_BODY_BYTES:
            return await self._post(f"/v1/imports/{import_id}/rows", body, Sent, wait=wait)
        first = await self.send(import_id, rows[: len(rows) // 2], wait=wait)
        rest = await self.send(import_id, rows[len(rows) // 2 :], wait=wait)
        return Sent(first.counts + rest.counts, Counter(first.events) + Counter(rest.events))

    async def finish(self, import_id: str, counts: Counts) -> Import:
        return await self._post(f"/v1/imports/{import_id}/finish", encode(counts), Import)


@dataclass
class _Patient:
    """Tries again while the service is unavailable. Every row has an id, so that is safe."""

    destination: Destination

    async def _try(self, call: Callable[[], Awaitable[T]]) -> T:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return await call()
            except UnavailableError as error:
                if time.monotonic() > deadline:
                    raise UnavailableError(f"{error}. It is safe to send the file again.") from None
                await asyncio.sleep(2)

    async def begin(self, sent: Outline, *, dry_run: bool = False) -> Plan:
        return await self._try(partial(self.destination.begin, sent, dry_run=dry_run))

    async def send(self, import_id: str, rows: Sequence[Response], *, wait: bool) -> Sent:
        return await self._try(partial(self.destination.send, import_id, rows, wait=wait))

    async def finish(self, import_id: str, counts: Counts) -> Import:
        return await self._try(partial(self.destination.finish, import_id, counts))


@asynccontextmanager
async def _open_gateway(url: str, key: str) -> AsyncIterator[_Gateway]:
    headers = {b"Authorization": f"Bearer {key}".encode()}
    try:
        async with httpx.AsyncClient(base_url=url, headers=headers, timeout=600) as client:
            try:
                await client.get("/healthz", timeout=60)
            except httpx.TransportError as error:
                raise NoServiceError(
                    f"Nothing answers at {url} ({error}). Start `ctm-stream serve`, or give --url."
                ) from None
            yield _Gateway(client)
    except httpx.InvalidURL as error:
        raise InputError(f"{url} is not an address: {error}") from None


@asynccontextmanager
async def by_gateway(url: str, key: str) -> AsyncIterator[Route]:
    """For live responses, which belong to no import."""
    async with _open_gateway(url, key) as gateway:
        yield gateway.respond


@asynccontextmanager
async def open_importer(url: str | None, key: str | None) -> AsyncIterator[Destination]:
    """With no `url`: the cluster that the settings name, or else the gateway on this machine."""
    settings = load_settings()
    if url is None and settings.is_cluster:
        from ctm_services.runtime import open_runtime
        from ctm_stream.imports.importer import Importer
        from ctm_stream.ingest.sender import Sender
        from ctm_stream.queries.reading import Reading
        from ctm_stream.tenancy.view import view

        async with open_runtime(settings, serving=False) as runtime:
            backend, control = view(runtime.backend, runtime.control, "")
            sender = Sender(backend, control, settings.wait_seconds)
            yield _Patient(Importer(sender, Reading(backend, control)))
    elif key is None:
        raise NoServiceError("Give the service's API key with --key or CTM_API_KEY")
    else:
        async with _open_gateway(url or f"http://127.0.0.1:{settings.port}", key) as gateway:
            yield _Patient(gateway)


@dataclass
class Tally:
    outcomes: Counter[str] = field(default_factory=Counter)
    events: Counter[str] = field(default_factory=Counter)

    def add(self, receipts: Iterable[Receipt]) -> None:
        for receipt in receipts:
            self.outcomes[receipt.outcome] += 1
            if receipt.events:
                self.events.update(event.type.removeprefix("ctm.") for event in receipt.events)
