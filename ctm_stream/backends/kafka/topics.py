"""Creates the topics that are missing, and checks those that someone else has made."""

import logging
from collections.abc import Mapping
from typing import NamedTuple

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from ctm_stream.backends.kafka.client import KafkaAccess, administering
from ctm_stream.errors import InputError, UnavailableError
from ctm_stream.ports import BY_LEARNER, RETENTION_SECONDS, Topic

logger = logging.getLogger(__name__)

_POLICY, _TIMESTAMPS = "cleanup.policy", "message.timestamp.type"
_WEEK = str(RETENTION_SECONDS * 1000)
_DAILY = {"segment.ms": str(24 * 3600 * 1000)}
_PASSING = _DAILY | {_POLICY: "delete", "retention.ms": _WEEK, "retention.bytes": "-1"}
_LASTING = _DAILY | {_POLICY: "compact", "max.compaction.lag.ms": _WEEK}
_SETTINGS = {
    Topic.RESPONSES: _PASSING | {_TIMESTAMPS: "LogAppendTime"},
    Topic.SCORES: _LASTING,
    Topic.EVENTS: _PASSING,
    Topic.DEAD_LETTERS: _PASSING | {_POLICY: "compact,delete"},
    Topic.CONTROL: _LASTING,
    Topic.SNAPSHOTS: _LASTING,
    Topic.AUDIT: _LASTING,
}
_USUAL_COPIES = 3
_FROM_THE_TOPIC = 1
"""Kafka's code for a setting that was made on the topic, and not inherited from the brokers."""


class Setting(NamedTuple):
    value: str
    is_inherited: bool


async def settings_of(
    admin: AIOKafkaAdminClient, name: str, kind: ConfigResourceType = ConfigResourceType.TOPIC
) -> dict[str, Setting]:
    """Those of a topic, or of a broker."""
    (reply,) = await admin.describe_configs([ConfigResource(kind, name)])
    ((code, _message, _kind, _name, rows),) = reply.resources
    if code:
        raise errors.for_code(code)(f"describing the settings of {name}")
    return {
        setting: Setting(value, source != _FROM_THE_TOPIC)
        for setting, value, _read_only, source, *_ in rows
    }


def _harms(topic: Topic, found: Mapping[str, Setting]) -> dict[str, str]:
    """What would go wrong, by the setting that is to blame."""
    harms, policy = {}, found[_POLICY].value
    if _SETTINGS[topic] is _LASTING:
        if "delete" in policy:
            harms[_POLICY] = "would delete records that are needed for good"
    elif "compact" in policy and topic in BY_LEARNER:
        harms[_POLICY] = "would keep only each learner's last record"
    elif "delete" not in policy:
        harms[_POLICY] = "would keep learners' records for good"
    if topic == Topic.RESPONSES and found[_TIMESTAMPS].value != "LogAppendTime":
        harms[_TIMESTAMPS] = "would take each record's time of arrival from its sender's clock"
    return harms


async def _adopt(admin: AIOKafkaAdminClient, topic: Topic, name: str) -> None:
    """Refuses a topic that would lose records. Sets how long they stay, where nobody has."""
    found, wanted = await settings_of(admin, name), _SETTINGS[topic]
    if harms := _harms(topic, found):
        cures = " and ".join(f"{setting}={wanted[setting]}" for setting in harms)
        raise InputError(f"The topic {name} {', and '.join(harms.values())}. Set {cures} on it.")
    unset = {
        setting: value
        for setting, value in wanted.items()
        if setting != _POLICY and found.get(setting, Setting(value, False)).is_inherited
        if found[setting].value != value
    }
    if unset:
        # Kafka replaces all of a topic's own settings with these.
        own = {setting: each.value for setting, each in found.items() if not each.is_inherited}
        replies = await admin.alter_configs(
            [ConfigResource(ConfigResourceType.TOPIC, name, own | unset)]
        )
        if any(code for reply in replies for code, *_ in reply.resources):
            cures = " and ".join(f"{setting}={value}" for setting, value in unset.items())
            raise InputError(
                f"The topic {name} leaves it to the brokers how long learners' records stay, and "
                f"Kafka would not let that be changed. Set {cures} on it, or values of your own."
            )
        logger.info("Set %s on %s", unset, name)


async def _default_copies(admin: AIOKafkaAdminClient) -> int:
    """As many as the cluster keeps of its own topics, which does not depend on who is up now."""
    brokers = (await admin.describe_cluster())["brokers"]
    try:
        found = await settings_of(admin, str(brokers[0]["node_id"]), ConfigResourceType.BROKER)
    except errors.ClusterAuthorizationFailedError:
        return _USUAL_COPIES
    names = "default.replication.factor", "offsets.topic.replication.factor"
    own = [int(found[name].value) if name in found else _USUAL_COPIES for name in names]
    return max(*own, min(len(brokers), _USUAL_COPIES))


async def _create(
    admin: AIOKafkaAdminClient, names: Mapping[Topic, str], partitions: int, copies: int
) -> None:
    in_sync = {"min.insync.replicas": "2" if copies >= _USUAL_COPIES else "1"}
    reply = await admin.create_topics(
        [
            NewTopic(
                name,
                partitions if topic in BY_LEARNER else 1,
                copies,
                topic_configs=_SETTINGS[topic] | in_sync,
            )
            for topic, name in names.items()
        ]
    )
    for name, code, *reason in reply.topic_errors:
        if code == errors.InvalidReplicationFactorError.errno:
            raise UnavailableError(
                f"Kafka has too few brokers to keep {copies} copies of {name}. Start the others, "
                "or set CTM_KAFKA_REPLICAS to the number of copies that you want."
            )
        if code not in (0, errors.TopicAlreadyExistsError.errno):
            kind = errors.for_code(code).__name__
            raise InputError(f"Kafka would not create {name}: {kind} {reason}")


async def prepare_topics(
    access: KafkaAccess, prefix: str, partitions: int, copies: int | None, *, first: bool
) -> None:
    """A topic that is already there decides the number of partitions. `first` allows none."""
    async with administering(access.options()) as admin:
        names, listed = {t: f"{prefix}.{t}" for t in Topic}, await admin.list_topics()
        missing = {topic: name for topic, name in names.items() if name not in listed}
        if Topic.CONTROL in missing and not first:
            raise InputError(f"Kafka has no installation named {prefix}. Check CTM_PREFIX.")
        copies = copies or await _default_copies(admin)
        for topic in sorted(names.keys() - missing.keys(), reverse=True):
            await _adopt(admin, topic, names[topic])
            (found,) = await admin.describe_topics([names[topic]])
            if topic in BY_LEARNER:
                partitions = len(found["partitions"])
            if (kept := min(len(each["replicas"]) for each in found["partitions"])) < copies:
                logger.warning(
                    "Kafka keeps %d of the %d copies of %s that it should. Add the others with "
                    "kafka-reassign-partitions, or set CTM_KAFKA_REPLICAS.",
                    *(kept, copies, names[topic]),
                )
        if missing:
            await _create(admin, missing, partitions, copies)
