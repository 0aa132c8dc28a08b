"""What an LMS, or a browser that comes from one, opens. None of it takes a key.

LTI describes these routes, so the OpenAPI description leaves them out.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import parse_qsl

import jinja2
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from msgspec import Struct

from ctm_services.gateway.context import Gateway, Running, as_json, read_body
from ctm_services.gateway.links import framed_by, page_url
from ctm_services.gateway.lti.schools import school_of, tool_urls
from ctm_stream.control.origins import origin
from ctm_stream.errors import InputError
from ctm_stream.lti import arrival, invitations, launch, platforms
from ctm_stream.messages.user_json import decode_json
from ctm_stream.recovery import audit

router = APIRouter(prefix="/lti/{school}", include_in_schema=False)
_BODY_BYTES = 256 * 1024
_PAGE = jinja2.Environment(autoescape=True).from_string(
    """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>ctm-stream</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="../../dashboard/page.css">
<script type="module" src="../../dashboard/lti.js"></script>
<main data-step='{{ step | tojson }}'>
<p role="status">{{ text }}</p>
<noscript>This page needs JavaScript.</noscript>
</main>
</html>"""
)


async def _in_path(gateway: Running, school: str) -> Gateway:
    """The view of the tenant whose address this is, whatever key the request may carry."""
    await gateway.control.refresh()  # Another gateway may have just registered a platform.
    if (tenant := platforms.tenant_of(gateway.control, school)) is None:
        raise HTTPException(404, "This is not an address that `ctm-stream lti list` gives")
    return gateway.of(tenant)


Addressed = Annotated[Gateway, Depends(_in_path)]


def _page(
    text: str, origins: Sequence[str], step: dict[str, Any], status: int = 200
) -> HTMLResponse:
    """`step` tells dashboard/lti.js what to do next."""
    policy = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    headers = {
        "Cache-Control": "no-store",
        "Content-Security-Policy": policy + framed_by(origins),
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
    }
    return HTMLResponse(_PAGE.render(text=text, step=step), status, headers)


def _refusal(reason: str, origins: Sequence[str]) -> HTMLResponse:
    return _page(reason, origins, {}, 403)


async def _fields(request: Request) -> dict[str, str]:
    """Those of the query, or of a posted form."""
    if request.method == "GET":
        return dict(request.query_params)
    return dict(parse_qsl((await read_body(request, _BODY_BYTES)).decode(errors="replace")))


def _storage(fields: dict[str, str], platform: platforms.Platform) -> dict[str, str] | None:
    """The frame in which a platform offers to keep values for us, and that frame's origin."""
    if frame := fields.get("lti_storage_target"):
        with suppress(InputError):
            return {"frame": frame, "origin": origin(platform.setup.auth_url)}
    return None


@router.api_route("/login", methods=["GET", "POST"])
async def lti_login(request: Request, gateway: Addressed) -> Response:
    """Where a platform begins a launch. It sends the browser back to the platform to sign in."""
    school, fields = school_of(gateway), await _fields(request)
    try:
        platform = launch.platform_of_login(school, fields)
        login = await launch.begin(school, platform, fields, tool_urls(request, gateway).launch)
    except InputError as error:
        setups = [each.setup for each in platforms.listed(school.control).values()]
        sites = [at for each in setups if each.issuer == fields.get("iss") for at in each.origins]
        return _refusal(str(error), sites)
    step = {"name": "login", "fields": fields, "storage": _storage(fields, platform)}
    return _page("Opening…", platform.setup.origins, step | login._asdict())


@router.post("/launch")
async def lti_launch(request: Request, gateway: Addressed) -> Response:
    """Where a platform sends its ID token. The page hands it on to `open`, with its verifier."""
    fields = await _fields(request)
    try:
        state, platform = launch.read_state(school_of(gateway), fields.get("state", ""))
    except InputError as error:
        return _refusal(str(error), [])
    origins = platform.setup.origins
    if "id_token" not in fields:
        reason = fields.get("error_description") or fields.get("error") or "It sent no ID token"
        return _refusal(f"The LMS refused to sign you in: {reason[:300]}", origins)
    proof = {"state": fields["state"], "id_token": fields["id_token"]}
    step = {"name": "launch", "nonce": state.nonce, "storage": _storage(fields, platform)}
    return _page("Opening…", origins, step | {"proof": proof})


class Proof(Struct):
    state: str
    id_token: str
    verifier: str


class Opened(Struct):
    url: str


@router.post("/open")
async def lti_open(request: Request, gateway: Addressed) -> Response:
    """Ends a launch, with a link to the teacher's class or to the learner's own page."""
    school, proof = school_of(gateway), decode_json(await read_body(request, _BODY_BYTES), Proof)
    try:
        platform, message = await launch.finish(school, proof.state, proof.id_token, proof.verifier)
        token = await arrival.admit(school, platform, message)
    except InputError as error:
        raise HTTPException(403, str(error)) from None
    return as_json(Opened(await page_url(request, gateway, token, platform.setup.origins)))


@router.get("/keys")
async def lti_keys(gateway: Addressed) -> Response:
    """The public key with which a platform checks our calls to its roster and gradebook."""
    return as_json(platforms.public_keys(gateway.control))


@router.get("/register")
async def lti_register(
    request: Request,
    gateway: Addressed,
    invitation: str = "",
    openid_configuration: str = "",
    registration_token: str | None = None,
) -> Response:
    """Dynamic registration, at the address that `POST /v1/lti/invitations` gives."""
    school, origins = school_of(gateway), list[str]()
    try:
        if not openid_configuration:
            raise InputError("Paste this address into your LMS, where it adds an LTI tool.")
        # The page is only a message, which an administrator reads in the LMS's frame.
        origins.append(origin(openid_configuration))
        origins += (await invitations.find(school.control, invitation)).choices.origins
        urls = tool_urls(request, gateway)
        made = await invitations.accept(
            school, invitation, openid_configuration, registration_token, urls
        )
    except InputError as error:
        return _refusal(str(error), origins)
    details: dict[str, audit.Detail] = {"id": made.id, "issuer": made.setup.issuer}
    await audit.record_keyless(school.control, "lti", "registration", "an invitation", details)
    return _page("The tool is registered.", origins, {"name": "registered"})
