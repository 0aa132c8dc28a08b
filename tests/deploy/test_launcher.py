import asyncio
import signal
import ssl
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import pytest
import redis
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError

from ctm_stream.backends.kafka.client import KafkaAccess
from ctm_stream.backends.kafka.topics import prepare_topics
from deploy.local import Kafka, LaunchError, NotInstalledError, Redis, RedisCluster
from faults.rig import patiently
from tests.integration.tools import answer
from tests.support.kafka import copies_of
from tests.support.stack import Stack


async def create(brokers, topic, copies=1, **login):
    admin = AIOKafkaAdminClient(bootstrap_servers=brokers, **login)
    try:
        await admin.start()
        await admin.create_topics([NewTopic(topic, 1, copies)])
    finally:
        await admin.close()


async def send(brokers, topic, value, **login):
    async with AIOKafkaProducer(bootstrap_servers=brokers, acks="all", **login) as producer:
        await producer.send_and_wait(topic, value)


async def first(brokers, topic):
    consumer = AIOKafkaConsumer(topic, bootstrap_servers=brokers, auto_offset_reset="earliest")
    async with consumer:
        return (await asyncio.wait_for(consumer.getone(), 90)).value


def listening(server):
    return {
        connection.laddr.ip
        for node in server.nodes
        for connection in psutil.Process(node.process.pid).net_connections()
        if connection.status == psutil.CONN_LISTEN
    }


def test_servers_listen_on_loopback_alone(kafka, redis_server):
    assert listening(kafka) == listening(redis_server) == {"127.0.0.1"}


async def test_three_brokers_keep_a_message_through_kills(launch):
    kafka = launch(Kafka(brokers=3, heap="256m"))
    await create(kafka.brokers, "kept", copies=3)
    await send(kafka.brokers, "kept", b"answer")
    kafka.kill(0)
    assert await first(kafka.brokers, "kept") == b"answer"
    # A first start while one broker is down must not settle for fewer copies.
    await patiently(partial(prepare_topics, KafkaAccess(kafka.brokers), "ctm", 2, None, first=True))
    assert await copies_of(kafka.brokers, "ctm.responses") == {3}
    kafka.start(0)
    assert listening(kafka) == {"127.0.0.1"}


@pytest.fixture(scope="module")
def secure_kafka(launch_for_session):
    kafka = launch_for_session(Kafka(secure=True))
    yield kafka
    kafka.kill()


async def test_secure_kafka_takes_each_mechanism_and_no_wrong_password(secure_kafka):
    kafka = secure_kafka
    login = {
        "security_protocol": "SASL_SSL",
        "ssl_context": ssl.create_default_context(cafile=kafka.credentials.ca_file),
        "sasl_plain_username": kafka.credentials.user,
        "sasl_plain_password": kafka.credentials.password,
    }
    await create(kafka.brokers, "private", **login)
    for mechanism in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"):
        await send(kafka.brokers, "private", b"answer", sasl_mechanism=mechanism, **login)
    with pytest.raises(KafkaError):
        await create(kafka.brokers, "other", **login | {"sasl_plain_password": "wrong"})


def test_tls_and_passwords(secure_kafka, launch, tmp_path):
    kafka, redis = secure_kafka, launch(Redis(secure=True))
    secrets = kafka.credentials
    access = {"kafka_ca_file": secrets.ca_file, "kafka_user": secrets.user}
    with Stack(tmp_path, kafka, redis, **access, kafka_password=secrets.password) as stack:
        for answers, mechanism in enumerate(["PLAIN", "SCRAM-SHA-512"], 1):
            serving = stack.serve(kafka_sasl_mechanism=mechanism)
            assert stack.post(answer("a")).json()["results"][0]["skills"][0]["answers"] == answers
            assert serving.stop() == 0
        refused = stack.run("scorer", code=1, kafka_password="wrong")
        assert "Kafka" in refused
        assert redis.credentials.password not in refused


def test_redis_keeps_its_data_and_port_through_a_kill(launch):
    server = launch(Redis())
    url = server.url
    with server.client() as client:
        assert client.config_get("maxmemory-policy") == {"maxmemory-policy": "noeviction"}
        client.set("key", "value")
    server.kill()
    assert not server.nodes[0].running
    server.start()
    with redis.Redis.from_url(url) as client:
        assert client.get("key") == b"value"


def test_a_replica_follows_a_secure_redis(launch):
    primary = launch(Redis(secure=True))
    replica = launch(Redis(replica_of=primary))
    with primary.client() as writer, replica.client() as reader:
        writer.set("key", "value")
        assert writer.wait(1, 30_000) == 1
        assert reader.get("key") == "value"
    wrong = primary.url.replace(primary.credentials.password, "wrong")
    with redis.Redis.from_url(wrong) as client, pytest.raises(redis.AuthenticationError):
        client.ping()


def test_a_cluster_spreads_keys_over_three_nodes(launch):
    cluster = launch(RedisCluster())
    with redis.RedisCluster.from_url(cluster.url) as client:
        for key in range(30):
            client.set(str(key), key)
    for node in range(3):
        with cluster.client(node) as client:
            assert 0 < client.dbsize() < 30
    assert listening(cluster) == {"127.0.0.1"}


def test_a_server_that_fails_shows_its_log_and_leaves_nothing(launch):
    server = Redis(settings={"no-such-setting": 1})
    with pytest.raises(LaunchError, match="no-such-setting"):
        launch(server)
    assert not server.folder.exists()


def test_a_missing_program_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(NotInstalledError, match="apt-get install redis-server"), Redis():
        pass


@pytest.mark.usefixtures("kafka", "redis_server")
async def test_the_command_keeps_data_between_runs_and_stops_on_a_signal(tmp_path):
    command = [sys.executable, "-m", "deploy.local", "--data", tmp_path]
    for stop in (signal.SIGTERM, signal.SIGINT):
        launcher = await asyncio.create_subprocess_exec(
            *command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE
        )
        try:
            lines = [(await launcher.stdout.readline()).decode() for _ in range(2)]
            exports = dict(line.split()[1].split("=") for line in lines)
            servers = psutil.Process(launcher.pid).children()
            with redis.Redis.from_url(exports["CTM_REDIS_URL"]) as client:
                runs = client.incr("runs")
            if runs == 1:
                await create(exports["CTM_KAFKA_BROKERS"], "kept")
                await send(exports["CTM_KAFKA_BROKERS"], "kept", b"answer")
            assert await first(exports["CTM_KAFKA_BROKERS"], "kept") == b"answer"
        finally:
            launcher.send_signal(stop)
            await launcher.communicate()
        assert launcher.returncode == 0
        assert [server.is_running() for server in servers] == [False, False]
    assert runs == 2
