"""Platforms' own producers, with other partitioners and with garbage."""

import zlib
from collections import Counter
from itertools import islice

from aiokafka import AIOKafkaProducer
from aiokafka.admin import NewPartitions

from ctm_stream.messages.decoding import decode_incoming
from ctm_stream.messages.incoming import Erase, Regrade, Response, Void, encode
from ctm_stream.ports import Topic
from ctm_stream.worker.decision import CONFLICT_REASON
from faults import audit
from faults.launcher import require, until
from faults.sabotage import SPRUNG, Trap
from faults.scenario import scenario
from faults.scenarios.recovery import wipe
from faults.scenarios.servers import start_scoring

_GARBAGE = (
    None,
    b"",
    b"\x00\xff\xfe",
    b"[" * 50_000,
    b'{"a":' * 10_000,
    b'{"learner":"a","item":"q","score":1,"extra":' + b"[" * 30_000 + b"]" * 30_000 + b"}",
    b'"' + b"x" * 900_000 + b'"',
    b"\x01" * 900_000,
    b'{"learner":"a","item":"q","score":NaN}',
    b'{"learner":"a","item":"q","score":1e999}',
    b'{"learner":"a","item":"q","score":1,"time":1e300}',
    b'{"learner":"\\ud800","item":"q","score":1}',
    b'{"ctm":"marker","snapshot":99,"digest":"0"}',
    b'{"ctm":"forwarded","installation":"other","partition":0,"offset":99999,"message":{}}',
    b'{"ctm":"forwarded",',
    b'{"learner":"mended","item":"q","score":"one"}',
)


async def _own_producer(rig, place):
    """From now on all goes straight to Kafka, to the partition and key that `place` gives."""
    producer = AIOKafkaProducer(bootstrap_servers=rig.kafka.brokers, enable_idempotence=True)
    await rig.enter_async_context(producer)

    async def route(batch):
        for message in batch:
            partition, key = place(message)
            body = encode(message)
            await producer.send(rig.topic(Topic.RESPONSES), body, key, partition=partition)
        await producer.flush()

    rig.route, rig.is_predictable = route, False
    return producer


def _by_crc(count):
    """As librdkafka's default partitioner does."""

    def place(message):
        key = message.learner and message.learner.encode()
        return zlib.crc32(key or b"") % count, key

    return place


@scenario()
async def another_partitioner(rig):
    """Forwarded messages are published twice, after which each must still apply once."""
    await _own_producer(rig, _by_crc(rig.partitions))
    await rig.start("calibrator")
    who = [f"twice-{n}" for n in range(8)]
    await rig.send([Erase(learner) for learner in who] + [Regrade(w, "a", 0.25) for w in who])
    await (await rig.start("scorer", trap=Trap("published"))).says(SPRUNG)
    # These reach their partitions directly, between the first copies and the second.
    foreign, rig.route = rig.route, rig.by_gateway
    forwarded = await audit.flat(rig.backend.log, Topic.RESPONSES)
    who = {r.key.decode() for r in forwarded if r.value.startswith(b'{"ctm":"forwarded"')}
    require(who, "Nothing was forwarded")
    await rig.send([Response(learner, "q", 1.0, "a") for learner in who])
    await rig.send([Regrade(learner, "a", 0.75) for learner in who])
    rig.route = foreign
    async with rig.traffic():
        for step in "committed", "published":
            await (await rig.start("scorer", trap=Trap(step, after=8))).says(SPRUNG)
        await rig.start("scorer")
        await rig.flowed()
        await rig.caught_up()
        wipe(rig)
        await rig.run("rebuild")


@scenario()
async def no_key(rig):
    """Each learner's answers are strewn over all partitions, so most of them come late."""
    await _own_producer(rig, lambda _: (rig.chance.randrange(rig.partitions), None))
    await start_scoring(rig)
    # Without a key nothing keeps an order, so send only what needs none.
    orderless = {}
    for message in islice(rig.messages, rig.size.responses // 5):
        if isinstance(message, Response | Void):
            orderless.setdefault((type(message), message.id, message.tenant), message)
    await rig.send([*orderless.values()])
    await rig.settled()
    rig.route = rig.by_gateway


@scenario()
async def partitions_added(rig):
    await start_scoring(rig)
    async with rig.traffic():
        await rig.flowed()
    await rig.settled()
    async with rig.admin() as admin:
        await admin.create_partitions({rig.topic(Topic.RESPONSES): NewPartitions(7)})

    async def seen():
        return len(await rig.backend.log.spans(Topic.RESPONSES)) == 7

    await until(seen, "the new partitions")
    await _own_producer(rig, _by_crc(7))
    await rig.send([Response("voided", "q", 1.0, "statement", ctm_statement=True)])
    async with rig.traffic():
        await rig.recovers("partitions are added")
    await rig.settled()
    await _own_producer(rig, lambda _: (6, None))
    await rig.send([Void("statement")])
    await rig.settled()
    await _own_producer(rig, _by_crc(7))
    async with rig.traffic():
        wipe(rig)
        await rig.run("rebuild")


@scenario()
async def garbage(rig):
    await start_scoring(rig)
    producer = AIOKafkaProducer(bootstrap_servers=rig.kafka.brokers)
    async with producer, rig.traffic():
        for body in _GARBAGE:
            await rig.flowed(0.1)
            await producer.send_and_wait(rig.topic(Topic.RESPONSES), body, rig.chance.randbytes(4))
    await rig.settled()
    listed = (await rig.http.get("/v1/dead-letters?limit=1000")).json()["dead_letters"]
    # The traffic itself sends some ids again with another score.
    conflicts = [
        decode_incoming(x["body"].encode()) for x in listed if x["reason"] == CONFLICT_REASON
    ]
    sent = Counter((m.learner, m.id) for m in rig.sent if isinstance(m, Response) and not m.tenant)
    require(all(sent[c.learner, c.id] > 1 for c in conflicts), "An id that came once is a conflict")
    letters = [letter for letter in listed if letter["reason"] != CONFLICT_REASON]
    require(len(letters) == len(_GARBAGE), f"{len(letters)} letters for {len(_GARBAGE)} messages")
    require(all(letter["reason"] for letter in letters), "A dead letter has no reason")

    (mended,) = (letter["id"] for letter in letters if "mended" in letter["body"])
    response = Response("mended", "q", 1.0, "mended")
    order = encode([{"id": mended, "response": response}])
    reply = await rig.http.post("/v1/dead-letters/resend", content=order)
    require(reply.json()["accepted"] == 1, reply.text)
    rig.sent.append(response)
    rig.requests.append([response])
    left = (await rig.http.get("/v1/dead-letters")).json()["total"]
    require(left == len(listed) - 1, "The letter that was sent again is still listed")
