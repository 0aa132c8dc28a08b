"""Puts the message types, which FastAPI cannot see, into its OpenAPI description."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

import msgspec

_REFERENCE = "#/components/schemas/{name}"
_FILE = {"schema": {"type": "string", "format": "binary"}}
_wanted: list[tuple[Any, dict[str, Any]]] = []
"""Each type, with the place in a route's description that waits for its schema."""


def _content(shape: Any) -> dict[str, Any]:
    schema: dict[str, Any] = {}
    _wanted.append((shape, schema))
    return {"content": {"application/json": {"schema": schema}}}


def shapes(reply: Any, body: Any = None, statuses: Sequence[int] = (200,)) -> dict[str, Any]:
    """A route's keyword arguments, from the msgspec types that it returns and takes."""
    replies = {
        str(status): {"description": HTTPStatus(status).phrase} | (_content(reply) if reply else {})
        for status in statuses
    }
    extra: dict[str, Any] = {"responses": replies}
    if body is bytes:
        extra["requestBody"] = {"required": True, "content": {"application/octet-stream": _FILE}}
    elif body is not None:
        extra["requestBody"] = {"required": True} | _content(body)
    return {"status_code": statuses[0], "response_model": None, "openapi_extra": extra}


def schemas(types: Sequence[Any]) -> tuple[Sequence[dict[str, Any]], dict[str, Any]]:
    """Each type's JSON Schema, and the components that they refer to."""
    own, components = msgspec.json.schema_components(types, ref_template=_REFERENCE)
    for component in components.values():
        fields = component.get("properties", {})
        for internal in "ctm_reply", "ctm_statement", "ctm_import":
            fields.pop(internal, None)
    return own, components


def fill() -> dict[str, Any]:
    """Completes the routes' descriptions, and returns the components that they now need."""
    own, components = schemas([shape for shape, _ in _wanted])
    for (_, place), schema in zip(_wanted, own, strict=True):
        place.update(schema)
    return components
