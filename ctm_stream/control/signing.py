"""Short-lived signed tokens, which any gateway can check and none has to remember."""

import hmac
import secrets
from typing import Any, TypeVar

import jwt
import msgspec
from msgspec import Struct

from ctm_stream.control.topic import Control

_KIND = "signing-secret"
_ALGORITHM = "HS256"
T = TypeVar("T", bound=Struct)


class Signer:
    """A token is good only for the purpose that it was signed for. Its claims are not hidden."""

    def __init__(self, control: Control) -> None:
        self._control = control

    def _key(self, purpose: str) -> bytes | None:
        # If two gateways make a secret at once, the first in the log wins.
        secret = next(iter(self._control.entries(_KIND, str).values()), None)
        return hmac.digest(secret.encode(), purpose.encode(), "sha256") if secret else None

    async def sign(self, purpose: str, claims: Struct) -> str:
        while (key := self._key(purpose)) is None:
            await self._control.put(_KIND, secrets.token_hex(8), secrets.token_urlsafe(32))
        return jwt.encode(msgspec.to_builtins(claims), key, _ALGORITHM)

    def verified(self, purpose: str, token: str, shape: type[T]) -> T | None:
        """The claims, if the signature is ours. The caller checks whether they have expired."""
        key = self._key(purpose)
        return None if key is None else _claims(token, shape, key=key, algorithms=[_ALGORITHM])


def unverified(token: str, shape: type[T]) -> T | None:
    """What a token says, for finding out which purpose to verify it for."""
    return _claims(token, shape, options={"verify_signature": False})


def _claims(token: str, shape: type[T], **checks: Any) -> T | None:
    try:
        return msgspec.convert(jwt.decode(token, **checks), shape)
    except (jwt.InvalidTokenError, msgspec.ValidationError, UnicodeError):
        return None
