"""Kafka as its operator sees it."""

import asyncio
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import UnknownTopicOrPartitionError

from ctm_stream.backends.kafka.topics import settings_of


@asynccontextmanager
async def admin_client(brokers):
    admin = AIOKafkaAdminClient(bootstrap_servers=brokers.split(","))
    try:
        await admin.start()
        yield admin
    finally:
        await admin.close()


async def create_topic(brokers, name, settings=None, partitions=2):
    async with admin_client(brokers) as admin:
        await admin.create_topics([NewTopic(name, partitions, 1, topic_configs=settings or {})])
    await copies_of(brokers, name)


async def copies_of(brokers, name):
    """How many copies the topic's partitions have. Waits until the broker knows of it."""
    async with admin_client(brokers) as admin, asyncio.timeout(60):
        while name not in await admin.list_topics():  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        (topic,) = await admin.describe_topics([name])
    return {len(partition["replicas"]) for partition in topic["partitions"]}


async def expire_all(brokers, name):
    """Drops every record of a topic, as retention would after a week."""
    async with (
        admin_client(brokers) as admin,
        AIOKafkaConsumer(bootstrap_servers=brokers) as reader,
    ):
        (topic,) = await admin.describe_topics([name])
        places = [TopicPartition(name, each["partition"]) for each in topic["partitions"]]
        ends = await reader.end_offsets(places)
        await admin.delete_records({place: RecordsToDelete(end) for place, end in ends.items()})


async def set_on_topic(brokers, name, settings):
    async with admin_client(brokers) as admin:
        for tries_left in reversed(range(100)):
            try:
                found = await settings_of(admin, name)
                break
            except UnknownTopicOrPartitionError:  # A broker hears of a new topic a moment later.
                if not tries_left:
                    raise
                await asyncio.sleep(0.1)
        own = {setting: each.value for setting, each in found.items() if not each.is_inherited}
        await admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, name, own | settings)])
