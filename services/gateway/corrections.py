"""POST /v1/corrections: regrades and voids."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Request, Response
from msgspec import Meta, Struct

from ctm_services.gateway.callers import SEND
from ctm_services.gateway.context import Running, decode, read_body, split
from ctm_services.gateway.responses import Wait, answer
from ctm_services.gateway.shapes import shapes
from ctm_stream.errors import InputError
from ctm_stream.messages.incoming import Regrade, Share, Text, Void
from ctm_stream.messages.receipts import Receipts

router = APIRouter(tags=["Send"], dependencies=[SEND])
_Name = Text | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class SentCorrection(Struct, forbid_unknown_fields=True):
    """A new `score` for the response with this `id`, or `"void": true` to withdraw it for good."""

    id: _Name
    learner: _Name | None = None
    """May be left out only to void an xAPI statement."""
    score: Share | None = None
    void: bool = False


def _read(part: msgspec.Raw) -> Regrade | Void | InputError:
    try:
        sent = decode(part, SentCorrection)
        learner = None if sent.learner is None else str(sent.learner)
        if sent.void == (sent.score is not None):
            raise InputError('Give either `score` or `"void": true`')
        if sent.score is None:
            return Void(str(sent.id) if learner else str(sent.id).lower(), learner)
        if learner is None:
            raise InputError("A regrade needs its `learner`")
        return Regrade(learner, str(sent.id), sent.score)
    except InputError as error:
        return error


@router.post(
    "/v1/corrections", **shapes(Receipts, SentCorrection | list[SentCorrection], (202, 200))
)
async def post_corrections(request: Request, gateway: Running, wait: Wait = False) -> Response:
    """One correction or an array. One that comes before its response is `pending` until then."""
    read = [*map(_read, split(await read_body(request)))]
    good = [each for each in read if not isinstance(each, InputError)]
    return answer(read, await gateway.sender.send(good, wait=wait), wait)
