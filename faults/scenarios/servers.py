"""Redis and Kafka that die, forget, fill up or fail over."""

import asyncio
import os
from functools import partial

from ctm_stream.messages.incoming import encode
from ctm_stream.ports import Topic
from deploy.local import Kafka, Redis, RedisCluster, free_port
from faults.launcher import require, until
from faults.rig import is_plain
from faults.scenario import scenario

_ROOM = 100_000


async def start_scoring(rig):
    """Returns two scorers. The calibrator sweeps up what a replay publishes of erased learners."""
    await rig.start("calibrator")
    return [await rig.start("scorer") for _ in range(2)]


async def _busy(rig):
    await rig.flowed(rig.chance.uniform(1, 2))
    await rig.caught_up()


def _scored(rig):
    found = map(rig.backend.store.position, range(rig.partitions))
    return sum(position.offset for position in found if position)


def _journal(rig):
    return max(rig.redis.nodes[0].folder.glob("appendonlydir/*.incr.aof"), key=os.path.getmtime)


@scenario()
async def redis_killed(rig):
    await start_scoring(rig)
    async with rig.traffic():
        for _ in range(rig.size.rounds):
            await _busy(rig)
            rig.redis.kill()
            await rig.flowed(rig.chance.uniform(0, 2))
            await asyncio.to_thread(rig.redis.start)
            await rig.recovers("Redis is back after a kill")


@scenario(redis=partial(Redis, settings={"auto-aof-rewrite-percentage": 0}))
async def redis_loses_its_tail(rig):
    """The last cut comes when all is quiet, so no new message can give it away."""

    async def cut(least):
        rig.redis.kill()
        size = _journal(rig).stat().st_size
        os.truncate(_journal(rig), rig.chance.randrange(least, (least + size) // 2))
        await asyncio.to_thread(rig.redis.start)

    await start_scoring(rig)
    async with rig.traffic():
        await _busy(rig)
        for _ in range(rig.size.rounds):
            least = _journal(rig).stat().st_size
            await _busy(rig)
            await cut(least)
            await rig.recovers("Redis is back without its tail")
        least = _journal(rig).stat().st_size
        await _busy(rig)
    await rig.settled()
    await cut(least)
    await rig.settled()


@scenario()
async def redis_fails_over(rig):
    """The address moves to a replica that lags. The old primary keeps its clients, read-only."""
    await start_scoring(rig)
    port = rig.redis.nodes[0].port
    replica = rig.enter_context(Redis(replica_of=rig.redis))
    with rig.redis.client() as old, replica.client() as new:
        async with rig.traffic():
            await _busy(rig)
            new.replicaof("no", "one")
            copied = _scored(rig)
            await _busy(rig)
            rig.facts["messages rolled back"] = _scored(rig) - copied
            old.config_set("port", free_port())
            new.config_set("port", port)
            old.replicaof("127.0.0.1", port)
            await rig.recovers("Redis fails over to a lagging replica")


@scenario()
async def redis_full(rig):
    """Scoring fills it, so it refuses commits while it still takes small writes."""
    await start_scoring(rig)
    with rig.redis.client() as client:
        async with rig.traffic():
            await _busy(rig)
            client.config_set("maxmemory", client.info("memory")["used_memory"] + _ROOM)

            async def is_refused():
                reply = await rig.http.post("/v1/responses", content=_again(rig))
                return reply.status_code == 503 and "Retry-After" in reply.headers

            await until(is_refused, "senders to get 503 with Retry-After")
            await asyncio.sleep(2 + rig.size.outage / 6)
            read = await rig.http.get("/v1/mastery", params={"learner": rig.sent[0].learner})
            require(read.status_code == 200, f"A full Redis stopped reads: {read.text}")
            client.config_set("maxmemory", 0)
            await rig.recovers("Redis has room again")


@scenario(redis=RedisCluster)
async def redis_cluster(rig):
    await start_scoring(rig)
    async with rig.traffic():
        for node in range(min(3, rig.size.rounds)):
            await _busy(rig)
            rig.redis.kill(node)
            await rig.flowed()
            await asyncio.to_thread(rig.redis.start, node)
            await rig.recovers("a node of Redis Cluster is back")
        await rig.run("rebuild")


@scenario(kafka=partial(Kafka, brokers=3, heap="256m"))
async def leader_killed(rig):
    await start_scoring(rig)
    async with rig.traffic():
        for _ in range(min(2, rig.size.rounds)):
            await _busy(rig)
            leader = rig.chance.choice(await _partitions(rig))["leader"]
            rig.kafka.kill(leader)
            await rig.recovers("a leader among three brokers is killed")
            await asyncio.to_thread(rig.kafka.start, leader)

            async def in_sync():
                return all(len(partition["isr"]) == 3 for partition in await _partitions(rig))

            await until(in_sync, "the broker to catch up")


async def _partitions(rig):
    async with rig.admin() as admin:
        (topic,) = await admin.describe_topics([rig.topic(Topic.RESPONSES)])
    return topic["partitions"]


@scenario(kafka=Kafka)
async def kafka_away(rig):
    await start_scoring(rig)
    async with rig.traffic():
        await _busy(rig)
        rig.kafka.kill()
        away = asyncio.create_task(asyncio.sleep(rig.size.outage))
        # The steady sender may be waiting on Kafka itself, with an instruction.
        reply = await rig.http.post("/v1/responses", content=_again(rig))
        require(reply.status_code == 503, f"Without Kafka a sender got {reply.status_code}")
        require("Retry-After" in reply.headers, "A 503 had no Retry-After")
        await away
        await asyncio.to_thread(rig.kafka.start)
        await rig.recovers("Kafka is back")


def _again(rig):
    """A response that changes nothing, whether or not it gets through."""
    return encode(next(m for m in rig.sent if is_plain(m) and m.time and not m.tenant))
