import json
import random
import re
from concurrent.futures import ThreadPoolExecutor

from ctm_stream.backends.embedded import open_embedded
from ctm_stream.ports import Commit, Parcel, Topic
from tests.integration.tools import answer, command, every_page, get, kept_events, learn, produce
from tests.support.data import lesson
from tests.support.disk import in_data_folder
from tests.support.stack import eventually


def export(service, learner):
    return get(service.http, "/v1/learner/export", learner=learner, ledger=True)


def test_an_export_holds_all_of_one_learner_and_nobody_else(service, learner, cohort):
    rows = [answer(learner, id=f"r{n}", time=1.7e9 + n, cohort=cohort) for n in range(3)]
    service.post([*rows, answer(f"other-{learner}", cohort=cohort)])
    changes = [{"id": "r0", "score": 0.5}, {"id": "r1", "void": True}]
    service.http.post("/v1/corrections?wait=true", json=[c | {"learner": learner} for c in changes])
    eventually(lambda: len(export(service, learner)["ledger"]) == 5)
    text = command(service, "export", learner)
    held = json.loads(text)
    assert [(a["first_score"], a["score"]) for a in held["answers"]] == [
        (1, 0.5),
        (1, None),
        (1, 1),
    ]
    assert [entry["id"] for entry in held["ledger"]] == ["r0", "r1", "r2", "r0", "r1"]
    assert (held["cohorts"], held["skills"]) == ([cohort], [*service.mastery(learner).values()])
    assert "other-" not in text


def test_erasure_clears_every_read_and_a_resend_does_not_undo_it(service, learner, cohort):
    learn(service, learner, cohort=cohort)
    timed = answer(learner, time=1.7e9)
    service.post(timed)
    kept = learn(service, f"{learner}-2", cohort=cohort)
    broken = {"type": "GradeEvent", "object": {"assignee": learner}}
    service.http.post("/caliper", json=broken)
    assert export(service, learner)["dead_letters"]

    assert "Erased" in command(service, "erase", learner, input="y\n")
    assert service.post(timed).json()["results"][0]["outcome"] == "erased"
    assert not any(v for k, v in export(service, learner).items() if k not in ("format", "learner"))
    members = get(service.http, "/v1/learners", cohort=cohort)["learners"]
    assert [member["learner"] for member in members] == [f"{learner}-2"]
    assert kept_events(service.http, learner=learner) == []
    eventually(lambda: kept_events(service.http, cohort=cohort) == kept)
    letters = every_page(service.http, "/v1/dead-letters", "dead_letters")
    assert learner not in json.dumps(letters) + service.process.output


def test_an_erased_id_is_in_no_byte_of_the_data_folder(embedded, bank_file):
    chance = random.Random(0)
    rows = lesson(300, 40)
    names = {row["learner"]: f"pupil-{chance.getrandbits(64):016x}" for row in rows}
    erased = [*names.values()][::10]
    first = erased[0].encode()
    produce(
        embedded, (first, b"no JSON"), (b"", b'{"learner": "%b", "score": 7' % first), (b"", b"?")
    )
    embedded.serve("--bank", bank_file, "--frozen")
    for at in range(0, len(rows), 1000):
        embedded.post(
            [r | {"learner": names[r["learner"]], "cohort": "c"} for r in rows[at : at + 1000]]
        )
    learn(embedded, erased[0])
    embedded.http.post("/v1/next", json={"learner": erased[0], "skill": "add", "sitting": "s"})
    embedded.http.post(
        "/v1/roster", json=[{"learner": erased[0], "cohort": "d", "name": "Their Name"}]
    )

    def found():
        stored = in_data_folder(embedded.settings["data"])
        return [name for name in (*erased, "Their Name") if name.encode() in stored]

    def erase(name):
        return embedded.http.delete("/v1/learner", params={"learner": name}).status_code

    assert len(found()) == len(erased) + 1
    with ThreadPoolExecutor(10) as threads:
        assert {*threads.map(erase, erased)} == {200}
    assert found() == []
    assert [each["body"] for each in get(embedded.http, "/v1/dead-letters")["dead_letters"]] == [
        "?"
    ]
    assert get(embedded.http, "/v1/cohorts")["cohorts"] == [{"cohort": "c", "learners": 270}]


async def test_responses_that_were_refused_and_cut_leave_no_copy(tmp_path):
    async with open_embedded(tmp_path) as (log, _):
        sent = [b"pupil-who-was-erased"] * 500
        await log.append([Parcel(Topic.RESPONSES, 0, sent, [body * 9 for body in sent])])
        async with log.join(Topic.RESPONSES, "scorer") as member:
            await member.acknowledge({0: len(sent)})
    assert sent[0] not in in_data_folder(tmp_path)


async def test_a_scrub_leaves_no_stale_copy_from_a_page_split(tmp_path):
    chance = random.Random(0)
    names = [b"pupil-%016x" % chance.getrandbits(64) for _ in range(10_000)]
    async with open_embedded(tmp_path) as (log, store):
        store.claim(0, "owner", "installation", create=True)
        batches = [dict.fromkeys(names[at::50], b"state") for at in range(50)]
        for at, writes in enumerate([*batches, dict.fromkeys(names[:2000])]):
            store.commit(0, "owner", at, Commit(at + 1, writes, None, {}))
        await log.scrub()
        stored = in_data_folder(tmp_path)
    assert {*re.findall(rb"pupil-[0-9a-f]{16}", stored)} >= {*names[2000:]}
    assert {*re.findall(rb"pupil-[0-9a-f]{16}", stored)}.isdisjoint(names[:2000])


def test_an_export_has_the_ledger_entry_of_an_answer_that_has_only_just_counted(service, learner):
    for count in range(1, 9):
        service.post({"learner": learner, "item": f"new-{count}", "score": count % 2})
        assert len(export(service, learner)["ledger"]) == count
