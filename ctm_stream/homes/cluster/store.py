"""The store, in Redis: two hashes a partition, under one hash tag so that Cluster can hold them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import redis

from ctm_stream.errors import ForeignStoreError, InputError, UnavailableError, WipedError
from ctm_stream.homes.checks import REPLY_SECONDS, check_format
from ctm_stream.pipeline.ports import REBUILDING, Commit, FencedError, Position
from ctm_stream.pipeline.state import STORE_FORMAT

_PRESENT = b"format"
"""A field of every whole partition's state, which tells an absent record from a lost one."""

# KEYS: position, state. ARGV: owner, installation, format, whether to create.
_CLAIM = """
local installation = redis.call('HGET', KEYS[1], 'installation')
local format = redis.call('HGET', KEYS[2], 'format')
if not installation and not format and ARGV[4] == '1' then
    redis.call('HSET', KEYS[1], 'installation', ARGV[2], 'offset', '0')
    redis.call('HSET', KEYS[2], 'format', ARGV[3])
    installation, format = ARGV[2], ARGV[3]
end
if not installation or not format then return false end
if installation == ARGV[2] and format == ARGV[3] then
    redis.call('HSET', KEYS[1], 'owner', ARGV[1])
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

_FENCE = """
local at = redis.call('HMGET', KEYS[1], 'owner', 'offset')
if at[1] ~= ARGV[1] or at[2] ~= ARGV[2] then return 0 end
"""

# KEYS: position, state, a list for each reply. ARGV: owner, expected offset, next offset, outbox,
# how many deletions, then the replies, the fields to delete, and fields and values to write.
# Redis refuses only a script's first write when it is full, and `unpack` fails at 8,000 values.
_COMMIT = f"""{_FENCE}
redis.call('HSET', KEYS[1], 'offset', ARGV[3], 'outbox', ARGV[4])
for reply = 3, #KEYS do
    redis.call('RPUSH', KEYS[reply], ARGV[reply + 3])
    redis.call('EXPIRE', KEYS[reply], {REPLY_SECONDS})
end
local function apply(command, first, last)
    for from = first, last, 4000 do
        redis.call(command, KEYS[2], unpack(ARGV, from, math.min(from + 3999, last)))
    end
end
local deletions = #KEYS + 4
local writes = deletions + tonumber(ARGV[5])
apply('HDEL', deletions, writes - 1)
apply('HSET', writes, #ARGV)
return 1
"""

_CLEAR = f"""{_FENCE}
redis.call('HDEL', KEYS[1], 'outbox')
return 1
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
    except (redis.RedisError, redis.exceptions.RedisClusterException) as error:
        raise UnavailableError(f"Redis: {error}") from error


def _as_position(fields: list[Any] | None) -> Position | None:
    if not fields or fields[0] is None:
        return None
    installation, owner, offset, outbox = fields
    return Position(installation.decode(), owner.decode(), int(offset), outbox or None)


class RedisStore:
    """The client must not retry: the protocol itself recovers from a call whose fate is unknown."""

    def __init__(self, client: Any, prefix: str) -> None:
        self._client = client
        self._prefix = prefix
        self._claim, self._position, self._reset, self._commit, self._clear, self._count = map(
            client.register_script, (_CLAIM, _POSITION, _RESET, _COMMIT, _CLEAR, _COUNT)
        )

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

    def read(
        self, partition: int, keys: Sequence[bytes], *, rebuilding: bool = False
    ) -> list[bytes | None]:
        with self._calling():
            values: list[bytes | None] = self._client.execute_command(
                "HMGET", self._key(partition, "state"), *keys, _PRESENT
            )
        if (found := values.pop()) is not None:
            check_format(int(found))
        elif not rebuilding:
            raise WipedError(partition)
        return values

    def position(self, partition: int) -> Position | None:
        with self._calling():
            return _as_position(self._position(self._keys(partition)))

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

    def commit(self, partition: int, owner: str, expected: int, commit: Commit) -> None:
        writes, deletions = commit.writes, []
        if REBUILDING in (expected, commit.offset):
            is_whole = commit.offset != REBUILDING
            writes = {**writes, _PRESENT: b"%d" % STORE_FORMAT if is_whole else None}
        if None in writes.values():
            deletions = [key for key, value in writes.items() if value is None]
            writes = {key: value for key, value in writes.items() if value is not None}
        keys = self._keys(partition) + [self._key(partition, f"reply:{t}") for t in commit.replies]
        head = [owner, expected, commit.offset, commit.outbox or b"", len(deletions)]
        body = [*commit.replies.values(), *deletions, *chain.from_iterable(writes.items())]
        with self._calling():
            if not self._commit(keys, head + body):
                raise FencedError

    def clear_outbox(self, partition: int, owner: str, expected: int) -> None:
        with self._calling():
            if not self._clear(self._keys(partition), [owner, expected]):
                raise FencedError

    def take_replies(self, partition: int, token: str) -> list[bytes]:
        with self._calling():
            return self._client.lpop(self._key(partition, f"reply:{token}"), 10_000) or []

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
