"""xAPI and Caliper. Senders drop or resend a batch that fails, so no single entry can fail one."""

import asyncio
import email
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response

from ctm_services import metrics
from ctm_services.gateway.callers import SEND
from ctm_services.gateway.context import Running, as_json, check_batch, read_body, split
from ctm_services.gateway.refusals import note_rejected
from ctm_services.gateway.shapes import shapes
from ctm_stream.errors import InputError
from ctm_stream.formats.platforms import caliper, xapi
from ctm_stream.formats.platforms.verdict import Verdict
from ctm_stream.ingest import h5p_parents
from ctm_stream.ingest.dead_letters import keep_rejected
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.messages.user_json import decode_json

router = APIRouter(tags=["Send"])
_VERSION = {"X-Experience-API-Version": "1.0.3"}
_OUTCOMES = {"ignore": "ignored", "reject": "rejected"}
_Reply = list[str | Verdict]


def _json_part(content_type: str, body: bytes) -> bytes:
    """xAPI may come as multipart/mixed: the statements first, then attachments, which we drop."""
    if not content_type.lower().startswith("multipart/"):
        return body
    with suppress(RecursionError):
        message = email.message_from_bytes(f"Content-Type: {content_type}\n\n".encode() + body)
        first = next(part for part in message.walk() if not part.is_multipart())
        if first is not message and isinstance(statements := first.get_payload(decode=True), bytes):
            return statements
    raise InputError("The multipart body has no part with the boundary that Content-Type names")


class _Intake:
    def __init__(
        self,
        request: Request,
        gateway: Running,
        wait: Annotated[bool, Query(description="Answer once they are scored.")] = False,
        explain: Annotated[bool, Query(description="Answer with verdicts, not ids.")] = False,
    ) -> None:
        self._request, self._gateway, self._wait, self._explain = request, gateway, wait, explain

    async def take(
        self, source: str, read: Callable[[list[msgspec.Raw]], list[Verdict]]
    ) -> Response:
        gateway, body = self._gateway, await read_body(self._request)
        content_type = self._request.headers.get("content-type", "")

        def judge() -> list[Verdict]:
            return read(split(bytes(decode_json(_json_part(content_type, body), msgspec.Raw))))

        verdicts = await asyncio.to_thread(judge)
        await h5p_parents.tell_apart(gateway.control, verdicts)
        answer = as_json(verdicts if self._explain else [verdict.id for verdict in verdicts])
        messages = [message for verdict in verdicts for message in verdict.messages()]
        await gateway.sender.send(messages, wait=self._wait)
        rejected = [verdict for verdict in verdicts if verdict.action == "reject"]
        note_rejected(self._request, gateway, (verdict.reason or "" for verdict in rejected))
        await keep_rejected(gateway.backend.log, source, rejected, gateway.control.clock())
        for verdict in verdicts:
            metrics.SUBMITTED.labels(_OUTCOMES.get(verdict.action, "accepted")).inc()
        return answer


Intake = Annotated[_Intake, Depends()]
_Statements = xapi.Statement | list[xapi.Statement]


@router.post("/xapi/statements", dependencies=[SEND], **shapes(_Reply, _Statements))
async def post_statements(intake: Intake) -> Response:
    """One statement or an array. Answers with every id, whatever came of each."""
    answer = await intake.take("xAPI", lambda parts: [*map(xapi.read_statement, parts)])
    answer.headers.update(_VERSION)
    return answer


@router.put("/xapi/statements", dependencies=[SEND], **shapes(None, xapi.Statement, [204]))
async def put_statement(
    intake: Intake,
    given: Annotated[str | None, Query(alias="statementId", max_length=MAX_TEXT)] = None,
) -> Response:
    """One statement. Its own `id` wins over `statementId`."""

    def read(parts: list[msgspec.Raw]) -> list[Verdict]:
        return [xapi.read_statement(part, given if len(parts) == 1 else None) for part in parts]

    await intake.take("xAPI", read)
    return Response(status_code=204, headers=_VERSION)


@router.get("/xapi/about", **shapes(dict[str, list[str]]))
async def about(response: Response) -> dict[str, list[str]]:
    """xAPI clients test their connection with this. It needs no key."""
    response.headers.update(_VERSION)
    return {"version": [*_VERSION.values()]}


@router.post("/caliper", dependencies=[SEND], **shapes(_Reply, dict[str, Any] | list[Any]))
async def post_caliper(intake: Intake) -> Response:
    """An envelope, an event, or an array of either. Answers with every id."""

    def read(parts: list[msgspec.Raw]) -> list[Verdict]:
        bodies = [body for part in parts for body in caliper.unwrap(part)]
        check_batch(bodies)
        return caliper.read_events(bodies)

    return await intake.take("Caliper", read)
