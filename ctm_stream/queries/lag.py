"""How far the scorers have come, read from the log and the store, so any process can tell."""

from typing import NamedTuple

import msgspec

from ctm_stream.control.topic import Control
from ctm_stream.ingest.backlog import read_backlog
from ctm_stream.ports import Backend, Topic
from ctm_stream.worker.outbox import uncompressed


class Progress(msgspec.Struct, frozen=True):
    """The whole installation's counts at one time."""

    time: float
    handled: int
    """Messages on the responses topic that the scorers have committed."""
    lag: int
    """Those that they have not."""
    expired: int
    """Those that the log dropped unscored. A scorer that passes them writes a dead letter."""
    outbox: int
    """Scores, events and dead letters that are committed and not yet published."""


class _Parcel(NamedTuple):
    """A `Parcel` whose messages are counted and not decoded."""

    topic: str
    partition: int
    keys: list[msgspec.Raw]
    values: msgspec.Raw


_decode_outbox = msgspec.msgpack.Decoder(list[_Parcel]).decode


async def progress(backend: Backend, now: float) -> Progress:
    log, store = backend
    spans = await log.spans(Topic.RESPONSES)
    _, positions = backlog = await read_backlog(store, spans)
    outboxes = [uncompressed(each.outbox) for each in positions if each and each.outbox]
    return Progress(
        time=now,
        handled=sum(backlog.offsets),
        lag=backlog.unscored,
        expired=sum(
            max(span.start - position.offset, 0)
            for span, position in zip(spans.values(), positions, strict=True)
            if position
        ),
        outbox=sum(len(parcel.keys) for box in outboxes for parcel in _decode_outbox(box)),
    )


def live_since(control: Control) -> float:
    """When the live bank went live. New rules or a new catalogue do not make it younger."""
    first = latest = control.latest
    while (earlier := control.activations.get(first.number - 1)) is not None:
        if earlier.bank_version != latest.bank_version:
            break
        first = earlier
    return first.time
