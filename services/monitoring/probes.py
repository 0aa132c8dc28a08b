"""/metrics, /healthz and /readyz on the metrics port, from a thread that no job can hold up."""

import asyncio
import threading

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from ctm_services.http_server import HttpServer, listen
from ctm_services.monitoring.watch import WATCH

_CONNECTIONS, _IDLE_SECONDS = 32, 10
_STATUSES = {True: "200 OK", False: "503 Service Unavailable", None: "404 Not Found"}


async def _app(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["path"] == "/metrics":
        reply = Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
    else:
        status = _STATUSES[{"/healthz": WATCH.alive, "/readyz": WATCH.ready}.get(scope["path"])]
        reply = PlainTextResponse(status, int(status.split()[0]))
    await reply(scope, receive, send)


def serve_probes(host: str, port: int) -> None:
    listener = listen(host, port)
    serving = HttpServer(_app, _CONNECTIONS, _IDLE_SECONDS).serve([listener])
    threading.Thread(target=asyncio.run, args=[serving], name="probes", daemon=True).start()
