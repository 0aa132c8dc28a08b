"""The catalogue, rosters and banks."""

import json

import pytest

from ctm_stream.errors import InputError
from ctm_stream.formats.bank_file import load_bank
from tests.integration.tools import answer, command, every_page, get
from tests.support.data import BANK


def item_row(service, item):
    return get(service.http, "/v1/items", item=item)["items"][0]


def test_the_catalogue_wins_and_unlisted_items_are_listed(service, learner):
    listed, unlisted = f"{learner}-listed", f"{learner}-unlisted"
    service.http.post("/v1/catalogue", json={"items": [{"id": listed, "skills": ["a", "b"]}]})
    service.http.post("/v1/catalogue", json={"items": [{"id": listed, "name": "First"}]})
    service.post([answer(learner, item=listed), answer(learner, item=unlisted, skill=None)])
    assert [*service.mastery(learner)] == ["a", "b", "general"]
    row = item_row(service, listed)
    assert (row["name"], row["skills"], row["flags"]) == ("First", ["a", "b"], ["uncalibrated"])
    missing = every_page(service.http, "/v1/items", "items", uncatalogued=True, limit=20)
    assert [row["item"] for row in missing if learner in row["item"]] == [unlisted]
    assert service.http.delete("/v1/catalogue", params={"item": listed}).status_code == 204
    assert not item_row(service, listed)["catalogued"]


def test_a_q_matrix_and_a_roster_load_from_files(service, learner, cohort, tmp_path):
    (matrix := tmp_path / "q.csv").write_text(f"item;add;carry\n{learner}-1;1;0\n{learner}-2;1;1\n")
    assert "Loaded 2 items" in command(service, "catalogue", matrix)
    assert item_row(service, f"{learner}-2")["skills"] == ["add", "carry"]

    (roster := tmp_path / "roster.csv").write_text(f"Student ID,Name\n{learner},<b>x</b>\n")
    with pytest.raises(InputError, match=r"^The file.*no column headed 'cohort'"):
        command(service, "roster", roster)
    command(service, "roster", roster, "--cohort", cohort)
    members = get(service.http, "/v1/learners", cohort=cohort)["learners"]
    assert members == [{"learner": learner, "name": "<b>x</b>", "skills": []}]
    command(service, "roster", roster, "--cohort", cohort, "--remove")
    assert get(service.http, "/v1/learners", cohort=cohort)["learners"] == []


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        ([{"id": "x"}, {"id": "x"}], "listed twice"),
        ([{"id": "x", "skill": "a"}], "unknown field `skill`"),
        ([{"id": "x", "alpha": -1, "beta": 0.5}], "alpha"),
        ([{"id": "x", "a": 1, "b": 0}], "give the parameters as alpha"),
    ],
)
def test_a_bad_catalogue_changes_nothing(service, items, cause):
    reply = service.http.post("/v1/catalogue", json={"items": items})
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]
    assert get(service.http, "/v1/items", item="x")["items"] == []


def test_known_parameters_make_a_bank_to_compare_pin_and_roll_back(
    stack, bank_file, learner, tmp_path
):
    stack.serve("--bank", bank_file, "--frozen")

    def predicted(name):
        (result,) = stack.post(answer(f"{learner}-{name}")).json()["results"]
        return result["bank_version"], result["predicted"]

    _, easy = predicted("first")
    hard = {"alpha": 12.0, "beta": 0.9, "gamma": 0.0, "delta": 1.0}
    items = [{"id": "item-01", **hard}, {"id": "new", "skills": ["add"], **hard}]
    for _ in range(2):
        assert stack.http.post("/v1/catalogue", json={"items": items}).json()["bank_version"] == 2
    assert item_row(stack, "item-01")["parameters"] == hard
    version, chance = predicted("second")
    assert (version, chance < easy - 0.3) == (2, True)

    compared = get(stack.http, "/v1/banks/1/compare/2")
    assert [compared[count] for count in ("changed", "added", "removed")] == [1, 1, 0]
    assert [change["item"] for change in compared["items"]] == ["item-01", "new"]
    assert compared["items"][0]["shift"] > 0.8
    assert "item-01" in command(stack, "banks", "compare", 1, 2)

    assert "Bank 1 is live, and pinned" in command(stack, "banks", "pin", 1)
    assert predicted("third") == (1, easy)
    assert command(stack, "banks", "unpin") == "Bank 1 is live\n"
    assert "Bank 2 is live, and pinned" in command(stack, "banks", "rollback", 2)
    assert predicted("fourth") == (2, chance)
    assert [b["version"] for b in every_page(stack.http, "/v1/banks", "banks", limit=1)] == [
        2,
        1,
    ]
    assert "catalogue" in command(stack, "banks", "list")
    command(stack, "banks", "save", 1, "--out", tmp_path / "bank.json")
    assert load_bank(tmp_path / "bank.json") == BANK
    assert stack.http.post("/v1/banks/9/pin").status_code == 404


def test_a_parameter_that_is_left_out_stays_as_it_was(stack):
    def after_posting(route="", **sent):
        stack.http.post(f"/v1/catalogue{route}", **sent).raise_for_status()
        return [*item_row(stack, "q")["parameters"].values()]

    stack.serve("--frozen")
    given = {"id": "q", "alpha": 6, "beta": 0.5, "gamma": 0.25, "delta": 0.95}
    assert after_posting(json={"items": [given]}) == [6, 0.5, 0.25, 0.95]
    moved = {"items": [{"id": "q", "beta": 0.6}]}
    assert after_posting(json=moved) == [6, 0.6, 0.25, 0.95]
    table = "item,alpha,beta,gamma\nq,,0.7,0\n"
    assert after_posting("/file", content=table) == [6, 0.7, 0, 0.95]
    assert after_posting("?replace=true", json=moved) == [10, 0.6, 0, 1]


def test_a_dead_letter_can_be_corrected_and_counts_once(service, learner):
    statement = {
        "actor": {"openid": learner},
        "verb": {"id": "http://adlnet.gov/expapi/verbs/answered"},
        "object": {"id": "item-01"},
        "result": {"score": {"scaled": 80}},
    }
    service.http.post("/xapi/statements", json=[statement, statement | {"id": "other"}])
    name = f"openid:{learner}"

    def letters():
        return get(service.http, "/v1/learner/export", learner=name)["dead_letters"]

    first, second = letters()
    assert second["id"] in command(service, "dead-letters", "list")
    with pytest.raises(InputError, match=r"still unusable.*`score`"):
        command(service, "dead-letters", "resend", first["id"])
    corrected = json.dumps(json.loads(first["body"]) | {"score": 0.8})
    assert "Scored" in command(
        service, "dead-letters", "resend", first["id"], "--response", corrected
    )
    with pytest.raises(InputError, match="no such dead letter"):
        command(service, "dead-letters", "resend", first["id"], "--response", corrected)
    command(service, "dead-letters", "discard", second["id"])
    assert (letters(), service.mastery(name)["add"]["answers"]) == ([], 1)
