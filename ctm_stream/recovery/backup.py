"""Takes all that lasts out of an installation, while it runs, and puts it into an empty one."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterable, AsyncIterator, Callable, Sequence
from itertools import count, product

import msgspec

from ctm_stream.control.backpressure import FULL
from ctm_stream.control.topic import REWRITTEN, Activation, Control
from ctm_stream.errors import InputError, StateError, UnavailableError
from ctm_stream.formats import backup_file as parts
from ctm_stream.formats.backup_file import BACKUP_FORMAT, Part
from ctm_stream.ingest.submit import submit
from ctm_stream.messages.decoding import decode_incoming
from ctm_stream.messages.incoming import Instruction, Marker, Response, encode
from ctm_stream.messages.ledger import Correction, Entry, Erasure, decode_entries, entry_key
from ctm_stream.messages.tenants import suffix
from ctm_stream.partitioning import partitions_of
from ctm_stream.ports import Backend, Log, LogRecord, Parcel, Topic, scan
from ctm_stream.recovery import audit
from ctm_stream.recovery.refill import Refill
from ctm_stream.recovery.sorted_ledger import sorted_ledger
from ctm_stream.worker.forwarding import message_in
from ctm_stream.worker.intake import name_untimed
from ctm_stream.worker.scorer import GROUP

_RESTORE = "restore"
_LOCAL = (FULL, "installation", "calibration", "erasing", REWRITTEN, _RESTORE)
"""Kinds of control entry that speak of one log's partitions and offsets."""
_FIRST_OFFSET = -(2**52)
"""Restored entries count up from here, so they precede every response of their new backend."""
_ERASURES_AHEAD = 2**51
"""A backup holds no entry that an erasure covers, so restored erasures precede all the rest."""


async def export(
    backend: Backend, control: Control, progress: Callable[[float], None]
) -> AsyncIterator[Part]:
    """Every message accepted before the call is in it: as a ledger entry, or as unscored."""
    log, installation = backend.log, control.installation
    check_restored(control)
    reached = await _published(backend, installation.id)
    await control.refresh()
    ends = {p: span.end for p, span in (await log.spans(Topic.RESPONSES)).items()}
    source = f"{installation.id} at {sum(reached.values())} of {sum(ends.values())}"
    yield parts.Opening(BACKUP_FORMAT, source, control.clock())
    for kind, name, value in control.everything():
        if kind not in _LOCAL:
            yield parts.Setting(kind, name, value)
    for number, activation in sorted(control.activations.items()):
        (body,) = await control.encoded(range(number, number + 1))
        yield parts.Activated(encode(activation), body)

    statement_voids: dict[tuple[str | None, str], Entry] = {}
    for partition in range(installation.partitions):
        with sorted_ledger(log, partition) as ledger:
            await ledger.read()
            responses = (await log.spans(Topic.RESPONSES))[partition]
            below = max(reached[partition], responses.start)
            if max(below, ledger.end()) > responses.end:  # The responses topic was made anew.
                below = ledger.end()
                reached[partition] = 0
            else:
                reached[partition] = below
            yield parts.Entries([*map(encode, ledger.erasures.values())])
            for batch in ledger.batches(below):
                own = []
                for entry in batch:
                    if isinstance(entry, Correction) and entry.learner is None:
                        statement_voids[entry.tenant, entry.id] = entry
                    else:
                        own.append(encode(entry))
                yield parts.Entries(own)
        progress((partition + 1) / installation.partitions)
    # These come last, lest one reach a statement that another partition had already scored.
    yield parts.Entries([*map(encode, statement_voids.values())])
    async for partition, records in scan(log, Topic.RESPONSES, reached):
        yield parts.Unscored(_unscored(records, partition, installation.id))
    async for trail in audit.everything(log):
        yield parts.Audited(trail)
    yield parts.Closing()


async def _published(backend: Backend, installation: str) -> dict[int, int]:
    """For each partition, an offset before which all that was scored is in the ledger."""
    offsets = await backend.log.acknowledged(Topic.RESPONSES, GROUP)
    for partition, offset in offsets.items():
        try:
            position = await asyncio.to_thread(backend.store.position, partition)
        except UnavailableError:
            break
        if position and position.installation == installation and not position.outbox:
            offsets[partition] = max(offset, position.offset)
    return offsets


def _unscored(records: Sequence[LogRecord], partition: int, installation: str) -> list[bytes]:
    values = []
    for record in records:
        message = message_in(record.value, installation)
        if isinstance(message, Response):
            name_untimed([message], [record], partition)
        if not isinstance(message, Marker):
            values.append(
                record.value or b"" if isinstance(message, InputError) else encode(message)
            )
    return values


def check_restored(control: Control) -> None:
    if control.entry(_RESTORE, "source", str):
        raise StateError(
            "A restore or a move into this installation has not finished. Wait for it, or if it "
            "was interrupted, run the same command again."
        )


async def restore(backend: Backend, control: Control, backup: AsyncIterable[Part]) -> Counter[str]:
    """Returns how many entries and messages of each kind there were.

    The same backup gives the same records, so after an interruption it can be run again.
    """
    log, partitions = backend.log, control.installation.partitions
    ledger, unscored, marked = _NewLedger(backend, control), 0, False
    async for part in backup:
        if isinstance(part, parts.Unscored | parts.Closing) and not marked:
            await control.mark([*range(partitions)])
            marked = True
        match part:
            case parts.Opening():
                await _begin(backend, control, part.source, ledger.refills)
            case parts.Setting():
                await control.put(part.kind, part.name, msgspec.Raw(part.value))
            case parts.Activated():
                activation = msgspec.json.decode(part.activation, type=Activation)
                if activation.number not in control.activations:
                    await control.adopt(activation, part.snapshot)
            case parts.Entries():
                await ledger.add(decode_entries(part.values))
            case parts.Unscored():
                await _send(log, partitions, part.values)
                unscored += len(part.values)
            case parts.Audited(records=records):
                await log.append([Parcel(Topic.AUDIT, 0, [*records], [*records.values()])])
    applied = await ledger.finish()
    await control.put(_RESTORE, "source", None)
    return applied + Counter(unscored=unscored)


async def _begin(backend: Backend, control: Control, source: str, refills: list[Refill]) -> None:
    begun = control.entry(_RESTORE, "source", str)
    spans = [*(await backend.log.spans(Topic.RESPONSES)).values()]
    if begun != source and (begun or control.activations or any(span.end for span in spans)):
        raise InputError(
            "This installation has already been used, and restoring needs a new one. Give a new "
            "CTM_PREFIX, or a new folder as --data, and start no service on it beforehand."
        )
    for refill in refills:
        await refill.empty()
    await control.put(_RESTORE, "source", source)


class _NewLedger:
    """Numbers a backup's entries, appends each to its new partition, and applies it there."""

    def __init__(self, backend: Backend, control: Control) -> None:
        partitions = control.installation.partitions
        self.refills = [Refill(backend.store, control, p, partitions) for p in range(partitions)]
        self._log, self._control = backend.log, control
        self._offsets = count(_FIRST_OFFSET)
        self._erased: dict[str, tuple[float, float]] = {}

    async def add(self, entries: list[Entry]) -> None:
        erasures, others = [], []
        for entry in entries:
            entry.offset = next(self._offsets)
            if not isinstance(entry, Erasure):
                if entry.learner is None:
                    entry.snapshot = self._control.latest.number  # These were moved to the end.
                others.append(entry)
            # An installation that was restored has a copy in each partition, perhaps outdated.
            elif (when := (entry.until, entry.received)) > self._erased.get(entry.digest, ()):
                self._erased[entry.digest] = when
                entry.offset -= _ERASURES_AHEAD
                erasures.append(entry)
        for refill in self.refills:
            refill.keep_out(erasures)
        shares: list[list[Entry]] = [[] for _ in self.refills]
        parcels = [Parcel(Topic.SCORES, partition) for partition in range(len(shares))]
        for entry, parcel in product(erasures, parcels):
            parcel.add(entry_key(entry.offset, b""), encode(entry))
        learners = [(entry.learner or "").encode() for entry in others]
        targets = partitions_of(learners, len(shares))
        for other, learner, target in zip(others, learners, targets, strict=True):
            name = learner + suffix(other.tenant) if learner and other.tenant else learner
            key, value = entry_key(other.offset, name), encode(other)
            for partition in (target,) if learner else range(len(shares)):
                parcels[partition].add(key, value)
                shares[partition].append(other)

        async def apply() -> None:
            for refill, share in zip(self.refills, shares, strict=True):
                await refill.apply(share)

        await asyncio.gather(self._log.append(parcels), apply())

    async def finish(self) -> Counter[str]:
        applied = Counter(erasures=len(self._erased))
        for refill in self.refills:
            await refill.finish(0)
            applied += refill.applied
        return applied


async def _send(log: Log, partitions: int, values: list[bytes]) -> None:
    good: list[Response | Instruction] = []
    bad = Parcel(Topic.RESPONSES, 0)
    for value in values:
        message = decode_incoming(value)
        if isinstance(message, InputError | Marker):
            bad.add(b"", value)
        else:
            good.append(message)
    await submit(log, partitions, good)
    await log.append([bad])
