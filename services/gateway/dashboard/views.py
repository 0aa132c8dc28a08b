"""What the class and learner views read. It may change with any release."""

import asyncio
import hmac
import secrets
import time
from typing import Annotated

from fastapi import APIRouter, Depends, Response
from msgspec.structs import asdict

from ctm_services.gateway.callers import AnyReader, VisibleCohort, VisibleLearner
from ctm_services.gateway.context import Gateway, Running, as_json
from ctm_services.gateway.next_item import Advising
from ctm_services.gateway.parameters import At, Cursor
from ctm_services.monitoring.watch import WATCH
from ctm_stream.control.cohorts import details
from ctm_stream.queries.dashboard.class_view import Overview, as_spreadsheet, overview
from ctm_stream.queries.dashboard.conclusions import gained
from ctm_stream.queries.dashboard.learner_view import learner_view
from ctm_stream.queries.dashboard.progress import class_progress
from ctm_stream.queries.dashboard.rows import AsOf
from ctm_stream.queries.gains import cohort_gains

router = APIRouter()
_STAMP_SECRET = secrets.token_bytes(32)


def stamp_of(gateway: Gateway) -> str:
    """Changes, a few seconds later, whenever anything that a view shows may have.

    It is hashed, since the count behind it covers every tenant.
    """
    handled = WATCH.history[-1].handled if WATCH.history else None
    counts = f"{handled}.{gateway.control.latest.number}"
    return hmac.digest(_STAMP_SECRET, counts.encode(), "sha256").hex()[:16]


@router.get("/pulse")
async def pulse(gateway: Running, key: AnyReader) -> Response:
    return as_json(
        {
            "time": time.time(),
            "stamp": stamp_of(gateway),
            "bank_version": gateway.control.latest.bank_version,
            "may_send": key.has("send"),
            "is_admin": key.has("admin"),
            "is_limited": key.cohorts is not None,
            "learner": key.learner,
        }
    )


async def _as_of(at: At) -> AsOf:
    now = time.time()
    return AsOf(now) if at is None or at >= now else AsOf(at, is_past=True)


_Moment = Annotated[AsOf, Depends(_as_of)]


async def _overview(
    gateway: Running, cohort: VisibleCohort, as_of: _Moment, cursor: Cursor = None
) -> Overview:
    live = await gateway.control.live()
    return await overview(gateway.reading, live.snapshot, cohort, as_of, cursor)


_Class = Annotated[Overview, Depends(_overview)]


@router.get("/class")
async def whole_class(gateway: Running, cohort: VisibleCohort, shown: _Class) -> Response:
    about = None if cohort is None else details(gateway.control, cohort)
    named = {"name": (about and about.name) or cohort, "archived": bool(about and about.archived)}
    return as_json(asdict(shown) | named)


@router.get("/class.csv")
async def class_spreadsheet(shown: _Class) -> Response:
    return Response(await asyncio.to_thread(as_spreadsheet, shown), media_type="text/csv")


@router.get("/gains")
async def gains(
    gateway: Running, cohort: VisibleCohort, at: At, since: float | None = None
) -> Response:
    first, last = (None if each is None else str(each) for each in (since, at))
    return as_json(gained(await cohort_gains(gateway.reading, cohort, first, last)))


@router.get("/progress")
async def progress(gateway: Running, cohort: VisibleCohort) -> Response:
    return as_json(await class_progress(gateway.reading, cohort))


@router.get("/learner")
async def one_learner(
    gateway: Running, adviser: Advising, learner: VisibleLearner, as_of: _Moment
) -> Response:
    return as_json(await learner_view(gateway.reading, adviser, learner, as_of))
