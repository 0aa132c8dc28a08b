"""The curriculum, plans and rules over HTTP."""

import csv
import sys

from tests.integration.test_guides import snippets
from tests.integration.tools import answer, command, get


def test_a_curriculum_loads_changes_and_rolls_up(service, learner, cohort, tmp_path):
    group, first, second = (f"{learner}-{name}" for name in "gab")
    rows = f"{group},=Sums,,\n{first},,{group},\n{second},,{group},{first}\n"
    (path := tmp_path / "c.csv").write_text(f"skill,name,parent,prerequisites\n{rows}")
    assert "Loaded the curriculum" in command(service, "curriculum", path)
    service.http.post("/v1/curriculum", json={"skills": [{"id": second, "name": "Second"}]})
    cycle = {"skills": [{"id": first, "prerequisites": [second]}]}
    refusal = service.http.post("/v1/curriculum", json=cycle)
    assert refusal.status_code == 422
    assert first in refusal.text
    refusal = service.http.post("/v1/rules", json={"skills": {group: {"min_answers": 50}}})
    assert (refusal.status_code, f"'{group}' is a group" in refusal.text) == (422, True)
    assert get(service.http, "/v1/curriculum")["skills"][-2:] == [
        {"id": first, "name": first, "parent": group, "prerequisites": []},
        {"id": second, "name": "Second", "parent": group, "prerequisites": [first]},
    ]

    service.post([answer(learner, item=f"{first}-1", skill=first, cohort=cohort)])
    (rolled,) = get(service.http, "/v1/mastery", learner=learner)["groups"]
    assert (rolled["group"], rolled["skills"], rolled["assessed"]) == (group, 2, 0.5)
    exported = service.http.get("/v1/groups.csv", params={"cohort": cohort}).text
    (row,) = csv.DictReader(exported.splitlines())
    assert (row["name"], float(row["mastery"])) == ("'=Sums", rolled["mastery"])
    service.http.post("/v1/curriculum?replace=true", json={"skills": []})
    assert get(service.http, "/v1/curriculum") == {"skills": []}


def test_rules_change_with_no_restart(service, learner):
    skill, before = f"{learner}-skill", get(service.http, "/v1/rules")
    service.post([answer(learner, item=f"{skill}-{n}", skill=skill, score=1) for n in range(12)])
    assert service.mastery(learner)[skill]["mastered"]
    assert service.http.post("/v1/rules", json={"threshold": 2}).status_code == 422
    service.http.post("/v1/rules", json={"skills": {skill: {"min_answers": 13}}})
    assert not service.mastery(learner)[skill]["mastered"]
    assert service.http.put("/v1/rules", json=before).json() == before
    assert service.mastery(learner)[skill]["mastered"]


def test_the_practice_guide_runs_and_plans_need_the_scope_read(service, client):
    try:
        code = snippets("practice.md", "python")
        output = service.run("-c", code, program=sys.executable, url=service.url)
        assert output.endswith("Mastered: Times tables, Division, Remainders\n"), output
        plan = get(service.http, "/v1/plan", learner="nobody")
        assert [entry["skill"] for entry in plan["ready"]] == ["tables"]
        assert [entry["missing"] for entry in plan["blocked"]] == [["tables"], ["division"]]
        in_milliseconds = service.http.get("/v1/plan", params={"learner": "a", "at": 1.8e12})
        assert "`at` is out of range" in in_milliseconds.text

        sender = client("send")
        assert sender.get("/v1/plan", params={"learner": "pupil-9"}).status_code == 403
        offer = sender.post("/v1/next", json={"learner": "nobody", "method": "practice"}).json()
        assert (offer["skill"], offer["why"]) == ("tables", None)
        refusal = sender.post("/v1/next", json={"learner": "nobody", "placement": True})
        assert (refusal.status_code, "needs a `sitting`" in refusal.text) == (422, True)
    finally:
        service.http.post("/v1/curriculum?replace=true", json={"skills": []})
