"""GET /v1/mastery."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Query, Response

from ctm_services.gateway.context import Running, as_json, require_key
from ctm_stream.errors import InputError
from ctm_stream.formats.incoming import seconds
from ctm_stream.formats.limits import MAX_TEXT
from ctm_stream.pipeline.mastery import mastery

router = APIRouter(dependencies=[Depends(require_key)])


def _time(text: str) -> float:
    try:
        with suppress(msgspec.ValidationError):
            return seconds(msgspec.convert(text, float, strict=False))
        return seconds(msgspec.convert(text, datetime))
    except msgspec.ValidationError:
        raise InputError("`at` must be RFC 3339 (with + as %2B) or Unix seconds") from None


@router.get("/v1/mastery")
async def get_mastery(
    gateway: Running,
    learner: Annotated[str, Query(min_length=1, max_length=MAX_TEXT)],
    at: str | None = None,
) -> Response:
    """A learner's skills as of their last answer, or projected to the later time `at`."""
    time = None if at is None else _time(at)
    skills = await gateway.reading.learner(
        learner, lambda draft, scoring: mastery(draft, scoring.model, learner, time)
    )
    return as_json({"learner": learner, "skills": skills})
