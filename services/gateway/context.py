"""What the routes share: the running installation, and JSON in and out."""

import re
from collections.abc import Sized
from dataclasses import dataclass
from typing import Annotated, TypeVar

import msgspec
from fastapi import Depends, HTTPException, Request, Response

from ctm_services.gateway.quotas import Quotas
from ctm_services.settings import Settings
from ctm_stream.control.api_keys import Keys
from ctm_stream.control.topic import Control
from ctm_stream.delivery.feed import Feed
from ctm_stream.ingest.sender import Sender
from ctm_stream.messages.incoming import UNREADABLE, why_unreadable
from ctm_stream.messages.limits import MAX_BATCH, MAX_BODY_BYTES
from ctm_stream.ports import Backend
from ctm_stream.queries.reading import Reading

T = TypeVar("T")
_ARRAY = re.compile(rb"\s*\[")


@dataclass(frozen=True)
class Gateway:
    settings: Settings
    backend: Backend
    control: Control
    keys: Keys
    reading: Reading
    feed: Feed
    quotas: Quotas

    @property
    def sender(self) -> Sender:
        """Every route that sends messages sends them with this."""
        return Sender(self.backend, self.control, self.settings.wait_seconds)


async def _gateway(request: Request) -> Gateway:
    gateway: Gateway = request.app.state.gateway
    return gateway


Running = Annotated[Gateway, Depends(_gateway)]


async def read_body(request: Request) -> bytes:
    too_large = HTTPException(413, f"A request may have at most {MAX_BODY_BYTES:,} bytes")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


def decode(body: bytes | msgspec.Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except UNREADABLE as error:
        raise why_unreadable(error) from None


async def read_json(request: Request, shape: type[T]) -> T:
    return decode(await read_body(request), shape)


def split(body: bytes) -> list[msgspec.Raw]:
    """The members of a JSON array, or the one value that is no array, each still unread."""
    parts = decode(body, list[msgspec.Raw]) if _ARRAY.match(body) else [msgspec.Raw(body)]
    check_batch(parts)
    return parts


def check_batch(parts: Sized) -> None:
    if len(parts) > MAX_BATCH:
        raise HTTPException(413, f"A request may hold at most {MAX_BATCH:,} entries")


def as_json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")
