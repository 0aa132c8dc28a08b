"""Erasing cohorts, lists, idle learners and tenants."""

import time

import httpx
import pytest

from ctm_stream.errors import InputError
from tests.integration.tools import answer, command, every_page, get, learn
from tests.support.disk import in_data_folder
from tests.support.stack import eventually

YEAR = 365 * 24 * 3600


def erase(http, status=200, **order):
    reply = http.post("/v1/erasures", json=order)
    assert reply.status_code == status, reply.text
    return reply.json()


def learners(http, **query):
    return [each["learner"] for each in every_page(http, "/v1/learners", "learners", **query)]


def send(http, rows):
    assert http.post("/v1/responses?wait=true", json=rows).status_code == 200


@pytest.fixture
def school(service, learner):
    """Makes a tenant, and returns a client with its admin key."""
    made = []

    def make():
        tenant = f"school-{learner}-{len(made)}"
        new = {"name": "head", "scopes": ["admin"], "tenant": tenant}
        key = service.http.post("/v1/keys", json=new).json()["key"]
        headers = {"Authorization": f"Bearer {key}"}
        made.append(httpx.Client(base_url=service.url, headers=headers, timeout=90))
        made[-1].tenant = tenant
        return made[-1]

    yield make
    for each in made:
        each.close()


def test_a_cohort_goes_only_when_confirmed_and_spares_those_in_another(school):
    http, neighbour = school(), school()
    places = [("a", "old"), ("b", "old"), ("b", "new"), ("c", "old"), ("c", "older")]
    for each in http, neighbour:
        send(each, [answer(who, cohort=cohort) for who, cohort in places])
    http.patch("/v1/cohort?cohort=old", json={"name": "Leavers"})
    order = {"cohorts": ["old", "older"]}
    preview = erase(http, **order)
    assert (preview["ids"], preview["other_cohorts"]) == (["a", "c"], {"new": 1})
    assert erase(http, **order, shared=True)["ids"] == ["a", "b", "c"]
    erase(http, 409, **order, confirm=3)
    erase(http, 404, cohorts=["old", "typo"], confirm=1)
    erase(http, 422, **order, learners=["a"], confirm=2)
    erase(http, 422, confirm=3)
    assert learners(http) == ["a", "b", "c"]

    assert erase(http, **order, confirm=2)["finished"]
    assert get(http, "/v1/erasures")["pending"] == 0
    assert (learners(http), learners(neighbour)) == (["b"], ["a", "b", "c"])
    assert get(http, "/v1/mastery", learner="b")["skills"]
    send(http, [answer("next-year", cohort="old")])
    assert sorted(every_page(http, "/v1/cohorts", "cohorts"), key=str) == [
        {"cohort": "new", "learners": 1},
        {"cohort": "old", "learners": 1},
    ]


def test_a_list_is_erased_by_command_once_its_size_is_typed(service, learner, cohort, tmp_path):
    names = [f"{learner}-{n:03}" for n in range(130)]
    service.post([answer(name, cohort=cohort) for name in names])
    (file := tmp_path / "leavers.csv").write_text("\n".join(["Student ID", *names[1:], "typo"]))
    assert "exactly: typo" in command(service, "erase", "--list", file, "--dry-run")
    with pytest.raises(InputError, match="nothing was erased"):
        command(service, "erase", "--list", file, input="y\n")
    assert len(learners(service.http, cohort=cohort)) == 130
    assert "Erased" in command(service, "erase", "--list", file, input="130\n")
    assert learners(service.http, cohort=cohort) == names[:1]


def test_a_retention_time_erases_the_idle_of_its_own_tenant_alone(school):
    http, neighbour, long_ago = school(), school(), time.time() - 2 * YEAR
    for each in http, neighbour:
        send(each, [answer(who, time=long_ago) for who in ("idle", "back", "untimed", "enrolled")])
    send(http, [answer("back", time=time.time()), answer("untimed")])
    http.post("/v1/roster", json=[{"learner": who, "cohort": "c"} for who in ("enrolled", "new")])
    http.post("/v1/imports", content="learner,item,score,time\nimported,item-01,1,2020-01-01\n")
    assert get(http, "/v1/retention") == {"days": None}
    assert erase(http, idle_days=365)["ids"] == ["idle"]
    assert http.put("/v1/retention", json={"days": 365}).status_code == 409
    assert http.put("/v1/retention", json={"days": 365, "confirm": 1}).json() == {"days": 365}
    eventually(lambda: "idle" not in learners(http))
    assert sorted(learners(http)) == ["back", "enrolled", "imported", "new", "untimed"]
    assert len(learners(neighbour)) == 4
    (entry,) = get(http, "/v1/audit", learner="idle")["entries"]
    assert (entry["route"], entry["learners"]) == ("retention", [])
    assert http.put("/v1/retention", json={"days": None}).json() == {"days": None}


def test_a_tenant_goes_with_all_of_its_own_and_nothing_of_another(service, school, learner):
    http, neighbour = school(), school()
    reads = "/v1/learners", "/v1/cohorts", "/v1/imports", "/v1/dead-letters"
    reads += "/v1/keys", "/v1/audit", "/v1/items?item=own"
    for each in http, neighbour:
        send(each, [answer(learner, item="own", cohort="c")])
        each.patch("/v1/cohort?cohort=c", json={"name": "A Name"})
        each.post("/v1/catalogue", json={"items": [{"id": "own", "skills": ["add"]}]})
        each.post("/caliper", json={"type": "GradeEvent"})
        file = f"learner,item,score,time\nundone-{learner},item-01,1,2024-01-01\n"
        each.delete(f"/v1/imports/{each.post('/v1/imports', content=file).json()['id']}")

    def held(client):
        pages = [client.get(path).json() for path in reads]
        return [next(v for v in page.values() if isinstance(v, list)) for page in pages]

    before = held(neighbour)
    assert all(before)
    erase(neighbour, 403, tenant=http.tenant, confirm=1)
    erase(service.http, 404, tenant="typo", confirm=0)
    assert "Erased" in command(service, "erase", "--tenant", http.tenant, "--yes")
    assert http.get("/v1/key").status_code == 401
    assert held(neighbour) == before
    assert get(service.http, "/v1/audit")["entries"][0]["details"]["tenant"] == http.tenant
    assert http.tenant not in str(get(service.http, "/v1/tenants"))

    new = {"name": "next", "scopes": ["admin"], "tenant": http.tenant}
    key = service.http.post("/v1/keys", json=new).json()["key"]
    http.headers["Authorization"] = f"Bearer {key}"
    assert [len(each) for each in held(http)] == [0, 0, 0, 0, 1, 0, 0]
    send(http, [answer("new", item="own")])
    assert get(http, "/v1/learner/export", learner="new")["answers"][0]["item"] == "own"
    undone = get(http, "/v1/learner/export", learner=f"undone-{learner}", ledger=True)
    assert undone["ledger"] == []
    assert erase(neighbour, tenant=neighbour.tenant, confirm=1)["finished"]


def test_an_erased_cohort_leaves_no_byte_even_in_keys_or_the_audit_trail(embedded, bank_file):
    embedded.serve("--bank", bank_file, "--frozen")
    http, names = embedded.http, [f"pupil-{n:03}-x" for n in range(150)]
    http.post("/v1/keys?reason=For pupil-007-x's parent", json={"name": "k", "scopes": ["read"]})
    entries = [{"learner": name, "cohort": "class-of-24", "name": f"Name {name}"} for name in names]
    http.post("/v1/roster", json=entries)
    embedded.post([answer(name, id="1") for name in [*names, "stays"]])
    learn(embedded, names[0])
    own = {"name": f"Key of {names[1]}", "scopes": ["read"], "learner": names[1]}
    assert http.post("/v1/keys", json=own).status_code == 201
    http.post("/v1/corrections?wait=true", json={"learner": names[2], "id": "1", "score": 0})
    get(http, "/v1/learner/export", learner=names[3], reason=f"{names[3].title()} asked")

    def stored():
        return in_data_folder(embedded.settings["data"]).lower()

    assert all(name.encode() in stored() for name in names[:4])
    command(embedded, "erase", "--cohort", "class-of-24", "--yes", "--reason", f"With {names[4]}")
    get(http, "/v1/learner/export", learner=names[5], reason=f"Is {names[6]} gone too?")
    assert b"pupil-" not in stored()
    assert b"stays" in stored()
