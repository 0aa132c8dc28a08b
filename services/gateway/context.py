"""What the routes share: the running installation, and JSON in and out."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Sized
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import Depends, HTTPException, Request, Response

from ctm_services.gateway.identity import key_of
from ctm_services.gateway.quotas import Quotas
from ctm_services.settings import Settings
from ctm_stream.control.api_keys import Keys
from ctm_stream.control.tenants import registered_at
from ctm_stream.control.topic import Control
from ctm_stream.delivery.feed import Feed
from ctm_stream.delivery.outbound import is_public_only
from ctm_stream.ingest.sender import Sender
from ctm_stream.messages.limits import MAX_BATCH, MAX_BODY_BYTES
from ctm_stream.messages.user_json import decode_json
from ctm_stream.ports import Backend
from ctm_stream.queries.reading import Reading
from ctm_stream.tenancy.view import tenants, view

T = TypeVar("T")
_VIEWS_KEPT = 256
_ARRAY = re.compile(rb"\s*\[")


class Gateway:
    """The running installation as one tenant has it. A route gets its caller's, and no other.

    All that it holds takes and gives the tenant's plain ids. The operator's `tenant` is empty.
    """

    def __init__(self, shared: "Shared", tenant: str) -> None:
        self.tenant, self.settings, self.quotas = tenant, shared.settings, shared.quotas
        self.backend, self.control = view(shared.backend, shared.control, tenant)
        self.keys, self.feed = shared.keys.of(tenant), shared.feed.of(tenant)
        self.reading = Reading(self.backend, self.control)
        self.sender = Sender(self.backend, self.control, self.settings.wait_seconds)
        self.of, self.tenants = shared.of, shared.tenants
        """For a route with no key, and for background jobs."""
        self.calls_public_only = is_public_only(tenant, self.settings.private_calls)
        self._kept: dict[object, Any] = {}

    def kept(self, make: Callable[["Gateway"], T]) -> T:
        """What `make` gave for this tenant earlier. It may be dropped, so it is only a cache."""
        key = make, registered_at(self.control, self.tenant)  # An erased name may be used again.
        if key not in self._kept:
            self._kept[key] = make(self)
        found: T = self._kept[key]
        return found


@dataclass
class Shared:
    """What the tenants' views are made from."""

    settings: Settings
    backend: Backend
    control: Control
    keys: Keys
    feed: Feed
    quotas: Quotas

    def __post_init__(self) -> None:
        self.of: Callable[[str], Gateway] = lru_cache(_VIEWS_KEPT)(partial(Gateway, self))

    async def tenants(self) -> list[str]:
        return await tenants(self.backend, self.control)


async def gateway_of(request: Request) -> Gateway:
    """The one place where a request is put in its tenant. `callers.needs` checks the same key.

    The busiest routes call it, since FastAPI takes longer to find that it has the answer already.
    """
    shared: Shared = request.app.state.shared
    state = request.state
    if not hasattr(state, "key"):
        state.key = await key_of(request, shared.keys, is_cluster=shared.settings.is_cluster)
    return shared.of(state.key.tenant if state.key else "")


Running = Annotated[Gateway, Depends(gateway_of)]


async def read_body(request: Request, most: int = MAX_BODY_BYTES) -> bytes:
    too_large = HTTPException(413, f"A request may have at most {most:,} bytes")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > most:
            raise too_large
    return bytes(body)


async def read_json(request: Request, shape: type[T]) -> T:
    return decode_json(await read_body(request), shape)


def split(body: bytes) -> list[msgspec.Raw]:
    """The members of a JSON array, or the one value that is no array, each still unread."""
    body = body.removeprefix(BOM_UTF8)
    parts = decode_json(body, list[msgspec.Raw]) if _ARRAY.match(body) else [msgspec.Raw(body)]
    check_batch(parts)
    return parts


def check_batch(parts: Sized) -> None:
    if len(parts) > MAX_BATCH:
        raise HTTPException(413, f"A request may hold at most {MAX_BATCH:,} entries")


def as_json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")
