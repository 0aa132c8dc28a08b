"""API keys. They are long and random, so a plain hash is enough to store them by."""

import hashlib
import hmac
import secrets

from msgspec import Struct

from ctm_stream.pipeline.control import Control

_KIND = "key"


class Key(Struct, frozen=True):
    name: str
    scopes: tuple[str, ...]
    created: float
    first: bool = False
    """Made by the first start. CTM_API_KEY takes its place."""


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


class Keys:
    def __init__(self, control: Control, admin: str | None) -> None:
        self._control = control
        self._admin = admin and _digest(admin)

    async def make_first(self) -> str | None:
        """A new admin key, if there is no way in yet. Only its hash is kept."""
        if self._admin or self._control.entries(_KIND, Key):
            return None
        secret = f"ctm_{secrets.token_urlsafe(32)}"
        key = Key("admin", ("admin",), self._control.clock(), first=True)
        await self._control.put(_KIND, _digest(secret), key)
        return secret

    def find(self, secret: str) -> Key | None:
        digest = _digest(secret)
        if self._admin and hmac.compare_digest(digest, self._admin):
            return Key("CTM_API_KEY", ("admin",), 0.0)
        key = self._control.entry(_KIND, digest, Key)
        return None if key is None or (key.first and self._admin) else key
