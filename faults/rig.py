"""One installation under test: its servers, its processes, its sender and its audit."""

import asyncio
import random
import secrets
import time
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager
from copy import copy
from itertools import groupby, islice
from typing import NamedTuple

import httpx
from msgspec.structs import replace

from ctm_services.runtime import open_runtime
from ctm_services.settings import Settings
from ctm_stream.backends.kafka.compaction import NO_RECORD
from ctm_stream.errors import UnavailableError
from ctm_stream.formats.bank_file import save_bank
from ctm_stream.ingest.submit import give_ids, submit, time_order
from ctm_stream.messages.incoming import Response, encode
from ctm_stream.ports import Topic
from deploy.local import free_port
from faults import audit, sabotage, traffic
from faults.launcher import PATIENCE_SECONDS, Process, require, until
from tests.support.data import BANK
from tests.support.kafka import admin_client

_KEY = "the-harness-key"
_TICK_SECONDS = 0.2


class Size(NamedTuple):
    responses: int
    """The fewest that a scenario sends."""
    rate: int
    learners: int
    """In each class."""
    rounds: int
    """How often a fault that strikes at random does."""
    outage: float
    sabotage: tuple = ()
    """Done to every process."""


_ALWAYS = (sabotage.mix_commits,)
FULL = Size(responses=30_000, rate=800, learners=50, rounds=5, outage=60, sabotage=_ALWAYS)
SHORT = Size(
    1500, rate=400, learners=10, rounds=1, outage=0, sabotage=(*_ALWAYS, sabotage.shorten_sessions)
)


def is_plain(message):
    return isinstance(message, Response) and not message.ctm_statement


def _requests(messages):
    """Each tenant's messages in their order, with its plain responses apart from the rest."""
    by_tenant = sorted(messages, key=lambda message: traffic.TENANTS.index(message.tenant))
    return [[*alike] for _, alike in groupby(by_tenant, lambda m: (m.tenant, is_plain(m)))]


class Rig(AsyncExitStack):
    """With no Kafka it is embedded. `times` holds the seconds that each recovery took."""

    def __init__(self, folder, size, seed, kafka=None, redis=None):
        super().__init__()
        self.folder, self.size, self.kafka, self.redis = folder, size, kafka, redis
        self.chance = random.Random(seed)
        self.messages = traffic.messages(seed, size.learners)
        self.route = self.by_gateway
        self.is_predictable = True
        """Whether the input alone decides the results: one bank, and each learner's order kept."""
        self.sent, self.requests, self.processes, self.refusals = [], [], [], 0
        self.times, self.facts = defaultdict(list), {}
        self._recorded, self._keys = defaultdict(list), {None: _KEY}
        save_bank(BANK, folder / "bank.json")
        self.settings = {"api_key": _KEY, "port": free_port(), "bank": folder / "bank.json"}
        self.settings |= {"frozen": True, "data": folder / "data"}
        if kafka:
            self.settings |= {"kafka_brokers": kafka.brokers, "redis_url": redis.url}
            self.settings |= {"prefix": f"f{secrets.token_hex(5)}", "partitions": 4}

    async def __aenter__(self):
        self.http = await self.enter_async_context(
            httpx.AsyncClient(
                base_url=f"http://127.0.0.1:{self.settings['port']}",
                headers={"Authorization": f"Bearer {_KEY}", "Content-Type": "application/json"},
                timeout=60,
                trust_env=False,
            )
        )
        return self

    async def open(self):
        """Gives the harness its own way into the installation."""
        settings = Settings.model_validate(self.settings)
        _, self.backend, self.control = await self.enter_async_context(open_runtime(settings))
        self.partitions = self.control.installation.partitions

    async def start(self, *arguments, trap=None):
        acts = (*self.size.sabotage, *([trap.lay] if trap else []))
        output = self.folder / f"{len(self.processes)}-{arguments[0]}.log"
        process = await asyncio.to_thread(Process, arguments, self.settings, output, acts)
        process.is_expected_to_end = trap is not None
        self.processes.append(process)
        self.callback(process.kill)
        return process

    async def run(self, *arguments):
        process = await self.start(*arguments)
        require(await process.ended() == 0, process.output)

    def admin(self):
        return admin_client(self.kafka.brokers)

    def topic(self, topic):
        return f"{self.settings['prefix']}.{topic}"

    async def by_gateway(self, batch):
        """Plain responses go over HTTP with their tenant's key, and all else straight to Kafka."""
        if not is_plain(batch[0]):
            await submit(self.backend.log, self.partitions, batch)
            return
        if (tenant := batch[0].tenant) not in self._keys:
            new = {"name": "sender", "scopes": ["send"], "tenant": tenant}
            self._keys[tenant] = (await self._post("/v1/keys", new)).json()["key"]
        unnamed = [replace(response, tenant=None) for response in batch]
        reply = await self._post("/v1/responses", unnamed, tenant)
        require(reply.status_code == 202 and not reply.json()["rejected"], reply.text[:500])

    async def _post(self, path, body, tenant=None):
        headers = {"Authorization": f"Bearer {self._keys[tenant]}"}
        try:
            reply = await self.http.post(path, content=encode(body), headers=headers)
        except httpx.TransportError as error:
            raise UnavailableError(str(error)) from None
        if reply.status_code == 503:
            require("Retry-After" in reply.headers, "A 503 had no Retry-After")
            self.refusals += 1
            raise UnavailableError(reply.text)
        return reply

    async def send(self, messages):
        """As a careful sender does: again and again, until they are acknowledged."""
        for batch in _requests(messages):
            await patiently(self.route, batch)
            if self.route == self.by_gateway and is_plain(batch[0]):
                give_ids(named := [*map(copy, batch)])  # The gateway sorts a request by time.
                batch = [batch[row] for row in time_order(named)]
            self.sent += batch
            self.requests.append(batch)

    @property
    def responses(self):
        return sum(isinstance(message, Response) for message in self.sent)

    @asynccontextmanager
    async def traffic(self):
        """Messages flow at a steady rate throughout the block."""
        over = False

        async def flow():
            while not over:
                tick = asyncio.create_task(asyncio.sleep(_TICK_SECONDS))
                await self.send([*islice(self.messages, int(self.size.rate * _TICK_SECONDS))])
                await tick

        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(flow())
                yield
                over = True
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def flowed(self, seconds=1.0):
        """Waits until about that many seconds' worth of further messages are acknowledged."""
        target = len(self.sent) + seconds * self.size.rate
        await until(lambda: len(self.sent) >= target, "messages to be accepted")

    async def _positions(self):
        spans = await self.backend.log.spans(Topic.RESPONSES)
        positions = await asyncio.to_thread(
            lambda: {p: self.backend.store.position(p) for p in spans}
        )
        return {p: span.end for p, span in spans.items()}, positions

    async def caught_up(self):
        """Waits until all that is in the log now has been scored."""
        ends, _ = await patiently(self._positions)

        async def done():
            self.check_processes()
            _, now = await patiently(self._positions)
            return all(now.get(p) and now[p].offset >= end for p, end in ends.items())

        await until(done, "the scorers to catch up")

    async def recovers(self, name):
        """Times how long it takes from now to accept new messages, and to score them."""
        began = time.monotonic()
        await self.flowed(2 * _TICK_SECONDS)
        await self.caught_up()
        self.times[name].append(time.monotonic() - began)

    async def settled(self):
        """Waits until nothing is left to score, to forward or to publish."""

        async def quiet():
            self.check_processes()
            ends, now = await patiently(self._positions)
            done = all(now[p] and now[p][2:] == (end, None) for p, end in ends.items())
            return done and ends == (await patiently(self._positions))[0]

        await until(quiet, "the scorers to finish")

    def check_processes(self):
        for each in self.processes:
            if each.code is not None and not each.is_expected_to_end:
                require(False, f"The {each.name} ended with {each.code}:\n{each.output[-3000:]}")

    async def record(self):
        """Copies the responses topic so far, for the reference run."""
        spans = await self.backend.log.spans(Topic.RESPONSES)
        starts = {p: own[-1].offset + 1 if (own := self._recorded[p]) else 0 for p in spans}
        found = await audit.records_of(self.backend.log, Topic.RESPONSES, starts)
        for partition, records in found.items():
            self._recorded[partition] += records

    async def top_up(self):
        while (missing := self.size.responses - self.responses) > 0:
            await self.send([*islice(self.messages, min(missing, 5000))])

    async def audit(self):
        await self.settled()
        log, transaction_of = self.backend.log, await audit.stored(self.backend, self.control)
        learners = audit.check_account(transaction_of, self.sent)
        references = (
            [await audit.as_sent(self.control, self.requests)] if self.is_predictable else []
        )
        if self.kafka:
            await patiently(self.record)
            references.append(await audit.as_logged(self.control, self._recorded))
        events = await patiently(audit.flat, log, Topic.EVENTS)
        for reference in references:
            audit.check_learners(transaction_of, reference, learners)
            is_logged = bool(self.kafka) and reference is references[-1]
            distinct = audit.check_events(events, reference, knows_arrivals=is_logged)
        require(distinct, "No event came, so none was checked")
        self.facts |= {"learners": len(learners), "events": distinct}
        if self.kafka:
            ledger, due = await patiently(audit.flat, log, Topic.SCORES), reference.published
            ledger = [record for record in ledger if record.key != NO_RECORD]
            audit.check_arrivals(transaction_of, reference, learners)
            audit.check_copies(ledger, due[Topic.SCORES])
            extra = audit.live(ledger) - audit.live(due[Topic.SCORES])
            require(not extra, f"The ledger keeps {len(extra)} entries of erased learners")
            self.facts["repeated entries"] = len(ledger) - len({(r.key, r.value) for r in ledger})
        for each in self.processes:
            _, found, rest = each.output.partition("Traceback")
            require(not found, f"The {each.name} printed a traceback{rest[:2000]}")


async def patiently(work, *arguments):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return await work(*arguments)
        except UnavailableError as error:
            require(time.monotonic() < deadline, f"It never came back: {error}")
            await asyncio.sleep(0.2)
