import httpx
import pytest

from tests.integration.tools import Receiver


@pytest.fixture
def cohort(learner):
    return learner.replace("learner", "cohort")


@pytest.fixture
def client(service):
    """Makes a key with these scopes, and a client that sends it."""
    made = []

    def make(*scopes, cohorts=None):
        reply = service.http.post(
            "/v1/keys", json={"name": "t", "scopes": scopes, "cohorts": cohorts}
        )
        assert reply.status_code == 201, reply.text
        headers = {"Authorization": f"Bearer {reply.json()['key']}"}
        made.append(httpx.Client(base_url=service.url, headers=headers, timeout=90))
        made[-1].key = reply.json()
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def receiver(service):
    """Starts a receiver on loopback, and a webhook that calls it."""
    made = []

    def make(answer=200, **subscription):
        made.append(Receiver(answer))
        return made[-1].subscribe(service, **subscription)

    yield make
    for each in made:
        service.http.delete(f"/v1/webhooks/{each.id}")
        each.close()
