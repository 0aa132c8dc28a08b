"""Two schools and the operator on one service, with the same ids.

All that is the school Oak's alone has the word `acorn` in it.
"""

import re
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import msgspec
import pytest

from ctm_stream.ports import Topic
from tests.integration.tools import Receiver, answer, get, kept_events, learn, produce
from tests.support.fixtures import BACKENDS, _servers
from tests.support.stack import Stack, eventually

OAK, ELM = "acorn school", "elm"
STATEMENT = {
    "id": "6690e6c9-3ef0-4ed3-8b37-7f3964730bee",
    "actor": {"account": {"homePage": "https://lms.example", "name": "ann"}},
    "verb": {"id": "http://adlnet.gov/expapi/verbs/answered"},
    "object": {"id": "https://lms.example/q1"},
    "result": {"success": True},
}


class School:
    """A tenant's admin, with the parts of a `Stack` that the tests' tools use."""

    post, mastery = Stack.post, Stack.mastery

    def __init__(self, stack, tenant):
        new = {"name": f"key of {tenant}", "scopes": ["admin"], "tenant": tenant}
        self.key = ok(stack.http.post("/v1/keys", json=new)).json()
        headers = {"Authorization": f"Bearer {self.key['key']}"}
        self.http = httpx.Client(base_url=stack.url, headers=headers, timeout=90)


def ok(reply):
    assert reply.is_success, reply.text
    return reply


def fill(school, word):
    """Gives a school one of everything. Ids are the same in each, and all else has its word."""
    http = school.http
    school.hook = Receiver(200).subscribe(school, backfill=True)
    own = {"id": "q1", "skills": [f"{word} skill"], "name": word, "alpha": 2.0, "beta": 0.4}
    ok(http.post("/v1/catalogue", json={"items": [own, {"id": f"{word}-listed"}]}))
    ok(http.post("/v1/rules", json={"skills": {f"{word} skill": {"min_answers": 4}}}))
    roster = [("ann", "7B", f"Ann {word}"), (f"{word}-pupil", f"{word}-class", None)]
    ok(http.post("/v1/roster", json=[*map(dict, (zip(FIELDS, r, strict=True) for r in roster))]))
    school.events = learn(school, "ann", cohort="7B")
    mine = [answer("ann", item=item, skill=word, id=item) for item in ("q1", f"{word}-item")]
    ok(school.post([*mine, answer(f"{word}-pupil", choice=word)]))
    conflict = ok(school.post(answer("ann", item=f"{word}-again", id="q1"))).json()
    assert conflict["results"][0]["outcome"] == "conflict"
    assert school.post({"learner": word, "item": word, "score": word}).status_code == 422
    rejected = STATEMENT | {"id": "x", "result": {"score": {"scaled": 9}}}
    rejected["object"] = {"id": f"https://lms.example/{word}"}
    ok(http.post("/xapi/statements?wait=true", json=[STATEMENT, rejected]))
    file = f"learner,item,score\nbob,{word}-q,1\n"
    school.sent = ok(http.post("/v1/imports", params={"name": word}, content=file)).json()
    ok(http.get("/v1/learner/export", params={"learner": f"{word}-pupil", "reason": word}))
    eventually(lambda: len(get(http, "/v1/dead-letters")["dead_letters"]) >= 2)


FIELDS = "learner", "cohort", "name"


@pytest.fixture(scope="module", params=BACKENDS)
def schools(request, tmp_path_factory, bank_file):
    with ExitStack() as open_things:
        stack = Stack(tmp_path_factory.mktemp("tenants"), *_servers(request))
        open_things.enter_context(stack)
        stack.process = stack.serve("--bank", bank_file, "--frozen", private_calls=True)
        oak, elm = School(stack, OAK), School(stack, ELM)
        for school, word in (oak, "acorn"), (elm, "samara"), (stack, "operator"):
            fill(school, word)
            open_things.callback(school.hook.close)
            open_things.callback(school.http.close)
        yield SimpleNamespace(operator=stack, oak=oak, elm=elm)


def everything(school):
    """What a school reads of its learners and settings."""
    reads = "learners", "cohorts", "items", "rules", "imports", "dead-letters", "webhooks", "keys"
    found = {name: get(school.http, f"/v1/{name}") for name in reads}
    del found["items"]["bank_version"]
    return found | get(school.http, "/v1/learner/export", learner="ann", ledger=True)


def calls(schools, wanted):
    """Each route of the API's description with these methods, aimed at Oak's things in turn."""
    oak, version = schools.oak, get(schools.oak.http, "/v1/banks")["live"]
    letters = [each["id"] for each in get(oak.http, "/v1/dead-letters")["dead_letters"]]
    ids = oak.key["id"], oak.hook.id, oak.sent["id"], *letters
    aims = [{"learner": "ann", "cohort": "7B", "item": "q1", "id": each} for each in ids]
    aims.append({"learner": "acorn-pupil", "cohort": "acorn-class", "item": "acorn-item"})
    aims.append({})
    for path, methods in get(oak.http, "/openapi.json")["paths"].items():
        for method in wanted & methods.keys():
            names = {each["name"] for each in methods[method].get("parameters", [])}
            usual = {"after": "start", "follow": False, "ledger": True, "tenant": OAK}
            made = {
                (
                    re.sub(r"\{(\w+)\}", lambda found: str(aim.get(found[1], version)), path),  # noqa: B023
                    *((name, value) for name, value in (usual | aim).items() if name in names),
                )
                for aim in aims
            }
            yield from ((method, address, dict(query)) for address, *query in sorted(made, key=str))


def test_no_route_shows_one_tenant_to_another(schools):
    elm, shown, dashboard = schools.elm, set(), "/dashboard/api"
    views = [
        ("get", f"{dashboard}/{view}", query)
        for view in (
            "pulse",
            "class",
            "class.csv",
            "gains",
            "progress",
            "learner",
            "items",
            "system",
        )
        for query in ({"learner": "ann", "cohort": "7B"}, {"learner": "acorn-pupil"})
    ]
    for method, address, query in [*calls(schools, {"get"}), *views]:
        if "acorn" in schools.oak.http.request(method, address, params=query).text:
            shown.add(address)
        reply = elm.http.request(method, address, params=query)
        assert reply.status_code < 500, (address, reply.text)
        text = reply.text
        for asked in query.values():
            text = text.replace(str(asked), "")
        if address.startswith("/v1/audit"):  # Elm's own trail has what Elm has asked for.
            text = re.sub("acorn-(pupil|class|item)", "", text)
        assert "acorn" not in text, address
        assert not re.search(r"operator[ -](skill|pupil|class|item|q)|Ann operator", text), address
    assert {"/v1/learners", "/v1/items", "/v1/dead-letters", f"{dashboard}/items"} <= shown
    assert "/v1/audit" in shown


def test_the_operators_plain_keys_see_no_tenant_either(schools):
    made = ok(schools.operator.http.post("/v1/keys", json={"name": "old", "scopes": ["read"]}))
    headers = {"Authorization": f"Bearer {made.json()['key']}"}
    for _, address, query in calls(schools, {"get"}):
        if "acorn-pupil" not in query.values():
            reply = schools.operator.http.get(address, params=query, headers=headers)
            assert "acorn" not in reply.text, address


def test_the_same_id_is_two_things_and_a_shared_item_is_one(schools):
    oak, elm = schools.oak, schools.elm
    assert oak.mastery("ann")["add"] == elm.mastery("ann")["add"]
    assert [e["data"] | {"bank_version": 0} for e in oak.events] == [
        e["data"] | {"bank_version": 0} for e in elm.events
    ]
    assert not {e["id"] for e in oak.events} & {e["id"] for e in elm.events}
    (item,) = get(elm.http, "/v1/items", item="q1")["items"]
    assert (item["skills"], item["parameters"]["beta"]) == (["samara skill"], 0.4)
    (item,) = get(elm.http, "/v1/items", item="item-01")["items"]
    assert item["answered"]
    assert item["parameters"]
    assert get(schools.operator.http, "/v1/tenants")["tenants"] == [OAK, ELM]


def test_streams_and_webhooks_carry_their_own_tenants_events(schools):
    for school in schools.oak, schools.elm, schools.operator:
        eventually(lambda own=school: own.hook.taken == own.events == kept_events(own.http))
    assert {event["tenant"] for event in schools.oak.events} == {OAK}
    assert "tenant" not in schools.operator.events[0]


def test_a_key_cannot_speak_for_another_tenant(schools):
    elm, before = schools.elm, everything(schools.oak)
    for school in elm, schools.operator:
        (result,) = school.post(answer("ann", tenant=OAK)).json()["results"]
        assert "`tenant` is not that of this key" in result["error"]
        begun = school.http.post("/v1/imports", content="learner,item,score\ncy,q9,1\n").json()
        school.http.post(f"/v1/imports/{begun['id']}/rows", json=[answer("cy", tenant=OAK)])
    own = ok(elm.post(answer("dee", tenant=ELM))).json()["results"][0]
    unknown = ok(schools.operator.post(answer("dee", tenant="a field of ours"))).json()
    assert (own["outcome"], unknown["results"][0]["ignored"]) == ("scored", ["tenant"])

    new = {"name": "k", "scopes": ["admin"]}
    assert elm.http.post("/v1/keys", json=new | {"tenant": OAK}).status_code == 403
    assert ok(elm.http.post("/v1/keys", json=new)).json()["tenant"] == ELM
    shared = {
        "/v1/catalogue": {"items": [{"id": "item-01", "skills": ["x"]}]},
        "/v1/curriculum": {"skills": [{"id": "x"}]},
        f"/v1/banks/{get(elm.http, '/v1/banks')['live']}/pin": None,
    }
    for address, body in shared.items():
        assert elm.http.post(address, json=body).status_code == 403, address
    assert everything(schools.oak) == before


def test_kafka_producers_name_the_tenant_in_the_message(schools):
    stack = schools.operator
    if "kafka_brokers" not in stack.settings:
        pytest.skip("The embedded log has no other producers")
    good, bad = answer("kay", tenant=ELM), {"learner": "kay", "tenant": ELM, "item": "samara-bad"}
    produce(stack, *((b"kay", msgspec.json.encode(each)) for each in (good, bad)))
    assert eventually(lambda: schools.elm.mastery("kay"))["add"]["answers"] == 1
    eventually(lambda: "samara-bad" in schools.elm.http.get("/v1/dead-letters").text)
    assert not stack.mastery("kay")
    assert "samara" not in stack.http.get("/v1/dead-letters").text
    assert ELM in {entry.get("tenant") for entry in stack.topic(Topic.SCORES)}


def test_a_backup_and_a_rebuild_keep_each_tenant_whole(schools, tmp_path):
    stack, tenants = schools.operator, (schools.oak, schools.elm)

    def kept(school):
        found = everything(school)
        found["learners"]["learners"].sort(key=lambda each: each["learner"])
        return [
            found[name] for name in ("learners", "cohorts", "items", "rules", "keys", "answers")
        ]

    def serve(on):
        on.process = on.serve("--frozen", private_calls=True)
        for school in tenants:
            school.http.base_url = on.url
        return [*map(kept, tenants)]

    before = [*map(kept, tenants)]
    stack.process.stop()
    stack.run("backup", tmp_path / "backup")
    stack.run("rebuild")
    assert serve(stack) == before
    with Stack(tmp_path / "restored") as restored:
        restored.run("restore", tmp_path / "backup")
        assert serve(restored) == before
    for school in tenants:
        school.http.base_url = stack.url


def test_no_route_lets_one_tenant_change_another(schools):
    """It comes last, since Elm deletes much of its own."""
    others = schools.oak, schools.operator
    before = [everything(school) | {"keys": None} for school in others]
    corrections = [
        {"learner": "ann", "id": "q1", "score": 0},
        {"id": STATEMENT["id"], "void": True},
    ]
    ok(schools.elm.http.post("/v1/corrections?wait=true", json=corrections))
    ok(schools.elm.http.post("/v1/catalogue?replace=true", json={"items": []}))
    ok(schools.elm.http.put("/v1/rules", json={"threshold": 0.3}))
    for method, address, query in calls(schools, {"post", "put", "patch", "delete"}):
        reply = schools.elm.http.request(method, address, params=query, json={})
        assert reply.status_code < 500, (address, reply.text)
    assert not schools.elm.mastery("ann")
    assert [everything(school) | {"keys": None} for school in others] == before
    assert kept_events(schools.oak.http) == schools.oak.events
