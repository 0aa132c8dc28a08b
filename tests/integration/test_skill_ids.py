"""Every route takes a skill with its accents composed or decomposed."""

import hashlib

from ctm_stream import Bank, Item, save_bank
from ctm_stream.formats.bank_file import encode_bank
from tests.integration.tools import answer, get, learn

COMPOSED, DECOMPOSED = "\u00c9quations", "E\u0301quations"


def test_either_form_names_the_skill_in_every_route(embedded, bank_file):
    embedded.serve("--bank", bank_file, "--frozen")
    http = embedded.http
    http.post("/v1/curriculum/file", content=f"skill\n{COMPOSED}\n").raise_for_status()
    http.post("/v1/catalogue/file", content=f"item,skill\nq1,{COMPOSED}\n").raise_for_status()
    listed = {"items": [{"id": "q2", "skills": [DECOMPOSED, COMPOSED]}]}
    http.post("/v1/catalogue", json=listed).raise_for_status()
    rules = http.post("/v1/rules", json={"skills": {DECOMPOSED: {"threshold": 0.6}}}).json()
    assert [*rules["skills"]] == [COMPOSED]
    assert get(http, "/v1/items", item="q2")["items"][0]["skills"] == [COMPOSED]

    events = learn(embedded, "ada", skills=[DECOMPOSED])
    assert {event["data"]["skill"] for event in events} == {COMPOSED}
    embedded.post([answer("ada", item="q1"), answer("ada", item="q2")])
    assert {skill: row["answers"] for skill, row in embedded.mastery("ada").items()} == {
        COMPOSED: get(http, "/v1/trajectory", learner="ada")["points"][-1]["answers"]
    }

    def replies(skill):
        own, named = {"learner": "ada"}, {"skill": skill}
        reads = {
            **dict.fromkeys(["/v1/trajectory", "/v1/learner/events"], own | named),
            **dict.fromkeys(["/v1/learners", "/v1/items", "/v1/mastery.csv"], named),
            "/v1/plan": own | {"goal": skill},
        }
        found = [http.get(path, params=query) for path, query in reads.items()]
        found.append(http.post("/v1/next", json=own | named))
        return [reply.raise_for_status().text for reply in found]

    assert replies(DECOMPOSED) == replies(COMPOSED)


def test_a_given_bank_keeps_the_hash_by_which_a_restart_knows_it(embedded):
    bank = Bank(items=(Item(id="q1", alpha=8.0, beta=0.5, skills=(DECOMPOSED,)),))
    save_bank(bank, embedded.folder / "bank.json")
    service = embedded.serve("--bank", "bank.json", "--frozen")
    embedded.post({"learner": "ada", "item": "q1", "score": 1})
    assert [*embedded.mastery("ada")] == [COMPOSED]
    assert service.stop() == 0

    async def source(runtime):
        return runtime.control.latest.source

    assert embedded.inside(source) == hashlib.sha256(encode_bank(bank)).hexdigest()[:32]
