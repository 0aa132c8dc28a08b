"""API keys. They are long and random, so a plain hash is enough to store them by."""

import hashlib
import hmac
import secrets
from collections.abc import Iterable
from typing import Literal, TypeAlias

from msgspec import Struct

from ctm_stream.control.topic import Control
from ctm_stream.errors import InputError

Scope: TypeAlias = Literal["send", "read", "admin"]
_KIND = "key"
_ID_LENGTH = 16


class Key(Struct, frozen=True):
    name: str
    scopes: tuple[str, ...]
    created: float
    first: bool = False
    """Made by the first start. CTM_API_KEY takes its place."""
    cohorts: tuple[str, ...] | None = None
    """If given, it sees these cohorts' learners and no others."""

    def has(self, scope: Scope) -> bool:
        return scope in self.scopes or "admin" in self.scopes

    def sees(self, cohorts: Iterable[str]) -> bool:
        """Whether it may see a learner who is in these cohorts."""
        return self.cohorts is None or any(cohort in self.cohorts for cohort in cohorts)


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
        return await self._store(Key("admin", ("admin",), self._control.clock(), first=True))

    async def make(
        self, name: str, scopes: Iterable[Scope], cohorts: Iterable[str] | None = None
    ) -> tuple[str, str]:
        """A new key's id, and its secret."""
        limit = None if cohorts is None else tuple(dict.fromkeys(cohorts))
        key = Key(name, tuple(dict.fromkeys(scopes)), self._control.clock(), cohorts=limit)
        if limit is not None and key.scopes != ("read",):
            # A sender can put any learner in its own cohort.
            raise InputError("Only a key whose one scope is `read` can be limited to cohorts")
        secret = await self._store(key)
        return _digest(secret)[:_ID_LENGTH], secret

    async def _store(self, key: Key) -> str:
        secret = f"ctm_{secrets.token_urlsafe(32)}"
        await self._control.put(_KIND, _digest(secret), key)
        return secret

    def listed(self) -> dict[str, Key]:
        """The stored keys that work, by id, oldest first."""
        stored = self._control.entries(_KIND, Key).items()
        return {digest[:_ID_LENGTH]: key for digest, key in stored if self._works(key)}

    async def revoke(self, key_id: str) -> bool:
        """False if there is no such key."""
        await self._control.refresh()
        admins = [each for each, key in self.listed().items() if key.has("admin")]
        if admins == [key_id] and not self._admin:
            raise InputError("This is the last admin key. Make another before you revoke it")
        for digest in self._control.entries(_KIND, Key):
            if digest[:_ID_LENGTH] == key_id:
                await self._control.put(_KIND, digest, None)
                return True
        return False

    def find(self, secret: str) -> Key | None:
        digest = _digest(secret)
        if self._admin and hmac.compare_digest(digest, self._admin):
            return Key("CTM_API_KEY", ("admin",), 0.0)
        key = self._control.entry(_KIND, digest, Key)
        return key if key and self._works(key) else None

    def _works(self, key: Key) -> bool:
        return not (key.first and self._admin)
