"""POST /v1/corrections: regrades and voids, one by one or by a corrected answer key."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Request, Response
from msgspec import Meta, Struct

from ctm_services.gateway.auditing import note_of
from ctm_services.gateway.callers import ADMIN, SEND
from ctm_services.gateway.context import Running, as_json, read_body, read_json, split
from ctm_services.gateway.imports import Importing
from ctm_services.gateway.refusals import note_rejected
from ctm_services.gateway.responses import Wait, answer
from ctm_services.gateway.shapes import shapes
from ctm_stream.errors import InputError
from ctm_stream.imports.answer_keys import Rekeyed, correct_key
from ctm_stream.messages.decoding import read_score
from ctm_stream.messages.incoming import Regrade, Text, Void
from ctm_stream.messages.limits import MAX_BATCH
from ctm_stream.messages.receipts import Receipts
from ctm_stream.messages.user_json import decode_json

router = APIRouter(tags=["Send"])
_Name = Text | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]

_Options = Annotated[list[_Name], Meta(min_length=1, max_length=100)]
_AnswerKey = Annotated[dict[Text, _Name | _Options], Meta(min_length=1, max_length=MAX_BATCH)]


class SentCorrection(Struct, forbid_unknown_fields=True):
    """A new `score` for the response with this `id`, or `"void": true` to withdraw it for good."""

    id: _Name
    learner: _Name | None = None
    """May be left out only to void an xAPI statement."""
    score: float | str | bool | None = None
    """As in a response, and so are `max_score` and `correct`."""
    max_score: float | str | None = None
    correct: bool | int | str | None = None
    void: bool = False


def _read(part: msgspec.Raw) -> Regrade | Void | InputError:
    try:
        sent = decode_json(part, SentCorrection)
        learner = None if sent.learner is None else str(sent.learner)
        if sent.void == (sent.score is not None or sent.correct is not None):
            raise InputError('Give either `score` or `"void": true`')
        if sent.void:
            return Void(str(sent.id) if learner else str(sent.id).lower(), learner)
        score = read_score(score=sent.score, max_score=sent.max_score, correct=sent.correct)
        if learner is None:
            raise InputError("A regrade needs its `learner`")
        return Regrade(learner, str(sent.id), score)
    except InputError as error:
        return error


@router.post(
    "/v1/corrections",
    dependencies=[SEND],
    **shapes(Receipts, SentCorrection | list[SentCorrection], (202, 200)),
)
async def post_corrections(request: Request, gateway: Running, wait: Wait = False) -> Response:
    """One correction or an array. One that comes before its response is `pending` until then."""
    read = [*map(_read, split(await read_body(request)))]
    note_rejected(request, gateway, (str(each) for each in read if isinstance(each, InputError)))
    good = [each for each in read if not isinstance(each, InputError)]
    voids = sum(isinstance(each, Void) for each in good)
    learners = filter(None, (each.learner for each in good))
    note_of(request).add(learners, regrades=len(good) - voids, voids=voids)
    return answer(read, await gateway.sender.send(good, wait=wait), wait)


@router.post("/v1/corrections/key", dependencies=[ADMIN], **shapes(Rekeyed, _AnswerKey, (200, 202)))
async def post_answer_key(
    request: Request,
    importer: Importing,
    dry_run: Annotated[bool, Query(description="Count, and change nothing.")] = False,
    force: Annotated[bool, Query(description="Go on, though nobody chose a right option.")] = False,
) -> Response:
    """Each item's right option, or options. Every answer that has a `choice` is marked again."""
    sent: _AnswerKey = await read_json(request, _AnswerKey)
    key = {
        item: [*map(str, options if isinstance(options, list) else [options])]
        for item, options in sent.items()
    }
    note_of(request).add(key=[f"{item}: {', '.join(right)}" for item, right in key.items()])
    result, learners = await correct_key(importer, key, dry_run=dry_run, force=force)
    note_of(request).add(learners)
    return as_json(result, 200 if result.done or dry_run else 202)
