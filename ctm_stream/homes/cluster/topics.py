"""Creates the topics that are missing."""

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from ctm_stream.errors import InputError
from ctm_stream.homes.cluster.kafka_client import KafkaAccess, shut, translated
from ctm_stream.pipeline.ports import BY_LEARNER, RETENTION_SECONDS, Topic

_WEEK = str(RETENTION_SECONDS * 1000)
_DAILY = {"segment.ms": str(24 * 3600 * 1000)}
_PASSING = _DAILY | {"cleanup.policy": "delete", "retention.ms": _WEEK}
_LASTING = _DAILY | {"cleanup.policy": "compact", "max.compaction.lag.ms": _WEEK}
_CONFIGS = {
    # A record's timestamp is the scorer's "now", so it must not come from a sender's clock.
    Topic.RESPONSES: _PASSING | {"message.timestamp.type": "LogAppendTime"},
    Topic.SCORES: _LASTING,
    Topic.EVENTS: _PASSING,
    Topic.DEAD_LETTERS: _PASSING | {"cleanup.policy": "compact,delete"},
    Topic.CONTROL: _LASTING,
    Topic.SNAPSHOTS: _LASTING,
}


async def create_topics(access: KafkaAccess, prefix: str, partitions: int) -> None:
    """A responses topic that is already there decides the number of partitions."""
    admin = AIOKafkaAdminClient(**access.options())
    try:
        async with translated(30):
            await admin.start()
            existing = await admin.list_topics()
            missing = [topic for topic in Topic if f"{prefix}.{topic}" not in existing]
            if not missing:
                return
            if Topic.RESPONSES not in missing:
                (found,) = await admin.describe_topics([f"{prefix}.{Topic.RESPONSES}"])
                partitions = len(found["partitions"])
            copies = min(3, len((await admin.describe_cluster())["brokers"]))
            safe = {"min.insync.replicas": str(max(1, copies - 1))}
            reply = await admin.create_topics(
                [
                    NewTopic(
                        f"{prefix}.{topic}",
                        partitions if topic in BY_LEARNER else 1,
                        copies,
                        topic_configs=_CONFIGS[topic] | safe,
                    )
                    for topic in missing
                ]
            )
            for name, code, *reason in reply.topic_errors:
                if code not in (0, errors.TopicAlreadyExistsError.errno):
                    kind = errors.for_code(code).__name__
                    raise InputError(f"Kafka would not create {name}: {kind} {reason}")
    finally:
        await shut(admin.close())
