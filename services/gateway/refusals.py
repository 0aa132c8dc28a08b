"""Counts what the sending routes turn away, by reason, for the dashboard's System view.

A sender is told why, but often nobody reads its log. Each gateway keeps one small entry for each
tenant in the control topic, so that any gateway can show them all. It names no learner.
"""

import asyncio
import os
import re
import socket
from collections import Counter
from collections.abc import Iterable

from fastapi import HTTPException, Request
from msgspec import Struct

from ctm_services.gateway.context import Gateway, gateway_of
from ctm_services.monitoring.watch import WATCH
from ctm_stream.errors import CtmError, InputError

KEPT_SECONDS = 24 * 3600
"""A reason is forgotten when it has not come up for this long."""
MOST_REASONS = 20
_KIND = "refusals"
_SENDING = "/v1/responses", "/v1/corrections", "/xapi/statements", "/caliper"
_PAUSE_SECONDS = 3.0
"""Between two writes for one tenant."""
_LONGEST_REASON = 200
_QUOTED = re.compile(r"""(?<!\w)('.*'|".*")(?!\w)""")
_NUMBER = re.compile(r"-?\d[\d.,e+]*")


class Refusal(Struct):
    """The responses or whole requests that one route turned away for one reason."""

    route: str
    reason: str
    """As it was given the last time."""
    count: int
    first: float
    last: float


class _Entry(Struct):
    refusals: list[Refusal]
    format: int = 1


def _merged(refusals: Iterable[Refusal], now: float) -> list[Refusal]:
    """The latest first. Reasons that differ only in their numbers are one."""
    found: dict[tuple[str, str], Refusal] = {}
    for each in sorted(refusals, key=lambda each: -each.last):
        if each.last > now - KEPT_SECONDS:
            blank = Refusal(each.route, each.reason, 0, each.first, each.last)
            kept = found.setdefault((each.route, _NUMBER.sub("", each.reason)), blank)
            kept.count, kept.first = kept.count + each.count, min(kept.first, each.first)
    return [*found.values()][:MOST_REASONS]


class _Recorder:
    """One tenant's. It writes in batches, so that a broken sender cannot flood the topic."""

    def __init__(self, gateway: Gateway) -> None:
        self._control = gateway.control
        self._name = f"{socket.gethostname()}/{os.getpid()}"
        self._own = self._written = self._control.entry(_KIND, self._name, _Entry) or _Entry([])
        self._writer: asyncio.Task[None] | None = None

    def listed(self) -> list[Refusal]:
        entries = self._control.entries(_KIND, _Entry) | {self._name: self._own}
        every = (each for entry in entries.values() for each in entry.refusals)
        return _merged(every, self._control.clock())

    def note(self, route: str, reasons: Iterable[str]) -> None:
        now = self._control.clock()
        new = [
            Refusal(route, _QUOTED.sub("…", reason)[:_LONGEST_REASON], count, now, now)
            for reason, count in Counter(reasons).items()
        ]
        self._own = _Entry(_merged(new + self._own.refusals, now))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._keep_writing())

    async def _keep_writing(self) -> None:
        while self._own is not self._written:
            try:
                await self._write(self._own)
            except CtmError as error:
                # On a full disk nothing else may fail: no answer gets as far as the scorer.
                WATCH.note_failure("gateway", error, _PAUSE_SECONDS)
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _write(self, own: _Entry) -> None:
        """It also removes the outdated entries, which stopped gateways leave behind."""
        now, entries = self._control.clock(), self._control.entries(_KIND, _Entry)
        outdated = {name: None for name, old in entries.items() if not _merged(old.refusals, now)}
        await self._control.put_many(_KIND, {**outdated, self._name: own})
        self._written = own


def listed(gateway: Gateway) -> list[Refusal]:
    """Those of all gateways, the latest first. This one's show even if they cannot be written."""
    return gateway.kept(_Recorder).listed()


def note_rejected(request: Request, gateway: Gateway, reasons: Iterable[str]) -> None:
    """Counts the entries that a request which goes through has had rejected."""
    if reasons := [*reasons]:
        gateway.kept(_Recorder).note(request.scope["route"].path, reasons)


async def note_refused(request: Request, refusal: Exception) -> None:
    """Counts a request that is refused whole, if it is one that sends answers."""
    route = request.scope.get("route")
    if not (route and route.path in _SENDING and request.method in route.methods):
        return
    reason = "The service could not store it, and told the sender to try again"
    if isinstance(refusal, HTTPException | InputError):
        reason = refusal.detail if isinstance(refusal, HTTPException) else str(refusal)
    note_rejected(request, await gateway_of(request), [reason])
