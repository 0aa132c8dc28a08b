"""The origins of sites that may put our pages in a frame. They end up in a response header."""

import re
from typing import Annotated, TypeAlias

import httpx
from msgspec import Meta

from ctm_stream.errors import InputError

Origins: TypeAlias = Annotated[
    tuple[Annotated[str, Meta(max_length=300)], ...], Meta(max_length=10)
]
_DEFAULT_PORTS = {"http": 80, "https": 443}
_ORIGIN = re.compile(r"https?://[a-z0-9_.-]+(:\d{1,5})?")


def origin(address: str) -> str:
    """An address's scheme, host and port, as a browser spells them."""
    try:
        url = httpx.URL(address.strip())
        port = "" if url.port in (None, _DEFAULT_PORTS.get(url.scheme)) else f":{url.port}"
        found = f"{url.scheme}://{url.raw_host.decode()}{port}"
    except (httpx.InvalidURL, UnicodeError):
        found = ""
    if not _ORIGIN.fullmatch(found):
        raise InputError(f"{address!r} is not a site's address, such as https://app.example.org")
    return found
