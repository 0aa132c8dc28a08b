import csv
import io

import pytest

from tests.integration.tools import answer, command, every_page, get, learn, messages
from tests.support.data import lesson, untidy


def test_a_cohort_is_paged_and_agrees_with_each_learners_mastery(service, learner, cohort):
    names = [f"{learner}-{number}" for number in range(23)]
    service.post(
        [answer(name, cohort=cohort, score=n % 2, time=1.7e9) for n, name in enumerate(names)]
    )
    service.post(answer(names[0], skill="take", item="item-02"))
    for at in {}, {"at": 1.9e9}:
        rows = every_page(service.http, "/v1/learners", "learners", cohort=cohort, limit=5, **at)
        assert sorted(row["learner"] for row in rows) == sorted(names)
        for row in rows:
            assert row["skills"] == [*service.mastery(row["learner"], **at).values()]
    one_skill = get(service.http, "/v1/learners", cohort=cohort, skill="take")["learners"]
    assert [s for row in one_skill for s in row["skills"]] == [service.mastery(names[0])["take"]]
    everyone = every_page(service.http, "/v1/learners", "learners", skill="none", limit=17)
    assert {*names} <= {row["learner"] for row in everyone}


def test_each_cohort_is_listed_once_with_its_size(service, learner, cohort):
    sizes = {f"{cohort}-{size}": size for size in (1, 2, 9, 300)}
    entries = [{"learner": f"{learner}-{n}", "cohort": c} for c in sizes for n in range(sizes[c])]
    service.http.post("/v1/roster", json=entries)
    service.http.post("/v1/roster", json=[entries[at] | {"member": False} for at in (0, -1)])
    listed = every_page(service.http, "/v1/cohorts", "cohorts", limit=3)
    ours = sorted((c["cohort"], c["learners"]) for c in listed if c["cohort"] in sizes)
    assert ours == [(f"{cohort}-2", 2), (f"{cohort}-300", 299), (f"{cohort}-9", 9)]


def test_a_trajectory_retraces_what_each_answer_did(service, learner):
    rows = [row | {"learner": learner} for row in untidy(lesson(1, 120, timed=False))]
    results = service.post(rows).json()["results"]
    points = every_page(service.http, "/v1/trajectory", "points", learner=learner, limit=50)
    told = [(row, r, s) for row, r in zip(rows, results, strict=True) for s in r["skills"]]
    for point, (row, result, skill) in zip(points, told, strict=True):
        assert {name: point[name] for name in skill} == pytest.approx(skill, abs=2e-6)
        assert (point["item"], point["score"]) == (row["item"], row["score"])
        assert (point["retry"], point["predicted"]) == (result["retry"], result["predicted"])
        assert point["lower"] < point["mastery"] < point["upper"]
    for skill, row in service.mastery(learner).items():
        last = get(service.http, "/v1/trajectory", learner=learner, skill=skill)["points"][-1]
        assert (last["lower"], last["upper"]) == (row["lower"], row["upper"])


def test_a_learners_events_are_paged(service, learner):
    assert get(service.http, "/v1/trajectory", learner=learner)["points"] == []
    events = learn(service, learner)
    assert (
        every_page(service.http, "/v1/learner/events", "events", learner=learner, limit=2) == events
    )
    assert get(service.http, "/v1/trajectory", learner=learner)["events"] == events


@pytest.mark.parametrize("path", ["learners", "cohorts", "items", "banks", "dead-letters"])
def test_a_bad_cursor_or_limit_is_refused(service, path):
    for query in {"cursor": "x"}, {"cursor": "1.2.3"}, {"limit": 0}, {"limit": 1001}:
        assert service.http.get(f"/v1/{path}", params=query).status_code == 422


def test_exported_csv_holds_no_formula(service, learner, cohort):
    name = f"=1+{learner}"
    service.post(answer(name, cohort=cohort, skill="@sum(1),x"))
    service.http.post("/v1/roster", json=[{"learner": name, "cohort": cohort, "name": "+cmd"}])
    (row,) = csv.DictReader(io.StringIO(command(service, "export", "--cohort", cohort)))
    assert (row["learner"], row["skill"], row["name"]) == (f"'{name}", "'@sum(1),x", "'+cmd")
    assert float(row["mastery"]) == service.mastery(name)["@sum(1),x"]["mastery"]


def test_events_stream_live_and_resume_without_gap_or_repeat(service, learner, cohort):
    def ids(events):
        return sorted(event["id"] for event in events)

    learn(service, f"{learner}-before", cohort=f"{cohort}-other")
    with service.http.stream("GET", "/v1/events", params={"cohort": cohort}) as reply:
        stream = messages(reply)
        next(stream)
        sent = learn(service, learner, cohort=cohort)
        seen = [next(stream) for _ in range(2)]
    for number in range(4):
        sent += learn(service, f"{learner}-{number}", cohort=cohort)
    headers = {"Last-Event-ID": seen[-1][0]}
    with service.http.stream(
        "GET", "/v1/events", params={"cohort": cohort}, headers=headers
    ) as reply:
        sent += learn(service, f"{learner}-last", cohort=cohort)
        for message in messages(reply):
            seen += [message] if message[1] else []
            if len(seen) == len(sent):
                break
    assert ids(event for _, event in seen) == ids(sent)
    for cursor in "x", ".".join(["9" * 12] * len(seen[0][0].split("."))):
        assert service.http.get("/v1/events", params={"after": cursor}).status_code == 422


def test_gains_run_between_sittings_times_or_dates(service, learner, cohort):
    tests = {"1": (1767268800, 0), "post": (1772366400, 1)}  # Noon, 1 January and 1 March 2026.
    service.post(
        [
            answer(f"{learner}-{n}", item=f"item-{k:02}", cohort=cohort, sitting=sitting)
            | {"time": time + k, "score": score}
            for n in range(3)
            for sitting, (time, score) in tests.items()
            for k in range(5)
        ]
    )

    def gains(first, last):
        return service.http.get("/v1/gains", params={"cohort": cohort, "from": first, "to": last})

    found = gains("1", "post").json()
    overall, _ = found["class_gains"]
    assert (overall["cohort"], overall["skill"], overall["learners"]) == (cohort, None, 3)
    assert 0 < overall["lower"] < overall["gain"] < overall["upper"]
    assert len(found["gains"]) == 6
    for ends in ("", ""), ("2026-01-01", "2026-03-01"), ("1767300000", "2026-03-02T00:00:00Z"):
        assert gains(*ends).json() == found
    assert gains("1", "2026-02-01").json() == {"gains": [], "class_gains": []}
    assert "neither a sitting" in gains("1", "psot").text
    assert gains("2026-03-02", "2026-03-01").status_code == 422
