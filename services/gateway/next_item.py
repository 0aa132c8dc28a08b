"""POST /v1/next and GET /v1/plan."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from msgspec.structs import replace

from ctm_services.gateway.callers import VisibleLearner, check_learner, needs
from ctm_services.gateway.context import Gateway, Running, as_json, gateway_of, read_json
from ctm_services.gateway.parameters import At
from ctm_services.gateway.shapes import shapes
from ctm_stream.adaptive.plan import Plan
from ctm_stream.adaptive.policy import MAX_LENGTH
from ctm_stream.control.api_keys import Key
from ctm_stream.queries.next_item.adviser import Adviser, NextItem, NextRequest

router = APIRouter()
_STANDING = "chance", "mastery", "sd", "lower", "upper", "mastered", "ability", "ability_sd", "why"
"""What a key that may not read must not learn by asking for an item."""


def _new_adviser(gateway: Gateway) -> Adviser:
    return Adviser(gateway.backend.store, gateway.reading)


async def _adviser(gateway: Running) -> Adviser:
    return gateway.kept(_new_adviser)


Advising = Annotated[Adviser, Depends(_adviser)]


@router.post("/v1/next", **shapes(NextItem, NextRequest))
async def next_item(
    request: Request, key: Annotated[Key, needs("send", "read", learners=True)]
) -> Response:
    """The most useful item for a learner now, or the reason why their test is over.

    Asking again before they answer gives the same item.
    """
    gateway, wanted = await gateway_of(request), await read_json(request, NextRequest)
    if wanted.max_rate is not None and not key.has("send"):
        raise HTTPException(403, "`max_rate` counts exposures, so it needs the scope send")
    await check_learner(gateway, key, str(wanted.learner))
    adviser = await _adviser(gateway)
    found = await adviser.next(wanted)
    return as_json(found if key.has("read") else replace(found, **dict.fromkeys(_STANDING)))


@router.get("/v1/plan", tags=["Read"], **shapes(Plan))
async def get_plan(
    learner: VisibleLearner,
    adviser: Advising,
    at: At,
    goal: Annotated[
        list[str] | None,
        Query(max_length=MAX_LENGTH, description="Only these skills or groups, and all they need."),
    ] = None,
) -> Response:
    """What a learner is ready for, what is due for review, and what is in the way."""
    return as_json(await adviser.plan(learner, at, goal or ()))
