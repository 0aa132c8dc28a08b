"""The catalogue of items, as JSON or as a file."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from msgspec import Meta, Struct

from ctm_services.gateway.callers import ADMIN, Name
from ctm_services.gateway.context import Gateway, Running, as_json, read_json
from ctm_services.gateway.shapes import shapes
from ctm_services.gateway.uploads import SentTable
from ctm_stream.control import catalogue
from ctm_stream.errors import InputError, MissingError
from ctm_stream.formats.catalogue_file import Catalogue, known_items, read_catalogue
from ctm_stream.formats.snapshot import Listing
from ctm_stream.messages.incoming import Id, Text
from ctm_stream.messages.limits import MAX_SKILLS
from ctm_stream.model.bank import CTM_NAMES, LOGISTIC_NAMES
from ctm_stream.model.skill_ids import skill_ids
from ctm_stream.queries.items import items

router = APIRouter(tags=["Catalogue"], dependencies=[ADMIN])
Whole = Annotated[bool, Query(description="Retire the listed items that this request lacks.")]


class CatalogueItem(Struct, forbid_unknown_fields=True):
    """Known parameters are optional: `alpha` to `delta`, or a logistic item's `a` to `d`."""

    id: Id
    skills: Annotated[tuple[Id, ...], Meta(max_length=MAX_SKILLS)] = ()
    name: Text | None = None
    family: Id | None = None
    """The template that it was generated from, whose calibration it shares."""
    alpha: float | None = None
    beta: float | None = None
    gamma: float | None = None
    delta: float | None = None
    a: float | None = None
    b: float | None = None
    c: float | None = None
    d: float | None = None


class SentCatalogue(Struct, forbid_unknown_fields=True):
    items: list[CatalogueItem]


class CatalogueReceipt(Struct):
    items: int
    with_parameters: int
    catalogue: int
    """Its size now."""
    bank_version: int
    notes: list[str]


def _catalogue(sent: SentCatalogue) -> Catalogue:
    listings, known = {}, []
    for place, item in enumerate(sent.items):
        if item.id in listings:
            raise InputError(f"The item is listed twice - at `$.items[{place}].id`")
        listings[item.id] = Listing(skill_ids(item.skills), item.name, item.family)
        values = {name: getattr(item, name) for name in (*CTM_NAMES, *LOGISTIC_NAMES)}
        if given := {name: value for name, value in values.items() if value is not None}:
            known.append({"id": item.id, **given})
    return Catalogue(listings, *known_items(known), [])


async def _store(gateway: Gateway, found: Catalogue, whole: bool) -> Response:
    size = await catalogue.update(
        gateway.control, found.listings, found.known, found.left_out, whole=whole
    )
    counts = len(found.listings), len(found.known.items), size
    return as_json(CatalogueReceipt(*counts, gateway.control.latest.bank_version, found.notes))


@router.post("/v1/catalogue", **shapes(CatalogueReceipt, SentCatalogue))
async def post_catalogue(request: Request, gateway: Running, replace: Whole = False) -> Response:
    """Adds or changes items. Their skills hold for the responses that are sent from now on."""
    found = await asyncio.to_thread(_catalogue, await read_json(request, SentCatalogue))
    return await _store(gateway, found, replace)


@router.post("/v1/catalogue/file", **shapes(CatalogueReceipt, bytes))
async def post_catalogue_file(
    table: SentTable, gateway: Running, replace: Whole = False
) -> Response:
    """The same, from a table of items and skills or a Q-matrix. The body is the file."""
    return await _store(gateway, await table.read(read_catalogue), replace)


@router.delete("/v1/catalogue", status_code=204)
async def remove_from_catalogue(gateway: Running, item: Name) -> None:
    """Retires an item: it is unlisted and no longer offered. Its answers still count."""
    if not (await items(gateway.reading, gateway.control, item=item)).total:
        raise MissingError("Neither the catalogue, the bank nor any answer names this item")
    await catalogue.retire(gateway.control, item)
