"""POST /v1/responses."""

import msgspec
from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi import Response as HttpResponse

from ctm_services import metrics
from ctm_services.gateway.context import Running, as_json, read_body, require_key
from ctm_stream.errors import InputError
from ctm_stream.formats.incoming import UNREADABLE, Response, decode_response, why_unreadable
from ctm_stream.formats.limits import MAX_BATCH
from ctm_stream.formats.receipts import Receipt, Receipts
from ctm_stream.pipeline.submit import deliver, give_ids

router = APIRouter(dependencies=[Depends(require_key)])
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


def _read(body: bytes) -> list[Response | Receipt]:
    """Each response of a request, or its rejection."""
    try:
        parts = _split(body) if body.lstrip().startswith(b"[") else [msgspec.Raw(body)]
    except UNREADABLE as error:
        raise why_unreadable(error) from None
    if len(parts) > MAX_BATCH:
        raise HTTPException(413, f"A request may have at most {MAX_BATCH:,} responses")
    read: list[Response | Receipt] = []
    for part in parts:
        try:
            response = decode_response(part)
        except InputError as error:
            read.append(Receipt("rejected", error=str(error)))
        else:
            response.ctm_reply, response.ctm_statement = None, False
            read.append(response)
    return read


@router.post("/v1/responses", status_code=202)
async def post_responses(request: Request, gateway: Running, wait: bool = False) -> HttpResponse:
    """One response or an array. 202 once they are durable; with `wait`, 200 and their scores."""
    read = _read(await read_body(request))
    good = [each for each in read if isinstance(each, Response)]
    give_ids(good)
    seconds = gateway.settings.wait_seconds if wait else None
    partitions = gateway.control.installation.partitions
    receipts = await deliver(gateway.home, partitions, good, seconds) if good else []
    metrics.SUBMITTED.labels("accepted").inc(len(good))
    metrics.SUBMITTED.labels("rejected").inc(len(read) - len(good))

    status = 200 if wait and all(each.outcome != "accepted" for each in receipts) else 202
    in_turn = iter(receipts)
    results = [next(in_turn) if isinstance(each, Response) else each for each in read]
    answer = Receipts(len(good), len(read) - len(good), results)
    return as_json(answer, 422 if read and not good else status)
