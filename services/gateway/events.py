"""GET /v1/events: server-sent events. An event's SSE id is the cursor that resumes after it."""

import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request
from fastapi.responses import StreamingResponse

from ctm_services.gateway.callers import MaybeName, Reader, check_cohort, check_learner, secret_of
from ctm_services.gateway.context import Running
from ctm_stream.delivery.feed import audience
from ctm_stream.errors import CtmError, InputError
from ctm_stream.messages.incoming import encode
from ctm_stream.messages.paging import read_cursor, write_cursor
from ctm_stream.ports import Topic

logger = logging.getLogger(__name__)
router = APIRouter(tags=["Read"])
_HEARTBEAT_SECONDS = 15


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get("/v1/events", response_class=EventStream)
async def stream_events(
    request: Request,
    gateway: Running,
    key: Reader,
    learner: MaybeName = None,
    cohort: MaybeName = None,
    after: Annotated[str | None, Query(description="An SSE id, or `start` for all kept.")] = None,
    last_event_id: Annotated[str | None, Header(description="Wins over `after`.")] = None,
    backfill: Annotated[bool, Query(description="Include events from old answers.")] = True,
    follow: Annotated[bool, Query(description="If false, end once up to date.")] = True,
) -> EventStream:
    """Events as they happen, each a CloudEvent. Without a cursor it starts from now."""
    if learner is not None:
        await check_learner(gateway, key, learner)
    if cohort is not None:
        check_cohort(key, cohort)
    spans = await gateway.backend.log.spans(Topic.EVENTS)
    ends = [spans[partition].end for partition in gateway.reading.partitions]
    cursor = last_event_id or after
    at = (
        [*ends] if cursor is None else read_cursor(None if cursor == "start" else cursor, len(ends))
    )
    if any(offset > end for offset, end in zip(at, ends, strict=True)):
        raise InputError("The cursor is past the end of this installation's events")
    secret = secret_of(request) or ""

    def place() -> bytes:
        return b"id: %b\n" % write_cursor(*at).encode()

    async def messages() -> AsyncGenerator[bytes, None]:
        yield b"retry: 1000\n" + place() + b"\n"
        sent_at = time.monotonic()
        async with aclosing(gateway.feed.follow([*at], live=follow)) as batches:
            async for batch in batches:
                if gateway.keys.find(secret) is None:
                    return
                chosen = [
                    notice
                    for notice in batch
                    if learner in (None, notice.event.data.learner)
                    and (backfill or not notice.event.backfill)
                ]
                lines = []
                for notice, cohorts in await audience(gateway.reading, chosen):
                    if key.sees(cohorts) and (cohort is None or cohort in cohorts):
                        at[notice.partition] = notice.offset + 1
                        lines.append(b"%bdata: %b\n\n" % (place(), encode(notice.event)))
                if batch:
                    at[batch[-1].partition] = batch[-1].offset + 1
                if lines or time.monotonic() - sent_at > _HEARTBEAT_SECONDS:
                    yield b"".join(lines) or b": alive\n" + place() + b"\n"
                    sent_at = time.monotonic()

    async def until_outage() -> AsyncIterator[bytes]:
        try:
            async with aclosing(messages()) as stream:
                async for message in stream:
                    yield message
        except CtmError as error:
            logger.warning("An event stream ended, for its client to resume. %s", error)

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return EventStream(until_outage(), headers=headers)
