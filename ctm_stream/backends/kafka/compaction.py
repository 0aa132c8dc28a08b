"""Keeps Kafka compacting when nothing is being written.

Kafka never compacts a partition's newest segment, and begins another only when a record arrives.
In a partition that has gone quiet, an erased learner's entries would therefore stay for good.
"""

import time
from collections.abc import Iterable

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from ctm_stream.backends.kafka.topics import settings_of

NO_RECORD = b"-1:"
"""A key that names no ledger entry and no control entry, so its tombstone deletes nothing."""


async def segment_seconds(admin: AIOKafkaAdminClient, topic: str) -> float:
    """A record that comes this long after a segment's first begins a new segment."""
    found = await settings_of(admin, topic)
    return min(int(found[name].value) for name in ("segment.ms", "max.compaction.lag.ms")) / 1000


async def quiet_partitions(
    consumer: AIOKafkaConsumer, topic: str, partitions: Iterable[int], seconds: float
) -> list[int]:
    """Those that have had no record for that long."""
    since = max(0, int(1000 * (time.time() - seconds)))
    first = await consumer.offsets_for_times({TopicPartition(topic, p): since for p in partitions})
    return [place.partition for place, record in first.items() if record is None]
