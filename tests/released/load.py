"""Puts what record.py saved back into a data folder, or into real Kafka and Redis.

Two things are changed on the way. The webhook's address becomes that of the test's receiver, which
has the same length. And records that expire get the age that they had when they were saved.
"""

import asyncio
import gzip
import lzma
import sqlite3
import time
from contextlib import closing

import msgspec
import redis
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import NewTopic

from tests.support.kafka import admin_client


def _readdressed(stored, then, url):
    old, new = then["webhook"]["url"].encode(), url.encode()
    assert old in stored
    assert len(old) == len(new)
    return stored.replace(old, new)


def load_sqlite(folder, stack, then, url):
    file = stack.settings["data"] / "ctm.sqlite"
    file.parent.mkdir()
    file.write_bytes(_readdressed(lzma.decompress((folder / "sqlite.xz").read_bytes()), then, url))
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute(
            "UPDATE log SET time = time + ? WHERE topic IN ('events', 'dead-letters')",
            [int(1000 * (time.time() - then["recorded"]))],
        )


def load_backup(folder, stack, then, url):
    stored = _readdressed(gzip.decompress((folder / "backup.ctm").read_bytes()), then, url)
    (stack.folder / "backup.ctm").write_bytes(gzip.compress(stored, 1))
    stack.run("restore", "backup.ctm")


def load_cluster(folder, stack, then, url):
    stored = _readdressed(lzma.decompress((folder / "cluster.xz").read_bytes()), then, url)
    dump, prefix = msgspec.msgpack.decode(stored), stack.settings["prefix"]
    asyncio.run(_load_kafka(stack.settings["kafka_brokers"], f"{prefix}.", dump))
    with redis.Redis.from_url(stack.settings["redis_url"]) as client:
        for key, fields in dump["hashes"].items():
            client.hset(key.replace("PREFIX", prefix), mapping=fields)


async def _load_kafka(brokers, prefix, dump):
    topics = {prefix + name: topic for name, topic in dump["topics"].items()}
    async with admin_client(brokers) as admin:
        await admin.create_topics(
            [
                NewTopic(name, len(topic["partitions"]), 1, topic_configs=topic["settings"])
                for name, topic in topics.items()
            ]
        )
    async with AIOKafkaProducer(bootstrap_servers=brokers, enable_idempotence=True) as producer:
        deliveries = [
            await producer.send(name, value, key, partition)
            for name, topic in topics.items()
            for partition, records in enumerate(topic["partitions"])
            for key, value in records
        ]
        await asyncio.gather(*deliveries)
    for group, places in dump["groups"].items():
        offsets = {TopicPartition(prefix + topic, number): at for topic, number, at in places}
        async with AIOKafkaConsumer(
            bootstrap_servers=brokers, group_id=prefix + group, enable_auto_commit=False
        ) as consumer:
            consumer.assign([*offsets])
            await consumer.commit(offsets)
