"""What only Kafka and Redis can get wrong."""

import asyncio
import signal
import uuid

import pytest

from ctm_stream.backends.cluster import open_cluster
from ctm_stream.backends.kafka.client import KafkaAccess
from ctm_stream.errors import UnavailableError, WipedError
from ctm_stream.ports import Parcel, Topic
from deploy.local import Kafka, Redis
from tests.support.stack import Stack

ANSWER = {"learner": "a", "item": "q", "score": 1}


@pytest.fixture
def prefix():
    return f"t{uuid.uuid4().hex[:10]}"


async def test_a_partition_that_has_lost_only_its_state_is_lost(kafka, redis_server, prefix):
    async with open_cluster(KafkaAccess(kafka.brokers), redis_server.url, prefix, 1) as (_, store):
        store.claim(0, "me", "ours", create=True)
        with redis_server.client() as client:
            assert client.delete(f"{{{prefix}:0}}:state")
        assert store.position(0) is None
        with pytest.raises(WipedError):
            store.claim(0, "me", "ours", create=True)


async def test_a_failed_client_leaves_nothing_running_or_queued(launch, redis_server, prefix):
    kafka, before = launch(Kafka()), asyncio.all_tasks()
    async with open_cluster(KafkaAccess(kafka.brokers), redis_server.url, prefix, 1) as (log, _):
        await log.append([Parcel(Topic.EVENTS, 0, [b"k"], [b"first"])])
        async with log.join(Topic.EVENTS, "readers") as member:
            await member.poll(5, 1)
            kafka.kill()
            with pytest.raises(UnavailableError):
                await log.append([Parcel(Topic.EVENTS, 0, [b"k"], [b"refused"])])
    await asyncio.sleep(0.2)
    assert asyncio.all_tasks() == before


def test_sigterm_ends_a_service_whose_servers_hang(launch, tmp_path):
    kafka, redis = launch(Kafka()), launch(Redis())
    with Stack(tmp_path, kafka, redis) as stack:
        service = stack.serve()
        assert stack.post(ANSWER).status_code == 200
        for server in kafka, redis:
            server.nodes[0].process.send_signal(signal.SIGSTOP)
        assert service.stop() == 0
        assert "Traceback" not in service.output
