"""Sends events as Standard Webhooks, at least once.

The log is the queue. Each webhook reads `ctm.events` in a group of its own, and acknowledges no
further than its oldest undelivered event. So one receiver's trouble never reaches another.
"""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import httpx
import standardwebhooks

from ctm_stream.control.topic import Control
from ctm_stream.delivery import outbound, webhooks
from ctm_stream.delivery.feed import Notice, audience, notices
from ctm_stream.delivery.webhooks import Subscription, Trouble, Webhook
from ctm_stream.errors import CtmError
from ctm_stream.messages.incoming import encode
from ctm_stream.messages.outgoing import Event
from ctm_stream.ports import RETENTION_SECONDS, Backend, LogRecord, Member, Topic
from ctm_stream.queries.reading import Reading
from ctm_stream.tenancy.view import view

logger = logging.getLogger(__name__)

CALLS_AT_ONCE = 8
_WINDOW = 1000
"""Undelivered events that are held in memory. The rest wait in the log."""
_TIMEOUT_SECONDS = 15
_LONGEST_PAUSE = 300.0
_STAY_SECONDS = 30.0
"""Kafka expels a member that stops polling."""
_REPLY_BYTES = 64 * 1024


class _Receiver:
    """Delivers to one webhook."""

    def __init__(
        self,
        notifier: "Notifier",
        tenant: str,
        name: str,
        webhook: Webhook,
        client: httpx.AsyncClient,
    ) -> None:
        self._notifier, self._name, self._client = notifier, name, client
        backend, self.control = view(notifier.backend, notifier.control, tenant)
        self._reading = Reading(backend, self.control)
        self._wanted, self._content_type = webhook.subscription, webhook.content_type
        self._signer = standardwebhooks.Webhook(webhook.secret)
        self._calls = asyncio.Semaphore(CALLS_AT_ONCE)
        self.trouble = webhooks.trouble(self.control, name)

    async def deliver(
        self, notice: Notice, published: float, after: asyncio.Task[None] | None
    ) -> None:
        """Tries until it succeeds, once the same learner's previous event has gone."""
        if after is not None:
            await asyncio.wait([after])
        pause = 1.0
        while True:
            async with self._calls:
                if not await self._is_due(notice) or await self._call(notice.event):
                    return
            if time.time() - published > RETENTION_SECONDS:
                logger.error("Webhook %s never took event %s", self._name, notice.event.id)
                return
            await asyncio.sleep(pause * random.uniform(0.75, 1.25))
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _is_due(self, notice: Notice) -> bool:
        """Asked before every try, since the learner may have been erased or moved meanwhile."""
        found, only = await audience(self._reading, [notice]), self._wanted.cohorts
        if not found or (self.trouble and self.trouble.stopped):
            return False
        return only is None or any(cohort in only for cohort in found[0][1])

    async def _call(self, event: Event) -> bool:
        try:
            status = await self._post(event)
            error = None if httpx.codes.is_success(status) else f"It answered {status}"
        except (httpx.HTTPError, TimeoutError, UnicodeError) as failure:
            status, error = 0, outbound.why_no_answer(failure)
        self._notifier.on_try("failed" if error else "delivered")
        if not (self.trouble and self.trouble.stopped):
            since = self.trouble.since if self.trouble else time.time()
            self.trouble = Trouble(since, error, status == httpx.codes.GONE) if error else None
        return error is None

    async def _post(self, event: Event) -> int:
        body, now = encode(event), datetime.now(UTC)
        headers = {
            "content-type": self._content_type,
            "webhook-id": event.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(event.id, now, body.decode()),
        }
        async with (
            asyncio.timeout(_TIMEOUT_SECONDS),
            self._client.stream("POST", self._wanted.url, content=body, headers=headers) as reply,
        ):
            async for _ in reply.aiter_raw():  # Read to its end, the connection can be used again.
                if reply.num_bytes_downloaded > _REPLY_BYTES:
                    break
            return reply.status_code


class _Window:
    """The deliveries under way, for as long as the partitions stay as they were dealt."""

    def __init__(self, receiver: _Receiver, wanted: Subscription, starts: Sequence[int]) -> None:
        self.tasks: dict[asyncio.Task[None], Notice] = {}
        self._receiver, self._wanted, self._starts = receiver, wanted, dict(enumerate(starts))
        self._read: dict[int, int] = {}
        self._latest: dict[str, asyncio.Task[None]] = {}

    def take(self, member: Member, partition: int, records: Sequence[LogRecord]) -> None:
        start = self._starts.get(partition, 0)
        self._read[partition] = max(start, records[-1].offset + 1)
        if records[-1].offset < start:
            member.seek(partition, start)
        for notice in notices(partition, records):
            is_own = notice.tenant == self._receiver.control.tenant
            if is_own and notice.offset >= start and self._wanted.wants(notice.event):
                learner = notice.event.data.learner
                after, published = self._latest.get(learner), records[-1].timestamp / 1000
                task = asyncio.create_task(self._receiver.deliver(notice, published, after))
                self.tasks[task], self._latest[learner] = notice, task

    def settled(self) -> dict[int, int]:
        """By partition, the offset before which nothing is owed. Raises what a delivery raised."""
        for task in [task for task in self.tasks if task.done()]:
            task.result()
            learner = self.tasks.pop(task).event.data.learner
            if self._latest.get(learner) is task:
                del self._latest[learner]
        return self._read | {n.partition: n.offset for n in reversed(self.tasks.values())}

    async def clear(self) -> None:
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)
        self.tasks, self._read, self._latest = {}, {}, {}


class Notifier:
    def __init__(
        self,
        backend: Backend,
        control: Control,
        on_try: Callable[[str], None],
        *,
        private_calls: bool,
    ) -> None:
        self.backend, self.control, self.on_try = backend, control, on_try
        self._private_calls = private_calls

    async def run(self) -> None:
        """Keeps one task running for each webhook that has not been stopped."""
        running: dict[tuple[str, str], asyncio.Task[None]] = {}
        try:
            while True:
                wanted = webhooks.active(self.control)
                for name, task in [*running.items()]:
                    if task.done():
                        del running[name]
                        if not task.cancelled():
                            task.result()
                    elif name not in wanted and not task.cancelling():
                        task.cancel()
                for name in wanted.keys() - running.keys():
                    running[name] = asyncio.create_task(self._serve(*name, wanted[name]))
                await asyncio.sleep(0.25)
        finally:
            for task in running.values():
                task.cancel()
            await asyncio.gather(*running.values(), return_exceptions=True)

    async def _serve(self, tenant: str, name: str, webhook: Webhook) -> None:
        here = webhook.installation == self.control.installation.id
        public_only = outbound.is_public_only(tenant, self._private_calls)
        try:
            async with (
                outbound.client(public_only=public_only) as client,
                self.control.log.join(Topic.EVENTS, f"notifier.{name}") as member,
            ):
                receiver = _Receiver(self, tenant, name, webhook, client)
                window = _Window(receiver, webhook.subscription, webhook.starts if here else ())
                try:
                    await self._follow(name, member, receiver, window)
                finally:
                    await window.clear()
        except CtmError as error:
            logger.warning("Webhook %s will go on shortly. %s", name, error)
            await asyncio.sleep(2)

    async def _follow(
        self, name: str, member: Member, receiver: _Receiver, window: _Window
    ) -> None:
        epoch, polled, noted, told = member.epoch, time.monotonic(), 0.0, receiver.trouble
        while True:
            if len(window.tasks) < _WINDOW or time.monotonic() - polled > _STAY_SECONDS:
                batches, polled = await member.poll(0.5, _WINDOW // 2), time.monotonic()
                if member.epoch != epoch:
                    epoch = member.epoch
                    await window.clear()
                for partition, records in batches.items():
                    if len(window.tasks) < _WINDOW:
                        window.take(member, partition, records)
                    else:
                        member.seek(partition, records[0].offset)
            else:
                await asyncio.sleep(0.1)
            settled = window.settled()
            if time.monotonic() - noted > 1:
                noted = time.monotonic()
                if receiver.trouble != told:
                    told = receiver.trouble
                    logger.warning("Webhook %s: %s", name, told.error if told else "It works again")
                    await webhooks.set_trouble(receiver.control, name, told)
                if member.epoch == epoch:
                    await member.acknowledge(settled)
