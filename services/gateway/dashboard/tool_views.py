"""What the Items and System views read. It may change with any release."""

import asyncio
import time
from collections.abc import Hashable
from typing import Annotated

from fastapi import APIRouter, Query, Response

from ctm_services.gateway.callers import Reader
from ctm_services.gateway.context import Gateway, Running, as_json
from ctm_services.gateway.dashboard.views import stamp_of
from ctm_services.monitoring.watch import WATCH
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.queries import banks
from ctm_stream.queries.dashboard import item_view
from ctm_stream.queries.lag import live_since

router = APIRouter()


class _Observations:
    """The last replay, kept while nothing changes and for five times as long as it took."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._kept: tuple[Hashable, str, float, item_view.Observed] | None = None

    async def of(self, gateway: Gateway, cohorts: tuple[str, ...] | None) -> item_view.Observed:
        async with self._lock:
            whose, stamp, began = (
                (cohorts, gateway.control.latest.number),
                stamp_of(gateway),
                time.monotonic(),
            )
            if self._kept:
                kept_for, kept_at, until, observed = self._kept
                if kept_for == whose and (kept_at == stamp or began < until):
                    return observed
            observed = await item_view.observe(gateway.reading, cohorts)
            self._kept = whose, stamp, began + 6 * (time.monotonic() - began), observed
            return observed


_observations = _Observations()


@router.get("/items")
async def items(
    gateway: Running,
    key: Reader,
    search: Annotated[str, Query(max_length=MAX_TEXT)] = "",
    order: item_view.Order = "flagged",
    against: int | None = None,
    page: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    observed = await _observations.of(gateway, key.cohorts)
    reading, control = gateway.reading, gateway.control
    return as_json(
        await item_view.cards(
            reading, control, observed, search=search, order=order, against=against, page=page
        )
    )


@router.get("/system")
async def system(gateway: Running, _: Reader) -> Response:
    """It reads no server, so it still answers in an outage."""
    found = banks.banks(gateway.control, limit=8)
    return as_json(
        {
            "backend": "cluster" if gateway.settings.is_cluster else "embedded",
            "partitions": len(gateway.reading.partitions),
            "ready": WATCH.ready,
            "history": [*WATCH.history],
            "bank": gateway.control.latest,
            "live_since": live_since(gateway.control),
            "banks": found.banks,
            "calibration": found.last_calibration,
        }
    )
