"""What the dashboard reads besides the public interface. It may change with any release."""

import asyncio
import time
from collections.abc import Hashable
from typing import Annotated

from fastapi import APIRouter, Query, Response

from ctm_services.gateway.callers import Reader, VisibleCohort, VisibleLearner
from ctm_services.gateway.context import Gateway, Running, as_json
from ctm_services.gateway.next_item import Advising
from ctm_services.gateway.parameters import Cursor
from ctm_services.monitoring.watch import WATCH
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.model.filter.summary import posterior
from ctm_stream.queries import banks
from ctm_stream.queries.dashboard import class_view, item_view
from ctm_stream.queries.lag import live_since
from ctm_stream.scoring.mastery import standing

router = APIRouter()
_MOST_SUGGESTIONS = 60


def _stamp(gateway: Gateway) -> str:
    """Changes, a few seconds later, whenever anything that a view shows may have."""
    handled = WATCH.history[-1].handled if WATCH.history else None
    return f"{handled}.{gateway.control.latest.number}"


@router.get("/pulse")
async def pulse(gateway: Running, key: Reader) -> Response:
    return as_json(
        {
            "time": time.time(),
            "stamp": _stamp(gateway),
            "bank_version": gateway.control.latest.bank_version,
            "may_send": key.has("send"),
            "is_admin": key.has("admin"),
            "is_limited": key.cohorts is not None,
        }
    )


@router.get("/class")
async def whole_class(gateway: Running, cohort: VisibleCohort, cursor: Cursor = None) -> Response:
    return as_json(await class_view.overview(gateway.reading, cohort, cursor))


@router.get("/progress")
async def progress(gateway: Running, cohort: VisibleCohort) -> Response:
    return as_json(await class_view.class_progress(gateway.reading, cohort))


@router.get("/learner")
async def learner_now(gateway: Running, adviser: Advising, learner: VisibleLearner) -> Response:
    """Each skill's posterior, marks and next item, and the next item of all."""
    found = await gateway.reading.learner(
        learner, lambda transaction, _: standing(transaction, [learner])
    )
    advised = found.skills[:_MOST_SUGGESTIONS]
    return as_json(
        {
            "posteriors": [
                *zip(found.skills, posterior(found.states).round(5).tolist(), strict=True)
            ],
            "row": await class_view.row_of(gateway.reading, learner),
            "suggestion": await adviser.suggest(learner),
            "suggestions": [(skill, await adviser.suggest(learner, skill)) for skill in advised],
        }
    )


class _Observations:
    """The last replay, kept while nothing changes and for five times as long as it took."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._kept: tuple[Hashable, str, float, item_view.Observed] | None = None

    async def of(self, gateway: Gateway, cohorts: tuple[str, ...] | None) -> item_view.Observed:
        async with self._lock:
            whose, stamp, began = (
                (cohorts, gateway.control.latest.number),
                _stamp(gateway),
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
