"""/metrics, /healthz and /readyz for a process with no gateway, served from a thread of its own."""

import socket
import threading
from collections.abc import Iterable
from wsgiref.simple_server import WSGIRequestHandler
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from ctm_services.monitoring.watch import WATCH
from ctm_stream.errors import InputError

_metrics = make_wsgi_app()


class _Quiet(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: object) -> None:
        """A line for every probe would drown the log."""


def _app(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
    if environ["PATH_INFO"] == "/metrics":
        body: Iterable[bytes] = _metrics(environ, start)
        return body
    well = {"/healthz": WATCH.alive, "/readyz": WATCH.ready}.get(environ["PATH_INFO"])
    status = {True: "200 OK", False: "503 Service Unavailable", None: "404 Not Found"}[well]
    start(status, [("Content-Type", "text/plain")])
    return [status.encode()]


def serve_probes(host: str, port: int) -> None:
    class Server(ThreadingWSGIServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    try:
        server = Server((host, port), _Quiet)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}") from None
    server.set_app(_app)
    threading.Thread(target=server.serve_forever, name="probes", daemon=True).start()
