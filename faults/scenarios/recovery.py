"""A wiped Redis, and rebuilding under traffic."""

import time
from functools import partial

import redis
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from ctm_stream.formats.bank_file import save_bank
from ctm_stream.ports import Topic
from ctm_stream.psychometrics.simulate import simulate_bank
from deploy.local import Kafka
from faults import audit
from faults.launcher import require, until
from faults.sabotage import SPRUNG, Trap
from faults.scenario import scenario
from faults.scenarios.servers import start_scoring

_COMPACT_AT_ONCE = {
    "cleanup.policy": "compact",
    "segment.ms": "500",
    "delete.retention.ms": "1",
    "min.cleanable.dirty.ratio": "0",
}


def wipe(rig):
    with rig.redis.client() as client:
        client.flushall()


async def _check_noticed(rig):
    for path in "/readyz", f"/v1/mastery?learner={rig.sent[0].learner}":
        reply = await rig.http.get(path)
        require(reply.status_code == 503, f"With the store lost, {path} gave {reply.status_code}")


async def _rebuild(rig, name, *options):
    began, responses = time.monotonic(), rig.responses
    await rig.run("rebuild", *options)
    await rig.caught_up()
    rig.times[f"{name}, after {responses:,} responses"].append(time.monotonic() - began)


async def _all_in_the_ledger(rig):
    async def used():
        return all(span.end for span in (await rig.backend.log.spans(Topic.SCORES)).values())

    await until(used, "every partition to have a ledger")


@scenario()
async def redis_wiped(rig):
    """First while a scorer is halfway through publishing. The first rebuild is killed, too."""
    await rig.start("calibrator")
    async with rig.traffic():
        first = await rig.start("scorer")
        await _all_in_the_ledger(rig)
        await rig.flowed(2)
        await first.stop()
        await (await rig.start("scorer", trap=Trap("half published"))).says(SPRUNG)
        wipe(rig)
        await (await rig.start("scorer")).says("ctm-stream rebuild")
        await _check_noticed(rig)
        await (await rig.start("rebuild", trap=Trap("rebuilding"))).says(SPRUNG)
        await _check_noticed(rig)
        await rig.run("rebuild")
        await rig.caught_up()
    await rig.top_up()
    async with rig.traffic():
        await rig.flowed()
        wipe(rig)
        await _rebuild(rig, "Redis is wiped and rebuilt")


@scenario()
async def redis_wiped_before_any_score(rig):
    """With an empty ledger there is nothing to rebuild from, and nothing is lost."""
    async with rig.traffic():
        await (await rig.start("scorer", trap=Trap("committed"))).says(SPRUNG)
        wipe(rig)
        await rig.start("scorer")
        await rig.caught_up()


async def _expire(rig):
    await rig.record()
    spans = await rig.backend.log.spans(Topic.RESPONSES)
    name = rig.topic(Topic.RESPONSES)
    async with rig.admin() as admin:
        await admin.delete_records(
            {TopicPartition(name, p): RecordsToDelete(span.end) for p, span in spans.items()}
        )


@scenario(kafka=partial(Kafka, settings={"log.cleaner.backoff.ms": 200}))
async def redis_lost_after_expiry(rig):
    """The ledger is compacted and the responses are gone. An old Redis returns; then none."""
    async with rig.admin() as admin:
        names = [rig.topic(topic) for topic in (Topic.SCORES, Topic.CONTROL, Topic.SNAPSHOTS)]
        await admin.alter_configs(
            [ConfigResource(ConfigResourceType.TOPIC, name, _COMPACT_AT_ONCE) for name in names]
        )
    await rig.start("calibrator")
    scorer = await rig.start("scorer")
    made = await rig.http.post("/v1/keys", json={"name": "kept", "scopes": ["read"]})
    key = {"Authorization": f"Bearer {made.json()['key']}"}

    async def is_compacted():
        written = sum(span.end for span in (await rig.backend.log.spans(Topic.SCORES)).values())
        return len(await audit.flat(rig.backend.log, Topic.SCORES)) < written

    with redis.Redis.from_url(rig.redis.url) as raw:
        async with rig.traffic():
            await _all_in_the_ledger(rig)
            old = _dump(raw)
            await rig.flowed(2)
            _put_back(raw, old)  # The replay publishes again, so compaction has work to do.
            await until(is_compacted, "Kafka to compact the ledger")
        await rig.settled()
        await _expire(rig)
        _put_back(raw, old)
        await until(lambda: scorer.output.count("since expired") == rig.partitions, "a refusal")
        await _check_noticed(rig)
        await rig.run("rebuild")
        await rig.top_up()
        await rig.settled()
        await _expire(rig)
        wipe(rig)
    async with rig.traffic():
        await _rebuild(rig, "Redis is rebuilt with no responses left")
    reply = await rig.http.get("/v1/mastery", params={"learner": "anyone"}, headers=key)
    require(reply.status_code == 200, f"The key did not last: {reply.text}")


def _dump(client):
    names = client.keys("*:position") + client.keys("*:state")
    with client.pipeline() as together:
        for name in names:
            together.dump(name)
        return dict(zip(names, together.execute(), strict=True))


def _put_back(client, dumped):
    with client.pipeline() as together:
        for name, value in dumped.items():
            together.restore(name, 0, value, replace=True)
        together.execute()


@scenario()
async def scored_again(rig):
    """Under a newer bank, while messages flow. A later rebuild must give the same again."""
    rig.is_predictable = False
    newer = rig.folder / "newer.json"
    save_bank(simulate_bank(60, skills=["add", "take", "share"], seed=2), newer)
    await start_scoring(rig)
    await rig.top_up()
    async with rig.traffic():
        await rig.caught_up()
        await _rebuild(rig, "all history is scored again", "--bank", newer)
        await rig.flowed()
    await rig.audit()
    async with rig.traffic():
        wipe(rig)
        await rig.run("rebuild")
