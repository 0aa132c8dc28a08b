"""Who is calling, and what they may see: the dependencies that guard every route."""

import asyncio
import base64
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query, Request
from fastapi.security import HTTPBearer

from ctm_services.gateway.context import Gateway, Running
from ctm_stream.control.api_keys import Key, Scope
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.queries.learners import cohorts_of

_bearer = HTTPBearer(auto_error=False, scheme_name="key")
_NEWS_SECONDS = 1.0
"""Long enough to hear of a key that another gateway has just made."""


def secret_of(request: Request) -> str | None:
    """A bearer token. xAPI clients may give it as a Basic password instead."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return given.strip()
    # Browsers resend Basic credentials unasked, so no other route takes them.
    if scheme.lower() == "basic" and request.scope["path"].startswith("/xapi/"):
        with suppress(ValueError):
            return base64.b64decode(given).decode().partition(":")[2]
    return None


def needs(*scopes: Scope) -> Any:
    """A dependency that gives the caller's `Key`, if it has any one of these scopes."""

    async def caller(request: Request, gateway: Running, _: object = Depends(_bearer)) -> Key:
        secret = secret_of(request)
        key = gateway.keys.find(secret) if secret else None
        if secret and key is None and secret.startswith("ctm_") and gateway.settings.is_cluster:
            await asyncio.sleep(_NEWS_SECONDS)
            key = gateway.keys.find(secret)
        if key is None:
            problem = "The key is not known" if secret else "Send Authorization: Bearer KEY"
            raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})
        gateway.quotas.count_request(key)
        if not any(map(key.has, scopes)):
            raise HTTPException(403, f"This needs a key with the scope {' or '.join(scopes)}")
        return key

    return Depends(caller)


SEND, READ, ADMIN = needs("send"), needs("read"), needs("admin")
Reader = Annotated[Key, READ]


async def check_learner(gateway: Gateway, key: Key, learner: str) -> None:
    """The refusal is the same whether or not the learner exists."""
    if key.cohorts is not None and not key.sees(await cohorts_of(gateway.reading, learner)):
        raise HTTPException(403, "The learner is in none of this key's cohorts")


def check_cohort(key: Key, cohort: str | None) -> None:
    """None stands for all learners."""
    if not key.sees([] if cohort is None else [cohort]):
        raise HTTPException(403, "This key is limited to its own cohorts: give one as `cohort`")


Name = Annotated[str, Query(min_length=1, max_length=MAX_TEXT)]
MaybeName = Annotated[str | None, Query(min_length=1, max_length=MAX_TEXT)]


async def _learner(gateway: Running, key: Reader, learner: Name) -> str:
    await check_learner(gateway, key, learner)
    return learner


async def _cohort(key: Reader, cohort: MaybeName = None) -> str | None:
    check_cohort(key, cohort)
    return cohort


VisibleLearner = Annotated[str, Depends(_learner)]
"""The query's `learner`, once a read key has been found that may see them."""
VisibleCohort = Annotated[str | None, Depends(_cohort)]
