"""uvicorn, with the limits on connections that it lacks.

A connection is *waiting* while the next move is its client's: to send a request or the rest of one,
or to read a reply. It is closed when it has waited too long. When the server is full, the one that
has waited longest makes room for a new one, so stalled clients cannot keep the others out.
"""

import asyncio
import logging
import resource
import socket
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ctm_stream.errors import InputError

logger = logging.getLogger(__name__)

MAX_HEAD_BYTES = 64 * 1024
_BACKLOG = 2048
_ACCEPTED_AT_ONCE = 16
"""Each holds a file for a few turns of the event loop before it can be counted."""
_OTHER_FILES = 384
"""Kept free for the log, the store, webhooks and probes."""
_FULL = (
    b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 2\r\nconnection: close\r\n"
    b"content-length: 0\r\n\r\n"
)


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}") from None
    # Connections inherit this. asyncio sets it only on sockets that it has made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def make_room_for(connections: int) -> int:
    """Raises the process's limit of open files. Returns how many of the connections fit in it."""
    allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = connections + _OTHER_FILES
    if ceiling != resource.RLIM_INFINITY:
        wanted = min(wanted, ceiling)
    if allowed != resource.RLIM_INFINITY and allowed < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, ceiling))
            allowed = wanted
        wanted = allowed
    return min(connections, max(wanted - _OTHER_FILES, wanted // 4))


class _Wait(NamedTuple):
    since: float
    unsent: int
    """Bytes of a reply that the client had yet to take."""


class _Connection(HttpToolsProtocol):
    def __init__(self, waiting: "OrderedDict[_Connection, _Wait]", most: int, **given: Any) -> None:
        super().__init__(**given)
        self._waiting, self._most = waiting, most
        self._head_bytes: int | None = 0
        """Received towards the next request's line and headers. None during a body."""

    def review(self, *, progressed: bool) -> None:
        """Starts, restarts or ends the wait, according to whose move it is."""
        request = self.cycle
        is_ours = request and not (request.more_body or request.response_complete)
        if (is_ours and not self.flow.write_paused) or self not in self.connections:
            self._waiting.pop(self, None)
        elif progressed or self not in self._waiting:
            self._waiting[self] = _Wait(time.monotonic(), self.transport.get_write_buffer_size())
            self._waiting.move_to_end(self)

    def drop(self) -> None:
        self._waiting.pop(self, None)
        self.connections.discard(self)
        self.transport.abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.review(progressed=True)
        if len(self.connections) > self._most:
            logger.warning("Over %d connections: closing those that wait longest", self._most)
            if (longest := next(iter(self._waiting))) is self:
                transport.write(_FULL)
            longest.drop()

    def connection_lost(self, exc: Exception | None) -> None:
        self._waiting.pop(self, None)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        """A head that trickles in is no progress, nor is the body of a refused request."""
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if (self._head_bytes or 0) > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The request's head is over {MAX_HEAD_BYTES:,} bytes")
        self.review(progressed=bool(self.cycle and not self.cycle.response_complete))

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self.review(progressed=True)

    def pause_writing(self) -> None:
        super().pause_writing()
        self.review(progressed=True)

    def resume_writing(self) -> None:
        super().resume_writing()
        self.review(progressed=True)


class HttpServer(uvicorn.Server):
    def __init__(self, app: Any, most_connections: int, idle_seconds: int) -> None:
        self._waiting: OrderedDict[_Connection, _Wait] = OrderedDict()
        """The one that has waited longest comes first."""
        self._idle_seconds = idle_seconds
        protocol: Any = partial(_Connection, self._waiting, most_connections)
        config = uvicorn.Config(
            app,
            http=protocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # Addresses hold learners' ids.
            backlog=_ACCEPTED_AT_ONCE,
            timeout_keep_alive=idle_seconds,
            timeout_graceful_shutdown=3,
        )
        super().__init__(config)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The host has them.

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(_BACKLOG)  # asyncio uses one number for this and for its batch.

    async def on_tick(self, counter: int) -> bool:
        overdue = time.monotonic() - self._idle_seconds
        while self._waiting:
            connection, wait = next(iter(self._waiting.items()))
            if wait.since > overdue:
                break
            if connection.transport.get_write_buffer_size() < wait.unsent:
                connection.review(progressed=True)  # It is reading a long reply, slowly.
            else:
                connection.drop()
        return await super().on_tick(counter)
