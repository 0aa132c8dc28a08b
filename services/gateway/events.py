"""GET /v1/events: server-sent events. An event's SSE id is the cursor that resumes after it."""

import logging
import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request
from fastapi.sse import EventSourceResponse, ServerSentEvent

from ctm_services.gateway.callers import (
    AnyReader,
    MaybeName,
    check_cohort,
    check_learner,
)
from ctm_services.gateway.context import Running
from ctm_services.gateway.identity import secret_of
from ctm_stream.delivery.feed import audience
from ctm_stream.errors import CtmError, InputError
from ctm_stream.messages.incoming import encode
from ctm_stream.messages.paging import read_cursor, write_cursor
from ctm_stream.ports import Topic

logger = logging.getLogger(__name__)
router = APIRouter(tags=["Read"])
_RECONNECT_MS = 1000
_CURSOR_SECONDS = 10
"""A quiet stream sends its cursor this often, so that resuming skips what it has passed over."""


async def _open_stream(
    gateway: Running,
    key: AnyReader,
    learner: MaybeName = None,
    cohort: MaybeName = None,
    after: Annotated[str | None, Query(description="An SSE id, or `start` for all kept.")] = None,
    last_event_id: Annotated[str | None, Header(description="Wins over `after`.")] = None,
) -> AsyncIterator[list[int]]:
    """Makes every refusal before the reply begins. Gives the offset to start at, by partition."""
    if learner is not None:
        await check_learner(gateway, key, learner)
    if cohort is not None:
        check_cohort(key, cohort)
    spans = await gateway.backend.log.spans(Topic.EVENTS)
    starts = ends = [spans[partition].end for partition in gateway.reading.partitions]
    if (cursor := last_event_id or after) is not None:
        starts = read_cursor(None if cursor == "start" else cursor, len(ends))
    if any(start > end for start, end in zip(starts, ends, strict=True)):
        raise InputError("The cursor is past the end of this installation's events")
    with gateway.quotas.stream(key):
        yield starts


@router.get("/v1/events", response_class=EventSourceResponse)
async def stream_events(
    request: Request,
    gateway: Running,
    key: AnyReader,
    offsets: Annotated[list[int], Depends(_open_stream)],
    learner: MaybeName = None,
    cohort: MaybeName = None,
    backfill: Annotated[bool, Query(description="Include events from old answers.")] = True,
    follow: Annotated[bool, Query(description="If false, end once up to date.")] = True,
) -> AsyncIterator[ServerSentEvent]:
    """Events as they happen, each a CloudEvent. Without a cursor it starts from now."""
    yield ServerSentEvent(id=write_cursor(*offsets), retry=_RECONNECT_MS)
    secret, cursor_sent_at = secret_of(request) or "", time.monotonic()
    try:
        async with aclosing(gateway.feed.follow([*offsets], live=follow)) as batches:
            async for batch in batches:
                if gateway.keys.find(secret) is None:
                    return
                chosen = [
                    notice
                    for notice in batch
                    if learner in (None, notice.event.data.learner)
                    and (backfill or not notice.event.backfill)
                ]
                for notice, cohorts in await audience(gateway.reading, chosen):
                    is_visible = key.sees(cohorts, notice.event.data.learner)
                    if is_visible and (cohort is None or cohort in cohorts):
                        offsets[notice.partition] = notice.offset + 1
                        event = encode(notice.event).decode()
                        yield ServerSentEvent(id=write_cursor(*offsets), raw_data=event)
                        cursor_sent_at = time.monotonic()
                if batch:
                    offsets[batch[-1].partition] = batch[-1].offset + 1
                if time.monotonic() - cursor_sent_at > _CURSOR_SECONDS:
                    yield ServerSentEvent(id=write_cursor(*offsets), comment="alive")
                    cursor_sent_at = time.monotonic()
    except CtmError as error:
        logger.warning("An event stream ended, for its client to resume. %s", error)
