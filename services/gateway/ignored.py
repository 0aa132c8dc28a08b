"""Names the query parameters that a route does not take, since FastAPI drops them unseen."""

from collections.abc import Iterator
from urllib.parse import quote

import msgspec
from fastapi.dependencies.models import Dependant
from starlette.datastructures import MutableHeaders, QueryParams
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEADER = "Ctm-Ignored"
_MOST_NAMES, _LONGEST_NAME = 20, 60


def _taken(dependant: Dependant) -> Iterator[str]:
    yield from (parameter.alias for parameter in dependant.query_params)
    for inner in dependant.dependencies:
        yield from _taken(inner)


def _ignored(scope: Scope) -> list[str]:
    if (dependant := getattr(scope.get("route"), "dependant", None)) is None:
        return []
    taken = set(_taken(dependant))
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
