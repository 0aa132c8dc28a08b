"""A file of responses dropped on the dashboard. It counts as `ctm-stream send` would count it."""

import asyncio
import tempfile
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from ctm_services import metrics
from ctm_services.gateway.callers import SEND, MaybeName, Name
from ctm_services.gateway.context import Running, as_json, read_body
from ctm_stream.errors import InputError
from ctm_stream.formats.response_files import ReadOptions, ResponseFile, read_responses
from ctm_stream.formats.times import DateStyle
from ctm_stream.ingest.files import messages

router = APIRouter()
MAX_RESPONSES = 2_000_000
MAX_UNPACKED_BYTES = 128 * 2**20
_BATCH = 5000


def _read(body: bytes, name: str, options: ReadOptions) -> ResponseFile:
    with tempfile.TemporaryDirectory(prefix="ctm-upload-") as folder:
        path = Path(folder, "responses")
        path.write_bytes(body)
        try:
            file = read_responses(path, options)
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None
    if len(file.responses) > MAX_RESPONSES:
        raise InputError(f"{name} has over {MAX_RESPONSES:,} responses. Use `ctm-stream send`.")
    return file


@router.post("/file", dependencies=[SEND])
async def upload(
    request: Request,
    gateway: Running,
    name: Name,
    cohort: MaybeName = None,
    max_score: Annotated[float | None, Query(gt=0)] = None,
    dates: DateStyle | None = None,
) -> Response:
    """`cohort` is for the rows that name none."""
    options = ReadOptions(max_score=max_score, dates=dates, max_bytes=MAX_UNPACKED_BYTES)
    file = await asyncio.to_thread(_read, await read_body(request), name, options)
    batches = messages(file, _BATCH, live=False)
    while batch := await asyncio.to_thread(next, batches, None):
        for response in batch:
            response.cohort = response.cohort or cohort
        await gateway.sender.send(batch, wait=False)
        metrics.SUBMITTED.labels("accepted").inc(len(batch))
    counts = {"responses": len(file.responses), "learners": len(file.responses.learners)}
    return as_json(counts | {"notes": file.notes}, 202)
