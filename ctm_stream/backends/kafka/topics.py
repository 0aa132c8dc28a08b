"""Creates the topics that are missing."""

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from ctm_stream.backends.kafka.client import KafkaAccess, translated
from ctm_stream.errors import InputError
from ctm_stream.ports import BY_LEARNER, RETENTION_SECONDS, Topic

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


async def _check_lasting(admin: AIOKafkaAdminClient, prefix: str, existing: list[str]) -> None:
    """A topic that someone else made has Kafka's default policy, which deletes after a week."""
    lasting = [f"{prefix}.{topic}" for topic, config in _CONFIGS.items() if config is _LASTING]
    asked = [
        ConfigResource(ConfigResourceType.TOPIC, name, {"cleanup.policy": None})
        for name in lasting
        if name in existing
    ]
    for reply in await admin.describe_configs(asked) if asked else ():
        for _code, _error, _kind, name, settings in reply.resources:
            if any("delete" in setting[1] for setting in settings):
                raise InputError(
                    f"The topic {name} would delete records that are needed for good. "
                    "Set its cleanup.policy to compact."
                )


async def create_topics(access: KafkaAccess, prefix: str, partitions: int, *, first: bool) -> None:
    """A topic that is already there decides the number of partitions. `first` allows none."""
    admin = AIOKafkaAdminClient(**access.options())
    try:
        async with translated(30):
            await admin.start()
            existing = await admin.list_topics()
            missing = [topic for topic in Topic if f"{prefix}.{topic}" not in existing]
            await _check_lasting(admin, prefix, existing)
            if not missing:
                return
            if Topic.CONTROL in missing and not first:
                raise InputError(f"Kafka has no installation named {prefix}. Check CTM_PREFIX.")
            if there := [topic for topic in BY_LEARNER if topic not in missing]:
                (found,) = await admin.describe_topics([f"{prefix}.{there[0]}"])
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
        await admin.close()
