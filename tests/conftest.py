"""Real servers and shared data for every test, and the settings of a run."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from deploy.local import Kafka, NotInstalledError, Redis
from tests.support.stack import Stack

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")
Stack.forks = True
# Brokers live for seconds here, and Java's optimising compiler would cost more than it gains.
os.environ.setdefault("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1")

_SERVER_FIXTURES = {
    "launch",  # Kafka or Redis, as is the next.
    "launch_for_session",
    "service",
    "embedded_service",
    "stack",
    "embedded",
    "browser",
    "schools",
    "wheel",  # Building and installing need a package index.
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests that need a server or a browser, which `make check` leaves out.

    Their files go first, so that the workers end on short tests, and at the same time.
    """
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if _SERVER_FIXTURES & {*item.fixturenames} or parameters.get("opening") == "cluster":
            item.add_marker("server")
    slow_files = {item.path for item in items if item.get_closest_marker("server")}
    items.sort(key=lambda item: item.path not in slow_files)


def unavailable(advice):
    """Skip for want of a program, saying what to install. In CI that is a failure."""
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(advice, pytrace=False)
    pytest.skip(advice)


def _launcher():
    with ExitStack() as running:

        def launch(server):
            try:
                return running.enter_context(server)
            except NotInstalledError as error:
                unavailable(str(error))

        yield launch


@pytest.fixture
def launch():
    """`launch(Kafka(secure=True))` runs a server of the test's own until the test ends."""
    yield from _launcher()


@pytest.fixture(scope="session")
def launch_for_session():
    yield from _launcher()


@pytest.fixture(scope="session")
def kafka(launch_for_session):
    """One broker that all tests share: use topics and groups of your own."""
    return launch_for_session(Kafka(settings={"log.cleaner.backoff.ms": 500}))


@pytest.fixture(scope="session")
def redis_server(launch_for_session):
    """One Redis that all tests share: use keys of your own."""
    return launch_for_session(Redis())


@pytest.fixture(scope="session")
def shared():
    """The folder of public data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder
