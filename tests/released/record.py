"""Records what a release stores, and what it answers from that, for test_released.py.

Run it once for each release, in that release's own checkout and with its interpreter:

    PYTHONPATH=. .venv/bin/python PATH/TO/record.py PATH/TO/tests/released/VERSION

One made-up term is played on SQLite, and again on Kafka with Redis. The backup is the cluster's.
"""

import asyncio
import json
import lzma
import sys
import tempfile
import time
import uuid
from contextlib import closing
from pathlib import Path

import msgspec
import redis
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from deploy.local import Kafka, Redis
from tests.integration.tools import Receiver, get, kept_events, produce
from tests.support.data import lesson, untidy
from tests.support.stack import Stack, eventually

SITE = "https://school.example"
PUPIL_OF_SITE = f"account:{SITE}|p7"
LEARNERS = [
    *("learner-01", "learner-02", "learner-03"),  # They began before there was a bank.
    *("ana", "José Ñ", "cy", "gone", PUPIL_OF_SITE, "quiz-1", "quiz-2", "waiting", "enrolled"),
]
QUIZ = "learner,item,skill,score\n" + "".join(
    f"quiz-{pupil},item-0{item % 4 + 1},add,{(pupil + item) % 3 // 2}\n"
    for pupil in (1, 2)
    for item in range(9)
)
RULES = {"threshold": 0.7, "evidence": 15.0, "skills": {"add": {"min_answers": 5}}}
SET_ON_THE_TOPIC = 1


def call(stack, method, path, body=None, **query):
    reply = stack.http.request(method, path, json=body, params=query)
    assert reply.is_success, reply.text
    return reply.json()


def send(stack, path, body):
    return call(stack, "POST", path, body, wait=True)


def statement(number, **parts):
    return {
        "id": str(uuid.UUID(int=number, version=4)),
        "actor": {"account": {"homePage": SITE, "name": "p7"}},
        "verb": {"id": "http://adlnet.gov/expapi/verbs/answered"},
        "object": {"id": f"{SITE}/question/{number % 3}"},
        "result": {"score": {"scaled": number % 2}, "response": "b"},
        "timestamp": f"2026-02-02T09:{number:02}:00Z",
    } | parts


def voiding(number, target):
    verb = {"id": "http://adlnet.gov/expapi/verbs/voided"}
    target = {"objectType": "StatementRef", "id": statement(target)["id"]}
    return statement(number, verb=verb, object=target)


def lesson_of(learner, seed):
    rows = untidy(lesson(1, 170, seed=seed), seed)
    return [row | {"learner": learner, "id": f"r{n}"} for n, row in enumerate(rows)]


def calibrate(stack):
    """A first class, from which the service fits its own bank."""
    (stack.folder / "rules.json").write_text(json.dumps(RULES))
    service = stack.serve("--rules", "rules.json", api_key=None)
    first_key = service.wait_for(r"only now\): (\S+)")[1]
    stack.http.headers["Authorization"] = f"Bearer {first_key}"
    items = [{"id": f"item-{n:02}", "name": f"Question {n}"} for n in range(1, 11)]
    items += [{"id": "unasked", "skills": ["add", "reading"], "name": "Never asked"}]
    call(stack, "POST", "/v1/catalogue", {"items": items})
    send(stack, "/v1/responses", [row | {"cohort": "7A"} for row in lesson(36, 70)])
    eventually(lambda: get(stack.http, "/v1/banks")["banks"][0]["items"] > 50, 600)
    service.stop()
    stack.settings["api_key"] = None
    return first_key


def play(stack, receiver):
    """Fills an installation and stops it. Returns what a user of it would have kept."""
    keys = {"first": calibrate(stack)}
    service = stack.serve("--frozen")
    for name, scope, cohorts in ("app", "send", None), ("teacher", "read", ["7B"]):
        new = {"name": name, "scopes": [scope], "cohorts": cohorts}
        keys[name] = call(stack, "POST", "/v1/keys", new)["key"]
    left = call(stack, "POST", "/v1/keys", {"name": "left", "scopes": ["admin"]})
    stack.http.delete(f"/v1/keys/{left['id']}").raise_for_status()
    keys["revoked"] = left["key"]
    receiver.subscribe(stack, backfill=True, cohorts=["7B"])

    ana, jose, gone = lesson_of("ana", 1), lesson_of("José Ñ", 2), lesson_of("gone", 3)
    roster = [{"learner": name, "cohort": "7B", "name": name.title()} for name in LEARNERS[3:7]]
    roster += [{"learner": name, "cohort": "club"} for name in ("ana", "cy", "enrolled")]
    call(stack, "POST", "/v1/roster", roster)
    call(stack, "POST", "/v1/roster", [{"learner": "cy", "cohort": "club", "member": False}])
    late = [jose.pop(40), jose.pop(90)]
    no_ids = [{name: row[name] for name in row if name != "id"} for row in lesson_of("cy", 4)[:40]]
    untimed = [{"learner": "cy", "item": "item-02", "score": 1, "id": "untimed"}]
    for rows in ana, jose, late, gone, no_ids, untimed, lesson_of("learner-02", 5)[-20:]:
        send(stack, "/v1/responses", rows)
    corrections = [
        {"learner": "ana", "id": "r5", "score": 1 - ana[5]["score"]},
        {"learner": "ana", "id": "r150", "score": 0.5},
        {"learner": "ana", "id": "r7", "void": True},
        {"learner": "ana", "id": "regraded-early", "score": 0},
        {"learner": "ana", "id": "voided-early", "void": True},
    ]
    send(stack, "/v1/corrections", corrections)
    statements = [*map(statement, range(1, 9))]
    send(stack, "/xapi/statements", statements)
    malformed = statement(22, result={"score": {"raw": "many"}})
    send(stack, "/xapi/statements", [voiding(20, 2), voiding(21, 30), malformed])
    (stack.folder / "quiz.csv").write_text(QUIZ)
    stack.run("send", "quiz.csv", "--url", stack.url, "--key", keys["app"])
    assert call(stack, "DELETE", "/v1/learner", learner="gone")["finished"]
    service.stop()

    produce(stack, (b"cy", b'{"learner": "cy", "item": "item-03", "score": 7}'), (b"", b"{oops"))
    service = stack.serve("--frozen")
    eventually(lambda: get(stack.http, "/v1/dead-letters")["total"] == 3)
    time.sleep(3)  # The scorer and the notifier acknowledge once a second.
    service.stop()

    last = ana[-1]["time"]
    unscored = [
        *lesson_of("waiting", 6)[:12],
        {"learner": "ana", "item": "item-04", "score": 1, "id": "unscored", "time": last + 60},
        {"ctm": "regrade", "learner": "José Ñ", "id": "r3", "score": 0.25},
    ]
    produce(stack, *((row["learner"].encode(), json.dumps(row).encode()) for row in unscored))
    following = {"learner": "ana", "item": "item-05", "score": 1}
    return {
        "recorded": time.time(),
        "keys": keys,
        "webhook": {"url": receiver.url, "secret": receiver.secret},
        "quiz": QUIZ,
        "repeats": [
            ["/v1/responses", [ana[0], ana[7], late[0], no_ids[3], *untimed, unscored[0], gone[0]]],
            ["/xapi/statements", statements[:3]],
        ],
        "later": [
            [
                "/v1/responses",
                [
                    following | {"id": "regraded-early", "time": last + 120},
                    following | {"id": "voided-early", "time": last + 180},
                    following | {"id": "late", "time": ana[30]["time"] + 1},
                    following | {"learner": "José Ñ", "id": "next", "time": last + 9e5},
                    following | {"learner": "cy", "id": "untimed-too"},
                ],
            ],
            ["/v1/corrections", [{"learner": "José Ñ", "id": "r9", "void": True}]],
            ["/xapi/statements", [statement(30), statement(31), voiding(32, 4)]],
        ],
    }


def pick(rows, *names):
    return [{name: row[name] for name in names if name in row} for row in rows]


def mastery(stack):
    figures = "skill", "mastery", "sd", "answers"
    return {learner: pick(stack.mastery(learner).values(), *figures) for learner in LEARNERS}


def outcomes(stack, requests):
    """Those of responses and corrections. A statement's shows only in mastery."""
    replies = [send(stack, *request) for request in requests]
    return [row["outcome"] for reply in replies if "results" in reply for row in reply["results"]]


def answers(stack, kept):
    """What the release answers when it opens the stored installation."""
    service = stack.serve("--frozen")
    eventually(lambda: stack.mastery("waiting"))
    time.sleep(3)
    http, learners = stack.http, {}
    for learner in LEARNERS:
        held = get(http, "/v1/learner/export", learner=learner)
        learners[learner] = {name: held[name] for name in ("name", "cohorts", "answers")}
        learners[learner]["events"] = pick(held["events"], "id", "type")
    banks = get(http, "/v1/banks")
    reads = {
        "/v1/cohorts": get(http, "/v1/cohorts"),
        "/v1/keys": get(http, "/v1/keys"),
        "/v1/webhooks": get(http, "/v1/webhooks"),
        "/v1/dead-letters": get(http, "/v1/dead-letters"),
        f"/v1/banks/{banks['live']}": get(http, f"/v1/banks/{banks['live']}"),
        "/v1/banks": {"live": banks["live"]},
        "/v1/items": {"items": pick(get(http, "/v1/items")["items"], "id", "skills", "name")},
    }
    found = {"mastery": mastery(stack), "learners": learners, "reads": reads}
    found["stream"] = sorted({event["id"] for event in kept_events(http)})
    found["repeat_outcomes"] = outcomes(stack, kept["repeats"])
    found["later_outcomes"] = outcomes(stack, kept["later"])
    found["later_mastery"] = mastery(stack)
    service.stop()
    stack.run("rebuild", "--rescore")
    service = stack.serve("--frozen")
    found["rescored_mastery"] = mastery(stack)
    service.stop()
    return kept | found


async def dump_kafka(brokers, prefix):
    """Each topic's settings and records, and each group's offsets, named without the prefix."""
    admin = AIOKafkaAdminClient(bootstrap_servers=brokers)
    await admin.start()
    topics, groups = {}, {}
    for topic in await admin.list_topics():
        if topic.startswith(prefix):
            (about,) = await admin.describe_topics([topic])
            (reply,) = await admin.describe_configs(
                [ConfigResource(ConfigResourceType.TOPIC, topic)]
            )
            rows = reply.resources[0][-1]
            places = [TopicPartition(topic, p) for p in range(len(about["partitions"]))]
            topics[topic.removeprefix(prefix)] = {
                "settings": {
                    name: value for name, value, _, source, *_ in rows if source == SET_ON_THE_TOPIC
                },
                "partitions": [await read_partition(brokers, place) for place in places],
            }
    for group, *_ in await admin.list_consumer_groups():
        offsets = await admin.list_consumer_group_offsets(group)
        groups[group.removeprefix(prefix)] = [
            [place.topic.removeprefix(prefix), place.partition, at.offset]
            for place, at in offsets.items()
        ]
    await admin.close()
    return {"topics": topics, "groups": groups}


async def read_partition(brokers, place):
    async with AIOKafkaConsumer(bootstrap_servers=brokers) as consumer:
        consumer.assign([place])
        consumer.seek(place, 0)
        end = (await consumer.end_offsets([place]))[place]
        records = [await consumer.getone() for _ in range(end)]
    assert [record.offset for record in records] == [*range(end)]
    return [[record.key, record.value] for record in records]


def dump_redis(url, prefix):
    """The hashes. The other keys are replies, which last a minute."""
    with redis.Redis.from_url(url) as client:
        keys = client.scan_iter(f"*{prefix}*", _type="hash")
        return {key.decode().replace(prefix, "PREFIX"): client.hgetall(key) for key in keys}


def record(out, work, receiver):
    def save(name, content):
        (out / f"{name}.xz").write_bytes(lzma.compress(content, preset=9))

    def save_answers(name, stack, kept):
        save(f"{name}.json", json.dumps(answers(stack, kept)).encode())

    with Stack(work / "sqlite") as stack:
        kept = play(stack, receiver)
        save("sqlite", (stack.folder / "data/ctm.sqlite").read_bytes())
        save_answers("sqlite", stack, kept)
    with Kafka() as kafka, Redis() as store, Stack(work / "cluster", kafka, store) as stack:
        kept, prefix = play(stack, receiver), stack.settings["prefix"]
        dump = asyncio.run(dump_kafka(kafka.brokers, f"{prefix}."))
        save("cluster", msgspec.msgpack.encode(dump | {"hashes": dump_redis(store.url, prefix)}))
        stack.run("backup", out / "backup.ctm")
        save_answers("cluster", stack, kept)
    with Stack(work / "backup", api_key=None) as stack:
        stack.http.headers["Authorization"] = f"Bearer {kept['keys']['first']}"
        stack.run("restore", out / "backup.ctm")
        save_answers("backup", stack, kept)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, closing(Receiver(200)) as listening:
        record(folder, Path(scratch), listening)
