"""After a bulk erasure, what the file, Redis, the topics and a backup still hold.

All that is to go has the word `leaver` in it, and all that is to stay has `stayer`.
"""

import gzip
import time
import zlib
from contextlib import closing

import httpx
import redis

from ctm_stream.formats.bank_file import encode_bank
from ctm_stream.formats.stored_snapshot import decode_snapshot
from ctm_stream.lti import courses
from ctm_stream.messages.ledger import learner_digest
from ctm_stream.ports import Topic, scan
from ctm_stream.recovery.erasure import REQUESTED
from tests.integration.tools import answer, command, every_page, get
from tests.support.disk import in_data_folder
from tests.support.stack import eventually

COMPACTED = Topic.SCORES, Topic.DEAD_LETTERS, Topic.CONTROL, Topic.SNAPSHOTS, Topic.AUDIT


def ok(reply):
    assert reply.is_success, reply.text
    return reply.json()


def spelt_out(body):
    """A bank's own `repr` leaves out its items."""
    snapshot = decode_snapshot(body)
    return snapshot, encode_bank(snapshot.bank)


def stored(stack):
    """By place. Of Kafka's topics, it is what compaction will keep. The service has stopped."""

    async def read(runtime):
        found = {}
        for topic in COMPACTED:
            latest = {}
            async for partition, records in scan(runtime.backend.log, topic):
                latest |= {(partition, record.key): record.value for record in records}
            found[topic] = repr([entry for entry in latest.items() if entry[1]])
        bodies = await runtime.control.encoded(range(1, runtime.control.latest.number + 1))
        found["decoded snapshots"] = repr([*map(spelt_out, bodies)])
        raw = [r.value async for _, rs in scan(runtime.backend.log, Topic.SNAPSHOTS) for r in rs]
        if not runtime.settings.is_cluster:
            found["stored snapshots"] = repr([*map(zlib.decompress, filter(None, raw))])
        return found

    if "redis_url" not in stack.settings:
        files = in_data_folder(stack.settings["data"])
        return {"store": files.decode("latin-1")} | stack.inside(read)
    with closing(redis.from_url(stack.settings["redis_url"])) as client:
        names = client.scan_iter(f"*{stack.settings['prefix']}:*")
        hashes = [client.hgetall(name) for name in names if client.type(name) == b"hash"]
    return {"store": repr(hashes)} | stack.inside(read)


def places(stack, word):
    return {place for place, text in stored(stack).items() if word in text}


def check_gone_for_good(stack, tmp_path):
    assert (places(stack, "leaver"), "store" in places(stack, "stayer")) == (set(), True)
    stack.run("rebuild")
    assert not places(stack, "leaver")
    stack.run("backup", file := tmp_path / "backup.ctm")
    assert b"leaver" not in gzip.decompress(file.read_bytes())
    stack.settings |= {"data": tmp_path / "new", "prefix": stack.settings.get("prefix", "") + "r"}
    stack.run("restore", file)
    assert (places(stack, "leaver"), "store" in places(stack, "stayer")) == (set(), True)


def fill(http, word, learners):
    names = [f"{word}-{number}" for number in range(learners)]
    roster = [{"learner": name, "cohort": "y11", "name": f"The {name}"} for name in names]
    ok(http.post("/v1/roster", json=roster))
    rows = [answer(name, id="1", time=time.time()) for name in names]
    ok(http.post("/v1/responses?wait=true", json=[*rows, rows[0] | {"score": 0}]))
    ok(http.post("/v1/corrections?wait=true", json={"learner": names[1], "id": "1", "score": 0}))
    ok(http.post("/v1/keys", json={"name": word, "scopes": ["read"], "learner": names[2]}))
    return rows


def admin_of(stack, tenant):
    key = ok(stack.http.post("/v1/keys", json={"name": "k", "scopes": ["admin"], "tenant": tenant}))
    headers = {"Authorization": f"Bearer {key['key']}"}
    return httpx.Client(base_url=stack.url, headers=headers, timeout=90)


def test_a_cohorts_ids_are_gone_and_stay_gone(stack, bank_file, tmp_path):
    process = stack.serve("--bank", bank_file, "--frozen")
    rows = fill(stack.http, "leaver", 230)
    stack.post(answer("stayer", cohort="y10"))
    process.stop()
    assert places(stack, "leaver") == {"store", *COMPACTED} - {Topic.SNAPSHOTS}
    course = courses.Course("lms", "the leavers' course", None, None)
    stack.inside(lambda runtime: courses.note(runtime.control, "y11", course))

    process = stack.serve("--frozen")
    assert "Erased" in command(stack, "erase", "--cohort", "y11", "--yes")
    process.stop()
    check_gone_for_good(stack, tmp_path)
    stack.serve("--frozen")
    assert {each["outcome"] for each in stack.post(rows).json()["results"]} == {"erased"}


def test_a_tenant_leaves_nothing_but_its_name(stack, bank_file, tmp_path):
    stack.settings["private_calls"] = True
    process = stack.serve("--bank", bank_file, "--frozen")
    for tenant, word in ("oak", "leaver"), ("elm", "stayer"):
        with admin_of(stack, tenant) as http:
            fill(http, word, 3)
            item = {"id": f"{word}-item", "skills": [f"{word}-skill"], "alpha": 2.0, "beta": 0.4}
            ok(http.post("/v1/catalogue", json={"items": [item]}))
            ok(http.post("/v1/rules", json={"skills": {f"{word}-skill": {"min_answers": 4}}}))
            ok(http.post("/v1/webhooks", json={"url": f"{stack.url}/{word}", "cohorts": ["none"]}))
            urls = dict.fromkeys(("issuer", "auth_url", "token_url", "keys_url"), stack.url)
            ok(http.post("/v1/lti/platforms", json=urls | {"client_id": word}))
            file = f"learner,item,score,cohort\n{word}-9,{word}-q,1,{word}-class\n"
            ok(http.post("/v1/imports", params={"name": word}, content=file))
            ok(http.patch(f"/v1/cohort?cohort={word}-class", json={"name": word}))
            ok(http.post("/v1/corrections?wait=true", json={"id": f"{word}-void", "void": True}))
            ok(
                http.post(
                    "/v1/next",
                    json={"learner": f"{word}-0", "skill": f"{word}-skill", "max_rate": 1},
                )
            )
            ok(http.put("/v1/retention", json={"days": 900}))
            key = http.headers["Authorization"]
    process.stop()
    assert places(stack, "leaver") >= {"store", "decoded snapshots", *COMPACTED} - {Topic.SNAPSHOTS}

    process = stack.serve("--frozen")
    assert "Erased" in command(stack, "erase", "--tenant", "oak", "--yes")
    assert get(stack.http, "/v1/tenants")["tenants"] == ["elm"]
    mastery = stack.http.get("/v1/mastery.csv", headers={"Authorization": key}).text
    assert "stayer-9" in mastery
    process.stop()
    check_gone_for_good(stack, tmp_path)
    stack.serve("--frozen")
    assert get(stack.http, "/v1/tenants")["tenants"] == ["elm"]
    assert stack.http.get("/v1/mastery.csv", headers={"Authorization": key}).text == mastery


def test_erasures_that_were_only_recorded_finish_after_a_crash(stack, bank_file):
    process = stack.serve("--bank", bank_file, "--frozen")
    names = [row["learner"] for row in fill(stack.http, "leaver", 120)]
    stack.post(answer("stayer"))
    with admin_of(stack, "oak") as http:
        fill(http, "leaver", 3)
    process.stop()

    async def record(runtime):
        digests = (learner_digest(name.encode()) for name in names)
        await runtime.control.put_many(REQUESTED, dict.fromkeys(digests, time.time()))
        await runtime.control.put("erasing-tenant", "oak", time.time())

    stack.inside(record)
    process = stack.serve("--frozen")
    eventually(lambda: not any(get(stack.http, "/v1/erasures").values()))
    assert [e["learner"] for e in every_page(stack.http, "/v1/learners", "learners")] == ["stayer"]
    process.stop()
    assert not places(stack, "leaver")


def test_a_tenant_of_the_same_name_inherits_no_item(embedded, bank_file):
    embedded.serve("--bank", bank_file, "--frozen")
    item = {"id": "leaver-item", "skills": ["add"], "alpha": 2.0, "beta": 0.4}

    def shown(http):
        offer = http.post("/v1/next", json={"learner": "new", "skill": "own"})
        return "leaver-item" in http.get(f"/v1/banks/{version}").text, "leaver-q" in offer.text

    with admin_of(embedded, "oak") as http:
        version = ok(http.post("/v1/catalogue", json={"items": [item]}))["bank_version"]
        ok(http.post("/v1/responses?wait=true", json=answer("a", item="leaver-q", skill="own")))
        assert shown(http) == (True, True)
        assert ok(http.post("/v1/erasures", json={"tenant": "oak", "confirm": 1}))["finished"]
    with admin_of(embedded, "oak") as http:
        assert shown(http) == (False, False)
