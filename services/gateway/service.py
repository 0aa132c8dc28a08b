"""Wires the gateway."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import uvicorn

from ctm_services import metrics
from ctm_services.cli.console import out
from ctm_services.gateway.app import make_app
from ctm_services.gateway.context import Gateway
from ctm_services.host import Job
from ctm_services.runtime import Runtime
from ctm_stream.control.api_keys import Keys
from ctm_stream.delivery.feed import Feed
from ctm_stream.errors import InputError
from ctm_stream.queries.next_item.adviser import warm_up_advice
from ctm_stream.queries.reading import Reading
from ctm_stream.recovery.erasure import sweep
from ctm_stream.worker.warm_up import warm_up


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The host has them.


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}") from None
    # Connections inherit this. asyncio sets it only on sockets that it has made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


async def gateway(runtime: Runtime) -> dict[str, Job]:
    settings, backend, control = runtime
    await asyncio.to_thread(warm_up)
    await asyncio.to_thread(warm_up_advice)
    listener = _listen(settings.host, settings.port)
    keys = Keys(control, settings.api_key.get_secret_value() if settings.api_key else None)
    reading = Reading(backend, control)
    feed = Feed(backend.log)
    app = make_app(Gateway(settings, backend, control, keys, reading, feed))
    metrics.start_at_zero(metrics.SUBMITTED, "accepted", "ignored", "rejected")
    # No access log: addresses hold learners' ids.
    config = uvicorn.Config(
        app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=3
    )
    server = _Server(config)

    if secret := await keys.make_first():
        out.print(f"API key (shown only now): {secret}")
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    out.print(f"Listening on http://{host}:{listener.getsockname()[1]}")

    async def serve() -> None:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            await asyncio.shield(serving)
        finally:
            feed.close()
            server.should_exit = True
            await serving

    sweeping = partial(sweep, backend.log, control, embedded=not settings.is_cluster)
    return {"gateway": serve, "event feed": feed.run, "erasure sweep": sweeping}
