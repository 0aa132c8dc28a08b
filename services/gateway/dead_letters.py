"""Dead letters: messages on `ctm.responses` that could not be used."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from msgspec import Meta

from ctm_services.gateway.callers import ADMIN, Name
from ctm_services.gateway.context import Running, as_json, read_json
from ctm_services.gateway.parameters import MAX_PAGE, Cursor, Limit
from ctm_services.gateway.shapes import shapes
from ctm_stream.errors import MissingError
from ctm_stream.ingest import dead_letters
from ctm_stream.messages.receipts import Receipts

router = APIRouter(tags=["Dead letters"], dependencies=[ADMIN])
_Orders = Annotated[list[dead_letters.Resend], Meta(max_length=MAX_PAGE)]


@router.get("/v1/dead-letters", **shapes(dead_letters.Letters))
async def get_dead_letters(gateway: Running, cursor: Cursor = None, limit: Limit = 100) -> Response:
    """Newest first, each with its reason."""
    return as_json(await dead_letters.listed(gateway.backend.log, cursor, limit))


@router.post("/v1/dead-letters/resend", **shapes(Receipts, _Orders))
async def resend_dead_letters(request: Request, gateway: Running) -> Response:
    """Sends letters again, as they are or corrected. Those that are accepted leave the list."""
    orders: _Orders = await read_json(request, _Orders)
    return as_json(Receipts.of(await dead_letters.resend(gateway.sender, orders)))


@router.delete("/v1/dead-letters", status_code=204)
async def discard_dead_letter(gateway: Running, id: Name) -> None:
    if not await dead_letters.matching(gateway.backend.log, lambda letter: letter.id == id):
        raise MissingError("There is no such dead letter")
    await dead_letters.remove(gateway.backend.log, [id])
