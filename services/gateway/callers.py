"""Who is calling, and what they may see: the dependencies that guard every route."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query, Request
from fastapi.security import HTTPBearer

from ctm_services.gateway.context import Gateway, Running, gateway_of
from ctm_services.gateway.identity import secret_of
from ctm_stream.control.api_keys import Key, Scope
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.queries.cohorts import cohorts
from ctm_stream.queries.learners import cohorts_of


class _Caller(HTTPBearer):
    """As an `HTTPBearer`, it tells the API's description that its route needs a key."""

    def __init__(self, scopes: Sequence[Scope], learners: bool) -> None:
        super().__init__(auto_error=False, scheme_name="key")
        self._scopes, self._learners = scopes, learners

    async def __call__(self, request: Request) -> Key:  # type: ignore[override]
        gateway, secret, scopes = await gateway_of(request), secret_of(request), self._scopes
        key: Key | None = request.state.key
        if secret and key is None and gateway.keys.has_expired(secret):
            raise HTTPException(401, "The key or link has expired", {"WWW-Authenticate": "Bearer"})
        if key is None:
            problem = "The key is not known" if secret else "Send Authorization: Bearer KEY"
            raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})
        gateway.quotas.count_request(key)
        if not any(map(key.has, scopes)):
            raise HTTPException(403, f"This needs a key with the scope {' or '.join(scopes)}")
        if key.learner is not None and not self._learners:
            raise HTTPException(403, "This key or link is limited to one learner's own data")
        return key


def needs(*scopes: Scope, learners: bool = False) -> Any:
    """A dependency that gives the caller's `Key`, if it has any one of these scopes.

    A key or link for one learner is refused, unless the route is open to `learners`.
    """
    return Depends(_Caller(scopes, learners))


SEND, READ, ADMIN = needs("send"), needs("read"), needs("admin")
ANY_READ = needs("read", learners=True)
Reader = Annotated[Key, READ]
AnyReader = Annotated[Key, ANY_READ]
"""A reader who may be limited to one learner."""


async def check_learner(gateway: Gateway, key: Key, learner: str) -> None:
    """The refusal is the same whether or not the learner exists."""
    if key.learner not in (None, learner):
        raise HTTPException(403, "This key or link is limited to another learner")
    if not (key.sees([], learner) or key.sees(await cohorts_of(gateway.reading, learner), learner)):
        raise HTTPException(403, "The learner is in none of this key's cohorts")


def check_cohort(key: Key, cohort: str | None) -> None:
    """None stands for all learners."""
    if not key.sees([] if cohort is None else [cohort]):
        raise HTTPException(403, "This key is limited to its own cohorts: give one as `cohort`")


async def warnings_about(gateway: Gateway, named: Sequence[str]) -> list[str]:
    """A key or link for a cohort that nobody is in shows nothing, and is most likely a typo."""
    found = await cohorts(gateway.reading, named, limit=len(named)) if named else None
    existing = {each.cohort for each in found.cohorts} if found else set()
    return [
        f"There is no cohort {cohort!r} yet, so this shows nobody of it. Check its spelling."
        for cohort in dict.fromkeys(named)
        if cohort not in existing
    ]


Name = Annotated[str, Query(min_length=1, max_length=MAX_TEXT)]
MaybeName = Annotated[str | None, Query(min_length=1, max_length=MAX_TEXT)]


async def _learner(gateway: Running, key: AnyReader, learner: Name) -> str:
    await check_learner(gateway, key, learner)
    return learner


async def _cohort(key: Reader, cohort: MaybeName = None) -> str | None:
    check_cohort(key, cohort)
    return cohort


VisibleLearner = Annotated[str, Depends(_learner)]
"""The query's `learner`, once a read key has been found that may see them."""
VisibleCohort = Annotated[str | None, Depends(_cohort)]
