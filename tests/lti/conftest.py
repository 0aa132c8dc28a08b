import pytest

from tests.lti.lms import Lms
from tests.lti.tools import register


@pytest.fixture
def lms(service):
    with Lms() as made:
        made.id = register(service.http, made)
        yield made
        service.http.delete(f"/v1/lti/platforms/{made.id}")
