"""What the Items, Send and System views read. It may change with any release."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from ctm_services.gateway import health, refusals
from ctm_services.gateway.callers import ADMIN, SEND, Name, Reader
from ctm_services.gateway.context import Gateway, Running, as_json, read_body
from ctm_services.monitoring.watch import WATCH
from ctm_stream.control import catalogue
from ctm_stream.formats.response_files import Upload, read_key
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.queries import banks
from ctm_stream.queries.dashboard import item_view
from ctm_stream.queries.lag import live_since

router = APIRouter()
_BANKS_SHOWN = 8
_MAX_KEY_BYTES = 2**24
"""An answer key's file, after unpacking."""


def _items_view(gateway: Gateway) -> item_view.ItemsView:
    return item_view.ItemsView(gateway.reading, gateway.control)


@router.get("/items")
async def items(
    gateway: Running,
    key: Reader,
    search: Annotated[str, Query(max_length=MAX_TEXT)] = "",
    order: item_view.Order = "flagged",
    against: int | None = None,
    page: Annotated[int, Query(ge=0)] = 0,
    file: Annotated[str | None, Query(pattern="^[0-9a-f]{8}$")] = None,
) -> Response:
    """`file` is an import's id."""
    query = item_view.Query(search, order, against, page, int(file, 16) if file else None)
    return as_json(await gateway.kept(_items_view).cards(key.cohorts, query))


@router.post("/answer-key", dependencies=[SEND])
async def answer_key(request: Request, name: Name) -> Response:
    """Each item's right options in a key's file, as `POST /v1/imports` takes them."""
    file = Upload(name, await read_body(request))
    key = await asyncio.to_thread(read_key, file, max_bytes=_MAX_KEY_BYTES)
    return as_json({item: "|".join(options) for item, options in key.items()})


@router.post("/bring-back", status_code=204, dependencies=[ADMIN])
async def bring_back(gateway: Running, item: Name) -> None:
    await catalogue.bring_back(gateway.control, item)


def _installation(gateway: Gateway) -> dict[str, object]:
    control = gateway.control
    found = banks.banks(control, limit=_BANKS_SHOWN)
    return {
        "is_cluster": gateway.settings.is_cluster,
        "partitions": len(gateway.reading.partitions),
        "is_current": WATCH.ready,
        "history": [*WATCH.history],
        "bank": {
            "version": found.live,
            "items": control.latest.items,
            "pinned": found.pinned,
            "since": live_since(control),
        },
        "banks": found.banks,
        "calibration": found.last_calibration,
    }


@router.get("/system")
async def system(gateway: Running, _: Reader) -> Response:
    """It reads no server, so it still answers in an outage.

    The figures in `installation` count all tenants together, so only the operator gets them.
    """
    return as_json(
        {
            "problem": health.problem(gateway),
            "refusals": refusals.listed(gateway),
            "installation": None if gateway.tenant else _installation(gateway),
        }
    )
