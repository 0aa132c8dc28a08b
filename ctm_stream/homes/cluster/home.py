"""Opens the cluster home, creating its topics on the first start."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from ctm_stream.homes.cluster.kafka_client import KafkaAccess
from ctm_stream.homes.cluster.log import KafkaLog
from ctm_stream.homes.cluster.redis_client import connect
from ctm_stream.homes.cluster.store import RedisStore
from ctm_stream.homes.cluster.topics import create_topics
from ctm_stream.pipeline.ports import Home


@asynccontextmanager
async def open_cluster(
    access: KafkaAccess, redis_url: str, prefix: str, partitions: int, *, create: bool = True
) -> AsyncIterator[Home]:
    with connect(redis_url) as client:
        await create_topics(access, prefix, partitions, first=create)
        async with aclosing(KafkaLog(access, prefix)) as log:
            yield Home(log, RedisStore(client, prefix))
