"""Runs a partition's Redis commands all or none, and only if its owner and offset are unchanged."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple, Self

import redis

from ctm_stream.ports import Fence, FencedError

_SCRIPT_WORDS = 2000
"""A script takes one round trip and a transaction two, but Lua copies and hashes every word."""

# KEYS: each command's key. ARGV: owner, offset, then each command's name, length and words.
# A full Redis refuses only a script's first write, and `unpack` fails at 8,000 values.
_SCRIPT = """
local at = redis.call('HMGET', KEYS[1], 'owner', 'offset')
if at[1] ~= ARGV[1] or at[2] ~= ARGV[2] then return 0 end
local last = 2
for _, key in ipairs(KEYS) do
    local name, first = ARGV[last + 1], last + 3
    last = first + ARGV[last + 2] - 1
    for from = first, last, 4000 do
        redis.call(name, key, unpack(ARGV, from, math.min(from + 3999, last)))
    end
end
return 1
"""


class Command(NamedTuple):
    name: str
    key: str
    words: Sequence[bytes | str | int]


def send(client: Any, commands: Sequence[Sequence[Any]]) -> list[Any]:
    """In one round trip to each server."""
    if isinstance(client, redis.Redis):  # The client's own layers would take as long again.
        with _Session(client, commands[0][1]) as session:
            return session.finish(*commands)
    if len(commands) == 1:
        return [client.execute_command(*commands[0])]
    pipeline = client.pipeline(transaction=False)
    for command in commands:
        pipeline.execute_command(*command)
    # The pipeline's own message would quote learners' records.
    return _checked(pipeline.execute(raise_on_error=False))


def _checked(replies: list[Any]) -> list[Any]:
    for reply in replies:
        if isinstance(reply, Exception):
            raise reply
    return replies


def run_fenced(client: Any, work: Mapping[Fence, Sequence[Command]]) -> None:
    """Each partition's first command must be on its position."""
    written, scripts = [], {}
    for fence, commands in work.items():
        is_large = sum(len(command.words) for command in commands) > _SCRIPT_WORDS
        held = _transact(client, fence, commands) if is_large else None
        if held is None:
            scripts[fence] = _script(fence, commands)
        elif held:
            written.append(fence)
    if scripts:
        written += compress(scripts, send(client, [*scripts.values()]))
    if len(written) < len(work):
        error = FencedError()
        error.written = written
        raise error


def _script(fence: Fence, commands: Sequence[Command]) -> list[Any]:
    """It goes in full, so that a server that has restarted needs no second try."""
    keys = [command.key for command in commands]
    call = ["EVAL", _SCRIPT, len(keys), *keys, fence.owner, fence.offset]
    for name, _, words in commands:
        call += name, len(words), *words
    return call


def _transact(client: Any, fence: Fence, commands: Sequence[Command]) -> bool | None:
    """Whether the fence held. None if Redis opens no transaction: say the slot is moving."""
    position = commands[0].key
    with _Session(client, position) as session:
        try:
            _, found, _ = session.ask(
                ("WATCH", position), ("HMGET", position, "owner", "offset"), ("MULTI",)
            )
        except redis.ResponseError:
            return None
        if found != [fence.owner.encode(), b"%d" % fence.offset]:
            return False
        *_, replies = session.finish(*((name, k, *words) for name, k, words in commands), ["EXEC"])
    return replies is not None and bool(_checked(replies))


class _Session:
    """One socket to a key's server.

    A redis-py pipeline would not do: if another thread closes its connection, it opens a new one
    and writes there, with no WATCH.
    """

    def __init__(self, client: Any, key: str) -> None:
        if isinstance(client, redis.RedisCluster):
            client = client.get_redis_connection(client.get_node_from_key(key))
        self._pool = client.connection_pool
        self._is_over = False
        """Whether the server holds nothing more of it, so that the socket can be used again."""

    def __enter__(self) -> Self:
        self._connection = self._pool.get_connection()
        self._connection.register_connect_callback(self._refuse)
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.deregister_connect_callback(self._refuse)
        if not self._is_over:
            self._connection.disconnect()
        self._pool.release(self._connection)

    def _refuse(self, _: object) -> None:
        raise redis.ConnectionError("The connection was closed during a commit")

    def ask(self, *commands: Sequence[Any]) -> list[Any]:
        packed = self._connection.pack_commands(commands)
        self._connection.send_packed_command(packed, check_health=False)
        return [self._connection.read_response() for _ in commands]

    def finish(self, *commands: Sequence[Any]) -> list[Any]:
        replies = self.ask(*commands)
        self._is_over = True
        return replies
