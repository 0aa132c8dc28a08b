"""The HTTP application: its routes, and how errors and timings leave it."""

import logging
import time

from anyio import BrokenResourceError
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ctm_services import metrics
from ctm_services.gateway import (
    admin,
    audit_trail,
    banks,
    corrections,
    curriculum,
    dead_letters,
    descriptions,
    erasures,
    events,
    exports,
    imports,
    learners,
    links,
    lists,
    next_item,
    platforms,
    probes,
    responses,
    rosters,
)
from ctm_services.gateway.auditing import Audited
from ctm_services.gateway.context import Shared, as_json
from ctm_services.gateway.dashboard import routes as dashboard
from ctm_services.gateway.ignored import NameIgnored
from ctm_services.gateway.lti import manage as lti
from ctm_services.gateway.lti import pages as lti_pages
from ctm_services.gateway.parameters import why_refused
from ctm_services.gateway.refusals import note_refused
from ctm_stream.errors import (
    BehindError,
    CtmError,
    ForbiddenError,
    InputError,
    MissingError,
    StateError,
)
from ctm_stream.formats.tables.problems import FileError

logger = logging.getLogger(__name__)


class _Timed:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def watch(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = scope.get("route")
                names = "other", "other"
                if route and scope["method"] in route.methods:
                    names = scope["method"], route.path
                metrics.REQUESTS.labels(*names, message["status"]).observe(
                    time.perf_counter() - began
                )
            await send(message)

        try:
            await self._app(scope, receive, watch)
        except* BrokenResourceError:
            pass  # FastAPI's event stream raises this if the client hangs up while events wait.


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = why_refused(error)
    if not isinstance(error, ClientDisconnect):
        await note_refused(request, error)
    if isinstance(error, HTTPException):
        return await http_exception_handler(request, error)
    if isinstance(error, MissingError):
        return as_json({"detail": str(error)}, 404)
    if isinstance(error, ForbiddenError):
        return as_json({"detail": str(error)}, 403)
    if isinstance(error, FileError):
        return as_json({"detail": str(error), "problem": error.as_dict()}, 422)
    if isinstance(error, InputError | ClientDisconnect):
        return as_json({"detail": str(error)}, 422)
    logger.warning("A request got 503. %s", error)
    # A client's own error text can hold the servers' addresses, and probes need no key.
    detail = (
        str(error)
        if isinstance(error, StateError | BehindError)
        else "The log or the store is unavailable"
    )
    response = as_json({"detail": detail}, 503)
    response.headers["Retry-After"] = "2"
    return response


def make_app(shared: Shared) -> FastAPI:
    app = descriptions.described_app()
    app.state.shared = shared
    sending = responses, next_item, imports, corrections, platforms  # They are tried in order.
    reading = learners, events, exports, banks, curriculum
    for module in (
        *sending,
        *reading,
        lists,
        rosters,
        erasures,
        audit_trail,
        admin,
        links,
        lti,
        lti_pages,
        dead_letters,
        descriptions,
        probes,
        dashboard,
    ):
        app.include_router(module.router)
    for kind in CtmError, ClientDisconnect, HTTPException, RequestValidationError:
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Audited)
    app.add_middleware(NameIgnored)
    app.add_middleware(_Timed)
    return app
