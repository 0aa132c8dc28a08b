"""Calls to addresses that users supply: webhooks, and the services of an LMS.

A tenant is not trusted with the network that the service runs in, so its calls may go to public
addresses only.
"""

import ipaddress
import socket
from contextlib import suppress
from functools import cache, partial

import anyio
import httpx

from ctm_stream.errors import InputError

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_NOT_PUBLIC = (
    "is not a public address. The service calls no other for a tenant, unless its operator sets "
    "CTM_PRIVATE_CALLS=true"
)
_tls = cache(httpx.create_ssl_context)
"""Loading the certificates holds up the event loop, so it is done once."""


class NotPublicError(httpx.ConnectError):
    """A call was not made, since its host has a loopback, private or link-local address."""


def is_public_only(tenant: str, private_calls: bool) -> bool:
    """The operator, whose tenant is empty, may have any address called."""
    return bool(tenant) and not private_calls


def is_public(text: str) -> bool:
    """Whether an IP address is one on the internet. Raises `ValueError` if it is none at all."""
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(str(inner))
        if address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved)


def check_url(text: str, field: str, *, public_only: bool) -> None:
    """Refuses what can be seen to be wrong without looking a name up."""
    try:
        url = httpx.URL(text)
        good = url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 65536
    except (httpx.InvalidURL, UnicodeError):
        good = False
    if not good:
        raise InputError(f"`{field}` must be an address that starts with https:// or http://")
    is_private = url.host == "localhost"
    with suppress(ValueError):
        is_private = not is_public(url.host)
    if public_only and is_private:
        raise InputError(f"`{field}` {_NOT_PUBLIC}")


class _PublicOnly(httpx.AsyncBaseTransport):
    """Connects to the very address that it checked, so a name cannot change in between."""

    def __init__(self) -> None:
        # Hosts that share an address must not share a connection, whose certificate names one.
        self._by_host: dict[str, httpx.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        host = request.url.raw_host.decode()
        *others, last = await _public_addresses(host)
        for address in others:
            with suppress(httpx.ConnectError):
                return await self._send(request, host, address)
        return await self._send(request, host, last)

    async def _send(self, request: httpx.Request, host: str, address: str) -> httpx.Response:
        if host not in self._by_host:
            self._by_host[host] = httpx.AsyncHTTPTransport(verify=_tls())
        pinned = httpx.Request(
            request.method,
            request.url.copy_with(host=address),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": host},
        )
        return await self._by_host[host].handle_async_request(pinned)

    async def aclose(self) -> None:
        for transport in self._by_host.values():
            await transport.aclose()


async def _public_addresses(host: str) -> list[str]:
    look_up = partial(socket.getaddrinfo, host, None, type=socket.SOCK_STREAM)
    try:
        # In a thread of its own, so that a name server that hangs takes none from other work.
        found = await anyio.to_thread.run_sync(
            look_up, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
        )
    except (OSError, UnicodeError) as error:
        raise httpx.ConnectError(f"{host} was not found") from error
    addresses = [*dict.fromkeys(str(socket_address[0]) for *_, socket_address in found)]
    if not all(map(is_public, addresses)):
        raise NotPublicError(f"{host} {_NOT_PUBLIC}")
    return addresses


def client(*, public_only: bool) -> httpx.AsyncClient:
    """It follows no redirect and asks for no compression. Its user sets limits of time and size."""
    headers = {"user-agent": "ctm-stream", "accept-encoding": "identity"}
    transport = _PublicOnly() if public_only else None
    return httpx.AsyncClient(timeout=None, headers=headers, transport=transport, verify=_tls())


def why_no_answer(failure: Exception) -> str:
    """For users. Other errors' own texts may hold addresses within the operator's network."""
    if isinstance(failure, NotPublicError):
        return str(failure)
    return f"It did not answer ({type(failure).__name__})"
