"""A tenant's name, and how it joins a key so that one id in two tenants is two things.

The operator is the tenant with the empty name, and its keys are the plain ones. Any other tenant's
name follows the key, after a byte that no UTF-8 text has. So no id can pass for another tenant's.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, TypeAlias
from urllib.parse import quote

from msgspec import Meta

MAX_TENANT = 128
Tenant: TypeAlias = Annotated[
    str, Meta(min_length=1, max_length=MAX_TENANT, pattern=r"^[^\x00-\x1f\x7f]+(?!\n)$")
]
MARK = b"\xff"


def suffix(tenant: str) -> bytes:
    return MARK + tenant.encode() if tenant else b""


def full_name(learner: str, tenant: str) -> bytes:
    """What the store knows a learner by."""
    return learner.encode() + suffix(tenant)


def split_name(name: bytes) -> tuple[str, str]:
    """The learner and the tenant."""
    learner, _, tenant = name.partition(MARK)
    return learner.decode(), tenant.decode()


def learner_in(name: bytes) -> str:
    return name.partition(MARK)[0].decode()


def tenants_of(names: Iterable[bytes]) -> list[str]:
    return [name.partition(MARK)[2].decode() for name in names]


def beside(name: bytes, key: bytes) -> bytes:
    """The key in the tenant of the learner with this full name."""
    at = name.find(MARK)
    return key if at < 0 else key + name[at:]


@lru_cache(maxsize=10_000)
def quoted(tenant: str | bytes) -> str:
    """For keys that must be text, and in which a colon or a slash has a meaning."""
    return quote(tenant, safe="")
