"""Quix Streams, exactly once, with its RocksDB state and changelog. Values stay bytes."""

import gc
import tempfile

from quixstreams import Application

from benchmarks.stream.peers.update import BROKERS, PREFIX, Update, decode

update = Update()


def handle(value, state):
    response = decode(value)
    keys = update.keys(response)
    stored = [state.get_bytes(key) for key in keys]
    if stored[-1] is not None:
        return None
    values, score, events = update(response, stored)
    for key, new in zip(keys, values, strict=True):
        state.set_bytes(key, new)
    return score, events


with tempfile.TemporaryDirectory() as folder:
    app = Application(
        BROKERS,
        consumer_group=f"{PREFIX}.quix",
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        state_dir=folder,
        loglevel="WARNING",
    )
    responses, scores, events = (
        app.topic(f"{PREFIX}.{name}", value_deserializer="bytes", value_serializer="bytes")
        for name in ("responses", "scores", "events")
    )
    results = app.dataframe(responses).apply(handle, stateful=True).filter(bool)
    results.apply(lambda result: result[0]).to_topic(scores)
    results.apply(lambda result: result[1], expand=True).to_topic(events)
    gc.freeze()
    gc.set_threshold(100_000)
    app.run()
