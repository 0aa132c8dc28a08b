"""A per-event Faust agent: one read and one write of Redis for each response."""

import os
import tempfile

import faust
import redis.asyncio

from benchmarks.stream.peers.update import BROKERS, PREFIX, Update, decode

folder = tempfile.TemporaryDirectory()
app = faust.App(f"{PREFIX}.agent", broker=f"kafka://{BROKERS}", datadir=folder.name)
responses, scores, events = (
    app.topic(f"{PREFIX}.{name}", key_serializer="raw", value_serializer="raw")
    for name in ("responses", "scores", "events")
)
update = Update()


@app.agent(responses)
async def handle(stream):
    store = redis.asyncio.from_url(os.environ["CTM_REDIS_URL"])
    async for learner, value in stream.items():
        response = decode(value)
        keys = update.keys(response)
        stored = await store.hmget(learner, keys)
        if stored[-1] is None:
            values, score, found = update(response, stored)
            await store.hset(learner, mapping=dict(zip(keys, values, strict=True)))
            await scores.send(key=learner, value=score)
            for event in found:
                await events.send(key=learner, value=event)


if __name__ == "__main__":
    app.main()
