"""Runs a partition's Redis commands all or none, and only if its owner and offset are unchanged."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import redis

from ctm_stream.pipeline.ports import Fence, FencedError

_SCRIPT_WORDS = 2000
"""A script takes one round trip and a transaction three, but Lua copies and hashes every word.

It must stay under 8,000, where Lua's `unpack` fails.
"""

# KEYS: each command's key. ARGV: owner, offset, then each command's name, length and words.
# A full Redis refuses only a script's first write.
_SCRIPT = """
local at = redis.call('HMGET', KEYS[1], 'owner', 'offset')
if at[1] ~= ARGV[1] or at[2] ~= ARGV[2] then return 0 end
local last = 2
for _, key in ipairs(KEYS) do
    local name, first = ARGV[last + 1], last + 3
    last = first + ARGV[last + 2] - 1
    redis.call(name, key, unpack(ARGV, first, last))
end
return 1
"""


class Command(NamedTuple):
    name: str
    key: str
    words: Sequence[bytes | str | int]


def send(client: Any, commands: Sequence[Sequence[Any]]) -> list[Any]:
    """In one round trip to each server."""
    if len(commands) == 1:
        return [client.execute_command(*commands[0])]
    pipeline = client.pipeline(transaction=False)
    for command in commands:
        pipeline.execute_command(*command)
    return _replies(pipeline)


def _replies(pipeline: Any) -> list[Any]:
    try:
        replies: list[Any] = pipeline.execute()
    except redis.RedisError as error:
        # The pipeline puts the command in the message, and so learners' records.
        error.args = (str(error).rpartition("caused error: ")[2],)
        raise
    return replies


def run_fenced(client: Any, work: Mapping[Fence, Sequence[Command]]) -> None:
    """Each partition's first command must be on its position."""
    scripts = []
    for fence, commands in work.items():
        if sum(len(command.words) for command in commands) > _SCRIPT_WORDS:
            _transact(client, fence, commands)
        else:
            scripts.append(_script(fence, commands))
    if scripts and not all(send(client, scripts)):
        raise FencedError


def _script(fence: Fence, commands: Sequence[Command]) -> list[Any]:
    """It goes in full, so that a server that has restarted needs no second try."""
    keys = [command.key for command in commands]
    call = ["EVAL", _SCRIPT, len(keys), *keys, fence.owner, fence.offset]
    for name, _, words in commands:
        call += name, len(words), *words
    return call


def _transact(client: Any, fence: Fence, commands: Sequence[Command]) -> None:
    with client.pipeline(transaction=True) as transaction:
        transaction.watch(position := commands[0].key)
        found = transaction.hmget(position, "owner", "offset")
        if found != [fence.owner.encode(), b"%d" % fence.offset]:
            raise FencedError
        transaction.multi()
        for name, key, words in commands:
            transaction.execute_command(name, key, *words)
        try:
            _replies(transaction)
        except redis.WatchError as error:
            if error.__context__:  # It stands for a lost connection too.
                raise
            raise FencedError from None
