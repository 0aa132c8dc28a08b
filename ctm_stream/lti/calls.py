"""Calls to a platform. The LTI library makes them, and they leave through `delivery.outbound`."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import anyio
import httpx
import msgspec
import requests
from pylti1p3.exception import LtiException
from pylti1p3.registration import Registration
from pylti1p3.service_connector import ServiceConnector

from ctm_stream.delivery import outbound
from ctm_stream.errors import InputError

T = TypeVar("T")
_CALL_SECONDS = 20
_REPLY_BYTES = 16 * 1024 * 1024
_MOST_PAGES = 1000
_THREADS, _FETCHES = 8, 32


class PlatformError(InputError):
    """A call to a platform failed. The message quotes no reply, which might name learners."""

    def __init__(self, problem: str, status: int | None = None) -> None:
        super().__init__(problem)
        self.status = status


@dataclass(frozen=True)
class Caller:
    """Makes the calls to one tenant's platforms."""

    public_only: bool
    threads: anyio.CapacityLimiter = field(default_factory=lambda: anyio.CapacityLimiter(_THREADS))
    """They are the tenant's own, so that a slow LMS holds up no other tenant."""
    fetching: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_FETCHES))

    async def fetch(self, method: str, url: str, shape: type[T], **options: Any) -> T:
        async with self.fetching, outbound.client(public_only=self.public_only) as client:
            return parsed((await _call(client, method, url, **options)).content, shape)

    @asynccontextmanager
    async def services(self, registration: Registration) -> AsyncIterator["Services"]:
        async with outbound.client(public_only=self.public_only) as client:
            yield Services(_Connector(registration, _Session(client)), self.threads)


@dataclass(frozen=True)
class Services:
    """A platform's roster and gradebook, for a few calls that share their access tokens."""

    connector: ServiceConnector
    threads: anyio.CapacityLimiter

    async def run(self, work: Callable[[ServiceConnector], T]) -> T:
        """Runs blocking calls of the LTI library in a thread."""
        try:
            return await anyio.to_thread.run_sync(
                work, self.connector, abandon_on_cancel=True, limiter=self.threads
            )
        except PlatformError:
            raise
        except (LtiException, ValueError, LookupError, TypeError, AttributeError) as error:
            # The library takes the shape of a reply on trust.
            kind = type(error).__name__
            raise PlatformError(f"The LMS's reply is not what LTI describes ({kind})") from error


def parsed(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise PlatformError(f"The LMS's reply is not what LTI describes: {error}") from None


async def _call(
    client: httpx.AsyncClient, method: str, url: str, **options: Any
) -> requests.Response:
    """A successful reply, in the form that the LTI library reads."""
    outbound.check_url(url, "The LMS's address", public_only=False)
    host, body = httpx.URL(url).host, bytearray()
    try:
        async with asyncio.timeout(_CALL_SECONDS), client.stream(method, url, **options) as reply:
            if not reply.is_success:
                status = reply.status_code
                raise PlatformError(f"The LMS at {host} answered {status}", status)
            async for part in reply.aiter_raw():
                body += part
                if len(body) > _REPLY_BYTES:
                    raise PlatformError(f"The LMS at {host} sent over {_REPLY_BYTES:,} bytes")
    except (httpx.HTTPError, TimeoutError, UnicodeError) as failure:
        reason = outbound.why_no_answer(failure)
        raise PlatformError(f"The call to the LMS at {host} failed. {reason}") from None
    made = requests.Response()
    made.status_code, made._content = reply.status_code, bytes(body)
    made.headers.update(reply.headers)
    return made


class _Session(requests.Session):
    """Hands the library's requests from their thread to the event loop."""

    def __init__(self, client: httpx.AsyncClient) -> None:
        super().__init__()
        self.trust_env = False
        self._client, self._loop, self._pages = client, asyncio.get_running_loop(), 0

    def send(self, request: requests.PreparedRequest, **_: Any) -> requests.Response:
        self._pages += request.method == "GET"
        if self._pages > _MOST_PAGES:
            raise PlatformError(f"The LMS's lists have over {_MOST_PAGES:,} pages")
        headers: Mapping[str, Any] = {
            name: value
            for name, value in request.headers.items()
            if name in ("Authorization", "Accept", "Content-Type")
        }
        method, url = request.method or "GET", request.url or ""
        call = _call(self._client, method, url, headers=headers, content=request.body)
        return asyncio.run_coroutine_threadsafe(call, self._loop).result(2 * _CALL_SECONDS)


class _Connector(ServiceConnector):
    def __init__(self, registration: Registration, session: requests.Session) -> None:
        super().__init__(registration, session)
        self._tokens: dict[str, str] = {}

    def _get_cached_access_token(self, scope_key: str) -> str | None:
        return self._tokens.get(scope_key)

    def _cache_access_token(self, scope_key: str, access_token: str, expires_in: float) -> None:
        self._tokens[scope_key] = access_token
