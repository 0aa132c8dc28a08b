"""Opens the cluster backend, creating its topics on the first start."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from ctm_stream.backends.kafka.client import KafkaAccess
from ctm_stream.backends.kafka.log import KafkaLog
from ctm_stream.backends.kafka.topics import prepare_topics
from ctm_stream.backends.redis.client import connect
from ctm_stream.backends.redis.store import RedisStore
from ctm_stream.ports import Backend


@asynccontextmanager
async def open_cluster(
    access: KafkaAccess,
    redis_url: str,
    prefix: str,
    partitions: int,
    *,
    copies: int | None = None,
    create: bool = True,
) -> AsyncIterator[Backend]:
    with connect(redis_url) as client:
        await prepare_topics(access, prefix, partitions, copies, first=create)
        async with aclosing(KafkaLog(access, prefix)) as log:
            yield Backend(log, RedisStore(client, prefix))
