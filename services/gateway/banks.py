"""Items and banks: reading them, and choosing the live bank."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from ctm_services.gateway.callers import ADMIN, READ, MaybeName
from ctm_services.gateway.context import Gateway, Running, as_json
from ctm_services.gateway.parameters import Cursor, Limit, MaybeSkill
from ctm_services.gateway.shapes import shapes
from ctm_stream.control.banks import restore
from ctm_stream.formats.bank_file import encode_bank
from ctm_stream.queries import banks, items

router = APIRouter(tags=["Items and banks"])


@router.get("/v1/items", dependencies=[READ], **shapes(items.Items))
async def get_items(
    gateway: Running,
    item: MaybeName = None,
    skill: MaybeSkill = None,
    flagged: Annotated[bool, Query(description="Only those with a flag to look into.")] = False,
    uncatalogued: Annotated[bool, Query(description="Only those answered but unlisted.")] = False,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Response:
    """Every item that the live bank, the catalogue or an answer names, by id."""
    found = await items.items(
        gateway.reading,
        gateway.control,
        item=item,
        skill=skill,
        flagged=flagged,
        uncatalogued=uncatalogued,
        cursor=cursor,
        limit=limit,
    )
    return as_json(found)


@router.get("/v1/banks", dependencies=[READ], **shapes(banks.Banks))
async def get_banks(gateway: Running, cursor: Cursor = None, limit: Limit = 100) -> Response:
    """The banks that have been live, newest first, and the last calibration."""
    return as_json(banks.banks(gateway.control, cursor, limit))


@router.get("/v1/banks/{version}", dependencies=[READ], **shapes(dict[str, Any]))
async def get_bank(gateway: Running, version: int) -> Response:
    """A bank file, as `--bank` takes it."""
    body = await asyncio.to_thread(encode_bank, await banks.bank(gateway.control, version))
    return Response(body, media_type="application/json")


@router.get("/v1/banks/{before}/compare/{after}", dependencies=[READ], **shapes(banks.Comparison))
async def compare_banks(
    gateway: Running, before: int, after: int, cursor: Cursor = None, limit: Limit = 100
) -> Response:
    """The items that differ between two banks, the largest change first."""
    return as_json(await banks.compare(gateway.control, before, after, cursor, limit))


async def _make_live(gateway: Gateway, version: int, *, pinned: bool) -> Response:
    await banks.bank(gateway.control, version)
    await restore(gateway.control, version, pinned=pinned)
    return as_json(banks.banks(gateway.control))


@router.post("/v1/banks/{version}/pin", dependencies=[ADMIN], **shapes(banks.Banks))
async def pin_bank(gateway: Running, version: int) -> Response:
    """Makes this bank live, and stops recalibration until it is unpinned."""
    return await _make_live(gateway, version, pinned=True)


@router.post("/v1/banks/{version}/rollback", dependencies=[ADMIN], **shapes(banks.Banks))
async def roll_back(gateway: Running, version: int) -> Response:
    """Goes back to this bank and pins it, so that the next fit does not undo the rollback."""
    return await _make_live(gateway, version, pinned=True)


@router.delete("/v1/pin", dependencies=[ADMIN], **shapes(banks.Banks))
async def unpin_bank(gateway: Running) -> Response:
    """Lets recalibration replace the live bank again."""
    await gateway.control.refresh()
    return await _make_live(gateway, gateway.control.latest.bank_version, pinned=False)
