"""Dynamic registration: an administrator pastes one address, and the two sides do the rest."""

import hashlib
import secrets
from typing import Any, NamedTuple

import httpx
from msgspec import Struct, field

from ctm_stream.control.origins import origin
from ctm_stream.control.topic import Control
from ctm_stream.errors import InputError
from ctm_stream.lti import gradebook, platforms
from ctm_stream.lti.claims import CANVAS_ID
from ctm_stream.lti.platforms import Choices, Platform, Product, Setup, Url
from ctm_stream.lti.school import School
from ctm_stream.messages.incoming import Text

INVITATION_SECONDS = 86_400
_KIND = "lti-invitation"
_MOST_OPEN = 50
_TOOL = "https://purl.imsglobal.org/spec/lti-tool-configuration"
_PLATFORM = "https://purl.imsglobal.org/spec/lti-platform-configuration"
_ROSTER_SCOPE = "https://purl.imsglobal.org/spec/lti-nrps/scope/contextmembership.readonly"
_PRODUCTS: dict[str, Product] = {"moodle": "moodle", "canvas": "canvas"}


class ToolUrls(NamedTuple):
    """What a platform must be told about this tool."""

    login: str
    launch: str
    keys: str


class Invitation(Struct, frozen=True):
    choices: Choices
    expires: float
    key_expires: float | None
    """When the key that made it does. The platform lasts no longer."""


class _About(Struct):
    product_family_code: str = ""


class _Configuration(Struct):
    issuer: Url
    authorization_endpoint: Url
    token_endpoint: Url
    jwks_uri: Url
    registration_endpoint: Url
    authorization_server: Url | None = None
    about: _About = field(name=_PLATFORM, default_factory=_About)


class _Registered(Struct):
    client_id: Text | int


def _name(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


async def invite(
    control: Control, choices: Choices, *, key_expires: float | None
) -> tuple[str, Invitation]:
    """A secret with which one platform can register itself."""
    choices, now = platforms.checked(choices), control.clock()
    await platforms.make_key_pair(control)
    stored = control.entries(_KIND, Invitation)
    expired = [name for name, each in stored.items() if each.expires <= now]
    if len(stored) - len(expired) >= _MOST_OPEN:
        raise InputError(f"There may be at most {_MOST_OPEN} unused invitations in a day")
    expires = min(now + INVITATION_SECONDS, key_expires or float("inf"))
    secret, made = secrets.token_urlsafe(24), Invitation(choices, expires, key_expires)
    await control.put_many(_KIND, {**dict.fromkeys(expired), _name(secret): made})
    return secret, made


async def find(control: Control, secret: str) -> Invitation:
    await control.refresh()
    found = control.entry(_KIND, _name(secret), Invitation)
    if found is None or found.expires <= control.clock():
        raise InputError(
            "This address has been used or has expired. `ctm-stream lti invite` makes another."
        )
    return found


async def accept(
    school: School, secret: str, configuration_url: str, token: str | None, urls: ToolUrls
) -> Platform:
    """Registers this tool with the platform, and the platform with this tool."""
    invitation = await find(school.control, secret)
    if token and not (token.isascii() and token.isprintable()):
        raise InputError("The LMS's registration token is not valid")
    headers = {"Accept": "application/json"} | (
        {"Authorization": f"Bearer {token}"} if token else {}
    )
    caller = school.caller
    lms = await caller.fetch("GET", configuration_url, _Configuration, headers=headers)
    product = _PRODUCTS.get(lms.about.product_family_code, "other")
    platforms.check_default_names(school.control, product, invitation.choices)
    description = _description(urls, product, invitation.choices.learner or "")
    registered = await caller.fetch(
        "POST", lms.registration_endpoint, _Registered, headers=headers, json=description
    )
    setup = Setup(
        issuer=lms.issuer,
        client_id=str(registered.client_id),
        auth_url=lms.authorization_endpoint,
        token_url=lms.token_endpoint,
        keys_url=lms.jwks_uri,
        product=product,
        # Canvas names a bare host here, and takes its token URL as the audience.
        audience=None if product == "canvas" else lms.authorization_server,
        learner=invitation.choices.learner,
        cohort=invitation.choices.cohort,
        origins=invitation.choices.origins or (origin(configuration_url),),
    )
    platform = await platforms.add(
        school.control,
        school.keys,
        setup,
        public_only=caller.public_only,
        expires=invitation.key_expires,
    )
    await school.control.put(_KIND, _name(secret), None)
    return platform


def _description(urls: ToolUrls, product: Product, learner_template: str) -> dict[str, Any]:
    """It asks for e-mail addresses only if learners are named by them."""
    wants_email = "{email}" in learner_template or "{mbox}" in learner_template
    link: dict[str, Any] = {"type": "LtiResourceLinkRequest", "label": "Mastery"}
    tool: dict[str, Any] = {
        "domain": httpx.URL(urls.launch).netloc.decode(),
        "target_link_uri": urls.launch,
        "description": "Each learner's mastery of each skill",
        "claims": ["iss", "sub", "name", "given_name", "family_name", *["email"] * wants_email],
        "messages": [link],
    }
    if product == "canvas":
        link |= {"target_link_uri": urls.launch, "placements": ["course_navigation"]}
        tool["custom_parameters"] = {CANVAS_ID: "$Canvas.user.id"}
        privacy = "public" if wants_email else "name_only"
        tool["https://canvas.instructure.com/lti/privacy_level"] = privacy
    return {
        "application_type": "web",
        "client_name": "Mastery",
        "grant_types": ["client_credentials", "implicit"],
        "response_types": ["id_token"],
        "token_endpoint_auth_method": "private_key_jwt",
        "initiate_login_uri": urls.login,
        "redirect_uris": [urls.launch],
        "jwks_uri": urls.keys,
        "scope": " ".join([*gradebook.SCOPES, _ROSTER_SCOPE]),
        _TOOL: tool,
    }
