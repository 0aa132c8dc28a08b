"""Enters requests in the audit trail. This is the one place that does, so no route can forget.

Every request that may change something, and every download, is entered unless it is exempt here.
The entry is durable before the reply begins, so nothing is exported without one.
"""

import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from fastapi import Request
from fastapi.dependencies.models import Dependant
from msgspec.structs import replace
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ctm_services.gateway.context import Gateway, as_json
from ctm_services.gateway.identity import secret_of
from ctm_stream.errors import CtmError
from ctm_stream.messages.limits import MAX_REASON
from ctm_stream.recovery import audit
from ctm_stream.recovery.audit import Action, Detail

logger = logging.getLogger(__name__)

EXEMPT = frozenset(
    {
        # Answers, which the ledger records.
        "POST /v1/responses",
        "POST /xapi/statements",
        "PUT /xapi/statements",
        "POST /caliper",
        "POST /v1/imports",
        "POST /v1/imports/begin",
        "POST /v1/imports/{id}/rows",
        "POST /v1/imports/{id}/finish",
        # Steps in showing a page or an item.
        "POST /v1/next",
        "POST /v1/links",
        "POST /dashboard/api/answer-key",
        "POST /lti/{school}/login",
        "POST /lti/{school}/launch",
        "POST /lti/{school}/open",
    }
)
_ACTIONS: dict[str, Action] = {
    "/v1/corrections/key": "answer-key",
    "/v1/corrections": "regrade",
    "/v1/imports": "undo-import",
    "/v1/learner": "erase",
    "/v1/erasures": "erase",
    "/v1/retention": "retention",
    "/v1/keys": "keys",
    "/v1/webhooks": "webhooks",
    "/v1/banks": "banks",
    "/v1/pin": "banks",
    "/v1/rules": "rules",
    "/v1/catalogue": "catalogue",
    "/dashboard/api/bring-back": "catalogue",
    "/v1/curriculum": "curriculum",
    "/v1/roster": "rosters",
    "/v1/cohort": "rosters",
    "/v1/dead-letters": "dead-letters",
    "/v1/lti": "lti",
}
"""By the start of the path. The first that fits holds."""
_READS = ("GET", "HEAD", "OPTIONS")
_REASON = {
    "name": "reason",
    "in": "query",
    "required": False,
    "description": "Why, for the audit trail.",
    "schema": {"type": "string", "maxLength": MAX_REASON},
}


def action_of(method: str, path: str) -> Action | None:
    """What a route's requests are entered as. None if they are not."""
    if method in _READS:
        return "export" if path.endswith((".csv", ".xlsx", ".zip", "/export")) else None
    if f"{method} {path}" in EXEMPT:
        return None
    return next((action for start, action in _ACTIONS.items() if path.startswith(start)), "other")


def describe(paths: dict[str, dict[str, Any]]) -> None:
    """Adds `reason` to the OpenAPI description of each route that is entered."""
    for path, operations in paths.items():
        for method, operation in operations.items():
            if action_of(method.upper(), path) and _REASON not in operation.get("parameters", ()):
                operation.setdefault("parameters", []).append(_REASON)


def parameters_of(dependant: Dependant) -> Iterator[Any]:
    """Those of the path and the query that a route or its dependencies take."""
    yield from (*dependant.path_params, *dependant.query_params)
    for inner in dependant.dependencies:
        yield from parameters_of(inner)


class Note:
    """What a request's entry will say. It has the query by itself, and a route may add to it."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._learners: dict[str, None] = {}
        self._details: dict[str, Detail] = {}
        self._is_settled = False

    def add(self, learners: Iterable[str] = (), /, **details: Detail | None) -> None:
        self._learners.update(dict.fromkeys(learners))
        self._details |= {name: value for name, value in details.items() if value is not None}

    def skip(self) -> None:
        """For a preview, which changes nothing."""
        self._is_settled = True

    async def enter(
        self,
        action: Action,
        gateway: Gateway | None = None,
        *,
        erasing: Collection[str] = (),
        failed: bool = False,
    ) -> None:
        """Writes the entry, once, in the trail of `gateway` or else of the caller's tenant."""
        request = self._request
        if self._is_settled or (key := getattr(request.state, "key", None)) is None:
            return
        self._is_settled = True
        gateway = gateway or request.app.state.shared.of(key.tenant)
        given = self._parameters()
        if given.pop("dry_run", False):
            return
        if learner := given.pop("learner", None):
            self.add([str(learner)])
        route = f"{request.method} {_path(request.scope)}"
        entry = replace(
            audit.new_entry(gateway.control.clock(), action, route, key.name),
            key=key.issuer or gateway.keys.id_of(secret_of(request) or ""),
            reason=request.query_params.get("reason") or None,
            learners=[*self._learners],
            details=given | self._details,
            failed=failed,
        )
        await audit.record(gateway.control, gateway.reading, entry, erasing)

    def _parameters(self) -> dict[str, Detail]:
        """Those of the path and the query that the route takes, as it read them."""
        sent = {**self._request.query_params, **self._request.path_params}
        found: dict[str, Detail] = {}
        for parameter in parameters_of(self._request.scope["route"].dependant):
            if parameter.alias in sent:
                value, _ = parameter.validate(sent[parameter.alias])
                if isinstance(value, str | int | float):
                    found[parameter.alias] = value
        return found


def note_of(request: Request) -> Note:
    if not hasattr(request.state, "note"):
        request.state.note = Note(request)
    note: Note = request.state.note
    return note


def _path(scope: Scope) -> str:
    return str(getattr(scope.get("route"), "path", ""))


class Audited:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request, is_withheld = Request(scope), False
        if (
            b"reason=" in scope["query_string"]
            and len(request.query_params.get("reason", "")) > MAX_REASON
        ):
            problem = {"detail": f"`reason` may have at most {MAX_REASON} characters"}
            await as_json(problem, 422)(scope, receive, send)
            return

        async def enter_then_send(message: Message) -> None:
            nonlocal is_withheld
            if message["type"] == "http.response.start":
                try:
                    await _enter(request, message["status"], Headers(raw=message["headers"]))
                except CtmError as error:
                    logger.warning("A request could not be entered in the audit trail. %s", error)
                    if is_withheld := message["status"] < 400:
                        problem = {"detail": "The audit trail is unavailable. Try again later"}
                        await as_json(problem, 503)(scope, receive, send)
            if not is_withheld:
                await send(message)

        try:
            await self._app(scope, receive, enter_then_send)
        except Exception:
            with suppress(CtmError):
                await _enter(request, 500, Headers())
            raise


async def _enter(request: Request, status: int, headers: Headers) -> None:
    """A request that was refused did nothing, so it is left out."""
    if not (path := _path(request.scope)) or 300 <= status < 500:
        return
    is_download = "attachment" in headers.get("content-disposition", "")
    if action := action_of(request.method, path) or ("export" if is_download else None):
        await note_of(request).enter(action, failed=status >= 500)
