"""Keys and webhooks."""

from datetime import datetime
from typing import Annotated

import httpx
from fastapi import APIRouter, Request, Response
from msgspec import Meta, Struct

from ctm_services.gateway.auditing import note_of
from ctm_services.gateway.callers import ADMIN, needs, warnings_about
from ctm_services.gateway.context import Running, as_json, read_json
from ctm_services.gateway.shapes import shapes
from ctm_stream.control.api_keys import Key, Scope
from ctm_stream.control.tenants import registered
from ctm_stream.delivery import webhooks
from ctm_stream.errors import InputError, MissingError
from ctm_stream.messages.decoding import seconds
from ctm_stream.messages.incoming import Text
from ctm_stream.messages.tenants import Tenant

router = APIRouter(tags=["Keys and webhooks"])


class NewKey(Struct, forbid_unknown_fields=True):
    name: Text
    scopes: Annotated[list[Scope], Meta(min_length=1, max_length=3)]
    cohorts: Annotated[list[Text], Meta(min_length=1, max_length=100)] | None = None
    """Limits a key whose one scope is `read`."""
    learner: Text | None = None
    """Limits such a key to one learner."""
    expires: float | datetime | None = None
    """RFC 3339 or Unix seconds. By default, when the key that makes it does."""
    tenant: Tenant | None = None
    """The key acts within this tenant alone. By default, within that of the key that makes it."""


class KeyRow(Struct, omit_defaults=True):
    name: str
    scopes: tuple[str, ...]
    cohorts: tuple[str, ...] | None
    created: float
    learner: str | None
    expires: float | None
    is_link: bool
    tenant: str | None
    id: str | None = None
    key: str | None = None
    """The secret. It is shown once, when the key is made."""
    warnings: list[str] = []


class KeyRows(Struct):
    keys: list[KeyRow]


class Tenants(Struct):
    tenants: list[str]


class WebhookRow(Struct, omit_defaults=True):
    id: str
    subscription: webhooks.Subscription
    created: float
    trouble: webhooks.Trouble | None
    secret: str | None = None
    """Shown once, when the webhook is made."""


class WebhookRows(Struct):
    webhooks: list[WebhookRow]


def _row(key: Key, key_id: str | None = None, secret: str | None = None) -> KeyRow:
    limits = key.learner, key.expires, key.issuer is not None, key.tenant or None
    return KeyRow(key.name, key.scopes, key.cohorts, key.created, *limits, key_id, secret)


def _lookalikes(tenant: str, known: set[str]) -> list[str]:
    """A name that differs from a tenant's only in case or spaces is most likely a typo."""
    return [
        f"This key begins a new tenant, {tenant!r}. It sees nothing of {other!r}."
        for other in sorted(known)
        if tenant not in known and other.casefold().split() == tenant.casefold().split()
    ]


@router.get("/v1/key", **shapes(KeyRow))
async def get_own_key(key: Annotated[Key, needs("send", "read", learners=True)]) -> Response:
    """What the caller's own key may do."""
    return as_json(_row(key))


@router.get("/v1/keys", dependencies=[ADMIN], **shapes(KeyRows))
async def get_keys(gateway: Running) -> Response:
    await gateway.control.refresh()
    return as_json(KeyRows([_row(key, key_id) for key_id, key in gateway.keys.listed().items()]))


@router.post("/v1/keys", **shapes(KeyRow, NewKey, [201]))
async def make_key(request: Request, gateway: Running, maker: Annotated[Key, ADMIN]) -> Response:
    """Only a hash of the key is kept."""
    new = await read_json(request, NewKey)
    expires = maker.expires if new.expires is None else seconds(new.expires)
    if expires and maker.expires and expires > maker.expires:
        raise InputError("A key cannot expire later than the key that makes it")
    tenant = new.tenant or gateway.tenant
    warnings = await warnings_about(gateway.of(gateway.tenant or tenant), new.cohorts or ())
    if new.tenant and not gateway.tenant:
        warnings += _lookalikes(new.tenant, {*registered(gateway.control)})
    key_id, secret = await gateway.keys.make(
        new.name, new.scopes, new.cohorts, learner=new.learner, expires=expires, tenant=tenant
    )
    row = _row(gateway.keys.listed()[key_id], key_id, secret)
    row.warnings = warnings
    note = note_of(request)
    note.add(filter(None, [new.learner]), id=key_id, scopes=[*new.scopes], cohorts=new.cohorts)
    note.add(name=None if new.learner else new.name, expires=expires, tenant=new.tenant)
    return as_json(row, 201)


@router.delete("/v1/keys/{id}", dependencies=[ADMIN], status_code=204)
async def revoke_key(gateway: Running, id: str) -> None:
    """Every gateway refuses the key, and ends its event streams, within about two seconds."""
    if not await gateway.keys.revoke(id):
        raise MissingError("There is no such key")


@router.get("/v1/tenants", dependencies=[ADMIN], **shapes(Tenants))
async def get_tenants(gateway: Running) -> Response:
    """The operator sees all. A tenant begins with its first key or response."""
    return as_json(Tenants([gateway.tenant] if gateway.tenant else await gateway.tenants()))


@router.get("/v1/webhooks", dependencies=[ADMIN], **shapes(WebhookRows))
async def get_webhooks(gateway: Running) -> Response:
    await gateway.control.refresh()
    rows = [
        WebhookRow(name, each.subscription, each.created, webhooks.trouble(gateway.control, name))
        for name, each in webhooks.listed(gateway.control).items()
    ]
    return as_json(WebhookRows(rows))


@router.post(
    "/v1/webhooks", dependencies=[ADMIN], **shapes(WebhookRow, webhooks.Subscription, [201])
)
async def add_webhook(request: Request, gateway: Running) -> Response:
    """Sends events from now on to `url`, signed with the secret that this returns."""
    wanted = await read_json(request, webhooks.Subscription)
    name, made = await webhooks.add(gateway.control, wanted, public_only=gateway.calls_public_only)
    # The rest of an address may hold the receiver's secret.
    note_of(request).add(id=name, host=httpx.URL(made.subscription.url).host)
    return as_json(WebhookRow(name, made.subscription, made.created, None, made.secret), 201)


@router.delete("/v1/webhooks/{id}", dependencies=[ADMIN], status_code=204)
async def remove_webhook(gateway: Running, id: str) -> None:
    await webhooks.remove(gateway.control, id)
