"""Keeps one tenant's backfill from holding up another's lesson.

A partition is scored in order, so an answer waits for all that entered the log before it. A tenant
that sends in bulk is therefore let in a slice at a time, as fast as the scorers take them.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from ctm_stream.errors import UnavailableError
from ctm_stream.ingest.backlog import POLL_SECONDS, read_backlog
from ctm_stream.ports import Backend, Parcel, Topic

SLICE = 1000
"""A tenant may send this many messages in a second without waiting."""
_STALLED_SECONDS = 3.0
_LONGEST_SECONDS = 15.0
"""After so long a request's messages go in anyway, so that its sender does not give up."""


class Pace:
    """One tenant's way into the log. It never waits while `is_shared` says False."""

    def __init__(self, whole: Backend, is_shared: Callable[[], bool]) -> None:
        self._log, self._store = whole
        self._is_shared = is_shared
        self._turn = asyncio.Lock()
        self._second, self._sent = 0.0, 0

    async def append(self, parcels: Sequence[Parcel]) -> None:
        count = sum(len(parcel.keys) for parcel in parcels if parcel.topic == Topic.RESPONSES)
        if (now := time.monotonic()) > self._second + 1:
            self._second, self._sent = now, 0
        self._sent += count
        # A tenant's own lesson goes on too: a few answers never queue behind its backfill.
        if self._sent <= SLICE or count < SLICE // 50 or not self._is_shared():
            await self._log.append(parcels)
            return
        slices = -(-count // SLICE)
        async with self._turn:
            deadline = time.monotonic() + _LONGEST_SECONDS
            for done in range(slices):
                stop = done + 1 if await self._room(deadline) else slices
                await self._log.append([_part(each, done, stop, slices) for each in parcels])
                self._second, self._sent = time.monotonic(), SLICE
                if stop == slices:
                    return

    async def _room(self, deadline: float) -> bool:
        """Waits until less than a slice is unscored. False if that is not worth waiting for."""
        scored, moved_at = None, time.monotonic()
        with suppress(UnavailableError):
            while (now := time.monotonic()) < min(deadline, moved_at + _STALLED_SECONDS):
                backlog = await read_backlog(self._store, await self._log.spans(Topic.RESPONSES))
                if backlog.unscored <= SLICE:
                    return True
                if backlog.offsets != scored:
                    scored, moved_at = backlog.offsets, now
                await asyncio.sleep(POLL_SECONDS)
        return False


def _part(parcel: Parcel, start: int, stop: int, parts: int) -> Parcel:
    rows = slice(len(parcel.keys) * start // parts, len(parcel.keys) * stop // parts)
    return Parcel(parcel.topic, parcel.partition, parcel.keys[rows], parcel.values[rows])
