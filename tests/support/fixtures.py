"""Fixtures that run a test in both backends."""

import uuid

import pytest

from ctm_stream.backends.cluster import open_cluster
from ctm_stream.backends.embedded import open_embedded
from ctm_stream.backends.kafka.client import KafkaAccess
from ctm_stream.formats.bank_file import save_bank
from tests.support.data import BANK
from tests.support.stack import Stack

BACKENDS = ["embedded", "cluster"]


def _servers(request):
    if request.param == "embedded":
        return ()
    return request.getfixturevalue("kafka"), request.getfixturevalue("redis_server")


@pytest.fixture(params=BACKENDS)
def opening(request, tmp_path):
    """Opens the same backend of three partitions each time it is called."""
    if servers := _servers(request):
        access, prefix = KafkaAccess(servers[0].brokers), f"t{uuid.uuid4().hex[:10]}"
        return lambda: open_cluster(access, servers[1].url, prefix, 3)
    return lambda: open_embedded(tmp_path / "data", 3)


@pytest.fixture
async def backend(opening):
    async with opening() as opened:
        yield opened


@pytest.fixture(scope="session")
def bank_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("bank") / "bank.json"
    save_bank(BANK, path)
    return path


@pytest.fixture(params=BACKENDS)
def stack(request, tmp_path):
    """An installation with nothing running yet."""
    with Stack(tmp_path / "stack", *_servers(request)) as made:
        yield made


@pytest.fixture
def embedded(tmp_path):
    with Stack(tmp_path / "embedded") as made:
        yield made


@pytest.fixture
def command_line(tmp_path):
    """For commands that start no service."""
    with Stack(tmp_path / "commands") as made:
        yield made


@pytest.fixture
def cluster(tmp_path, kafka, redis_server):
    with Stack(tmp_path / "cluster", kafka, redis_server) as made:
        yield made


def serving(tmp_path_factory, bank_file, *servers, fill=None):
    """The body of a fixture that runs a service with the frozen test bank."""
    with Stack(tmp_path_factory.mktemp("service"), *servers) as made:
        made.process = made.serve("--bank", bank_file, "--frozen")
        if fill:
            fill(made)
        yield made


@pytest.fixture(scope="session")
def embedded_service(tmp_path_factory, bank_file):
    yield from serving(tmp_path_factory, bank_file)


@pytest.fixture(scope="session")
def cluster_service(tmp_path_factory, bank_file, kafka, redis_server):
    yield from serving(tmp_path_factory, bank_file, kafka, redis_server)


@pytest.fixture(scope="module", params=BACKENDS)
def service(request):
    """A running service with the frozen test bank, which tests share: use learners of your own."""
    return request.getfixturevalue(f"{request.param}_service")


@pytest.fixture
def learner():
    return f"learner-{uuid.uuid4().hex[:8]}"
