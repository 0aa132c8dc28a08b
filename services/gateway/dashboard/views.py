"""What the dashboard reads besides the public interface. It may change with any release."""

import time

from fastapi import APIRouter, Response

from ctm_services.gateway.callers import Reader, VisibleCohort, VisibleLearner
from ctm_services.gateway.context import Gateway, Running, as_json
from ctm_services.gateway.next_item import Advising
from ctm_services.gateway.parameters import Cursor
from ctm_services.monitoring.watch import WATCH
from ctm_stream.model.filter.summary import posterior
from ctm_stream.queries.dashboard import class_view
from ctm_stream.scoring.mastery import standing

router = APIRouter()
_MOST_SUGGESTIONS = 60


def stamp_of(gateway: Gateway) -> str:
    """Changes, a few seconds later, whenever anything that a view shows may have."""
    handled = WATCH.history[-1].handled if WATCH.history else None
    return f"{handled}.{gateway.control.latest.number}"


@router.get("/pulse")
async def pulse(gateway: Running, key: Reader) -> Response:
    return as_json(
        {
            "time": time.time(),
            "stamp": stamp_of(gateway),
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
