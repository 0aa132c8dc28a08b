import re

import httpx
import pytest

from ctm_stream.control.api_keys import Keys
from ctm_stream.control.topic import Control
from ctm_stream.errors import InputError
from ctm_stream.ports import Topic, scan
from tests.integration.tools import answer, command, get, kept_events, learn, messages
from tests.support.stack import eventually

OPEN = {"/healthz", "/readyz", "/metrics", "/xapi/about"}
SEND = {"/v1/responses", "/v1/corrections", "/xapi/statements", "/caliper"}
EITHER = {"/v1/key", "/v1/next"}
READ = (
    r"/v1/(mastery.*|trajectory|learner/events|learners|cohorts|gains|events|items|banks.*"
    r"|plan|groups\.csv|curriculum|rules|lti/(course|gradebook))"
)


def routes(service):
    for path, methods in get(service.http, "/openapi.json")["paths"].items():
        for method, described in methods.items():
            yield method, path, [each["name"] for each in described.get("parameters", [])]


def test_every_route_demands_its_scope(service, client):
    sender, reader = client("send"), client("read")
    with httpx.Client(base_url=service.url) as stranger:
        for method, path, _ in routes(service):
            if path in OPEN:
                continue
            address = re.sub(r"\{\w+\}", "1", path)
            assert stranger.request(method, address).status_code == 401, path
            imports = path.startswith("/v1/imports") and (method, path) != ("get", "/v1/imports")
            if path not in SEND | EITHER and not imports:
                assert sender.request(method, address).status_code == 403, path
            is_read = path == "/v1/links" or (method == "get" and re.fullmatch(READ, path))
            if path not in EITHER and not is_read:
                assert reader.request(method, f"{address}?cohort=c").status_code == 403, path
    assert sender.post("/v1/responses?wait=true", json=answer("anyone")).status_code == 200


def test_a_limited_key_sees_no_other_learner(service, client, learner, cohort):
    ours, other = f"{learner}-ours", f"{learner}-other"
    events = learn(service, ours, cohort=cohort)
    learn(service, other, cohort=f"{cohort}-other")
    teacher = client("read", cohorts=[cohort])
    for method, path, names in routes(service):
        for query in {}, {"learner": other}, {"learner": "nobody"}, {"cohort": f"{cohort}-other"}:
            if method == "get" and query.keys() <= {*names}:
                address = re.sub(r"\{\w+\}", "1", path)
                reply = teacher.get(address, params={"after": "start", "follow": False} | query)
                assert "-other" not in reply.text, path
                assert not query or reply.status_code == 403, path
    assert teacher.post("/v1/next", json={"learner": other, "skill": "add"}).status_code == 403
    assert get(teacher, "/v1/cohorts")["cohorts"] == [{"cohort": cohort, "learners": 1}]
    assert get(teacher, "/v1/mastery", learner=ours)["skills"]
    eventually(lambda: kept_events(teacher) == events)

    service.http.post("/v1/roster", json=[{"learner": ours, "cohort": cohort, "member": False}])
    assert teacher.get("/v1/mastery", params={"learner": ours}).status_code == 403
    assert kept_events(teacher) == []


def test_a_key_that_can_send_cannot_be_limited(service):
    new = {"name": "t", "scopes": ["read", "send"], "cohorts": ["a"]}
    assert service.http.post("/v1/keys", json=new).status_code == 422
    misspelt = {"name": "t", "scopes": ["read"], "cohort": "a"}
    assert service.http.post("/v1/keys", json=misspelt).status_code == 422


def test_revoking_a_key_ends_its_stream(service, client):
    reader = client("read")
    assert reader.key["id"] in command(service, "keys", "list")
    with reader.stream("GET", "/v1/events") as reply:
        command(service, "keys", "revoke", reader.key["id"])
        assert [event for _, event in messages(reply) if event] == []
    assert reader.get("/v1/cohorts").status_code == 401
    with pytest.raises(InputError, match="no such key"):
        command(service, "keys", "revoke", reader.key["id"])


def test_basic_credentials_work_only_for_xapi(service, client):
    credentials = "anyone", client("admin").key["key"]
    with httpx.Client(base_url=service.url, auth=credentials) as basic:
        assert basic.post("/xapi/statements", json=[]).status_code == 200
        assert basic.get("/v1/keys").status_code == 401


async def test_keys_are_stored_hashed_and_the_last_admin_key_stays(backend):

    keys = Keys(Control(backend.log), None)
    secret = await keys.start()
    (first,) = keys.listed()
    with pytest.raises(InputError, match="last admin key"):
        await keys.revoke(first)
    stored = [
        r.key + r.value async for _, records in scan(backend.log, Topic.CONTROL) for r in records
    ]
    assert len(stored) == 1
    assert secret.encode() not in stored[0]
    await keys.make("second", ["admin"])
    assert await keys.revoke(first)
    assert keys.find(secret) is None


def test_asking_for_an_item_tells_a_sender_nothing_of_mastery(service, client, learner):
    service.post({"learner": learner, "item": "item-01", "score": 1})
    body = {"learner": learner, "skill": "add"}
    sent, read = (client(scope).post("/v1/next", json=body).json() for scope in ("send", "read"))
    assert sent["item"] == read["item"] is not None
    assert read["mastery"] == service.mastery(learner)["add"]["mastery"]
    assert [name for name, value in sent.items() if isinstance(value, float)] == []
