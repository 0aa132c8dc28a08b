"""Reads of learners and cohorts."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from ctm_services.gateway.callers import Reader, VisibleCohort, VisibleLearner
from ctm_services.gateway.context import Running, as_json
from ctm_services.gateway.parameters import At, Cursor, Limit, MaybeSkill
from ctm_services.gateway.shapes import shapes
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.queries import cohorts, gains, learners

router = APIRouter(tags=["Read"])


@router.get("/v1/mastery", **shapes(learners.LearnerMastery))
async def get_mastery(gateway: Running, learner: VisibleLearner, at: At) -> Response:
    """A learner's skills as of their last answer, or at an earlier or later time."""
    return as_json(await learners.mastery_at(gateway.reading, learner, at))


@router.get("/v1/trajectory", **shapes(learners.Trajectory))
async def get_trajectory(
    gateway: Running,
    learner: VisibleLearner,
    skill: MaybeSkill = None,
    cursor: Cursor = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
) -> Response:
    """Mastery and its 90% band after each answer, under the live bank, with the events."""
    return as_json(
        await learners.trajectory(gateway.reading, learner, skill=skill, cursor=cursor, limit=limit)
    )


@router.get("/v1/learner/events", **shapes(learners.Events))
async def get_learner_events(
    gateway: Running,
    learner: VisibleLearner,
    skill: MaybeSkill = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Response:
    """All of a learner's events, oldest first."""
    return as_json(
        await learners.events(gateway.reading, learner, skill=skill, cursor=cursor, limit=limit)
    )


@router.get("/v1/cohorts", **shapes(cohorts.Cohorts))
async def get_cohorts(
    gateway: Running,
    key: Reader,
    archived: Annotated[bool, Query(description="List the archived ones too.")] = False,
    cursor: Cursor = None,
    limit: Limit = 1000,
) -> Response:
    """The cohorts that the key may see, with their names and sizes."""
    page = await cohorts.cohorts(gateway.reading, key.cohorts, cursor, limit)
    return as_json(cohorts.with_details(gateway.control, page, archived=archived))


@router.get("/v1/learners", **shapes(cohorts.Learners))
async def get_learners(
    gateway: Running,
    cohort: VisibleCohort,
    at: At,
    skill: MaybeSkill = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Response:
    """A cohort's learners, or all learners, each with their mastery by skill."""
    return as_json(
        await cohorts.cohort_mastery(
            gateway.reading, cohort, skill=skill, at=at, cursor=cursor, limit=limit
        )
    )


_MOMENT = "A sitting, a date, RFC 3339 or Unix seconds. By default, each learner's {} answer."


@router.get("/v1/gains", **shapes(gains.CohortGains))
async def get_gains(
    gateway: Running,
    cohort: VisibleCohort,
    first: Annotated[
        str | None, Query(alias="from", max_length=MAX_TEXT, description=_MOMENT.format("first"))
    ] = None,
    last: Annotated[
        str | None, Query(alias="to", max_length=MAX_TEXT, description=_MOMENT.format("last"))
    ] = None,
) -> Response:
    """Each learner's gain and the cohort's mean gain, by skill and overall, with 90% intervals."""
    return as_json(await gains.cohort_gains(gateway.reading, cohort, first or None, last or None))
