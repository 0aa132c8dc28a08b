"""Names the query parameters that a route does not take, since FastAPI drops them unseen."""

from urllib.parse import quote

import msgspec
from starlette.datastructures import MutableHeaders, QueryParams
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ctm_services.gateway.auditing import action_of, parameters_of

HEADER = "Ctm-Ignored"
_MOST_NAMES, _LONGEST_NAME = 20, 60


def _ignored(scope: Scope) -> list[str]:
    route = scope.get("route")
    if route is None or not hasattr(route, "dependant"):
        return []
    taken = {parameter.alias for parameter in parameters_of(route.dependant)}
    if action_of(scope["method"], route.path):
        taken.add("reason")
    names = [name for name in QueryParams(scope["query_string"]) if name not in taken]
    return [name[:_LONGEST_NAME] for name in names[:_MOST_NAMES]]


class NameIgnored:
    """Lists them in a header, and as `ignored` in a reply that is a JSON object."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope.get("query_string"):
            await self._app(scope, receive, send)
            return
        names: list[str] = []
        held: list[Message] = []

        async def add_names(message: Message) -> None:
            if message["type"] == "http.response.start":
                names.extend(_ignored(scope))
                if names:
                    headers = MutableHeaders(scope=message)
                    headers[HEADER] = ", ".join(quote(name, safe="") for name in names)
                    if headers.get("content-type") == "application/json":
                        held.append(message)
                        return
            elif held:
                start, body = held.pop(), message.get("body", b"")
                if body.startswith(b'{"') and not message.get("more_body"):
                    message["body"] = b'{"ignored":%b,%b' % (msgspec.json.encode(names), body[1:])
                    MutableHeaders(scope=start)["content-length"] = str(len(message["body"]))
                await send(start)
            await send(message)

        await self._app(scope, receive, add_names)
