"""Imports: sending a file, listing those that were sent, and undoing one."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from msgspec import Struct
from msgspec.structs import asdict

from ctm_services import metrics
from ctm_services.gateway.callers import ADMIN, SEND, MaybeName, Name
from ctm_services.gateway.context import Running, as_json, check_batch, read_body, read_json
from ctm_services.gateway.file_options import FileOptions
from ctm_services.gateway.parameters import Cursor, Limit
from ctm_services.gateway.responses import Wait
from ctm_services.gateway.shapes import shapes
from ctm_stream.errors import InputError
from ctm_stream.formats.response_files import ResponseFile, Upload, read_responses
from ctm_stream.imports import records
from ctm_stream.imports.importer import Importer
from ctm_stream.imports.outline import Outline, Plan, decode_outline, outline
from ctm_stream.imports.preview import Preview, preview
from ctm_stream.imports.records import Counts, Import, Sent
from ctm_stream.imports.sending import send_file
from ctm_stream.messages import incoming
from ctm_stream.messages.paging import page_of

router = APIRouter(tags=["Imports"], dependencies=[SEND])
MAX_RESPONSES = 2_000_000
DryRun = Annotated[bool, Query(description="Say how it would be read, and change nothing.")]


class ImportResult(Import, kw_only=True):
    """An import, with how its file was read."""

    read: Preview
    notes: list[str]
    """How the file stands to earlier imports."""


class Imports(Struct):
    imports: list[Import]
    next: str | None


async def _importer(gateway: Running) -> Importer:
    return Importer(gateway.sender, gateway.reading)


Importing = Annotated[Importer, Depends(_importer)]


@router.post("/v1/imports", **shapes(ImportResult, bytes, (200, 202)))
async def post_import(
    request: Request,
    importer: Importing,
    options: FileOptions,
    name: Name = "The file",
    cohort: MaybeName = None,
    again: Annotated[bool, Query(description="Count it even if it repeats an import.")] = False,
    same_items: Annotated[bool, Query(description="Its q1 is earlier imports' q1.")] = False,
    live: Annotated[bool, Query(description="Untimed rows are new, and may alert.")] = False,
    dry_run: DryRun = False,
    wait: Wait = True,
) -> Response:
    """The body is a file of responses. `cohort` is for the rows that name none.

    202 if its rows are durable and not yet scored.
    """

    def read(body: bytes) -> tuple[ResponseFile, Outline]:
        file = read_responses(Upload(name, body), options)
        if len(file.responses) > MAX_RESPONSES:
            raise InputError(f"{name} has over {MAX_RESPONSES:,} responses. Send it in parts.")
        return file, outline(file, name, cohort, again=again, same_items=same_items)

    file, sent = await asyncio.to_thread(read, await read_body(request))
    record, _, notes = await send_file(importer, file, sent, dry_run=dry_run, wait=wait, live=live)
    if not dry_run:
        metrics.SUBMITTED.labels("accepted").inc(record.rows)
    result = ImportResult(**asdict(record), read=preview(file, cohort), notes=notes)
    return as_json(result, 202 if record.state == "accepted" else 200)


@router.get("/v1/imports", dependencies=[ADMIN], **shapes(Imports))
async def get_imports(gateway: Running, cursor: Cursor = None, limit: Limit = 100) -> Response:
    """Newest first."""
    await gateway.control.refresh()
    return as_json(Imports(*page_of(records.listed(gateway.control)[::-1], cursor, limit)))


@router.get("/v1/imports/{id}", **shapes(Import))
async def get_import(gateway: Running, id: str) -> Response:
    return as_json(await records.find(gateway.control, id))


@router.delete("/v1/imports/{id}", **shapes(Import, None, (200, 202)))
async def undo_import(importer: Importing, id: str) -> Response:
    """Takes out the answers that it brought. 202 if that is durable, and not yet done."""
    record = await importer.undo(id)
    return as_json(record, 200 if record.state == "undone" else 202)


@router.post("/v1/imports/begin", **shapes(Plan, bytes))
async def begin_import(request: Request, importer: Importing, dry_run: DryRun = False) -> Response:
    """For `ctm-stream send`, which reads a file of any size itself. The body is its outline."""
    sent = await asyncio.to_thread(decode_outline, await read_body(request))
    return as_json(await importer.begin(sent, dry_run=dry_run))


@router.post("/v1/imports/{id}/rows", **shapes(Sent, list[incoming.Response]))
async def post_import_rows(
    request: Request, importer: Importing, id: str, wait: Wait = False
) -> Response:
    """For `ctm-stream send`: one batch of a begun import."""
    rows = await read_json(request, list[incoming.Response])
    check_batch(rows)
    sent = await importer.send(id, rows, wait=wait)
    metrics.SUBMITTED.labels("accepted").inc(len(rows))
    return as_json(sent)


@router.post("/v1/imports/{id}/finish", **shapes(Import, Counts))
async def finish_import(request: Request, importer: Importing, id: str) -> Response:
    """For `ctm-stream send`: what came of all the batches."""
    return as_json(await importer.finish(id, await read_json(request, Counts)))
