"""A service that holds the classes of classes.py, in both backends, and a browser on it."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.classes import fill
from tests.dashboard.support import chromium, visit
from tests.support.fixtures import BACKENDS, serving


@pytest.fixture(scope="session")
def embedded_classes(tmp_path_factory, bank_file):
    yield from serving(tmp_path_factory, bank_file, fill=fill)


@pytest.fixture(scope="session")
def cluster_classes(tmp_path_factory, bank_file, kafka, redis_server):
    yield from serving(tmp_path_factory, bank_file, kafka, redis_server, fill=fill)


@pytest.fixture(scope="module", params=BACKENDS)
def running(request):
    """Tests share it: send answers only to cohorts of your own."""
    return request.getfixturevalue(f"{request.param}_classes")


@pytest.fixture(scope="module")
def browser(running):
    """It starts after the service is filled, which its event loop would get in the way of."""
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser, running):
    """It shows 7B, which is the first cohort."""
    with visit(browser, running.url) as opened:
        expect(opened.get_by_role("heading", level=1)).to_have_text("7B")
        yield opened
