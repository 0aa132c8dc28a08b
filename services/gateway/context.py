"""What the routes share: the running installation, the caller's key, and JSON in and out."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
from fastapi import Depends, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from ctm_services.settings import Settings
from ctm_stream.formats.limits import MAX_BODY_BYTES
from ctm_stream.pipeline.access import Key, Keys
from ctm_stream.pipeline.control import Control
from ctm_stream.pipeline.ports import Home
from ctm_stream.pipeline.reading import Reading


@dataclass(frozen=True)
class Gateway:
    settings: Settings
    home: Home
    control: Control
    keys: Keys
    reading: Reading


async def _gateway(request: Request) -> Gateway:
    gateway: Gateway = request.app.state.gateway
    return gateway


Running = Annotated[Gateway, Depends(_gateway)]
_bearer = HTTPBearer(auto_error=False)


async def require_key(
    gateway: Running, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Key:
    if given is None or (key := gateway.keys.find(given.credentials)) is None:
        problem = "The key is not known" if given else "Send the header Authorization: Bearer KEY"
        raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})
    return key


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


def as_json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")
