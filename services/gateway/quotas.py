"""How much of one gateway a key may take: requests a second, and open event streams."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException

from ctm_stream.control.api_keys import Key

BURST_SECONDS = 30
"""A key that has been quiet may use this many seconds' worth of its rate at once."""
LINK_STREAMS = 10
"""Links are in the hands of pupils, of whom no two should be able to fill a gateway."""
_FORGET_SECONDS = 60


class Quotas:
    def __init__(self, rate: float, most_streams: int) -> None:
        self._rate, self._most_streams = rate, most_streams
        self._paid_until: dict[Key, float] = {}
        """When each key's requests so far would have ended, had they come at exactly the rate."""
        self._streams: Counter[Key] = Counter()
        self._forgot_at = time.monotonic()

    def count_request(self, key: Key) -> None:
        now = time.monotonic()
        if now - self._forgot_at > _FORGET_SECONDS:  # Each link is a key, so they keep coming.
            self._paid_until = {each: at for each, at in self._paid_until.items() if at > now}
            self._forgot_at = now
        paid_until = max(now, self._paid_until.get(key, now))
        if (early := paid_until - now - BURST_SECONDS) > 0:
            raise _too_many(f"A key may make {self._rate:,g} requests a second", int(early) + 1)
        self._paid_until[key] = paid_until + 1 / self._rate

    @contextmanager
    def stream(self, key: Key) -> Iterator[None]:
        most = self._most_streams if key.issuer is None else min(self._most_streams, LINK_STREAMS)
        if self._streams[key] >= most:
            raise _too_many(f"A key may have {most:,} event streams open", 5)
        self._streams[key] += 1
        try:
            yield
        finally:
            self._streams[key] -= 1
            if not self._streams[key]:
                del self._streams[key]


def _too_many(limit: str, wait_seconds: int) -> HTTPException:
    return HTTPException(429, limit, {"Retry-After": str(wait_seconds)})
