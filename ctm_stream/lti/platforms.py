"""The platforms that are registered, and the key pair by which they know this tool."""

import asyncio
import secrets
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Raw, Struct
from msgspec.structs import replace
from pylti1p3.dynamic_registration import generate_key_pair
from pylti1p3.registration import Registration

from ctm_stream.control.api_keys import Keys
from ctm_stream.control.origins import Origins, origin
from ctm_stream.control.topic import Control
from ctm_stream.delivery.outbound import check_url
from ctm_stream.errors import InputError, MissingError
from ctm_stream.lti import naming
from ctm_stream.messages.incoming import Text

MAX_PLATFORMS = 50
_KIND, _KEY_PAIR = "lti-platform", "lti-key-pair"
_KEY_BITS = 2048
Url: TypeAlias = Annotated[str, Meta(min_length=1, max_length=2048)]
Product: TypeAlias = Literal["moodle", "canvas", "open-edx", "other"]


class Choices(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What an administrator decides about a platform. Each has a default."""

    learner: Text | None = None
    """How its people are named as learners, such as `{sourcedid}`."""
    cohort: Text | None = None
    """How its courses are named as cohorts, such as `{label}`."""
    origins: Origins = ()
    """The sites that may put our pages in a frame. By default, the issuer's."""


class Setup(Choices, frozen=True, kw_only=True):
    """What a platform tells a tool about itself, with the administrator's choices."""

    issuer: Url
    client_id: Text
    auth_url: Url
    token_url: Url
    keys_url: Url
    product: Product = "other"
    deployments: Annotated[tuple[Text, ...], Meta(max_length=100)] = ()
    """If there are none, every deployment of this client may launch."""
    audience: Url | None = None
    """Of requests for an access token, if that is not `token_url`."""


class Platform(Struct, frozen=True):
    """It has a read key whose secret nobody holds. Each launch is a link made by that key."""

    id: str
    """Also the id of its key."""
    link_issuer: str
    setup: Setup
    created: float


class KeyPair(Struct, frozen=True):
    private: str
    public: str


def listed(control: Control) -> dict[str, Platform]:
    return control.entries(_KIND, Platform)


def by_id(control: Control, platform_id: str) -> Platform | None:
    return control.entry(_KIND, platform_id, Platform)


def checked(choices: Choices) -> Choices:
    naming.check(choices.learner, choices.cohort)
    return replace(choices, origins=tuple(dict.fromkeys(map(origin, choices.origins))))


def _with_choices(setup: Setup, choices: Choices) -> Setup:
    choices = checked(choices)
    learner, cohort = naming.DEFAULTS[setup.product]
    return replace(
        setup,
        learner=choices.learner or setup.learner or learner,
        cohort=choices.cohort or setup.cohort or cohort,
        origins=choices.origins or setup.origins or (origin(setup.issuer),),
    )


def check_default_names(control: Control, product: Product, choices: Choices) -> None:
    """Each Canvas numbers its own users, so a learner of one could get the page of another's."""
    default = naming.DEFAULTS["canvas"][0]
    is_taken = any(each.setup.learner == default for each in listed(control).values())
    if product == "canvas" and choices.learner is None and is_taken:
        raise InputError(
            f"A Canvas is already registered here. If this is the same one, say so with --learner "
            f"'{default}'. If not, give it a tenant of its own, since their users' ids overlap."
        )


async def add(
    control: Control, keys: Keys, setup: Setup, *, public_only: bool, expires: float | None
) -> Platform:
    check_url(setup.auth_url, "auth_url", public_only=False)  # Only browsers go there.
    check_url(setup.token_url, "token_url", public_only=public_only)
    check_url(setup.keys_url, "keys_url", public_only=public_only)
    await make_key_pair(control)
    check_default_names(control, setup.product, setup)
    setup = _with_choices(setup, setup)
    others = [each.setup for each in listed(control).values()]
    if any((each.issuer, each.client_id) == (setup.issuer, setup.client_id) for each in others):
        raise InputError("A platform with this issuer and client id is already registered")
    if len(others) >= MAX_PLATFORMS:
        raise InputError(f"There may be at most {MAX_PLATFORMS} platforms")
    key_id, secret = await keys.make(f"LTI {setup.issuer}", ["read"], expires=expires)
    platform = Platform(key_id, keys.issuer_of(secret), setup, control.clock())
    await control.put(_KIND, key_id, platform)
    return platform


async def _existing(control: Control, platform_id: str) -> Platform:
    await control.refresh()
    if (platform := by_id(control, platform_id)) is None:
        raise MissingError("There is no such platform")
    return platform


async def change(control: Control, platform_id: str, choices: Choices) -> Platform:
    """What `choices` leaves out stays as it was."""
    platform = await _existing(control, platform_id)
    platform = replace(platform, setup=_with_choices(platform.setup, choices))
    await control.put(_KIND, platform_id, platform)
    return platform


async def remove(control: Control, keys: Keys, platform_id: str) -> None:
    await _existing(control, platform_id)
    await keys.revoke(platform_id)
    await control.put(_KIND, platform_id, None)


def is_active(control: Control, keys: Keys, platform: Platform) -> bool:
    """False once its key has been revoked or has expired."""
    key = keys.listed().get(platform.id)
    return key is not None and not key.has_expired(control.clock())


def key_pair(control: Control) -> KeyPair | None:
    """Each tenant has its own. With a shared one, a tenant could pose as another to its LMS."""
    return next(iter(control.entries(_KEY_PAIR, KeyPair).values()), None)


async def make_key_pair(control: Control) -> None:
    """Unless there is one. If two gateways make one at once, the first in the log wins."""
    await control.refresh()
    if key_pair(control) is None:
        made = KeyPair(*await asyncio.to_thread(generate_key_pair, _KEY_BITS))
        await control.put(_KEY_PAIR, secrets.token_hex(8), made)


def handle(control: Control) -> str:
    """The random name that stands for a tenant in its addresses, once it has a key pair."""
    return next(iter(control.entries(_KEY_PAIR, Raw)))


def tenant_of(control: Control, its_handle: str) -> str | None:
    found = control.whole.entries_of_all(_KEY_PAIR, Raw)
    return next((tenant for tenant, name in found if name == its_handle), None)


def public_keys(control: Control) -> dict[str, list[object]]:
    """A JSON Web Key Set."""
    pair = key_pair(control)
    return {"keys": [Registration.get_jwk(pair.public)] if pair else []}


def registration(control: Control, setup: Setup) -> Registration:
    """A platform, as the LTI library takes it."""
    made = Registration().set_issuer(setup.issuer).set_client_id(setup.client_id)
    made.set_auth_token_url(setup.token_url).set_auth_audience(setup.audience or setup.token_url)
    if pair := key_pair(control):
        made.set_tool_private_key(pair.private).set_tool_public_key(pair.public)
    return made
