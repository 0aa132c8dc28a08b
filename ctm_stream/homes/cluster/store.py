"""The store, in Redis: two hashes a partition, under one hash tag so that Cluster can hold them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import redis

from ctm_stream.errors import ForeignStoreError, InputError, UnavailableError, WipedError
from ctm_stream.homes.checks import REPLY_SECONDS, check_format
from ctm_stream.pipeline.ports import Commit, FencedError, Position
from ctm_stream.pipeline.state import STORE_FORMAT

_PRESENT = b"format"
"""A field of every claimed partition's state, which tells an absent record from a lost one."""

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


def _as_position(fields: list[Any]) -> Position:
    installation, owner, offset, outbox = fields
    return Position(installation.decode(), owner.decode(), int(offset), outbox or None)


class RedisStore:
    """The client must not retry: the protocol itself recovers from a call whose fate is unknown."""

    def __init__(self, client: Any, prefix: str) -> None:
        self._client = client
        self._prefix = prefix
        self._count = client.register_script(_COUNT)
        self._claim, self._commit, self._clear = map(
            client.register_script, (_CLAIM, _COMMIT, _CLEAR)
        )

    def _key(self, partition: int, name: str) -> str:
        return f"{{{self._prefix}:{partition}}}:{name}"

    def _keys(self, partition: int) -> list[str]:
        return [self._key(partition, "position"), self._key(partition, "state")]

    def read(self, partition: int, keys: Sequence[bytes]) -> list[bytes | None]:
        with translated():
            values: list[bytes | None] = self._client.execute_command(
                "HMGET", self._key(partition, "state"), *keys, _PRESENT
            )
        if (found := values.pop()) is None:
            raise WipedError(partition)
        check_format(int(found))
        return values

    def position(self, partition: int) -> Position | None:
        with translated():
            fields = self._client.hmget(self._key(partition, "position"), Position._fields)
        return None if fields[0] is None else _as_position(fields)

    def claim(self, partition: int, owner: str, installation: str, *, create: bool) -> Position:
        with translated():
            reply = self._claim(self._keys(partition), [owner, installation, STORE_FORMAT, +create])
        if not reply:
            raise WipedError(partition)
        check_format(int(reply[0]))
        position = _as_position(reply[1])
        if position.installation != installation:
            raise ForeignStoreError
        return position

    def commit(self, partition: int, owner: str, expected: int, commit: Commit) -> None:
        writes, deletions = commit.writes, []
        if None in writes.values():
            deletions = [key for key, value in writes.items() if value is None]
            writes = {key: value for key, value in writes.items() if value is not None}
        keys = self._keys(partition) + [self._key(partition, f"reply:{t}") for t in commit.replies]
        head = [owner, expected, commit.offset, commit.outbox or b"", len(deletions)]
        body = [*commit.replies.values(), *deletions, *chain.from_iterable(writes.items())]
        with translated():
            if not self._commit(keys, head + body):
                raise FencedError

    def clear_outbox(self, partition: int, owner: str, expected: int) -> None:
        with translated():
            if not self._clear(self._keys(partition), [owner, expected]):
                raise FencedError

    def take_replies(self, partition: int, token: str) -> list[bytes]:
        with translated():
            return self._client.lpop(self._key(partition, f"reply:{token}"), 10_000) or []

    def counts(self, group: str, names: Sequence[str]) -> list[int]:
        with translated():
            found = self._client.hmget(f"{self._prefix}:counts:{group}", names) if names else []
        return [int(count or 0) for count in found]

    def count(self, group: str, name: str, total: str, cap: float, slack: float) -> bool:
        arguments = [name, total, "" if math.isinf(cap) else float(cap), float(slack)]
        with translated():
            return bool(self._count([f"{self._prefix}:counts:{group}"], arguments))
