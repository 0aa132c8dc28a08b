"""Replies on their way from the scorer's threads to the requests that wait for them."""

import asyncio
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial

from ctm_stream.backends.checks import REPLY_SECONDS


class Replies:
    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, tuple[float, list[bytes]]] = OrderedDict()
        self._waiting: dict[Hashable, Callable[[], object]] = {}
        self._lock = threading.Lock()

    def put(self, request: Hashable, reply: bytes) -> None:
        now, kept = time.monotonic(), self._kept
        with self._lock:
            while kept and next(iter(kept.values()))[0] <= now:
                kept.popitem(last=False)
            kept.setdefault(request, (now + REPLY_SECONDS, []))[1].append(reply)
            if wake := self._waiting.get(request):
                wake()

    async def take(self, request: Hashable, seconds: float) -> list[bytes]:
        come, loop = asyncio.Event(), asyncio.get_running_loop()
        with self._lock:
            if request in self._kept:
                return self._kept.pop(request)[1]
            self._waiting[request] = partial(loop.call_soon_threadsafe, come.set)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await come.wait()
        finally:
            with self._lock:
                del self._waiting[request]
                _, replies = self._kept.pop(request, (0, []))
        return replies
