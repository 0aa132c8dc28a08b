"""The receivers that events are sent to. They are kept in the control topic."""

import base64
import secrets
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from ctm_stream.control.topic import Control
from ctm_stream.delivery.outbound import check_url
from ctm_stream.errors import InputError, MissingError
from ctm_stream.messages.incoming import Text
from ctm_stream.messages.outgoing import Event
from ctm_stream.ports import Topic

MAX_WEBHOOKS, MAX_IN_ALL = 50, 1000
"""Of one tenant, and of the installation. Each reads the events by itself."""
CONTENT_TYPE = "application/cloudevents+json"
"""What marks a CloudEvent in structured mode."""
_KIND, _TROUBLE = "webhook", "webhook-trouble"
EventType: TypeAlias = Literal[
    "ctm.growth", "ctm.decline", "ctm.mastered", "ctm.struggling", "ctm.guessing"
]


class Subscription(Struct, frozen=True, forbid_unknown_fields=True):
    """Where to send which events. Without `types` or `cohorts`, all of them."""

    url: Annotated[str, Meta(max_length=2048)]
    types: Annotated[tuple[EventType, ...], Meta(min_length=1, max_length=4)] | None = None
    cohorts: Annotated[tuple[Text, ...], Meta(min_length=1, max_length=100)] | None = None
    backfill: bool = False
    """Whether to send events that came of old answers too."""

    def wants(self, event: Event) -> bool:
        return (self.backfill or not event.backfill) and event.type in (self.types or [event.type])


class Webhook(Struct, frozen=True):
    subscription: Subscription
    secret: str
    created: float
    installation: str
    starts: list[int]
    """Where `ctm.events` ended when it was made. After a move, those offsets mean nothing."""
    content_type: str = "application/json"
    """Its receiver may depend on this, so a webhook keeps the one that it was made with."""


class Trouble(Struct, frozen=True):
    """Why the last delivery failed."""

    since: float
    error: str
    stopped: bool = False
    """The receiver answered 410, so nothing more is sent."""


def listed(control: Control) -> dict[str, Webhook]:
    return control.entries(_KIND, Webhook)


def of_all(control: Control) -> dict[tuple[str, str], Webhook]:
    """By tenant and id."""
    return control.whole.entries_of_all(_KIND, Webhook)


def active(control: Control) -> dict[tuple[str, str], Webhook]:
    """Those of them that have not been stopped."""
    troubles = control.whole.entries_of_all(_TROUBLE, Trouble)
    stopped = {whose for whose, each in troubles.items() if each.stopped}
    return {whose: each for whose, each in of_all(control).items() if whose not in stopped}


def trouble(control: Control, webhook_id: str) -> Trouble | None:
    return control.entry(_TROUBLE, webhook_id, Trouble)


async def set_trouble(control: Control, webhook_id: str, new: Trouble | None) -> None:
    await control.put(_TROUBLE, webhook_id, new)


async def add(
    control: Control, subscription: Subscription, *, public_only: bool
) -> tuple[str, Webhook]:
    """It gets the events that are published from now on."""
    check_url(subscription.url, "url", public_only=public_only)
    if len(listed(control)) >= MAX_WEBHOOKS:
        raise InputError(f"There may be at most {MAX_WEBHOOKS} webhooks")
    if len(of_all(control)) >= MAX_IN_ALL:
        raise InputError(f"The installation may have at most {MAX_IN_ALL:,} webhooks")
    spans, installation = await control.log.spans(Topic.EVENTS), control.installation
    starts = [spans[partition].end for partition in range(installation.partitions)]
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
    webhook = Webhook(subscription, secret, control.clock(), installation.id, starts, CONTENT_TYPE)
    await control.put(_KIND, webhook_id := secrets.token_hex(8), webhook)
    return webhook_id, webhook


async def remove(control: Control, webhook_id: str) -> None:
    await control.refresh()
    if webhook_id not in listed(control):
        raise MissingError("There is no such webhook")
    await control.put(_KIND, webhook_id, None)
    await set_trouble(control, webhook_id, None)
