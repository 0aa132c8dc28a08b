"""Sending messages to the scorers, and waiting for what became of them."""

import asyncio
import math
import secrets
import time
from collections import defaultdict
from collections.abc import Sequence

import msgspec

from ctm_stream.errors import UnavailableError
from ctm_stream.messages.incoming import Instruction, Response, encode
from ctm_stream.messages.outgoing import Result
from ctm_stream.partitioning import partitions_of
from ctm_stream.ports import Backend, Log, Parcel, Topic
from ctm_stream.scoring.batch import CLOCK_TOLERANCE, fill_ids

_decode_results = msgspec.json.Decoder(list[Result]).decode


def give_ids(responses: Sequence[Response]) -> None:
    """Gives each response the id under which it can be corrected. Untimed ones get a new one."""
    fill_ids(responses)
    request = secrets.token_hex(10)
    for row, response in enumerate(responses):
        if response.id is None:
            response.id = f"{request}{row:x}"


async def submit(
    log: Log, partitions: int, messages: Sequence[Response | Instruction]
) -> dict[int, list[int]]:
    """Returns once they are durable, with the rows that went to each partition."""
    learners = [(message.learner or "").encode() for message in messages]
    rows: dict[int, list[int]] = defaultdict(list)
    for row, target in enumerate(partitions_of(learners, partitions)):
        if learners[row]:
            rows[target].append(row)
        else:
            for partition in range(partitions):
                rows[partition].append(row)
    bodies = [*map(encode, messages)]
    await log.append(
        [
            Parcel(Topic.RESPONSES, p, [learners[row] for row in own], [bodies[row] for row in own])
            for p, own in rows.items()
        ]
    )
    return rows


async def submit_and_wait(
    backend: Backend, partitions: int, messages: Sequence[Response | Instruction], seconds: float
) -> list[Result] | None:
    """Each message's result, once it is committed. None if they are durable but not yet scored."""
    token = secrets.token_hex(16)
    for message in messages:
        message.ctm_reply = token
    rows = await submit(backend.log, partitions, messages)
    replies: dict[int, list[Result]] = {partition: [] for partition in rows}
    deadline = time.monotonic() + seconds
    for partition, got in replies.items():
        while len(got) < len(rows[partition]):
            if (left := deadline - time.monotonic()) <= 0:
                return None
            try:
                for reply in await backend.store.take_replies(partition, token, left):
                    got += _decode_results(reply)
            except UnavailableError:
                # They are durable by now, so an error would only make the sender send them again.
                await asyncio.sleep(min(left, 0.05))

    if len(rows) == 1:
        return replies.popitem()[1][: len(messages)]
    results: dict[int, Result] = {}
    for partition, own in rows.items():
        for row, result in zip(own, replies[partition], strict=False):
            # A void that went to every partition is applied in one of them at most.
            if row not in results or result.outcome == "applied":
                results[row] = result
    return [results[row] for row in range(len(messages))]


def time_order(responses: Sequence[Response]) -> Sequence[int]:
    """The rows in the order in which they will apply, so that none is late to another of them.

    An untimed response keeps its place after its learner's earlier rows, and a repeat after the
    first response with its id.
    """
    ahead, places = time.time() + CLOCK_TOLERANCE, []
    times = [each.time for each in responses if each.time is not None]
    all_timed = len(times) == len(responses)
    if not times or (all_timed and times == sorted(times) and times[-1] <= ahead):
        return range(len(responses))  # As most requests come, an import's among them.
    latest: dict[str, float] = defaultdict(lambda: -math.inf)
    clocks: dict[tuple[str, str | None], float] = {}
    for each in responses:
        so_far = latest[each.learner]
        clock = so_far if each.time is None or each.time > ahead else each.time
        if (clock := clocks.setdefault((each.learner, each.id), clock)) > so_far:
            latest[each.learner] = clock
        places.append(clock)
    return sorted(range(len(responses)), key=places.__getitem__)
