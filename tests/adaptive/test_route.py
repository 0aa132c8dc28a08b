"""POST /v1/next on running services, in both backends."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from ctm_stream.adaptive.policy import Policy
from ctm_stream.adaptive.tester import Tester
from tests.support.data import BANK
from tests.support.stack import eventually

# Other tests bring items of their own to the shared service.
ADD = {"skill": "add", "only": [item.id for item in BANK.items if "add" in item.skills]}


def ask(service, learner, url="", **options):
    reply = service.http.post(f"{url}/v1/next", json={"learner": learner, **options})
    assert reply.status_code == 200, reply.text
    return reply.json()


def answer(service, offer, score):
    fields = {name: offer[name] for name in ("learner", "item", "skill", "sitting")}
    assert service.post(fields | {"score": score}).status_code == 200


def test_a_live_test_is_the_librarys_test(service, learner):
    test = Tester(BANK, Policy(length=8), skill="add").start()
    options = ADD | {"sitting": "exam", "length": 8}
    for number, score in enumerate([0, 0, 1, 1, 0.5, 1, 0, 1]):
        offer = ask(service, learner, **options)
        assert offer == ask(service, learner, **options)
        assert (offer["item"], offer["answers"], offer["done"]) == (test.next(), number, False)
        test.answer(offer["item"], score)
        answer(service, offer, score)
    end, row = ask(service, learner, **options), service.mastery(learner)["add"]
    assert (end["item"], end["done"], end["reason"]) == (None, True, "length")
    assert end["mastery"] == row["mastery"] == pytest.approx(test.mastery, abs=1e-5)


@pytest.mark.parametrize("options", [{"method": "practice"}, {"sitting": "exam"}])
def test_a_decision_agrees_with_mastery_and_the_events(service, learner, options):
    for score in [0, 1, 1, 0] + [0.99] * 16:
        offer = ask(service, learner, decide=True, **ADD, **options)
        row = service.mastery(learner).get("add", {})
        events = service.http.get("/v1/learner/events", params={"learner": learner}).json()
        told = any(event["type"] == "ctm.mastered" for event in events["events"])
        assert bool(offer["mastered"]) == row.get("mastered", False) == told
        if offer["done"]:
            break
        answer(service, offer, score)
    assert (offer["reason"], told) == ("decision", True)


def test_nothing_to_give_is_an_answer(service, learner):
    assert ask(service, learner, skill="add", only=[])["reason"] == "exhausted"


def test_a_mistyped_skill_is_refused(service, learner):
    for body in {"skill": "Addd"}, {"skills": ["add", "Addd"]}:
        reply = service.http.post("/v1/next", json={"learner": learner, **body})
        assert reply.status_code == 422
        assert reply.json()["detail"] == "No item has the skill 'Addd'. Did you mean 'add'?"


def test_a_retired_item_is_not_offered_until_it_is_listed_again(service, learner):
    skill, listed, met = learner, f"{learner}-listed", f"{learner}-met"
    catalogue = {"items": [{"id": listed, "skills": [skill]}]}
    service.http.post("/v1/catalogue", json=catalogue)
    service.post(
        [{"learner": learner, "item": i, "score": 1, "skill": skill} for i in (listed, met)]
    )

    def offered():
        return {ask(service, learner, skill=skill, only=[i])["item"] for i in (listed, met)} - {
            None
        }

    eventually(lambda: offered() == {listed, met})
    for item, left in (listed, {met}), (met, set()):
        assert service.http.delete("/v1/catalogue", params={"item": item}).status_code == 204
        eventually(lambda left=left: offered() == left)
    assert ask(service, f"{learner}-new", skill=skill)["reason"] == "no_items"
    assert service.mastery(learner)[skill]["answers"] == 2
    assert service.http.delete("/v1/catalogue", params={"item": skill}).status_code == 404
    service.http.post("/v1/catalogue", json=catalogue)
    eventually(lambda: offered() == {listed})


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"skill": "add"}, "learner"),
        ({"learner": "a", "maxrate": 0.2}, "maxrate"),
        ({"learner": "a", "method": "best"}, "method"),
        ({"learner": "a", "content": {"nothing": 1}}, "nothing"),
        ({"learner": "a", "content": {"add": 0}}, "proportion"),
        ({"learner": "a", "at": 1e15}, "out of range"),
        ({"learner": "a", "start": {"random": 1, "difficulty": [1, 0]}}, "lower end"),
    ],
)
def test_a_bad_request_names_its_fault(service, body, cause):
    reply = service.http.post("/v1/next", json=body)
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]


def test_keys_keep_to_their_scopes_and_cohorts(service, learner):
    service.post({"learner": learner, "item": ADD["only"][0], "score": 1, "cohort": learner})
    made = {"name": learner, "scopes": ["read"], "cohorts": [learner]}
    secret = service.http.post("/v1/keys", json=made).json()["key"]

    def status(key, **body):
        headers = {"Authorization": f"Bearer {key}"}
        return service.http.post("/v1/next", json=body, headers=headers).status_code

    assert status("wrong", learner=learner) == 401
    assert status(secret, learner=learner) == 200
    assert status(secret, learner="another") == 403
    assert status(secret, learner=learner, max_rate=0.5) == 403


def capped(service, urls, group, learners):
    """Each learner's first item, asked for twice, by four clients at once."""
    options = ADD | {"sitting": "exam", "max_rate": 0.2, "exposure_group": group}

    def first(number):
        url, other = urls[number % len(urls)], urls[(number + 1) % len(urls)]
        offer = ask(service, f"{group}-{number}", url, **options)
        assert offer == ask(service, f"{group}-{number}", other, **options)
        return offer["item"]

    with ThreadPoolExecutor(4) as clients:
        return Counter(clients.map(first, range(learners)))


def test_the_cap_counts_a_repeated_request_once(service, learner):
    uses = capped(service, [""], learner, 100)
    assert None not in uses
    assert 19 <= max(uses.values()) <= 21


def test_the_cap_holds_across_gateways(cluster, bank_file):
    cluster.serve("--bank", bank_file, "--frozen")
    first = cluster.url
    cluster.serve(command="gateway")
    uses = capped(cluster, [first, cluster.url], "exam", 200)
    assert None not in uses
    assert 39 <= max(uses.values()) <= 41


def test_an_empty_bank_offers_what_it_has_heard_of_and_a_test_survives_a_crash(stack):
    process = stack.serve("--frozen")
    assert ask(stack, "ada", skill="maps")["reason"] == "no_items"
    met = [{"learner": f"l{n}", "item": f"m{n}", "score": 1, "skill": "maps"} for n in range(6)]
    stack.post(met)
    options, given = {"skill": "maps", "sitting": "exam"}, []
    for _ in range(3):
        offer = ask(stack, "ada", **options)
        given.append(offer["item"])
        answer(stack, offer, 1)
    before = ask(stack, "ada", **options)
    assert (before["answers"], before["calibrated"]) == (3, False)

    process.kill()
    stack.serve("--frozen")
    assert ask(stack, "ada", **options) == before
    assert before["item"] in {row["item"] for row in met} - {*given}

    listed = {"items": [{"id": "c1", "skills": ["stars"], "name": "Orion"}]}
    assert stack.http.post("/v1/catalogue", json=listed).status_code == 200
    eventually(lambda: ask(stack, "ada", skill="stars")["name"] == "Orion")


def test_a_family_is_offered_in_place_of_its_variants(service, learner):
    skill, families = f"{learner} sums", [f"{learner} carry", f"{learner} borrow"]
    listed = {"id": f"{learner} listed", "family": families[0], "skills": [skill]}
    assert service.http.post("/v1/catalogue", json={"items": [listed]}).status_code == 200
    sent = {"learner": learner, "skill": skill, "score": 0, "family": families[1]}
    assert service.post(sent | {"item": f"{learner} first"}).status_code == 200
    for turn in range(4):
        offer = ask(service, learner, skill=skill, method="practice")
        assert offer["item"] in families
        variant = {"item": f"{learner} {turn}", "family": offer["item"]}
        assert service.post(sent | variant).status_code == 200
    assert service.mastery(learner)[skill]["answers"] == 5
    for family in families:
        assert ask(service, learner, skill=skill, only=[family])["item"] == family
