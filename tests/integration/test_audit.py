"""The audit trail."""

import csv
import gzip
import io
import random
import re

import httpx
import pytest
from fastapi import Response

from ctm_services.gateway.app import make_app
from ctm_services.gateway.auditing import EXEMPT, action_of
from ctm_services.gateway.callers import ADMIN
from ctm_services.gateway.context import Shared
from ctm_services.gateway.quotas import Quotas
from ctm_services.runtime import open_runtime
from ctm_services.settings import Settings
from ctm_stream.control.api_keys import Keys
from ctm_stream.delivery.feed import Feed
from ctm_stream.recovery import mentions
from tests.integration.tools import answer, command, every_page, get
from tests.support.stack import KEY


def trail(http, **query):
    return every_page(http, "/v1/audit", "entries", **query)


def test_every_route_that_changes_or_exports_is_entered_unless_it_is_exempt(service):
    described = get(service.http, "/openapi.json")["paths"]
    routes = {f"{m.upper()} {path}": op for path, own in described.items() for m, op in own.items()}
    for route, operation in routes.items():
        is_file = "text/csv" in operation["responses"].get("200", {}).get("content", {})
        is_due = route not in EXEMPT and (
            is_file or not route.startswith("GET") or "export" in route
        )
        takes_reason = any(each["name"] == "reason" for each in operation.get("parameters", ()))
        assert takes_reason == bool(action_of(*route.split())) == is_due, route
        assert action_of(*route.split()) != "other", f"Name the action of {route} in auditing.py"


async def test_a_new_route_is_entered_though_it_knows_nothing_of_the_trail(tmp_path):
    async with open_runtime(Settings(data=tmp_path)) as (settings, backend, control):
        parts = Keys(control, KEY), Feed(backend.log), Quotas(settings.key_rate, most_streams=1)
        app = make_app(Shared(settings, backend, control, *parts))

        @app.post("/v1/new/{id}", dependencies=[ADMIN])
        def change(id: int, learner: str):
            return 1 / id

        @app.get("/v1/new", dependencies=[ADMIN])
        def download():
            return Response("data", headers={"Content-Disposition": "attachment"})

        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(app, raise_app_exceptions=False),
            base_url="http://gateway",
            headers={"Authorization": f"Bearer {KEY}"},
        ) as http:
            await http.post("/v1/new/4?learner=ada&reason=Why")
            await http.post("/v1/new/0?learner=bo")
            await http.get("/v1/new")
            found = (await http.get("/v1/audit")).json()["entries"]
    assert [
        (e["action"], e["learners"], e["details"], e["reason"], e["failed"]) for e in found
    ] == [
        ("export", [], {}, None, False),
        ("other", ["bo"], {"id": 0}, None, True),
        ("other", ["ada"], {"id": 4}, "Why", False),
    ]


def test_a_start_that_changes_the_bank_or_the_rules_is_entered(embedded, bank_file, tmp_path):
    (rules := tmp_path / "rules.json").write_text('{"min_answers": 9}')
    embedded.serve("--frozen").stop()
    for _ in range(2):
        process = embedded.serve("--frozen", "--bank", bank_file, "--rules", rules)
        assert [entry["action"] for entry in trail(embedded.http)] == ["rules", "banks"]
        process.stop()


def test_each_kind_of_change_names_who_what_and_why(embedded, bank_file):
    embedded.serve("--bank", bank_file, "--frozen")
    http = embedded.http
    key = http.post("/v1/keys", json={"name": "Office", "scopes": ["admin"]}).json()
    http.headers["Authorization"] = f"Bearer {key['key']}"
    embedded.post(answer("ada", id="r", choice="A", cohort="7b"))
    made = http.post("/v1/imports", content="learner,item,score,time\nbo,item-01,1,2024-01-01\n")
    calls = [
        ("regrade", "POST /v1/corrections", {"learner": "ada", "id": "r", "score": 0}),
        ("answer-key", "POST /v1/corrections/key", {"item-01": "A"}),
        ("undo-import", f"DELETE /v1/imports/{made.json()['id']}", None),
        ("export", "GET /v1/mastery.csv?cohort=7b", None),
        ("export", "GET /v1/learner/export?learner=ada", None),
        ("keys", "POST /v1/keys", {"name": "Teacher", "scopes": ["read"]}),
        ("webhooks", "POST /v1/webhooks", {"url": f"{embedded.url}/t0ken", "cohorts": ["x"]}),
        ("banks", "POST /v1/banks/1/pin", None),
        ("rules", "POST /v1/rules", {}),
        ("catalogue", "POST /v1/catalogue", {"items": [{"id": "i"}]}),
        ("curriculum", "POST /v1/curriculum", {"skills": [{"id": "add"}]}),
        ("rosters", "POST /v1/roster", [{"learner": "ada", "cohort": "8a"}]),
        ("retention", "PUT /v1/retention", {"days": 900}),
        ("erase", "DELETE /v1/learner?learner=bo", None),
    ]
    for number, (_, route, body) in enumerate(calls):
        reply = http.request(
            *f"{route}{'&' if '?' in route else '?'}reason=={number}".split(), json=body
        )
        assert (reply.is_success, reply.headers.get("Ctm-Ignored")) == (True, None), reply.text
    # None of these changes anything.
    http.post("/v1/roster?dry_run=true", json=[{"learner": "ada", "cohort": "9"}])
    http.post("/v1/erasures", json={"cohorts": ["7b"]})
    assert http.post("/v1/banks/99/pin").status_code == 404
    assert http.post("/v1/rules", params={"reason": "x" * 301}, json={}).status_code == 422

    found = trail(http, by=key["id"], limit=3)[::-1]
    assert [(e["action"], e["by"], e["reason"]) for e in found] == [
        (action, "Office", f"={number}") for number, (action, *_) in enumerate(calls)
    ]
    assert (found[3]["details"], found[7]["details"]) == ({"cohort": "7b"}, {"version": 1})
    assert found[5]["details"]["name"] == "Teacher"
    assert not re.search(r"ctm_|whsec_|t0ken", str(trail(http)))
    about_ada = [e["action"] for e in trail(http, learner="ada")]
    assert about_ada == ["rosters", "export", "answer-key", "regrade"]
    assert trail(http, since=found[3]["time"], until=found[5]["time"]) == found[4:2:-1]
    rows = [*csv.DictReader(io.StringIO(http.get("/v1/audit.csv?action=export").text))]
    assert [(row["reason"], row["learners"]) for row in rows] == [("'=4", "ada"), ("'=3", "")]


def test_an_erased_id_leaves_old_and_new_entries_and_the_rest_stays(service, learner, tmp_path):
    gone, stays = f"{learner} o'neil@x.org", f"{learner}-stays"
    service.post([answer(gone, id="r"), answer(stays, id="r")])
    service.http.post("/v1/roster", json=[{"learner": gone, "cohort": "c", "name": "Their Name"}])
    changes = [{"learner": each, "id": "r", "score": 0} for each in (gone, stays)]
    service.http.post("/v1/corrections", params={"reason": f"({gone}), {stays}"}, json=changes)
    assert trail(service.http, learner=gone)[0]["learners"] == [gone, stays]
    service.http.delete("/v1/learner", params={"learner": gone, "reason": "Their Name asked"})
    command(service, "export", gone, "--reason", f"Is {gone} gone?")

    assert [(e["reason"], e["learners"]) for e in trail(service.http, learner=gone)] == [
        ("Is [erased] gone?", []),
        ("[erased] asked", []),
        (f"([erased]), {stays}", [stays]),
        (None, []),
    ]
    assert "regrade" in command(service, "audit", "--learner", stays)
    command(service, "audit", "--out", file := tmp_path / "audit.csv")
    assert (stays in file.read_text(), gone in file.read_text()) == (True, False)


def test_only_admins_read_it(client):
    for path in "/v1/audit", "/v1/audit.csv":
        assert client("read", "send").get(path).status_code == 403


def test_names_retention_and_the_trail_survive_a_rebuild_and_a_restore(stack, tmp_path):
    process = stack.serve("--frozen")
    stack.http.post("/v1/roster", json=[{"learner": who, "cohort": "c"} for who in "abc"])
    entries = [{"learner": who, "cohort": "c"} for who in ("a", "leaver")]
    stack.http.post("/v1/roster?replace=true&reason=For leaver", json=entries)
    stack.http.patch("/v1/cohort?cohort=c", json={"name": "C", "archived": True})
    command(stack, "retention", 400)
    command(stack, "erase", "leaver", "--yes")

    def held():
        paths = "/v1/audit", "/v1/retention", "/v1/cohorts?archived=true", "/v1/learners?cohort=c"
        return [stack.http.get(path).json() for path in paths]

    before = held()
    assert (len(before[0]["entries"]), before[2]["cohorts"][0]["learners"]) == (6, 1)
    assert process.stop() == 0
    stack.run("rebuild")
    stack.run("backup", file := tmp_path / "backup.ctm")
    assert b"leaver" not in gzip.decompress(file.read_bytes())
    stack.settings |= {"data": tmp_path / "restored"}
    stack.settings |= {"prefix": stack.settings.get("prefix", "") + "r"}
    stack.run("restore", file)
    stack.serve("--frozen")
    assert held() == before


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Ada asked", "[erased] asked"),
        ("adam and ada_1", "adam and [erased]_1"),
        ("删除ada的数据", "删除[erased]的数据"),
        ("van der berg's, der", "[erased]'s, [erased]"),
        ("17 of 7", "17 of [erased]"),
    ],
)
def test_an_id_is_found_between_word_boundaries(text, left):
    assert mentions.without(text, {"ada", "van der berg", "der", "7"}) == left


def test_no_id_that_stands_apart_survives():
    chance = random.Random(0)
    for _ in range(300):
        ids = ["".join(chance.choices("xY1 -@é中", k=chance.randint(1, 6))).strip() for _ in "123"]
        text = chance.choice([" ", ", ", "/"]).join(["so", *filter(None, ids), "on"])
        assert {*filter(None, ids)} <= mentions.candidates(text)
        assert not {*ids} & mentions.candidates(mentions.without(text, {*ids}))
