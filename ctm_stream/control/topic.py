"""The installation's own lasting records, on the compacted topics `control` and `snapshots`.

Several processes may write at once. Claims carry a random part in their key, so that compaction
keeps them all, and the first in the log wins.
"""

import asyncio
import hashlib
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import aclosing
from typing import TypeVar
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from ctm_stream.errors import StateError
from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.formats.stored_snapshot import decode_snapshot, encode_snapshot
from ctm_stream.messages.incoming import Marker, encode
from ctm_stream.ports import BY_LEARNER, Log, Parcel, Topic, scan
from ctm_stream.scoring.compiled import Scoring

CONTROL_FORMAT = 1
_PART_BYTES = 512 * 1024
_COMPILED = 3
_LEAST_PATCH = 4096
"""A patch counts as this many bytes at least, which bounds how many a start has to apply."""
REWRITTEN = "rewritten"
"""By a snapshot's digest, the `Parts` that stand in for its own since a tenant was erased."""
T = TypeVar("T")


class Installation(Struct, frozen=True):
    format: int
    id: str
    partitions: int
    """Learners live in this many partitions for good, even if the topics are given more."""


class Activation(Struct, frozen=True, kw_only=True):
    """The record that makes a snapshot live. It is written after all of its parts."""

    number: int
    digest: str
    start: int
    """An offset in `snapshots` at or before its first part."""
    parts: int
    bank_version: int
    items: int
    time: float
    reason: str
    pinned: bool = False
    source: str | None = None
    """The digest of the bank file that it came from."""
    basis: int | None = None
    """The last snapshot that made every learner stale. None stands for this one."""
    erases: bool = False
    """Whether it takes a tenant out. Other tenants can read `reason`, so that does not say so."""
    is_patch: bool = False
    """Whether it is stored as its differences from the snapshot before."""
    room: int = 0
    """The bytes of patches that may follow. Together they are no larger than their whole one."""

    @property
    def marker(self) -> bytes:
        return encode(Marker(self.number, self.digest))


class Parts(Struct, frozen=True):
    """Where an encoded snapshot is, in the topic `snapshots`."""

    name: str
    start: int
    count: int

    @property
    def keys(self) -> list[bytes]:
        return [f"{self.name}:{part}".encode() for part in range(self.count)]


def digest_of(number: int, body: bytes) -> str:
    """With the number in it, two snapshots never share their parts, even if they are alike."""
    return hashlib.sha256(b"%d %b" % (number, body)).hexdigest()[:32]


class Control:
    """One process's view of the control topic. `refresh` brings it up to date."""

    def __init__(self, log: Log, clock: Callable[[], float] = time.time) -> None:
        self.whole, self.tenant = self, ""
        """These differ in a tenant's view: see tenancy/control.py."""
        self.log = log
        self.clock = clock
        self.activations: dict[int, Activation] = {}
        self._position = 0
        self._entries: dict[str, dict[str, bytes]] = {}
        self._compiled: OrderedDict[int, Scoring] = OrderedDict()
        self._refreshing, self._compiling = asyncio.Lock(), asyncio.Lock()

    async def refresh(self) -> None:
        async with self._refreshing:
            end = (await self.log.spans(Topic.CONTROL))[0].end
            if end <= self._position:
                return
            async for _partition, records in scan(self.log, Topic.CONTROL, {0: self._position}):
                for record in records:
                    kind, _, name = (record.key or b"").decode().partition(":")
                    self._apply(kind, name, record.value)
                self._position = records[-1].offset + 1
            self._position = max(self._position, end)  # Compaction may have removed the last ones.

    def _apply(self, kind: str, name: str, value: bytes | None) -> None:
        if value is None:
            self._entries.get(kind, {}).pop(name, None)
        elif kind == "activation":
            activation = msgspec.json.decode(value, type=Activation)
            self.activations.setdefault(activation.number, activation)
        else:
            self._entries.setdefault(kind, {})[name] = value
        if kind == REWRITTEN:
            self._compiled.clear()

    async def scrub(self) -> None:
        """Leaves no byte of what was deleted, here or in any other topic, where the log can."""
        await self.log.scrub(self._position)

    def entries(self, kind: str, shape: type[T]) -> dict[str, T]:
        """By name, oldest first."""
        stored = self._entries.get(kind, {})
        return {name: msgspec.json.decode(value, type=shape) for name, value in stored.items()}

    def entry(self, kind: str, name: str, shape: type[T]) -> T | None:
        value = self._entries.get(kind, {}).get(name)
        return None if value is None else msgspec.json.decode(value, type=shape)

    def entries_of_all(self, kind: str, shape: type[T]) -> dict[tuple[str, str], T]:
        """Every tenant's entries of a kind, by tenant and name."""
        return {
            (unquote(own.partition("/")[2]), name): value
            for own in [*self._entries]
            if own.partition("/")[0] == kind
            for name, value in self.entries(own, shape).items()
        }

    def everything(self) -> list[tuple[str, str, bytes]]:
        """The kind, name and stored value of each entry."""
        return [(kind, *entry) for kind, own in self._entries.items() for entry in own.items()]

    async def put(self, kind: str, name: str, value: object | None) -> None:
        """None deletes the entry."""
        await self.put_many(kind, {name: value})

    async def put_many(self, kind: str, values: Mapping[str, object | None]) -> None:
        keys = [f"{kind}:{name}".encode() for name in values]
        bodies = [None if value is None else encode(value) for value in values.values()]
        await self.log.append([Parcel(Topic.CONTROL, 0, keys, bodies)])
        await self.refresh()

    async def install(self) -> Installation:
        """The installation's record, which the first start writes."""
        await self.refresh()
        if not self._entries.get("installation"):
            partitions = min([len(await self.log.spans(topic)) for topic in BY_LEARNER])
            ours = Installation(CONTROL_FORMAT, secrets.token_hex(8), partitions)
            await self.put("installation", ours.id, ours)
        self.installation = next(iter(self.entries("installation", Installation).values()))
        if self.installation.format > CONTROL_FORMAT:
            raise StateError(f"The topics have format {self.installation.format}: upgrade first")
        return self.installation

    @property
    def latest(self) -> Activation:
        return self.activations[len(self.activations)]

    async def activate(
        self,
        number: int,
        snapshot: Snapshot,
        reason: str,
        *,
        pinned: bool = False,
        source: str | None = None,
        basis: int | None = None,
        erases: bool = False,
    ) -> Activation | None:
        """Claims an activation number for a snapshot. None if another process got it first."""
        earlier = await self.scoring(number - 1) if number > 1 else None
        base, room = None, self.activations[number - 1].room if earlier else 0
        if earlier and room >= _LEAST_PATCH:
            body = await asyncio.to_thread(encode_snapshot, snapshot, earlier.snapshot)
            room -= max(len(body), _LEAST_PATCH)
            base = earlier.snapshot if room >= 0 else None
        if base is None:
            room = len(body := await asyncio.to_thread(encode_snapshot, snapshot))
        ours = Activation(
            number=number,
            digest=digest_of(number, body),
            start=0,
            parts=0,
            bank_version=snapshot.bank.version,
            items=len(snapshot.bank.items),
            time=self.clock(),
            reason=reason,
            pinned=pinned,
            source=source,
            basis=basis,
            erases=erases,
            is_patch=base is not None,
            room=room,
        )
        # Activated, a snapshot that cannot be compiled would stop every scorer for good.
        made = await asyncio.to_thread(self._compile, [body], ours, base, earlier)
        if won := await self.adopt(ours, body):
            self._keep(made)
        return won

    async def adopt(self, activation: Activation, body: bytes) -> Activation | None:
        """Stores an encoded snapshot, then claims its activation, with its new place filled in."""
        parts = await self.store(activation.digest, body)
        ours = msgspec.structs.replace(activation, start=parts.start, parts=parts.count)
        await self.put("activation", f"{ours.number}:{secrets.token_hex(8)}", ours)
        return ours if self.activations[ours.number] == ours else None

    async def store(self, name: str, body: bytes) -> Parts:
        pieces = [body[at : at + _PART_BYTES] for at in range(0, len(body), _PART_BYTES)]
        parts = Parts(name, (await self.log.spans(Topic.SNAPSHOTS))[0].end, len(pieces))
        await self.log.append([Parcel(Topic.SNAPSHOTS, 0, parts.keys, [*pieces])])
        return parts

    async def mark(self, partitions: list[int]) -> None:
        """Tells these partitions to use the latest snapshot from here on."""
        marker = self.latest.marker
        await self.log.append([Parcel(Topic.RESPONSES, p, [b""], [marker]) for p in partitions])

    async def is_genuine(self, marker: Marker) -> bool:
        if marker.snapshot not in self.activations:
            await self.refresh()
        activation = self.activations.get(marker.snapshot)
        return activation is not None and activation.digest == marker.digest

    def compiled(self, number: int) -> Scoring | None:
        return self._compiled.get(number)

    async def scoring(self, number: int) -> Scoring:
        """An activated snapshot, ready to score with. The last few are kept."""
        if ready := self.compiled(number):
            return ready
        async with self._compiling:
            if number not in self._compiled:
                self._keep(await self._load(number))
            return self._compiled[number]

    async def _load(self, number: int) -> Scoring:
        """From the last whole snapshot up to this one, or from a later one that is compiled."""
        if number not in self.activations:
            await self.refresh()
        first, known = number, dict(self._compiled)
        while (each := self.activations.get(first)) and each.is_patch and first - 1 not in known:
            first -= 1
        bodies, earlier = await self.encoded(range(first, number + 1)), known.get(first - 1)
        base = earlier.snapshot if earlier and self.activations[first].is_patch else None
        activation = self.activations[number]
        return await asyncio.to_thread(self._compile, bodies, activation, base, earlier)

    async def live(self) -> Scoring:
        """The latest snapshot, even if another process has only just activated it."""
        await self.refresh()
        return await self.scoring(self.latest.number)

    def _compile(
        self,
        bodies: list[bytes],
        activation: Activation,
        base: Snapshot | None,
        earlier: Scoring | None,
    ) -> Scoring:
        snapshot = decode_snapshot(bodies[0], base)
        for patch in bodies[1:]:
            snapshot = decode_snapshot(patch, snapshot)
        basis = self.activations[activation.basis] if activation.basis else activation
        return Scoring(snapshot, activation.number, basis.number, basis.time, earlier)

    def _keep(self, scoring: Scoring) -> None:
        self._compiled[scoring.number] = scoring
        if len(self._compiled) > _COMPILED:
            self._compiled.popitem(last=False)

    async def encoded(self, numbers: range) -> list[bytes]:
        """Activated snapshots as they are stored."""
        for _ in range(2):  # Another process may have only just activated one, or rewritten it.
            if numbers[-1] in self.activations:
                stored = [self.parts_of(self.activations[number]) for number in numbers]
                if bodies := await self.read(stored):
                    return bodies
            await self.refresh()
        raise StateError(f"Snapshot {numbers[-1]} is missing from the control topics")

    def parts_of(self, activation: Activation) -> Parts:
        own = Parts(activation.digest, activation.start, activation.parts)
        return self.entry(REWRITTEN, activation.digest, Parts) or own

    async def read(self, stored: list[Parts]) -> list[bytes] | None:
        """None unless all the parts are there."""
        wanted, found = {key for parts in stored for key in parts.keys}, dict[bytes | None, bytes]()
        start = min(parts.start for parts in stored)
        async with aclosing(scan(self.log, Topic.SNAPSHOTS, {0: start})) as batches:
            async for _, records in batches:
                found |= {r.key: r.value for r in records if r.key in wanted and r.value}
                if len(found) == len(wanted):
                    return [b"".join(found[key] for key in parts.keys) for parts in stored]
        return None
