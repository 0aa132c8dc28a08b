"""POST /v1/responses."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi import Response as HttpResponse

from ctm_services import metrics
from ctm_services.gateway.callers import SEND
from ctm_services.gateway.context import as_json, gateway_of, read_body, split
from ctm_services.gateway.refusals import note_rejected
from ctm_services.gateway.shapes import shapes
from ctm_stream.errors import InputError
from ctm_stream.ingest.requests import read_request
from ctm_stream.ingest.submit import give_ids
from ctm_stream.messages.decoding import ReadResponse
from ctm_stream.messages.incoming import SentResponse
from ctm_stream.messages.receipts import Receipt, Receipts

router = APIRouter(tags=["Send"], dependencies=[SEND])
Wait = Annotated[bool, Query(description="Answer once they are scored, with the results.")]


def answer(read: Sequence[object], receipts: list[Receipt], waited: bool) -> HttpResponse:
    """`read` holds each message or its `InputError`; `receipts` are those of the messages."""
    status = 200 if waited and all(each.outcome != "accepted" for each in receipts) else 202
    in_turn = iter(receipts)
    results = [
        Receipt("rejected", error=str(each)) if isinstance(each, InputError) else next(in_turn)
        for each in read
    ]
    body = Receipts(len(receipts), len(read) - len(receipts), results)
    return as_json(body, 422 if read and not receipts else status)


@router.post("/v1/responses", **shapes(Receipts, SentResponse | list[SentResponse], (202, 200)))
async def post_responses(request: Request, wait: Wait = False) -> HttpResponse:
    """One response or an array. 202 once they are durable; with `wait`, 200 and their scores."""
    gateway = await gateway_of(request)
    read = read_request(split(await read_body(request)), gateway.control)
    note_rejected(request, gateway, (str(each) for each in read if isinstance(each, InputError)))
    good = [each for each in read if isinstance(each, ReadResponse)]
    responses = [each.response for each in good]
    give_ids(responses)
    receipts = await gateway.sender.send(responses, wait=wait)
    for each, receipt in zip(good, receipts, strict=True):
        receipt.ignored = [*each.ignored] or None
    metrics.SUBMITTED.labels("accepted").inc(len(good))
    metrics.SUBMITTED.labels("rejected").inc(len(read) - len(good))
    return answer(read, receipts, wait)
