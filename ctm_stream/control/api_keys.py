"""API keys, and the short-lived links that they make.

Keys are long and random, so a plain hash is enough to store them by. A link is not stored at all:
it is a signed token that names the key that made it, and is good only while that key is.
"""

import hashlib
import hmac
import secrets
import string
from collections.abc import Callable, Iterable
from copy import copy
from typing import Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from ctm_stream.control import tenants
from ctm_stream.control.signing import Signer, unverified
from ctm_stream.control.topic import Control
from ctm_stream.errors import ForbiddenError, InputError

Scope: TypeAlias = Literal["send", "read", "admin"]
_KIND, _REVOKED = "key", "revoked-key"
_GIVEN = "CTM_API_KEY"
_LINK_PREFIX = "ctm_link_"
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
    expires: float | None = None
    learner: str | None = None
    """If given, it sees this learner alone. `cohorts` is then empty, so it sees no whole cohort."""
    while_in: tuple[str, ...] | None = None
    """If given, it sees its `learner` only while they are in one of these cohorts."""
    tenant: str = ""
    """The tenant within which it acts. The operator's keys have none."""
    issuer: str | None = None
    """For a link, the id of the key that made it."""

    def has(self, scope: Scope) -> bool:
        return scope in self.scopes or "admin" in self.scopes

    def sees(self, cohorts: Iterable[str], learner: str | None = None) -> bool:
        """Whether it may see this learner, or any learner, who is in these cohorts."""
        if self.learner not in (None, learner):
            return False
        limit = self.cohorts if self.learner is None else self.while_in
        return limit is None or any(cohort in limit for cohort in cohorts)

    def has_expired(self, now: float) -> bool:
        return self.expires is not None and self.expires <= now


class _Link(Struct, frozen=True, omit_defaults=True):
    """The claims of a link's token."""

    issuer: str
    """The digest of a stored key. A given key could be guessed from its digest, so it is named."""
    created: float
    expires: float
    learner: str | None = None
    cohort: str | None = None


def _for_learner(key: Key, learner: str) -> Key:
    return replace(key, learner=learner, cohorts=(), while_in=key.cohorts)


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
        self._tenant = ""
        self.signer = Signer(control)
        self._given: str | None = None
        self._admin: str | None = None
        """The digest of the given key, if it is not a stored one, which can be revoked."""
        if given is None:
            return
        self._given = _digest(given := given.strip())
        stored = control.entry(_KIND, self._given, Key)
        if stored and (stored.tenant or not stored.has("admin")):
            raise InputError(
                f"CTM_API_KEY holds the key {stored.name!r}, which is not an admin's. To the "
                f"service, that variable is the admin key. {_MAKE_ONE}"
            )
        if control.entry(_REVOKED, self._given, float) is not None:
            raise InputError(f"CTM_API_KEY holds a key that was revoked. {_MAKE_ONE}")
        if stored and stored.has_expired(control.clock()):
            raise InputError(f"CTM_API_KEY holds a key that has expired. {_MAKE_ONE}")
        if _is_weak(given):
            raise InputError(
                f"CTM_API_KEY is too easy to guess: it needs at least {_SHORTEST} characters, "
                f"and no plain pattern. {_MAKE_ONE}"
            )
        self._admin = None if stored else self._given

    def of(self, tenant: str) -> "Keys":
        """Makes, lists and revokes that tenant's keys alone. The operator's reach all."""
        own = copy(self)
        own._tenant = tenant
        return own

    async def start(self) -> str | None:
        """Returns a new admin key, if none was given and none is stored."""
        stored = self._control.entries(_KIND, Key)
        if self._given:
            for digest, key in stored.items():
                if key.first and digest != self._given:
                    await self._revoke(digest)
        elif not self._admins():
            return await self._store(Key("admin", ("admin",), self._control.clock(), first=True))
        return None

    def _admins(self) -> list[str]:
        """The ids of this tenant's admin keys that have not expired."""
        now = self._control.clock()
        return [
            key_id
            for key_id, key in self.listed().items()
            if key.has("admin") and key.tenant == self._tenant and not key.has_expired(now)
        ]

    async def make(
        self,
        name: str,
        scopes: Iterable[Scope],
        cohorts: Iterable[str] | None = None,
        *,
        learner: str | None = None,
        expires: float | None = None,
        tenant: str = "",
    ) -> tuple[str, str]:
        """A new key's id, and its secret."""
        if self._tenant and tenant not in ("", self._tenant):
            raise ForbiddenError("A tenant's key can make keys for that tenant alone")
        limit = None if cohorts is None else tuple(dict.fromkeys(cohorts))
        key = Key(
            name,
            tuple(dict.fromkeys(scopes)),
            self._control.clock(),
            cohorts=limit,
            expires=expires,
            tenant=self._tenant or tenant,
        )
        if learner is not None:
            key = _for_learner(key, learner)
        if key.cohorts is not None and key.scopes != ("read",):
            # A sender can put any learner in its own cohort.
            raise InputError(
                "Only a key whose one scope is `read` can be limited to cohorts or to a learner"
            )
        if key.has_expired(key.created):
            raise InputError("`expires` is in the past")
        await tenants.register(self._control, key.tenant)
        secret = await self._store(key)
        return _digest(secret)[:_ID_LENGTH], secret

    async def _store(self, key: Key) -> str:
        secret = f"ctm_{secrets.token_urlsafe(32)}"
        await self._control.put(_KIND, _digest(secret), key)
        return secret

    def listed(self) -> dict[str, Key]:
        """The stored keys, by id, oldest first."""
        stored = self._control.entries(_KIND, Key).items()
        return {
            digest[:_ID_LENGTH]: key for digest, key in stored if self._tenant in ("", key.tenant)
        }

    async def revoke(self, key_id: str) -> bool:
        """False if there is no such key."""
        await self._control.refresh()
        if self._admins() == [key_id] and (self._tenant or not self._admin):
            raise InputError("This is the last admin key. Make another before you revoke it")
        for digest in self._control.entries(_KIND, Key):
            if digest[:_ID_LENGTH] == key_id and key_id in self.listed():
                await self._revoke(digest)
                return True
        return False

    async def revoke_all(self, is_due: Callable[[Key], bool]) -> None:
        """For an erasure. It looks at every tenant's keys."""
        stored = self._control.entries(_KIND, Key)
        if digests := [digest for digest, key in stored.items() if is_due(key)]:
            await self._revoke(*digests)

    async def _revoke(self, *digests: str) -> None:
        await self._control.put_many(_REVOKED, dict.fromkeys(digests, self._control.clock()))
        await self._control.put_many(_KIND, dict.fromkeys(digests))

    def id_of(self, secret: str) -> str | None:
        """None unless it is a stored key."""
        digest = _digest(secret)
        return digest[:_ID_LENGTH] if self._control.entry(_KIND, digest, Key) else None

    def find(self, secret: str) -> Key | None:
        """What a key or a link's token may do now."""
        key = self._recognise(secret)
        return None if key is None or key.has_expired(self._control.clock()) else key

    def has_expired(self, secret: str) -> bool:
        return self._recognise(secret) is not None and self.find(secret) is None

    def _recognise(self, secret: str) -> Key | None:
        if secret.startswith(_LINK_PREFIX) and (key := self._follow(secret)):
            return key
        return self._issuer(self.issuer_of(secret))

    def issuer_of(self, secret: str) -> str:
        """What stands for a key in its links. It is no secret."""
        digest = _digest(secret)
        return _GIVEN if self._admin and hmac.compare_digest(digest, self._admin) else digest

    def _issuer(self, issuer: str) -> Key | None:
        if issuer == _GIVEN:
            return Key(_GIVEN, ("admin",), 0.0) if self._admin else None
        return self._control.entry(_KIND, issuer, Key)

    def _purpose(self, issuer: str) -> str:
        """With the given key's digest in it, another CTM_API_KEY withdraws the old one's links."""
        return f"link {self._admin if issuer == _GIVEN else issuer}"

    async def link(
        self, issuer: str, seconds: float, *, learner: str | None = None, cohort: str | None = None
    ) -> tuple[str, Key]:
        """A token that reads one learner or one cohort, and what it may do."""
        now = self._control.clock()
        claims = _Link(issuer, now, now + seconds, learner, cohort)
        token = _LINK_PREFIX + await self.signer.sign(self._purpose(issuer), claims)
        if (key := self.find(token)) is None:
            raise InputError("The key behind this link has been revoked, or may not see that")
        return token, key

    def _follow(self, secret: str) -> Key | None:
        """A link gets no more than the key that made it has now."""
        token = secret.removeprefix(_LINK_PREFIX)
        said = unverified(token, _Link)
        link = said and self.signer.verified(self._purpose(said.issuer), token, _Link)
        if link is None or (maker := self._issuer(link.issuer)) is None or not maker.has("read"):
            return None
        key = replace(
            maker,
            name=f"A link from {maker.name}",
            scopes=("read",),
            created=link.created,
            first=False,
            expires=min(link.expires, maker.expires or link.expires),
            issuer=link.issuer[:_ID_LENGTH],
        )
        if link.cohort is not None:
            return replace(key, cohorts=(link.cohort,)) if maker.sees([link.cohort]) else None
        if maker.learner is not None:
            return key if maker.learner == link.learner else None
        return None if link.learner is None else _for_learner(key, link.learner)
