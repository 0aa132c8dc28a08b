"""The OpenAPI and AsyncAPI descriptions, both generated from the message types."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Response
from fastapi_offline import FastAPIOffline

from ctm_services.gateway import auditing, shapes
from ctm_services.gateway.context import Running, as_json
from ctm_services.gateway.examples import add_examples
from ctm_stream.messages import incoming, ledger
from ctm_stream.messages.outgoing import DeadLetter, Event
from ctm_stream.ports import Topic

router = APIRouter(include_in_schema=False)
_INFO = {"title": "ctm-stream", "version": version("ctm-stream")}
_ABOUT = """Learners' responses in, mastery and growth events out.

To try a route, give your key under **Authorize**, open the route and choose **Execute**. The
examples act on this service, on a learner, item and class whose ids begin with `example`. Later
ones build on the first. Those that replace the rules or the retention, or pin a bank, act on all.

A refusal is `{"detail": ...}` with 401 (no known key), 403 (not with this key), 404, 413 (too
large), 422 (bad input) or 503 (try again after `Retry-After`). The Kafka topics are described at
[asyncapi.json](asyncapi.json)."""

_REFUSAL = {
    "title": "Refusal",
    "type": "object",
    "properties": {"detail": {"type": "string", "description": "The reason, in plain words."}},
}
"""In place of FastAPI's list of errors, which no route sends."""

_CHANNELS: dict[Topic, tuple[str, str, tuple[type, ...]]] = {
    Topic.RESPONSES: (
        "receive",
        "Responses and instructions, keyed by learner.",
        (
            incoming.SentResponse,
            incoming.Regrade,
            incoming.RegradeAt,
            incoming.Remark,
            incoming.Void,
            incoming.Undo,
            incoming.Enrol,
            incoming.Erase,
            incoming.ClearTenant,
        ),
    ),
    Topic.SCORES: (
        "send",
        "The ledger, keyed by `offset:learner`. A null value is the tombstone of an erased entry.",
        (
            ledger.Score,
            ledger.Correction,
            ledger.RegradedAt,
            ledger.Remarked,
            ledger.Undone,
            ledger.Enrolment,
            ledger.Erasure,
        ),
    ),
    Topic.EVENTS: ("send", "CloudEvents, keyed by learner. A repeat has the same `id`.", (Event,)),
    Topic.DEAD_LETTERS: (
        "send",
        "Messages that could not be used. A null value removes the letter with its key.",
        (DeadLetter,),
    ),
}


def described_app() -> FastAPI:
    """An application whose /docs page loads nothing from elsewhere."""
    app: FastAPI = FastAPIOffline(
        **_INFO,
        description=_ABOUT,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        generate_unique_id_function=lambda route: route.name,
    )
    plain = app.openapi

    def openapi() -> dict[str, Any]:
        if app.openapi_schema:
            return app.openapi_schema
        components = shapes.fill()
        described = plain()
        described["components"]["schemas"] |= components
        described["components"]["schemas"]["HTTPValidationError"] = _REFUSAL
        del described["components"]["schemas"]["ValidationError"]
        add_examples(described["paths"])
        auditing.describe(described["paths"])
        return described

    app.openapi = openapi  # type: ignore[method-assign]
    return app


def asyncapi(prefix: str) -> dict[str, Any]:
    kinds = [kind for _, _, own in _CHANNELS.values() for kind in own]
    references, components = shapes.schemas(kinds)
    payloads = dict(zip(kinds, references, strict=True))
    return {
        "asyncapi": "3.0.0",
        "info": _INFO,
        "defaultContentType": "application/json",
        "channels": {
            topic: {
                "address": f"{prefix}.{topic}",
                "description": about,
                "messages": {kind.__name__: {"payload": payloads[kind]} for kind in own},
            }
            for topic, (_, about, own) in _CHANNELS.items()
        },
        "operations": {
            f"{action}-{topic}": {"action": action, "channel": {"$ref": f"#/channels/{topic}"}}
            for topic, (action, _, _) in _CHANNELS.items()
        },
        "components": {"schemas": components},
    }


@router.get("/asyncapi.json")
async def get_asyncapi(gateway: Running) -> Response:
    return as_json(asyncapi(gateway.settings.prefix))
