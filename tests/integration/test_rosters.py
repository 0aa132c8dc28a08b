"""Replacing rosters, and renaming and archiving cohorts."""

import random

import pytest

from tests.formats.oneroster import enrolment, files, school_class, user, zipped
from tests.integration.tools import answer, command, every_page, get


def members(service, cohort):
    found = every_page(service.http, "/v1/learners", "learners", cohort=cohort)
    return {each["learner"]: each["name"] for each in found}


def roster(service, entries, **query):
    reply = service.http.post("/v1/roster", params=query, json=entries)
    assert reply.status_code == 200, reply.text
    return reply.json()


def places(change, what):
    return {(each["cohort"], each["learner"]) for each in change[what]}


def test_any_run_of_rosters_leaves_the_members_that_sets_predict(service, learner, cohort):
    chance, held = random.Random(0), set()
    cohorts = [f"{cohort}-{n}" for n in range(3)]
    possible = [(c, f"{learner}-{n}") for c in cohorts for n in range(5)]
    for _ in range(20):
        sent = {*chance.sample(possible, chance.randint(1, 6))}
        replace, dry_run = chance.random() < 0.6, chance.random() < 0.2
        entries = [{"cohort": c, "learner": who} for c, who in sorted(sent)]
        change = roster(service, entries, replace=replace, dry_run=dry_run)
        named = {c for c, _ in sent} if replace else ()
        after = {place for place in held if place[0] not in named} | sent
        assert (places(change, "added"), places(change, "removed")) == (after - held, held - after)
        held = held if dry_run else after
        assert {(c, who) for c in cohorts for who in members(service, c)} == held


def test_a_replaced_learner_keeps_their_answers_and_a_repeat_writes_nothing(
    service, learner, cohort, tmp_path
):
    service.post(answer(f"{learner}-left", cohort=cohort))
    (file := tmp_path / "roster.csv").write_text(f"learner,name\n{learner},First Name\n")
    replace = "roster", file, "--cohort", cohort, "--replace"
    assert f"{learner}-left" in command(service, *replace)
    assert members(service, cohort) == {learner: "First Name"}
    assert service.mastery(f"{learner}-left")
    assert "keeps its members" in command(service, *replace)
    file.write_text(f"learner,name\n{learner},Second Name\n")
    command(service, *replace)
    assert members(service, cohort) == {learner: "Second Name"}
    service.post(answer(learner))  # Its reply comes after the rosters' entries are published.
    held = get(service.http, "/v1/learner/export", learner=learner, ledger=True)["ledger"]
    assert [each["name"] for each in held if "name" in each] == ["First Name", "Second Name"]


def test_a_roster_keeps_a_member_whom_an_undone_import_had_brought(service, learner, cohort):
    file = f"learner,item,score,time\n{learner},item-01,1,2024-01-01\n"
    made = service.http.post("/v1/imports", params={"cohort": cohort}, content=file).json()
    assert roster(service, [{"cohort": cohort, "learner": learner}], replace=True)["added"] == []
    assert service.http.delete(f"/v1/imports/{made['id']}").status_code == 200
    assert [*members(service, cohort)] == [learner]


@pytest.mark.parametrize("entries", [[], [{"learner": "a", "cohort": "c", "member": False}]])
def test_a_replacement_that_lists_no_member_is_refused(service, entries):
    reply = service.http.post("/v1/roster?replace=true", json=entries)
    assert (reply.status_code, "who belong" in reply.text) == (422, True)


def test_a_renamed_or_archived_cohort_keeps_its_id_for_keys_and_senders(
    service, client, learner, cohort
):
    assert service.http.patch("/v1/cohort", params={"cohort": cohort}, json={}).status_code == 404
    service.post(answer(learner, cohort=cohort))
    teacher = client("read", cohorts=[cohort])
    command(service, "cohorts", "rename", cohort, "Set <B>")
    service.post(answer(f"{learner}-2", cohort=cohort))
    row = {"cohort": cohort, "learners": 2, "name": "Set <B>"}
    assert get(teacher, "/v1/cohorts")["cohorts"] == [row]

    command(service, "cohorts", "archive", cohort)
    assert cohort not in command(service, "cohorts", "list")
    assert cohort in command(service, "cohorts", "list", "--archived")
    assert get(teacher, "/v1/cohorts", archived=True)["cohorts"] == [row | {"archived": True}]
    assert len(get(teacher, "/v1/learners", cohort=cohort)["learners"]) == 2
    command(service, "cohorts", "archive", cohort, "--undo")
    command(service, "cohorts", "rename", cohort, "")
    assert get(teacher, "/v1/cohorts")["cohorts"] == [{"cohort": cohort, "learners": 2}]


def test_oneroster_follows_a_school_through_bulk_and_delta_files(
    service, learner, cohort, tmp_path
):
    a, b, elsewhere = (f"{cohort}-{n}" for n in "abc")
    one, two, three = (f"{learner}-{n}" for n in "123")
    classes = [school_class(each, schoolSourcedId=cohort) for each in (a, b)]
    users = [user(one), user(two), user(three)]
    rows = [enrolment(a, one), enrolment(a, two), enrolment(b, two), enrolment(b, three)]

    def send(*tables, **options):
        reply = service.http.post("/v1/roster/oneroster", content=zipped(files(*tables, **options)))
        assert reply.status_code == 200, reply.text
        return reply.json()

    def listed():
        found = every_page(service.http, "/v1/cohorts", "cohorts")
        return {c["cohort"]: (c["name"], c["learners"]) for c in found if cohort in c["cohort"]}

    for name, text in files(classes, users, rows).items():
        (tmp_path / name).write_text(text)
    assert three in command(service, "oneroster", tmp_path, "--dry-run")
    assert listed() == {}
    command(service, "oneroster", tmp_path)
    assert listed() == {a: (f"Class {a}", 2), b: (f"Class {b}", 2)}
    other = send(
        [school_class(elsewhere, schoolSourcedId=learner)], [], [enrolment(elsewhere, one)]
    )
    assert other["archived"] == []

    change = send(classes[:1], users, rows[:1])
    assert (places(change, "removed"), change["archived"]) == ({(a, two)}, [b])
    assert (listed().keys(), len(members(service, b))) == ({a, elsewhere}, 2)
    assert places(send(classes, users, rows), "added") == {(a, two)}
    assert b in listed()

    changed = [user(two, status="tobedeleted"), user(three, givenName="New")]
    change = send(None, changed, [enrolment(a, one, status="tobedeleted")], mode="delta")
    assert places(change, "removed") == {(a, one), (a, two), (b, two)}
    assert members(service, b) == {three: f"New {three}"}
