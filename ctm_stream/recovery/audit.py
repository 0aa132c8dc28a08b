"""The audit trail: who changed, exported or erased what, and why.

It has a topic of its own, which is read only to list it, to back it up or to erase. So no process
holds it in memory or reads it to start. An entry is written again only to take an id out of it.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from functools import lru_cache
from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ctm_stream.control.topic import Control
from ctm_stream.errors import CtmError, StateError
from ctm_stream.messages.incoming import encode
from ctm_stream.messages.ledger import learner_digest
from ctm_stream.messages.limits import MAX_BATCH, MAX_REASON
from ctm_stream.messages.tenants import full_name, quoted
from ctm_stream.ports import Log, LogRecord, Parcel, Topic, scan
from ctm_stream.queries.cohorts import erased_among
from ctm_stream.queries.reading import Reading
from ctm_stream.recovery import mentions

AUDIT_FORMAT = 1
MAX_LISTED = 100
"""An entry shows this many learners, and as many values of a detail."""
_MARK_LENGTH = 16
_NOBODYS = ("id", "tenant")
"""Details that name something else than a learner, even where they look like one's id."""

Action: TypeAlias = Literal[
    "regrade",
    "answer-key",
    "undo-import",
    "export",
    "erase",
    "retention",
    "keys",
    "webhooks",
    "banks",
    "rules",
    "catalogue",
    "curriculum",
    "rosters",
    "dead-letters",
    "lti",
    "other",
]
Detail: TypeAlias = str | int | float | bool | list[str]


class Entry(Struct, frozen=True, kw_only=True):
    id: str
    """Ids sort by time."""
    time: float
    action: Action
    route: str
    """The request's method and path. For what no request caused, the command or job."""
    by: str
    """The name of the key."""
    key: str | None = None
    """Its id, unless it is the service's own `CTM_API_KEY`."""
    reason: str | None = None
    learners: list[str] = []
    """Whom it concerned. Those who have been erased are left out."""
    details: dict[str, Detail] = {}
    failed: bool = False
    """The request met a fault of the service, and may have been carried out in part."""


class _Stored(Struct, frozen=True):
    format: int
    tenant: str
    entry: Entry
    marks: list[str]
    """The start of each learner's digest, by which an entry can be found after their erasure."""

    @property
    def key(self) -> bytes:
        return self.entry.id.encode() + _ending(self.tenant)


class Filter(Struct, frozen=True):
    action: Action | None = None
    by: str | None = None
    """A key's name or id."""
    learner: str | None = None
    since: float | None = None
    until: float | None = None

    def passes(self, stored: _Stored) -> bool:
        entry = stored.entry
        return (
            self.action in (None, entry.action)
            and (self.by is None or self.by in (entry.by, entry.key))
            and (self.learner is None or _mark(self.learner) in stored.marks)
            and (self.since is None or entry.time >= self.since)
            and (self.until is None or entry.time < self.until)
        )


def new_entry(now: float, action: Action, route: str, by: str) -> Entry:
    entry_id = f"{int(now * 1e6):014x}{secrets.token_hex(5)}"
    return Entry(id=entry_id, time=now, action=action, route=route, by=by)


def _ending(tenant: str) -> bytes:
    return f"/{quoted(tenant)}".encode()


def _mark(learner: str) -> str:
    return learner_digest(learner.encode())[:_MARK_LENGTH]


def _decode(value: bytes) -> _Stored:
    stored = msgspec.json.decode(value, type=_Stored)
    if stored.format > AUDIT_FORMAT:
        raise StateError(f"The audit trail has format {stored.format}: upgrade ctm-stream")
    return stored


def _with_texts(entry: Entry, change: Callable[[str], str]) -> Entry:
    """The entry with each text that a user chose passed through `change`."""

    def changed(detail: Detail) -> Detail:
        if isinstance(detail, list):
            return [*map(change, detail[:MAX_LISTED])]
        return change(detail) if isinstance(detail, str) else detail

    return replace(
        entry,
        by=change(entry.by),
        reason=entry.reason and change(entry.reason),
        details={n: d if n in _NOBODYS else changed(d) for n, d in entry.details.items()},
    )


def _texts(entry: Entry) -> Iterator[str]:
    yield from filter(None, (entry.by, entry.reason))
    for detail in entry.details.values():
        if isinstance(detail, list):
            yield from detail
        elif isinstance(detail, str):
            yield detail


def _shortened(text: str) -> str:
    """Cut between words, so that no part of an id is left that an erasure would not know."""
    return text if len(text) <= MAX_REASON else text[:MAX_REASON].rpartition(" ")[0] + "…"


def without(entry: Entry, ids: Collection[str]) -> Entry:
    """The entry with these learners taken out of its list and its texts."""
    if not ids:
        return entry
    entry = _with_texts(entry, lambda text: mentions.without(text, ids))
    return replace(entry, learners=[each for each in entry.learners if each not in ids])


async def record(
    control: Control, reading: Reading | None, entry: Entry, erasing: Collection[str] = ()
) -> None:
    """Adds an entry to the trail of `control`'s tenant, leaving out whoever has been erased.

    `erasing` has ids and names that are about to be. With no `reading`, the entry must name nobody.
    """
    marks = [*map(_mark, entry.learners[:MAX_BATCH])]
    entry = _with_texts(replace(entry, learners=entry.learners[:MAX_LISTED]), _shortened)
    entry = await asyncio.to_thread(without, entry, erasing)
    stored = _Stored(AUDIT_FORMAT, control.tenant, entry, marks)
    if reading:
        stored = replace(stored, entry=await _checked(control, reading, entry))
    await control.whole.log.append([Parcel(Topic.AUDIT, 0, [stored.key], [encode(stored)])])
    # An erasure that began since the check may have swept the trail before this entry was in it.
    if reading and (again := await _checked(control, reading, stored.entry)) != stored.entry:
        await _rewrite(control.whole.log, [replace(stored, entry=again)])


async def record_keyless(
    control: Control, action: Action, route: str, by: str, details: dict[str, Detail]
) -> None:
    """For a change that was made with no key, and that concerns no learner."""
    entry = new_entry(control.clock(), action, route, by)
    await record(control, None, replace(entry, details=details))


async def record_command(
    control: Control, action: Action, option: str, details: dict[str, Detail]
) -> None:
    await record_keyless(control, action, option, "the command line", details)


async def _checked(control: Control, reading: Reading, entry: Entry) -> Entry:
    """The entry without erased learners. While the store cannot say who they are, without any."""
    named = await asyncio.to_thread(
        lambda: {*entry.learners}.union(*map(mentions.candidates, _texts(entry)))
    )
    try:
        return await asyncio.to_thread(without, entry, await erased_among(reading, named))
    except CtmError:
        return replace(entry, learners=[], details={}, reason=entry.reason and mentions.ERASED)


async def _rewrite(log: Log, entries: Sequence[_Stored]) -> None:
    parcel = Parcel(Topic.AUDIT, 0)
    for stored in entries:
        parcel.add(stored.key, None)  # The embedded log deletes only at a tombstone.
        parcel.add(stored.key, encode(stored))
    if entries:
        await log.append([parcel])


async def forget(log: Log, digests: Collection[str]) -> None:
    """Takes the learners with these digests out of every entry."""

    def is_theirs(tenant: str, learner: str) -> bool:
        return learner_digest(full_name(learner, tenant)) in digests

    @lru_cache(maxsize=10_000)
    def named_in(tenant: str, text: str) -> list[str]:
        return [each for each in mentions.candidates(text) if is_theirs(tenant, each)]

    tenants = {digest.partition("/")[2] for digest in digests}
    changed: dict[bytes | None, _Stored] = {}

    def look_at(records: Sequence[LogRecord]) -> None:
        for each in records:
            changed.pop(each.key, None)
            if each.value and (stored := _decode(each.value)).tenant in tenants:
                entry, tenant = stored.entry, stored.tenant
                ids = {learner for learner in entry.learners if is_theirs(tenant, learner)}
                ids.update(*(named_in(tenant, text) for text in _texts(entry)))
                if (new := without(entry, ids)) != entry:
                    changed[each.key] = replace(stored, entry=new)

    reached = 0
    for _ in range(2):  # The second pass sees what another gateway has rewritten meanwhile.
        async for _, records in scan(log, Topic.AUDIT, {0: reached}):
            await asyncio.to_thread(look_at, records)
            reached = records[-1].offset + 1
    await _rewrite(log, [*changed.values()])


async def listed(
    control: Control, wanted: Filter, before: str | None = None, limit: int | None = None
) -> list[Entry]:
    """The tenant's entries whose ids come before `before`, newest first."""
    ending, found = _ending(control.tenant), dict[bytes, Entry]()

    def look_at(records: Sequence[LogRecord]) -> None:
        for each in records:
            if (
                each.key
                and each.key.endswith(ending)
                and not (before and each.key >= before.encode())
            ):
                found.pop(each.key, None)
                if each.value and wanted.passes(stored := _decode(each.value)):
                    found[each.key] = stored.entry
        for key in sorted(found)[:-limit] if limit else ():
            del found[key]

    async for _, records in scan(control.whole.log, Topic.AUDIT):
        await asyncio.to_thread(look_at, records)
    return [found[key] for key in sorted(found, reverse=True)]


async def delete_trail(control: Control) -> None:
    """Deletes all the entries of `control`'s tenant."""
    ids = [entry.id.encode() + _ending(control.tenant) for entry in await listed(control, Filter())]
    if ids:
        await control.whole.log.append([Parcel(Topic.AUDIT, 0, ids, [None] * len(ids))])


async def everything(log: Log) -> AsyncIterator[dict[bytes, bytes]]:
    """Every tenant's entries as they are stored, in batches. Superseded versions are left out."""
    latest: dict[bytes | None, int] = {}
    async for _, records in scan(log, Topic.AUDIT):
        latest.update((each.key, each.offset) for each in records)
    async for _, records in scan(log, Topic.AUDIT):
        yield {
            r.key: r.value
            for r in records
            if r.key and r.value and r.offset >= latest.get(r.key, 0)
        }
