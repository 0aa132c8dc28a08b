"""Short-lived links to one learner or one class, and the page that they open in a frame."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, HTTPException, Request, Response
from msgspec import Meta, Struct

from ctm_services.gateway.callers import (
    Reader,
    check_cohort,
    check_learner,
    warnings_about,
)
from ctm_services.gateway.context import Gateway, Running, as_json, read_json
from ctm_services.gateway.dashboard import pages
from ctm_services.gateway.identity import secret_of
from ctm_services.gateway.shapes import shapes
from ctm_stream.control.origins import Origins, origin
from ctm_stream.errors import InputError
from ctm_stream.messages.incoming import Text

router = APIRouter(tags=["Read"])
_FRAME = "frame"
_POLICY = "Content-Security-Policy"


class NewLink(Struct, forbid_unknown_fields=True):
    learner: Text | None = None
    cohort: Text | None = None
    seconds: Annotated[float, Meta(ge=1, le=86_400)] = 3600
    origins: Origins = ()
    """The sites that may put the page in a frame, such as `https://app.example.org`."""


class Link(Struct):
    url: str
    token: str
    expires: float | None
    warnings: list[str]


class _Frame(Struct):
    """Who may frame a page. It travels in the query, so it grants nothing and names nobody."""

    origins: Sequence[str]


def framed_by(origins: Sequence[str]) -> str:
    """The directive of a content security policy that lets only these sites frame a page."""
    return "frame-ancestors " + (" ".join(origins) or "'none'")


def public_url(request: Request, gateway: Gateway) -> str:
    """Where browsers reach this service, without a final slash."""
    return (gateway.settings.public_url or str(request.base_url)).rstrip("/")


async def page_url(request: Request, gateway: Gateway, token: str, origins: Sequence[str]) -> str:
    """The token goes in the fragment, which reaches no server's log and no Referer header."""
    frame = await gateway.keys.signer.sign(_FRAME, _Frame(origins))
    return f"{public_url(request, gateway)}/embed?frame={frame}#token={token}"


@router.post("/v1/links", **shapes(Link, NewLink, [201]))
async def make_link(request: Request, gateway: Running, key: Reader) -> Response:
    """A link to one learner or one cohort. It sees no more, and lasts no longer, than your key."""
    if key.issuer is not None:
        raise HTTPException(403, "A link cannot make another link")
    new = await read_json(request, NewLink)
    if (new.learner is None) == (new.cohort is None):
        raise InputError("Give either `learner` or `cohort`")
    if new.learner is None:
        check_cohort(key, new.cohort)
    else:
        await check_learner(gateway, key, new.learner)
    origins = [*map(origin, new.origins)]
    issuer = gateway.keys.issuer_of(secret_of(request) or "")
    token, made = await gateway.keys.link(
        issuer, new.seconds, learner=new.learner, cohort=new.cohort
    )
    url = await page_url(request, gateway, token, origins)
    warnings = await warnings_about(gateway, made.cohorts or ())
    return as_json(Link(url, token, made.expires, warnings), 201)


@router.get("/embed", include_in_schema=False)
async def embedded_page(request: Request, gateway: Running, frame: str = "") -> Response:
    """The dashboard's page, which holds no data until it is given a link's token."""
    allowed = gateway.keys.signer.verified(_FRAME, frame, _Frame)
    if allowed is None:
        await gateway.control.refresh()  # Another gateway may have just made the signing secret.
        allowed = gateway.keys.signer.verified(_FRAME, frame, _Frame)
    page = await pages.page(request)
    if allowed and allowed.origins:
        page.headers[_POLICY] = page.headers[_POLICY].replace(
            framed_by([]), framed_by(allowed.origins)
        )
    return page
