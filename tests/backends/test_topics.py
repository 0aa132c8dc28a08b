"""Topics that someone else has made, how many copies ours have, and how long records stay."""

import asyncio
import time
import uuid

import pytest

from ctm_stream.backends.cluster import open_cluster
from ctm_stream.backends.embedded import open_embedded
from ctm_stream.backends.kafka.client import KafkaAccess
from ctm_stream.backends.kafka.topics import prepare_topics, settings_of
from ctm_stream.errors import InputError, UnavailableError
from ctm_stream.ports import Parcel, Topic, scan
from faults.launcher import until
from tests.support.kafka import admin_client, copies_of, create_topic, set_on_topic

APPEND_TIME = {"message.timestamp.type": "LogAppendTime"}
CODEC_AT = 22
"""The byte of a Kafka record batch whose lowest three bits name its codec."""
WEEK = str(7 * 24 * 3600 * 1000)


@pytest.fixture
def prefix():
    return f"t{uuid.uuid4().hex[:10]}"


def prepare(kafka, prefix, copies=None):
    return prepare_topics(KafkaAccess(kafka.brokers), prefix, 2, copies, first=True)


@pytest.mark.parametrize(
    ("topic", "settings", "cure"),
    [
        ("responses", APPEND_TIME | {"cleanup.policy": "compact"}, "cleanup.policy=delete"),
        ("responses", APPEND_TIME | {"cleanup.policy": "compact,delete"}, "cleanup.policy=delete"),
        ("responses", {}, "message.timestamp.type=LogAppendTime"),
        ("events", {"cleanup.policy": "compact"}, "cleanup.policy=delete"),
        ("dead-letters", {"cleanup.policy": "compact"}, "cleanup.policy=compact,delete"),
        ("scores", {}, "cleanup.policy=compact"),
        ("control", {"cleanup.policy": "compact,delete"}, "cleanup.policy=compact"),
        ("snapshots", {}, "cleanup.policy=compact"),
    ],
)
async def test_a_topic_that_would_lose_or_keep_records_is_refused(
    kafka, prefix, topic, settings, cure
):
    await create_topic(kafka.brokers, f"{prefix}.{topic}", settings)
    with pytest.raises(InputError, match=f"{prefix}.{topic} would .* Set {cure} on it"):
        await prepare(kafka, prefix)


async def test_a_topic_gets_the_lifetimes_that_its_maker_left_out(kafka, prefix):
    own = {"cleanup.policy": "compact", "segment.ms": "3600000", "compression.type": "zstd"}
    await create_topic(kafka.brokers, f"{prefix}.scores", own)
    await prepare(kafka, prefix)
    async with admin_client(kafka.brokers) as admin:

        async def has_them():
            found = await settings_of(admin, f"{prefix}.scores")
            kept = {name: each.value for name, each in found.items() if not each.is_inherited}
            return kept == own | {"max.compaction.lag.ms": WEEK}

        await until(has_them, "the topic's settings")


async def test_more_copies_than_brokers_are_refused_and_one_broker_keeps_one(kafka, prefix):
    with pytest.raises(UnavailableError, match=r"3 copies .* CTM_KAFKA_REPLICAS"):
        await prepare(kafka, prefix, 3)
    await prepare(kafka, prefix)
    assert await copies_of(kafka.brokers, f"{prefix}.scores") == {1}


async def test_sqlite_drops_old_events_and_dead_letters_with_no_traffic(tmp_path, monkeypatch):
    async with open_embedded(tmp_path) as (log, _):
        topics, now = (Topic.EVENTS, Topic.DEAD_LETTERS, Topic.SCORES), time.time()
        await log.append([Parcel(topic, 0, [b"key"], [b"value"]) for topic in topics])
        for days, starts in (6, [0, 0, 0]), (8, [1, 1, 0]):
            monkeypatch.setattr(time, "time", lambda days=days: now + days * 24 * 3600)
            await log.expire()
            assert [(await log.spans(topic))[0].start for topic in topics] == starts


@pytest.mark.parametrize(("setting", "codec"), [("producer", 4), ("gzip", 1), ("uncompressed", 0)])
async def test_the_ledger_has_zstd_unless_its_topic_names_a_codec(
    kafka, redis_server, prefix, setting, codec
):
    entries = [b'{"kind":"score"}'] * 50
    async with open_cluster(KafkaAccess(kafka.brokers), redis_server.url, prefix, 1) as (log, _):
        await set_on_topic(kafka.brokers, f"{prefix}.scores", {"compression.type": setting})
        await log.append([Parcel(Topic.SCORES, 0, [b"first"], [b"{}"])])
        (segment,) = kafka.folder.glob(f"*/data/{prefix}.scores-0/*.log")
        async with asyncio.timeout(60):  # The broker takes up the setting in its own time.
            while True:
                start = segment.stat().st_size
                await log.append([Parcel(Topic.SCORES, 0, [b"key"] * len(entries), entries)])
                if segment.read_bytes()[start + CODEC_AT] & 7 == codec:
                    break
        found = [each.value async for _, records in scan(log, Topic.SCORES) for each in records]
        assert found[-len(entries) :] == entries
