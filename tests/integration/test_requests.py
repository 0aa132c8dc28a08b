"""What the gateway makes of requests as people really write them."""

import json
import re
import time

import pytest

from tests.integration.tools import answer, get


def test_query_parameters_that_a_route_does_not_take_are_named(service, learner):
    sent = service.http.post("/v1/responses?wait=true&Wait=1&dry%20run=1", json=answer(learner))
    assert sent.json()["ignored"] == ["Wait", "dry run"]
    assert sent.json()["results"][0]["outcome"] == "scored"
    assert sent.headers["Ctm-Ignored"] == "Wait, dry%20run"
    table = service.http.get("/v1/mastery.csv", params={"cohort": learner, "class": "7B"})
    assert table.headers["Ctm-Ignored"] == "class"
    clean = service.http.get("/v1/learners", params={"cohort": learner, "at": 2e9, "limit": 1})
    assert "ignored" not in clean.json()
    assert "Ctm-Ignored" not in clean.headers
    assert service.http.post("/xapi/statements?wait=true&x=1", json=[]).json() == []


@pytest.mark.parametrize("broken", [b'{"colour": "red", "id": [], ', b'[{"colour": 1}, {"id" 2}]'])
def test_every_route_that_takes_json_says_first_that_it_is_broken(service, broken):
    routes = [
        (method, path.replace("{id}", "1"))
        for path, methods in get(service.http, "/openapi.json")["paths"].items()
        for method, route in methods.items()
        if "application/json" in route.get("requestBody", {}).get("content", ())
    ]
    assert ("post", "/v1/corrections") in routes
    for method, path in routes:
        query, kind = {"cohort": "7B"}, {"Content-Type": "application/json"}
        reply = service.http.request(method, path, params=query, content=broken, headers=kind)
        assert reply.status_code == 422, path
        assert re.search("cut short|JSON is malformed", reply.text), (path, reply.text)


@pytest.mark.parametrize(
    ("path", "body", "reason"),
    [
        ("/v1/responses", answer("ada", score="lots"), "`score` cannot be 'lots': give a share"),
        ("/v1/corrections", {"id": 1, "score": "lots"}, "`score` cannot be 'lots': give a share"),
        (
            "/v1/corrections",
            {"id": 1, "score": 7},
            "`score` is 7: give a share from 0 to 1, or add",
        ),
        ("/v1/corrections", {"id": 1, "score": 5, "max_score": 4}, "(`max_score`) are 4"),
        ("/v1/corrections", {"id": 1, "max_score": 4}, "Give either `score` or"),
        ("/v1/responses", answer(" "), "`learner` cannot be only spaces"),
        ("/v1/responses", answer("ada", item="\t", out_of=2), "`item` cannot be only spaces"),
        ("/v1/roster", [{"learner": " ", "cohort": "7B"}], "`[0].learner` cannot be only spaces"),
        ("/v1/catalogue", {"items": [{"id": " "}]}, "`items[0].id` cannot be only spaces"),
        ("/v1/corrections/key", {"": "A"}, "A name in the JSON cannot be empty"),
        ("/v1/rules", {"threshold": "high"}, "`threshold` cannot be text: give a number"),
        ("/v1/curriculum", {"skills": [3]}, "`skills[0]` cannot be a whole number: give an object"),
    ],
)
def test_a_bad_value_is_refused_with_what_to_give(service, path, body, reason):
    reply = service.http.post(path, json=body)
    assert reply.status_code == 422
    assert reason in reply.text


def test_a_number_that_cannot_be_read_is_refused_in_plain_words(embedded):
    embedded.serve("--frozen")
    for path, body, subject in (
        ("/v1/corrections", '{"id": 1, "score": 1e999}', "`score`"),
        ("/v1/rules", '{"threshold": 1e999}', "A value in the JSON"),
        ("/caliper?explain=true", '{"type": "GradeEvent", "n": 1e999}', "JSON"),
    ):
        reply = embedded.http.post(path, content=body)
        assert f"{subject} holds a number that is too large to read" in reply.text


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("mastery", "`learner` is missing from the query"),
        ("mastery?learner=", "`learner` cannot be empty"),
        ("items?skill=", "`skill` cannot be empty"),
        ("items?limit=0", "`limit` is too small: give at least 1"),
        ("items?limit=1001", "`limit` is too large: give at most 1000"),
        (f"items?cursor={'x' * 101}", "`cursor` is too long: give at most 100 characters"),
        (
            "items?flagged=maybe&limit={}",
            "`flagged` cannot be 'maybe': give true or false. "
            "`limit` cannot be '{}': give a whole number",
        ),
        (
            f"plan?learner=a{'&goal=a' * 1001}",
            "`goal` is given too often: give it at most 1000 times",
        ),
        ("banks/latest", "`version` cannot be 'latest': give a whole number"),
    ],
    ids=range(9),
)
def test_a_bad_parameter_is_refused_with_a_sentence(service, path, reason):
    reply = service.http.get(f"/v1/{path}")
    assert (reply.status_code, reply.json()) == (422, {"detail": reason})


def test_the_description_gives_a_refusal_as_text(service):
    refusal = get(service.http, "/openapi.json")["components"]["schemas"]["HTTPValidationError"]
    assert refusal["properties"]["detail"]["type"] == "string"


def test_json_may_begin_with_a_byte_order_mark(service, learner):
    one = answer(learner)
    bodies = [("/v1/responses", one), ("/v1/responses", [one]), ("/v1/next", {"learner": learner})]
    for path, body in (*bodies, ("/xapi/statements", []), ("/caliper", [])):
        reply = service.http.post(path, content=json.dumps(body).encode("utf-8-sig"))
        assert reply.is_success, reply.text


@pytest.mark.parametrize(
    ("marks", "share"),
    [({"score": 3, "max_score": 4}, 0.75), ({"score": "60%"}, 0.6), ({"correct": False}, 0)],
)
def test_a_regrade_takes_a_score_as_a_response_does(service, learner, marks, share):
    service.post(answer(learner, id="1"))
    service.http.post("/v1/corrections?wait=true", json={"learner": learner, "id": "1", **marks})
    (point,) = get(service.http, "/v1/trajectory", learner=learner)["points"]
    assert point["score"] == share


def test_an_optional_id_of_only_spaces_is_left_out(service, learner):
    blanks = dict.fromkeys(["id", "cohort", "sitting", "family"], " ")
    sent = [answer(learner, item=item, skill="add~~ ", **blanks) for item in ("item-01", "item-02")]
    assert [each["outcome"] for each in results(service, sent)] == ["scored", "scored"]
    assert [*service.mastery(learner)] == ["add"]
    assert get(service.http, "/v1/learner/export", learner=learner)["cohorts"] == []


def results(service, body):
    return service.post(body).json()["results"]


def test_marks_and_a_timestamp_count_and_other_fields_are_named(service, learner):
    sent = answer(learner, max_score=4, timestamp="2026-01-05T09:00:00Z", colour="red")
    (result,) = results(service, sent)
    assert (result["outcome"], result["ignored"]) == ("scored", ["colour"])
    (point,) = get(service.http, "/v1/trajectory", learner=learner)["points"]
    assert (point["score"], point["time"]) == (0.25, 1767603600)


def test_percentages_with_no_full_marks_are_rejected_zeros_and_all(service, learner):
    rows = [answer(learner, item=f"item-0{n}", score=s) for n, s in enumerate([0, 85, 1, 100])]
    got = results(service, [*rows, answer(learner, score=None, correct=True)])
    assert [result["outcome"] for result in got] == [*["rejected"] * 4, "scored"]
    assert all("max_score" in result["error"] for result in got[:4])
    got = results(service, [row | {"max_score": 100} for row in rows])
    assert {result["outcome"] for result in got} == {"scored"}


@pytest.mark.parametrize("stamp", [0, -1, 20270102, "1970-01-01T00:00:07Z"])
def test_a_time_before_2000_counts_as_none(service, learner, stamp):
    rows = [
        answer(learner, score=0, time=1.7e9),
        *[answer(learner, item="item-02", time=stamp)] * 2,
    ]
    assert [result.get("ignored") for result in results(service, rows)] == [None, *[["time"]] * 2]
    points = get(service.http, "/v1/trajectory", learner=learner)["points"]
    assert [(point["score"], point["time"]) for point in points] == [(0, 1.7e9), *[(1, None)] * 2]


def test_mastery_at_an_earlier_time_is_what_it_was_then(service, learner, cohort):
    rows = [
        answer(learner, item=f"item-{n % 9 + 1:02}", score=int(n > 9), time=1.7e9 + 4000 * n)
        for n in range(30)
    ]
    rows[20:] = [row | {"skill": "later", "cohort": cohort} for row in rows[20:]]
    at = rows[9]["time"] + 2000
    service.post(rows[:10])
    then = service.mastery(learner, at=at)
    service.post(rows[10:])
    today = service.mastery(learner)
    assert service.mastery(learner, at=at) == then != today
    (listed,) = get(service.http, "/v1/learners", cohort=cohort, at=at)["learners"]
    assert listed["skills"] == [*then.values()]
    table = service.http.get("/v1/mastery.csv", params={"cohort": cohort, "at": at}).text
    assert f"{learner},add,{then['add']['mastery']}," in table
    assert service.mastery(learner, at=1.6e9) == {}
    assert service.mastery(learner) == today


def test_an_untimed_answer_is_in_the_past_from_when_it_arrived(service, learner):
    service.post(answer(learner, score=0))
    then, at = service.mastery(learner), time.time()
    time.sleep(0.01)
    service.post(answer(learner, item="item-02"))
    assert service.mastery(learner, at=at) == then != service.mastery(learner)
