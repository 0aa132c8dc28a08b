"""Erasures that meet a full disk, a long outage, a quiet Kafka or a sender's fast clock."""

import asyncio
import json
import time

import psutil
from aiokafka import AIOKafkaProducer

from tests.integration.tools import answer, get
from tests.support.data import lesson
from tests.support.disk import in_data_folder, in_segment
from tests.support.kafka import expire_all, set_on_topic
from tests.support.stack import eventually


def erase(stack, learner):
    return stack.http.delete("/v1/learner", params={"learner": learner})


def test_an_erasure_that_lacks_disk_says_so_everywhere_and_ends_once_there_is_room(embedded):
    service = embedded.serve("--frozen")
    embedded.post([*lesson(100, 60), answer("pupil-to-erase")])
    assert service.stop() == 0
    service = embedded.serve("--frozen", wait_seconds=4)
    file = embedded.settings["data"] / "ctm.sqlite"
    # A limit on the size of its files stands in for a disk too full for a second copy.
    process, unlimited = psutil.Process(service.popen.pid), psutil.RLIM_INFINITY
    process.rlimit(psutil.RLIMIT_FSIZE, (file.stat().st_size // 2, unlimited))

    reply = erase(embedded, "pupil-to-erase")
    assert (reply.status_code, reply.json()["finished"]) == (202, False)
    assert "SQLite" in reply.json()["problem"]
    ready = embedded.http.get("/readyz")
    assert ready.status_code == 503
    assert "SQLite" in ready.json()["detail"]
    eventually(lambda: embedded.metric("ctm_erasures_pending") == 1)
    eventually(lambda: embedded.metric("ctm_ready") == 0)

    process.rlimit(psutil.RLIMIT_FSIZE, (unlimited, unlimited))
    eventually(lambda: embedded.http.get("/readyz").status_code == 200)
    eventually(lambda: embedded.metric("ctm_erasures_pending") == 0)
    assert b"pupil-to-erase" not in in_data_folder(file.parent)


def test_erasures_that_expire_unscored_still_happen_and_the_loss_shows_at_once(cluster, kafka):
    topic = f"{cluster.settings['prefix']}.responses"
    scorer = cluster.start("scorer")
    gateway = cluster.serve(command="gateway")
    cluster.post([answer(learner) for learner in ("by-http", "by-kafka", "stays")])
    cluster.http.post("/caliper", json={"type": "GradeEvent", "object": {"assignee": "unscored"}})
    assert get(cluster.http, "/v1/dead-letters")["total"] == 1
    assert (scorer.stop(), gateway.stop()) == (0, 0)

    async def erase_by_kafka():
        async with AIOKafkaProducer(bootstrap_servers=kafka.brokers) as producer:
            body = json.dumps({"ctm": "erase", "learner": "by-kafka"}).encode()
            await producer.send_and_wait(topic, body, b"by-kafka")

    cluster.serve(command="gateway", wait_seconds=0.1)
    assert [erase(cluster, learner).status_code for learner in ("by-http", "unscored")] == [202] * 2
    asyncio.run(erase_by_kafka())
    cluster.post(answer("stays"), wait=False)
    eventually(lambda: cluster.metric("ctm_erasures_pending") == 3)
    asyncio.run(expire_all(kafka.brokers, topic))
    eventually(lambda: cluster.metric("ctm_expired_messages") == 4)

    cluster.start("scorer")  # No message is sent from here on.
    eventually(lambda: cluster.metric("ctm_erasures_pending") == 0)
    assert [bool(cluster.mastery(who)) for who in ("by-http", "by-kafka", "stays")] == [0, 0, 1]
    letters = get(cluster.http, "/v1/dead-letters")["dead_letters"]
    assert letters
    assert all("expired before they were scored" in letter["reason"] for letter in letters)
    eventually(lambda: cluster.metric("ctm_expired_messages") == 0)


def test_an_erased_id_leaves_the_disk_of_a_kafka_that_nobody_writes_to(cluster, kafka):
    """A second stands in for each day of the topic's settings."""
    ledger = f"{cluster.settings['prefix']}.scores"
    cluster.inside(lambda _: asyncio.sleep(0))  # It creates the topics.
    brief = {"segment.ms": "1000", "delete.retention.ms": "1000", "file.delete.delay.ms": "0"}
    asyncio.run(set_on_topic(kafka.brokers, ledger, brief | {"max.compaction.lag.ms": "7000"}))
    cluster.serve("--frozen")
    cluster.post([answer(learner, id=str(n)) for learner in ("leaver", "stays") for n in range(9)])
    before = cluster.mastery("stays")

    def on_disk():
        try:
            return b"".join(map(in_segment, kafka.folder.glob(f"*/data/{ledger}-*/*.log*")))
        except FileNotFoundError:  # The cleaner has just replaced it.
            return on_disk()

    eventually(lambda: b"leaver" in on_disk())
    assert erase(cluster, "leaver").status_code == 200
    eventually(lambda: b"leaver" not in on_disk())
    cluster.run("rebuild")
    assert (cluster.mastery("stays"), cluster.mastery("leaver")) == (before, {})


def test_an_answer_timed_ahead_stays_out_after_a_rebuild_and_lets_new_ones_in(stack):
    ahead = answer("ada", time=time.time() + 10 * 3600)

    def outcome(response):
        return stack.post(response).json()["results"][0]["outcome"]

    service = stack.serve("--frozen")
    assert (outcome(ahead), erase(stack, "ada").status_code) == ("scored", 200)
    assert (outcome(ahead), outcome(answer("ada", time=time.time() + 1))) == ("erased", "scored")
    assert service.stop() == 0
    stack.run("rebuild")
    stack.serve("--frozen")
    assert (outcome(ahead), outcome(answer("ada", time=time.time() + 2))) == ("erased", "scored")
