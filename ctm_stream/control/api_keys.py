"""API keys. They are long and random, so a plain hash is enough to store them by."""

import hashlib
import hmac
import secrets
import string
from collections.abc import Iterable
from typing import Literal, TypeAlias

from msgspec import Struct

from ctm_stream.control.topic import Control
from ctm_stream.errors import InputError

Scope: TypeAlias = Literal["send", "read", "admin"]
_KIND, _REVOKED = "key", "revoked-key"
_ID_LENGTH = 16
_SHORTEST, _FEWEST_CHARACTERS = 14, 6
_MAKE_ONE = "Unset it, or set it to a new key, such as one from `openssl rand -hex 24`."


class Key(Struct, frozen=True):
    name: str
    scopes: tuple[str, ...]
    created: float
    first: bool = False
    """Made and printed by a start. A start with another CTM_API_KEY revokes it."""
    cohorts: tuple[str, ...] | None = None
    """If given, it sees these cohorts' learners and no others."""

    def has(self, scope: Scope) -> bool:
        return scope in self.scopes or "admin" in self.scopes

    def sees(self, cohorts: Iterable[str]) -> bool:
        """Whether it may see a learner who is in these cohorts."""
        return self.cohorts is None or any(cohort in self.cohorts for cohort in cohorts)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _is_weak(secret: str) -> bool:
    repeats_itself = secret in (secret + secret)[1:-1]
    counts_up = secret in "0123456789" * 5 or secret.lower() in string.ascii_lowercase
    is_plain = len(set(secret)) < _FEWEST_CHARACTERS or repeats_itself or counts_up
    return len(secret) < _SHORTEST or is_plain


class Keys:
    def __init__(self, control: Control, given: str | None) -> None:
        """`given` is CTM_API_KEY. Clients read that too, so it may well hold one of their keys."""
        self._control = control
        self._given: str | None = None
        self._admin: str | None = None
        """The digest of the given key, if it is not a stored one, which can be revoked."""
        if given is None:
            return
        self._given = _digest(given := given.strip())
        stored = control.entry(_KIND, self._given, Key)
        if stored and not stored.has("admin"):
            raise InputError(
                f"CTM_API_KEY holds the key {stored.name!r}, which is not an admin's. To the "
                f"service, that variable is the admin key. {_MAKE_ONE}"
            )
        if control.entry(_REVOKED, self._given, float) is not None:
            raise InputError(f"CTM_API_KEY holds a key that was revoked. {_MAKE_ONE}")
        if _is_weak(given):
            raise InputError(
                f"CTM_API_KEY is too easy to guess: it needs at least {_SHORTEST} characters, "
                f"and no plain pattern. {_MAKE_ONE}"
            )
        self._admin = None if stored else self._given

    async def start(self) -> str | None:
        """Returns a new admin key, if none was given and none is stored."""
        stored = self._control.entries(_KIND, Key)
        if self._given:
            for digest, key in stored.items():
                if key.first and digest != self._given:
                    await self._revoke(digest)
        elif not any(key.has("admin") for key in stored.values()):
            return await self._store(Key("admin", ("admin",), self._control.clock(), first=True))
        return None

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
        """The stored keys, by id, oldest first."""
        stored = self._control.entries(_KIND, Key).items()
        return {digest[:_ID_LENGTH]: key for digest, key in stored}

    async def revoke(self, key_id: str) -> bool:
        """False if there is no such key."""
        await self._control.refresh()
        admins = [each for each, key in self.listed().items() if key.has("admin")]
        if admins == [key_id] and not self._admin:
            raise InputError("This is the last admin key. Make another before you revoke it")
        for digest in self._control.entries(_KIND, Key):
            if digest[:_ID_LENGTH] == key_id:
                await self._revoke(digest)
                return True
        return False

    async def _revoke(self, digest: str) -> None:
        await self._control.put(_REVOKED, digest, self._control.clock())
        await self._control.put(_KIND, digest, None)

    def find(self, secret: str) -> Key | None:
        digest = _digest(secret)
        if self._admin and hmac.compare_digest(digest, self._admin):
            return Key("CTM_API_KEY", ("admin",), 0.0)
        return self._control.entry(_KIND, digest, Key)
