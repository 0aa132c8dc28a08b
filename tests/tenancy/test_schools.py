"""What the operator of several schools, and a school's admin, meet on a running service."""

import io
import zipfile
from contextlib import ExitStack

import pytest

from tests.integration.tools import answer, command, get, learn
from tests.support.data import BANK, lesson
from tests.support.stack import eventually
from tests.tenancy.test_routes import School, ok


@pytest.fixture
def new_school():
    def make(stack, tenant):
        school = School(stack, tenant)
        open_things.callback(school.http.close)
        return school

    with ExitStack() as open_things:
        yield make


def test_items_that_become_shared_are_fitted_again_with_no_new_answers(embedded, new_school):
    embedded.serve()
    oak, rows = new_school(embedded, "oak"), lesson(40, 20)
    ok(oak.post(rows))

    def is_fitted():
        return all(item["parameters"] for item in get(oak.http, "/v1/items")["items"])

    def fitted_to():
        return (get(embedded.http, "/v1/banks")["last_calibration"] or {}).get("ledger")

    eventually(lambda: is_fitted() and (fitted_to() or 0) > len(rows) - 20, 600)
    answered = {row["item"] for row in rows}
    shared = [{"id": i.id, "skills": i.skills} for i in BANK.items if i.id in answered]
    ok(embedded.http.post("/v1/catalogue", json={"items": shared}))
    eventually(lambda: all(i["parameters"] for i in get(embedded.http, "/v1/items")["items"]), 600)
    assert is_fitted()


def test_a_school_cannot_lock_itself_out_but_the_operator_can(service, learner, new_school):
    school = new_school(service, learner)
    address = f"/v1/keys/{school.key['id']}"
    assert "last admin key" in school.http.delete(address).json()["detail"]
    spare = ok(school.http.post("/v1/keys", json={"name": "spare", "scopes": ["admin"]})).json()
    ok(school.http.delete(f"/v1/keys/{spare['id']}"))
    ok(service.http.delete(address))


def test_a_key_for_a_misspelt_tenant_is_pointed_out(service, learner, new_school):
    made = [new_school(service, name).key for name in (learner, learner, f"{learner.upper()} ")]
    assert ["warnings" in key for key in made] == [False, False, True]
    assert f"nothing of {learner!r}" in made[2]["warnings"][0]


def test_a_oneroster_whose_ids_match_no_learner_is_pointed_out(service, learner, new_school):
    files = {
        "classes.csv": "sourcedId,title\nc1,Maths\n",
        "users.csv": "sourcedId,username,givenName,familyName\nu1,ann,Ann,Lee\n",
        "enrollments.csv": "sourcedId,classSourcedId,userSourcedId,role\ne1,c1,u1,student\n",
    }
    with zipfile.ZipFile(package := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    school = new_school(service, learner)

    def notes(column):
        query = {"learner_id": column, "dry_run": True}
        reply = school.http.post("/v1/roster/oneroster", params=query, content=package.getvalue())
        return [note for note in ok(reply).json()["notes"] if "learner id" in note]

    assert not notes("sourcedId")
    ok(school.post(answer("ann")))
    assert "like 'u1', and those of the learners here like 'ann'" in notes("sourcedId")[0]
    assert not notes("username")


def test_the_trail_finds_a_corrected_key_by_whom_it_regraded(service, learner, new_school):
    school = new_school(service, learner)
    ok(school.post([answer(name, item="q", score=0, choice=name) for name in ("A", "B")]))
    ok(school.http.post("/v1/corrections/key", json={"q": "A"}))
    found = [get(school.http, "/v1/audit", learner=name)["entries"] for name in ("A", "B")]
    assert [[entry["action"] for entry in own] for own in found] == [["answer-key"], []]


def test_the_trail_shows_a_keys_expiry_as_a_date(service, learner):
    new = {"name": learner, "scopes": ["read"], "expires": "2130-07-31T00:00:00Z"}
    ok(service.http.post("/v1/keys", json=new))
    assert "2130-07-31" in command(service, "audit", "--action", "keys", "--limit", "1")


def test_to_hang_up_on_a_backlog_of_events_logs_no_error(embedded, bank_file):
    process = embedded.serve("--bank", bank_file, "--frozen")
    ok(embedded.post(lesson(60, 150)))
    for _ in range(20):
        with embedded.http.stream("GET", "/v1/events?after=start") as reply:
            next(line for line in reply.iter_lines() if line.startswith("data"))
    learn(embedded, "ann")
    assert "BrokenResourceError" not in process.log.read_text()
