"""Reading the audit trail."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated

import polars as pl
from fastapi import APIRouter, Depends, Query, Response
from msgspec import Struct

from ctm_services.gateway.callers import ADMIN, MaybeName
from ctm_services.gateway.context import Running, as_json
from ctm_services.gateway.exports import CsvStream
from ctm_services.gateway.parameters import Limit, read_time
from ctm_services.gateway.shapes import shapes
from ctm_stream.formats.csv_out import spreadsheet_safe
from ctm_stream.messages.incoming import encode
from ctm_stream.recovery import audit

router = APIRouter(tags=["Audit trail"], dependencies=[ADMIN])
_Time = Annotated[str | None, Query(description="A date, RFC 3339 or Unix seconds.")]
_COLUMNS = ("time", "action", "by", "key", "reason", "learners", "route", "details", "failed", "id")


class AuditPage(Struct):
    entries: list[audit.Entry]
    next: str | None


async def _filter(
    action: audit.Action | None = None,
    by: Annotated[str | None, Query(description="A key's name or id.")] = None,
    learner: MaybeName = None,
    since: _Time = None,
    until: _Time = None,
) -> audit.Filter:
    return audit.Filter(action, by, learner, read_time("since", since), read_time("until", until))


_Filter = Annotated[audit.Filter, Depends(_filter)]


@router.get("/v1/audit", **shapes(AuditPage))
async def get_audit(
    gateway: Running,
    wanted: _Filter,
    cursor: Annotated[
        str | None, Query(pattern="^[0-9a-f]{24}$", description="The last page's `next`.")
    ] = None,
    limit: Limit = 100,
) -> Response:
    """Who changed, exported or erased what, newest first. `learner` also finds an erased one."""
    found = await audit.listed(gateway.control, wanted, cursor, limit + 1)
    return as_json(AuditPage(found[:limit], found[limit - 1].id if len(found) > limit else None))


def _csv(entries: Sequence[audit.Entry]) -> str:
    rows = [
        (
            datetime.fromtimestamp(each.time, UTC).isoformat(timespec="seconds"),
            *(each.action, each.by, each.key, each.reason, ", ".join(each.learners) or None),
            each.route,
            encode(each.details).decode() if each.details else None,
            "true" if each.failed else "false",
            each.id,
        )
        for each in entries
    ]
    frame = pl.DataFrame(rows, dict.fromkeys(_COLUMNS, pl.String), orient="row")
    return spreadsheet_safe(frame).write_csv()


@router.get("/v1/audit.csv", response_class=CsvStream)
async def export_audit(gateway: Running, wanted: _Filter) -> CsvStream:
    """The same, as one file. No cell is a formula."""
    text = await asyncio.to_thread(_csv, await audit.listed(gateway.control, wanted))
    return CsvStream([text], headers={"Content-Disposition": 'attachment; filename="audit.csv"'})
