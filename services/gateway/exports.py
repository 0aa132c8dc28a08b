"""Data out as files."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Annotated

import polars as pl
from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from ctm_services.gateway.callers import ADMIN, Name, VisibleCohort
from ctm_services.gateway.context import Running, as_json
from ctm_services.gateway.parameters import At, MaybeSkill
from ctm_services.gateway.shapes import shapes
from ctm_stream.formats.csv_out import spreadsheet_safe
from ctm_stream.queries.cohorts import Learners, cohort_mastery
from ctm_stream.queries.export import Export, export
from ctm_stream.scoring.rollup import as_frame

router = APIRouter(tags=["Export and erasure"])
_COLUMNS = {
    **dict.fromkeys(("learner", "skill"), pl.String),
    **dict.fromkeys(("mastery", "sd", "lower", "upper", "expected_score"), pl.Float64),
    "answers": pl.Int64,
    "mastered": pl.Boolean,
    "struggling": pl.Boolean,
}


class CsvStream(StreamingResponse):
    media_type = "text/csv"


def _csv(page: Learners, header: bool) -> str:
    rows = [row for learner in page.learners for row in learner.skills]
    frame = pl.DataFrame({name: [getattr(r, name) for r in rows] for name in _COLUMNS}, _COLUMNS)
    names = [learner.name for learner in page.learners for _ in learner.skills]
    frame = frame.with_columns(name=pl.Series(names, dtype=pl.String))
    return spreadsheet_safe(frame).write_csv(include_header=header)


def _groups_csv(page: Learners, header: bool) -> str:
    frame = as_frame([row for learner in page.learners for row in learner.groups])
    return spreadsheet_safe(frame).write_csv(include_header=header)


async def _download(
    name: str, read: Callable[..., Awaitable[Learners]], write: Callable[[Learners, bool], str]
) -> CsvStream:
    """The first page is read before the reply begins, so that a refusal has its own status."""

    async def pages(page: Learners) -> AsyncIterator[str]:
        yield await asyncio.to_thread(write, page, True)
        while page.next:
            page = await read(cursor=page.next)
            yield await asyncio.to_thread(write, page, False)

    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return CsvStream(pages(await read()), headers=headers)


@router.get("/v1/mastery.csv", response_class=CsvStream)
async def export_mastery(
    gateway: Running, cohort: VisibleCohort, at: At, skill: MaybeSkill = None
) -> CsvStream:
    """A cohort, or all learners, with one row for each learner and skill. No cell is a formula."""
    read = partial(cohort_mastery, gateway.reading, cohort, skill=skill, at=at)
    return await _download("mastery.csv", read, _csv)


@router.get("/v1/groups.csv", response_class=CsvStream)
async def export_groups(gateway: Running, cohort: VisibleCohort, at: At) -> CsvStream:
    """The same, with one row for each learner and group of the curriculum."""
    read = partial(cohort_mastery, gateway.reading, cohort, at=at)
    return await _download("groups.csv", read, _groups_csv)


@router.get("/v1/learner/export", dependencies=[ADMIN], **shapes(Export))
async def export_learner(
    gateway: Running,
    learner: Name,
    ledger: Annotated[bool, Query(description="Add their ledger entries, which is slow.")] = False,
) -> Response:
    """All that is held about one learner."""
    backend, reading = gateway.backend, gateway.reading
    return as_json(await export(backend, reading, learner, gateway.tenant, ledger=ledger))
