"""The sign-in of a launch: OpenID Connect, begun by the platform.

1. The platform sends the browser to our login. We give the browser a random verifier to keep, and
   send it back with a nonce, which is the verifier's hash, and a signed state.
2. The platform has the browser bring us that state, and an ID token that holds the nonce.
3. The browser shows the verifier, which proves that it is the one that began.

Nothing is stored before step 3, which notes the nonce so that no gateway takes it again.
"""

import asyncio
import hashlib
import hmac
import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

import httpx
import msgspec
from jwcrypto.common import JWException
from jwt import PyJWTError
from msgspec import Struct
from pylti1p3.deployment import Deployment
from pylti1p3.exception import LtiException
from pylti1p3.message_launch import MessageLaunch
from pylti1p3.registration import Registration
from pylti1p3.tool_config.abstract import ToolConfAbstract

from ctm_stream.errors import InputError
from ctm_stream.lti import platforms
from ctm_stream.lti.claims import Launch
from ctm_stream.lti.platforms import Platform
from ctm_stream.lti.school import School

LOGIN_SECONDS = 600
_AGAIN = "Open the link in your course again."


class Login(NamedTuple):
    url: str
    """Where the browser goes next, once it has put the verifier away under the nonce."""
    nonce: str
    verifier: str


class State(Struct):
    platform: str
    nonce: str
    expires: float


def _purpose(school: School) -> str:
    return f"lti-state {school.control.tenant}"


def _nonce(verifier: str) -> str:
    return hashlib.sha256(verifier.encode()).hexdigest()[:32]


def platform_of_login(school: School, request: Mapping[str, str]) -> Platform:
    issuer, client_id = request.get("iss"), request.get("client_id") or None
    found = [
        platform
        for platform in platforms.listed(school.control).values()
        if platform.setup.issuer == issuer and client_id in (None, platform.setup.client_id)
    ]
    if len(found) != 1:
        raise InputError(
            f"This LMS is not registered here. Its issuer is {issuer!r}, and its client id "
            f"{client_id!r}. An administrator can register it with `ctm-stream lti invite`."
        )
    return found[0]


async def begin(
    school: School, platform: Platform, request: Mapping[str, str], launch_url: str
) -> Login:
    """`request` is what the platform sent to our login."""
    if not request.get("login_hint"):
        raise InputError("The LMS sent no login_hint")
    nonce = _nonce(verifier := secrets.token_urlsafe(32))
    state = State(platform.id, nonce, school.control.clock() + LOGIN_SECONDS)
    query = {
        "scope": "openid",
        "response_type": "id_token",
        "response_mode": "form_post",
        "prompt": "none",
        "client_id": platform.setup.client_id,
        "redirect_uri": launch_url,
        "state": await school.keys.signer.sign(_purpose(school), state),
        "nonce": nonce,
    } | {hint: request[hint] for hint in ("login_hint", "lti_message_hint") if hint in request}
    try:
        url = httpx.URL(platform.setup.auth_url).copy_merge_params(query)
    except httpx.InvalidURL:
        raise InputError("The LMS's hints are too long for an address") from None
    return Login(str(url), nonce, verifier)


def read_state(school: School, token: str) -> tuple[State, Platform]:
    state = school.keys.signer.verified(_purpose(school), token, State)
    platform = platforms.by_id(school.control, state.platform) if state else None
    if state is None or platform is None:
        raise InputError(f"This launch did not begin here. {_AGAIN}")
    return state, platform


async def finish(
    school: School, state_token: str, id_token: str, verifier: str
) -> tuple[Platform, Launch]:
    """What a platform has vouched for. It returns at most once for each login."""
    state, platform = read_state(school, state_token)
    if state.expires <= school.control.clock():
        raise InputError(f"This launch took too long. {_AGAIN}")
    if not hmac.compare_digest(_nonce(verifier), state.nonce):
        raise InputError(f"This launch began in another browser, or has been used. {_AGAIN}")
    if not platforms.is_active(school.control, school.keys, platform):
        raise InputError("The key of this LMS has expired or been revoked. Register it again.")
    key_set = await school.caller.fetch("GET", platform.setup.keys_url, _KeySet)
    registration = platforms.registration(school.control, platform.setup)
    launch = _verified(platform, registration.set_key_set(msgspec.to_builtins(key_set)), id_token)
    if launch.nonce != state.nonce:
        raise InputError(f"The LMS answered another login than this one. {_AGAIN}")
    # Twice as long as the state lives, since gateways' clocks differ.
    if await asyncio.to_thread(school.hold, f"lti-nonce:{state.nonce}", b"1", 2 * LOGIN_SECONDS):
        raise InputError(f"This launch has been used. {_AGAIN}")
    return platform, launch


class _KeySet(Struct):
    keys: list[dict[str, Any]]


class _OnePlatform(ToolConfAbstract[Any]):
    """Tells the library of the platform that the login was for, and of no other."""

    def __init__(self, platform: Platform, registration: Registration) -> None:
        self._setup, self._registration = platform.setup, registration

    def find_registration(self, iss: str, *_: Any, **__: Any) -> Registration:
        if iss != self._setup.issuer:
            raise InputError("The launch is from another LMS than the login was")
        return self._registration

    def find_deployment(self, iss: str, deployment_id: str) -> Deployment | None:
        is_known = deployment_id in (self._setup.deployments or [deployment_id])
        return Deployment().set_deployment_id(deployment_id) if is_known else None


class _Message(MessageLaunch[Any, _OnePlatform, Any, Any]):
    """The library's checks of an ID token. Its checks of state and nonce would need cookies."""

    def __init__(self, id_token: str, config: _OnePlatform) -> None:
        super().__init__({"id_token": id_token}, config, session_service=(), cookie_service=())

    def _get_request_param(self, key: str) -> str:
        return str(self._request[key])


def _verified(platform: Platform, registration: Registration, id_token: str) -> Launch:
    message = _Message(id_token, _OnePlatform(platform, registration))  # type: ignore[abstract]
    # The library checks the audience itself. The nonce shows that a token is new, whereas `iat`
    # and `nbf` would refuse one from a platform whose clock is a second fast.
    message.set_auto_validation(False).set_jwt_verify_options(
        {
            "require": ["exp"],
            "verify_aud": False,
            "verify_iat": False,
            "verify_nbf": False,
            "verify_sub": False,
        }
    )
    try:
        message.validate_jwt_format().validate_registration().validate_jwt_signature()
        if not message.validate_deployment().validate_message().is_resource_launch():
            raise InputError("Add this tool to a course as a plain link or activity")
        return msgspec.convert(message.get_launch_data(), Launch)
    except (LtiException, PyJWTError, JWException, msgspec.ValidationError) as error:
        raise InputError(f"The LMS's launch is not valid: {error}") from None
    except (LookupError, TypeError, AttributeError):  # The library takes JSON's shape on trust.
        raise InputError("The LMS's launch is not an LTI 1.3 message") from None
