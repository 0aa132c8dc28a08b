"""Connects to one Redis server or to a Redis Cluster, whichever the address leads to."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from ctm_stream.backends.redis.store import translated
from ctm_stream.errors import InputError

_OLDEST_VERSION = 7
"""The first whose SET takes NX with GET."""


class _Headers(dict[int, bytes]):
    """What goes before a word of each length."""

    def __missing__(self, length: int) -> bytes:
        header = b"\r\n$%d\r\n" % length
        return self.setdefault(length, header) if length < 4096 else header


_before = _Headers().__getitem__


class _Packer:
    """One join: a commit has 10,000 arguments, and hiredis took a sixth of the CPU on them."""

    def pack(self, command: str, *arguments: bytes | str | int | float) -> list[bytes]:
        words = command.encode().split()
        words += [w if type(w) is bytes else str(w).encode() for w in arguments]
        parts = [b"\r\n"] * (2 * len(words) + 2)
        parts[0] = b"*%d" % len(words)
        parts[1:-1:2], parts[2:-1:2] = map(_before, map(len, words)), words
        return [b"".join(parts)]


@contextmanager
def connect(url: str) -> Iterator[Any]:
    options: dict[str, Any] = {
        "retry": Retry(NoBackoff(), 0),
        "socket_connect_timeout": 3,
        "socket_timeout": 8,
    }
    try:
        client: Any = redis.Redis.from_url(url, **options, command_packer=_Packer())
    except ValueError as error:
        raise InputError(f"CTM_REDIS_URL: {error}") from None
    with client:
        with translated():
            info = client.info()
        # Valkey gives the version of Redis that it can stand in for.
        if int((version := str(info["redis_version"])).split(".")[0]) < _OLDEST_VERSION:
            raise InputError(
                f"CTM_REDIS_URL leads to Redis {version}. ctm-stream needs Redis "
                f"{_OLDEST_VERSION} or later, or Valkey."
            )
        if info.get("maxmemory") and not _keeps_state(info.get("maxmemory_policy", "noeviction")):
            raise InputError(
                f"Redis has maxmemory-policy {info['maxmemory_policy']}, which would drop "
                "learners' state when it is full. Set it to noeviction."
            )
        if not info.get("cluster_enabled"):
            yield client
            return
    with translated():
        client = redis.RedisCluster.from_url(url, **options)
    with client:
        yield client


def _keeps_state(policy: str) -> bool:
    """Only replies expire, so the volatile policies can evict nothing else."""
    return not policy.startswith("allkeys")
