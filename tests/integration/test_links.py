import re

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctm_stream.control.api_keys import Keys
from ctm_stream.control.origins import origin
from ctm_stream.control.topic import Control
from ctm_stream.errors import InputError
from tests.integration.tools import answer, command, get, kept_events, learn
from tests.support.stack import eventually

OPEN = {"/healthz", "/readyz", "/metrics", "/xapi/about"}
NAMES_NOBODY = {"/v1/key", "/v1/events", "/v1/curriculum", "/v1/rules"}


def link(http, **wanted):
    reply = http.post("/v1/links", json=wanted)
    assert reply.status_code == 201, reply.text
    return reply.json()


def holder(service, made):
    return httpx.Client(base_url=service.url, headers={"Authorization": f"Bearer {made['token']}"})


def test_a_learners_link_reads_that_learner_and_nothing_else(service, learner, cohort):
    events = learn(service, learner, cohort=cohort)
    learn(service, classmate := f"{learner}-classmate", cohort=cohort)
    with holder(service, link(service.http, learner=learner)) as pupil:
        assert get(pupil, "/v1/key")["learner"] == learner
        assert get(pupil, "/v1/mastery", learner=learner)["skills"]
        eventually(lambda: kept_events(pupil) == events)
        for path, methods in get(service.http, "/openapi.json")["paths"].items():
            if path in OPEN | NAMES_NOBODY:
                continue
            for method in methods:
                reply = pupil.request(
                    method,
                    re.sub(r"\{\w+\}", "1", path),
                    params={"learner": classmate, "cohort": cohort},
                    json={"learner": classmate},
                )
                assert reply.status_code == 403, (method, path)


def test_a_link_sees_no_more_and_lasts_no_longer_than_its_key(service, client, learner, cohort):
    service.post(answer(learner, cohort=cohort))
    teacher = client("read", cohorts=[cohort])
    for wanted in {"cohort": "another"}, {"learner": "another"}:
        assert teacher.post("/v1/links", json=wanted).status_code == 403
    with (
        holder(service, link(teacher, learner=learner)) as pupil,
        holder(service, link(teacher, cohort=cohort)) as board,
    ):
        assert len(get(board, "/v1/learners", cohort=cohort)["learners"]) == 1
        assert board.get("/v1/learners").status_code == 403
        assert board.post("/v1/links", json={"cohort": cohort}).status_code == 403
        assert get(pupil, "/v1/mastery", learner=learner)["skills"]
        leaves = {"learner": learner, "cohort": cohort, "member": False}
        service.http.post("/v1/roster", json=[leaves])
        assert pupil.get("/v1/mastery", params={"learner": learner}).status_code == 403
        service.http.delete(f"/v1/keys/{teacher.key['id']}")
        assert board.get("/v1/key").status_code == 401


def test_only_the_named_origins_may_frame_a_link(service):
    def ancestors(url):
        policy = httpx.get(url).headers["content-security-policy"]
        return policy.partition("frame-ancestors ")[2]

    made = link(service.http, learner="ada", origins=["HTTPS://App.example.org:443/lesson"])
    address, _, fragment = made["url"].partition("#")
    assert fragment == f"token={made['token']}"
    assert ancestors(address) == "https://app.example.org"
    for other in address[:-4] + "AAAA", service.url, link(service.http, learner="ada")["url"]:
        assert ancestors(other) == "'none'"


@settings(derandomize=True, max_examples=200)
@given(st.text("ab.:*;, '/@é\n1", max_size=12))
def test_an_origin_adds_nothing_else_to_the_header(host):
    try:
        found = origin(f"https://{host}")
    except InputError:
        return
    assert not {*found} & {*"*;, '\n@é"}


def test_a_cohort_that_does_not_exist_is_pointed_out(service, client, learner, cohort):
    service.post(answer(learner, cohort=cohort))
    (warning,) = client("read", cohorts=[cohort, "7b-typo"]).key["warnings"]
    assert "7b-typo" in warning
    assert link(service.http, cohort="7b-typo")["warnings"] == [warning]
    assert link(service.http, cohort=cohort)["warnings"] == []


def test_the_command_makes_a_key_that_expires(service):
    secret = command(service, "keys", "add", "t", "--scope", "admin", "--expires", "2200-01-01")
    with holder(service, {"token": secret.strip()}) as admin:
        expires = get(admin, "/v1/key")["expires"]
        assert expires == 7_258_118_400
        new = {"name": "t", "scopes": ["read"]}
        assert admin.post("/v1/keys", json=new).json()["expires"] == expires
        for refused in expires + 1, "2020-01-01T00:00:00Z":
            assert admin.post("/v1/keys", json=new | {"expires": refused}).status_code == 422


async def test_keys_and_links_expire_on_every_gateway_and_links_store_nothing(backend):
    now = 1000.0
    here, there = (Control(backend.log, lambda: now) for _ in range(2))
    keys, other = Keys(here, None), Keys(there, None)
    _, secret = await keys.make("app", ["read"], expires=2000)
    short, _ = await keys.link(keys.issuer_of(secret), 10, learner="ada")
    stored = here.everything()
    long, made = await keys.link(keys.issuer_of(secret), 5000, cohort="7B")
    assert (made.expires, here.everything()) == (2000, stored)
    await there.refresh()
    head, _, signature = short.split(".")
    assert other.find(".".join([head, long.split(".")[1], signature])) is None
    for now, valid in (1009, [1, 1, 1]), (1010, [1, 0, 1]), (2000, [0, 0, 0]):
        assert [other.find(each) is not None for each in (secret, short, long)] == valid, now


async def test_another_admin_key_withdraws_the_links_of_the_last(backend):
    control = Control(backend.log)
    keys = Keys(control, given := "one-Key-0f-our-own")
    token, _ = await keys.link(keys.issuer_of(given), 60, cohort="7B")
    assert Keys(control, given).find(token).scopes == ("read",)
    assert Keys(control, "another-Key-0f-ours").find(token) is None
    with pytest.raises(InputError, match="revoked"):
        await keys.link("no key's digest", 60, cohort="7B")
