"""What the gateway makes of requests as people really write them."""

from tests.integration.tools import answer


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
