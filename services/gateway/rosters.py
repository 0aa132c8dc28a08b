"""The rosters of cohorts, as JSON or as files, and cohorts' names."""

import asyncio
from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from msgspec import UNSET, Meta, Struct, UnsetType

from ctm_services.gateway.auditing import note_of
from ctm_services.gateway.callers import ADMIN, MaybeName, Name
from ctm_services.gateway.context import Gateway, Running, as_json, read_body, read_json
from ctm_services.gateway.shapes import shapes
from ctm_services.gateway.uploads import Encoding, SentTable
from ctm_stream.control import cohorts
from ctm_stream.errors import InputError, MissingError
from ctm_stream.formats.catalogue_file import read_roster
from ctm_stream.formats.oneroster import read_oneroster
from ctm_stream.formats.tables.files import Upload
from ctm_stream.formats.times import DateStyle
from ctm_stream.imports.oneroster import OneRosterChange, load_oneroster
from ctm_stream.imports.rosters import RosterChange, change_roster
from ctm_stream.messages.incoming import Enrol, Id, Text
from ctm_stream.messages.limits import MAX_BATCH
from ctm_stream.messages.oneroster import LearnerId
from ctm_stream.queries.cohorts import Cohort, members_of

router = APIRouter(tags=["Rosters"], dependencies=[ADMIN])
Replace = Annotated[
    bool, Query(description="Each cohort that it names loses the members that it lacks.")
]
DryRun = Annotated[bool, Query(description="Say who would be added and removed, and stop.")]


class RosterEntry(Struct, forbid_unknown_fields=True):
    learner: Id
    cohort: Id
    name: Text | None = None
    member: bool = True
    """False takes the learner out of the cohort."""


class CohortEdit(Struct, forbid_unknown_fields=True):
    """What is left out stays as it was."""

    name: Text | UnsetType | None = UNSET
    """Shown in place of the id. Null shows the id again."""
    archived: bool | UnsetType = UNSET


_Roster = Annotated[list[RosterEntry], Meta(max_length=MAX_BATCH)]


def _reply(request: Request, change: RosterChange, dry_run: bool) -> Response:
    moved = [*change.removed, *change.added]
    note, counts = note_of(request), {"added": len(change.added), "removed": len(change.removed)}
    note.add((each.learner for each in moved), cohorts=sorted({e.cohort for e in moved}), **counts)
    return as_json(change, 200 if change.done or dry_run else 202)


async def _change(
    request: Request, gateway: Gateway, entries: Sequence[Enrol], replace: bool, dry_run: bool
) -> Response:
    if replace and not (entries and all(entry.member for entry in entries)):
        raise InputError("To replace a roster, list the learners who belong in it, and only those")
    whole = {entry.cohort for entry in entries} if replace else ()
    change = await change_roster(
        gateway.sender, gateway.reading, entries, whole=whole, dry_run=dry_run
    )
    return _reply(request, change, dry_run)


@router.post("/v1/roster", **shapes(RosterChange, _Roster, (200, 202)))
async def post_roster(
    request: Request, gateway: Running, replace: Replace = False, dry_run: DryRun = False
) -> Response:
    """Puts learners in cohorts, or takes them out. 202 if that is durable but not yet done."""
    sent: _Roster = await read_json(request, _Roster)
    entries = [Enrol(each.learner, each.cohort, each.member, each.name) for each in sent]
    return await _change(request, gateway, entries, replace, dry_run)


@router.post("/v1/roster/file", **shapes(RosterChange, bytes, (200, 202)))
async def post_roster_file(
    request: Request,
    table: SentTable,
    gateway: Running,
    cohort: MaybeName = None,
    member: Annotated[bool, Query(description="False takes the learners out.")] = True,
    replace: Replace = False,
    dry_run: DryRun = False,
) -> Response:
    """The same, from a table. `cohort` serves the rows that name none."""
    rows = await table.read(read_roster, cohort)
    entries = [Enrol(row.learner, row.cohort, member, row.name) for row in rows]
    return await _change(request, gateway, entries, replace, dry_run)


@router.post("/v1/roster/oneroster", **shapes(OneRosterChange, bytes, (200, 202)))
async def post_oneroster(
    request: Request,
    gateway: Running,
    learner_id: Annotated[
        LearnerId, Query(description="The column of users.csv that responses name learners by.")
    ] = "sourcedId",
    dry_run: DryRun = False,
    dates: DateStyle | None = None,
    encoding: Encoding = "utf-8",
) -> Response:
    """The body is a OneRoster 1.1 or 1.2 zip. Each class becomes a cohort of its students."""
    file, now = Upload("The file", await read_body(request)), gateway.control.clock()
    package = await asyncio.to_thread(
        read_oneroster, file, now, learner_id=learner_id, dates=dates, encoding=encoding
    )
    change = await load_oneroster(gateway.sender, gateway.reading, package, dry_run=dry_run)
    return _reply(request, change, dry_run)


@router.patch("/v1/cohort", **shapes(Cohort, CohortEdit))
async def edit_cohort(request: Request, gateway: Running, cohort: Name) -> Response:
    """Renames a cohort, archives it or brings it back. Its id and its members stay."""
    edit, control = await read_json(request, CohortEdit), gateway.control
    await control.refresh()
    size = len((await members_of(gateway.reading, [cohort]))[cohort])
    if not size and cohorts.details(control, cohort) == cohorts.Details():
        raise MissingError("There is no cohort with this id")
    if edit.name is not UNSET:
        await cohorts.rename(control, cohort, edit.name)
    if edit.archived is not UNSET:
        await cohorts.archive(control, cohort, edit.archived)
    now = cohorts.details(control, cohort)
    note_of(request).add(name=now.name, archived=now.archived)
    return as_json(Cohort.of(cohort, size, now))
