"""The store, in Redis: two hashes a partition, under one hash tag so that Cluster can hold them."""

import asyncio
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any

import redis

from ctm_stream.backends.checks import REPLY_SECONDS, check_format
from ctm_stream.backends.redis.fencing import Command, run_fenced, send
from ctm_stream.errors import (
    ForeignStoreError,
    InputError,
    NoRoomError,
    UnavailableError,
    WipedError,
)
from ctm_stream.ports import REBUILDING, Commit, Fence, Position, Store
from ctm_stream.state import STORE_FORMAT

_WAITERS, _TURN_SECONDS, _POLL_SECONDS = 48, 0.25, 0.05
"""So many requests wait for a reply at once, each on a connection. Any more poll for theirs."""
_PRESENT = b"format"
"""A field of every whole partition's state, which tells an absent record from a lost one."""

# KEYS: position, state. ARGV: owner, installation, format, whether to create.
# Raising an older format keeps out the releases that could not read what this owner writes.
_CLAIM = """
local installation = redis.call('HGET', KEYS[1], 'installation')
local format = redis.call('HGET', KEYS[2], 'format')
if not installation and not format and ARGV[4] == '1' then
    redis.call('HSET', KEYS[1], 'installation', ARGV[2], 'offset', '0')
    redis.call('HSET', KEYS[2], 'format', ARGV[3])
    installation, format = ARGV[2], ARGV[3]
end
if not installation or not format then return false end
if installation == ARGV[2] and tonumber(format) <= tonumber(ARGV[3]) then
    redis.call('HSET', KEYS[1], 'owner', ARGV[1])
    redis.call('HSET', KEYS[2], 'format', ARGV[3])
end
return {format, redis.call('HMGET', KEYS[1], 'installation', 'owner', 'offset', 'outbox')}
"""

_POSITION = """
if redis.call('HEXISTS', KEYS[2], 'format') == 0 then return false end
return redis.call('HMGET', KEYS[1], 'installation', 'owner', 'offset', 'outbox')
"""

# KEYS: position, state. ARGV: owner, installation. A full Redis allows it, as it deletes first.
_RESET = f"""
local was = redis.call('HMGET', KEYS[1], 'installation', 'owner', 'offset', 'outbox')
if not was[1] or was[1] == ARGV[2] then
    redis.call('UNLINK', KEYS[1], KEYS[2])
    redis.call('HSET', KEYS[1], 'installation', ARGV[2], 'owner', ARGV[1], 'offset', {REBUILDING})
end
return was
"""

# KEYS: the counters. ARGV: name, total, cap (empty for none), slack.
_COUNT = """
local now = redis.call('HMGET', KEYS[1], ARGV[1], ARGV[2])
if ARGV[3] ~= '' and (now[1] or 0) + 1 > ARGV[3] * (now[2] or 0) + ARGV[4] then return 0 end
return redis.call('HINCRBY', KEYS[1], ARGV[1], 1)
"""


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except redis.AuthenticationError as error:
        raise InputError(f"Redis refused the password in CTM_REDIS_URL: {error}") from None
    except redis.OutOfMemoryError as error:
        raise NoRoomError(f"Redis: {error}") from error
    except (redis.RedisError, redis.exceptions.RedisClusterException) as error:
        raise UnavailableError(f"Redis: {error}") from error


def _as_position(fields: list[Any] | None) -> Position | None:
    if not fields or fields[0] is None:
        return None
    installation, owner, offset, outbox = fields
    return Position(installation.decode(), owner.decode(), int(offset), outbox or None)


class RedisStore(Store):
    """The client must not retry: the protocol itself recovers from a call whose fate is unknown."""

    def __init__(self, client: Any, prefix: str) -> None:
        self._client = client
        self._prefix = prefix
        self._claim, self._reset, self._count = map(
            client.register_script, (_CLAIM, _RESET, _COUNT)
        )
        self._waiters = ThreadPoolExecutor(_WAITERS, "reply")
        self._free = asyncio.Semaphore(_WAITERS)

    @contextmanager
    def _calling(self) -> Iterator[None]:
        with translated():
            try:
                yield
            except redis.ReadOnlyError:
                # After a failover, new connections find the new primary and the old ones never do.
                if isinstance(self._client, redis.Redis):
                    self._client.connection_pool.disconnect(inuse_connections=False)
                raise

    def _key(self, partition: int, name: str) -> str:
        return f"{{{self._prefix}:{partition}}}:{name}"

    def _keys(self, partition: int) -> list[str]:
        return [self._key(partition, "position"), self._key(partition, "state")]

    def read_many(
        self, keys: Mapping[int, Sequence[bytes]], *, rebuilding: bool = False
    ) -> dict[int, list[bytes | None]]:
        commands = [("HMGET", self._key(p, "state"), *own, _PRESENT) for p, own in keys.items()]
        with self._calling():
            found = dict(zip(keys, send(self._client, commands), strict=True))
        for partition, values in found.items():
            if (version := values.pop()) is not None:
                check_format(int(version))
            elif not rebuilding:
                raise WipedError(partition)
        return found

    def positions(self, partitions: Collection[int]) -> list[Position | None]:
        commands = [("EVAL", _POSITION, 2, *self._keys(partition)) for partition in partitions]
        with self._calling():
            return [*map(_as_position, send(self._client, commands))] if commands else []

    def reset(self, partition: int, owner: str, installation: str) -> Position | None:
        with self._calling():
            found = _as_position(self._reset(self._keys(partition), [owner, installation]))
        if found and found.installation != installation:
            raise ForeignStoreError
        return found

    def claim(self, partition: int, owner: str, installation: str, *, create: bool) -> Position:
        with self._calling():
            reply = self._claim(self._keys(partition), [owner, installation, STORE_FORMAT, +create])
        if not reply or (position := _as_position(reply[1])) is None:
            raise WipedError(partition)
        check_format(int(reply[0]))
        if position.installation != installation:
            raise ForeignStoreError
        return position

    def commit_many(self, commits: Mapping[Fence, Commit]) -> None:
        work = {fence: [*self._commands(fence, commit)] for fence, commit in commits.items()}
        with self._calling():
            run_fenced(self._client, work)

    def _commands(self, fence: Fence, commit: Commit) -> Iterator[Command]:
        position, state = self._keys(fence.partition)
        yield Command("HSET", position, ["offset", commit.offset, "outbox", commit.outbox or b""])
        for token, reply in commit.replies.items():
            yield Command("RPUSH", key := self._key(fence.partition, f"reply:{token}"), [reply])
            yield Command("EXPIRE", key, [REPLY_SECONDS])
        writes: Mapping[bytes, Any] = commit.writes
        if REBUILDING in (fence.offset, commit.offset):
            is_whole = commit.offset != REBUILDING
            writes = {**writes, _PRESENT: b"%d" % STORE_FORMAT if is_whole else None}
        if None in writes.values():
            yield Command("HDEL", state, [key for key, value in writes.items() if value is None])
            writes = {key: value for key, value in writes.items() if value is not None}
        if writes:
            yield Command("HSET", state, [*chain.from_iterable(writes.items())])

    def clear_outboxes(self, fences: Sequence[Fence]) -> None:
        work = {
            f: [Command("HDEL", self._key(f.partition, "position"), ["outbox"])] for f in fences
        }
        with self._calling():
            run_fenced(self._client, work)

    async def take_replies(self, partition: int, token: str, seconds: float) -> list[bytes]:
        key, loop = self._key(partition, f"reply:{token}"), asyncio.get_running_loop()

        def pop(*, wait: bool) -> list[bytes]:
            with self._calling():
                if not wait:
                    return self._client.lpop(key, 10_000) or []
                (found,) = send(self._client, [("BLPOP", key, _TURN_SECONDS)])
            return [found[1]] if found else []

        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                if self._free.locked():
                    await asyncio.sleep(_POLL_SECONDS)
                    return await asyncio.to_thread(pop, wait=False)
                async with self._free:
                    return await loop.run_in_executor(self._waiters, partial(pop, wait=True))
        return []

    def counts(self, group: str, names: Sequence[str]) -> list[int]:
        with self._calling():
            found = self._client.hmget(f"{self._prefix}:counts:{group}", names) if names else []
        return [int(count or 0) for count in found]

    def count(self, group: str, name: str, total: str, cap: float, slack: float) -> bool:
        arguments = [name, total, "" if math.isinf(cap) else float(cap), float(slack)]
        with self._calling():
            return bool(self._count([f"{self._prefix}:counts:{group}"], arguments))

    def hold(self, name: str, value: bytes | None, seconds: int) -> bytes | None:
        key, client = f"{self._prefix}:held:{name}", self._client
        with self._calling():
            if value is None:
                held: bytes | None = client.get(key)
            else:
                held = client.set(key, value, ex=seconds, nx=True, get=True)
        return held
