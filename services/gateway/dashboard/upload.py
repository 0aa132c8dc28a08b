"""A file of responses dropped on the dashboard. It counts as `ctm-stream send` would count it."""

import asyncio

from fastapi import APIRouter, Request, Response

from ctm_services import metrics
from ctm_services.gateway.callers import SEND, MaybeName, Name
from ctm_services.gateway.context import Running, as_json, read_body
from ctm_services.gateway.file_options import FileOptions
from ctm_stream.errors import InputError
from ctm_stream.formats.response_files import ReadOptions, ResponseFile, Upload, read_responses
from ctm_stream.ingest.files import messages

router = APIRouter()
MAX_RESPONSES = 2_000_000
_BATCH = 5000


def _read(body: bytes, name: str, options: ReadOptions) -> ResponseFile:
    file = read_responses(Upload(name, body), options)
    if len(file.responses) > MAX_RESPONSES:
        raise InputError(f"{name} has over {MAX_RESPONSES:,} responses. Use `ctm-stream send`.")
    return file


@router.post("/file", dependencies=[SEND])
async def upload(
    request: Request,
    gateway: Running,
    name: Name,
    options: FileOptions,
    cohort: MaybeName = None,
) -> Response:
    """`cohort` is for the rows that name none."""
    file = await asyncio.to_thread(_read, await read_body(request), name, options)
    batches = messages(file, _BATCH, live=False)
    while batch := await asyncio.to_thread(next, batches, None):
        for response in batch:
            response.cohort = response.cohort or cohort
        await gateway.sender.send(batch, wait=False)
        metrics.SUBMITTED.labels("accepted").inc(len(batch))
    counts = {"responses": len(file.responses), "learners": len(file.responses.learners)}
    return as_json(counts | {"notes": file.notes}, 202)
