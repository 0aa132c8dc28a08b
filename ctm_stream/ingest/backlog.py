"""How much of the responses topic the scorers have yet to commit."""

import asyncio
from collections.abc import Mapping
from typing import NamedTuple

from ctm_stream.ports import Position, Span, Store

POLL_SECONDS = 0.01
"""Between the looks of one who waits for the scorers."""


class Backlog(NamedTuple):
    spans: list[Span]
    positions: list[Position | None]
    """The scorers', in the same partitions."""

    @property
    def offsets(self) -> list[int]:
        return [position.offset if position else 0 for position in self.positions]

    @property
    def unscored(self) -> int:
        """What has expired is not counted, since it never will be scored."""
        pairs = zip(self.spans, self.offsets, strict=True)
        return sum(max(span.end - max(span.start, offset), 0) for span, offset in pairs)


async def read_backlog(store: Store, spans: Mapping[int, Span]) -> Backlog:
    """Of these spans. They are read first, so that what arrives meanwhile is not taken for lag."""
    return Backlog([*spans.values()], await asyncio.to_thread(store.positions, spans))
