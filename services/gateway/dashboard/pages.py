"""The dashboard's page, scripts and styles. They hold no data, so they need no key."""

import asyncio
import gzip
import hashlib
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from fastapi import APIRouter, HTTPException, Request, Response

router = APIRouter()

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_STATIC = Path(__file__).with_name("static")
_LIBRARIES = {
    "plotly.js": ("plotly", "plotly/package_data/plotly.min.js"),
    "vue.js": ("trame-client", "trame_client/module/vue3-www/vue.global.js"),
}
"""Each script of others, and the Python package that installs it. Both are under the MIT licence,
which their first lines state."""
_FILES = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*.*")} | {
    name: Path(str(distribution(package).locate_file(path)))
    for name, (package, path) in _LIBRARIES.items()
}
_HEADERS = {
    "Cache-Control": "no-cache",
    # Plotly writes its own style element.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Vary": "Accept-Encoding",
    "X-Content-Type-Options": "nosniff",
}


class _File(NamedTuple):
    plain: bytes
    packed: bytes
    tag: str


@cache
def _load(path: Path) -> _File:
    body = path.read_bytes()
    return _File(body, gzip.compress(body, 4), f'W/"{hashlib.sha256(body).hexdigest()[:20]}"')


@router.get("/")
async def page(request: Request) -> Response:
    return await static(request, "index.html")


@router.get("/dashboard/{name:path}")
async def static(request: Request, name: str) -> Response:
    if (path := _FILES.get(name)) is None:
        raise HTTPException(404)
    file = await asyncio.to_thread(_load, path)
    headers, kind = _HEADERS | {"ETag": file.tag}, _TYPES.get(path.suffix)
    if request.headers.get("if-none-match") == file.tag:
        return Response(None, 304, headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(file.packed, 200, headers | {"Content-Encoding": "gzip"}, kind)
    return Response(file.plain, 200, headers, kind)
