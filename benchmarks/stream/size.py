"""Bytes a response, at 100 answers a learner on 10 skills: in SQLite, in Redis and in the ledger.

python -m benchmarks.stream.size [--beside OTHER/bin/ctm-stream] [embedded] [cluster]

The plain case has the scorer benchmark's ids, times and bank. The hard one has random UUIDs, times
with milliseconds, and a bank marked as fitted, which fills three more grids in each skill's record.
"""

import argparse
import random
import tempfile
import uuid
from pathlib import Path

import redis
from msgspec.structs import replace

from benchmarks.stream.workload import BANK, OURS, Workload
from ctm_stream.backends.sqlite.database import FILE_NAME
from ctm_stream.formats.bank_file import save_bank
from ctm_stream.messages.incoming import encode
from ctm_stream.model.bank import Fit
from deploy.local import Kafka, Redis
from tests.support.stack import Stack, eventually

JSON = {"Content-Type": "application/json"}
WORKLOAD = Workload(1000, 0, 100_000)
FIT = Fit(
    method="em", converged=True, rounds=1, log_likelihood=-1.0, learners=1000, responses=10**5
)


def play(stack, program, is_hard):
    """Posts the responses 1,000 at a time, each time waiting until they are scored."""
    save_bank(replace(BANK, fit=FIT) if is_hard else BANK, stack.folder / "bank.json")
    service, draw = (
        stack.serve("--bank", "bank.json", "--frozen", program=program),
        random.Random(0),
    )
    for batch in WORKLOAD.batches(1000):
        for response in batch if is_hard else ():
            response.id = str(uuid.UUID(int=draw.getrandbits(128), version=4))
            response.time = round(response.time + draw.random(), 3)
        reply = stack.http.post("/v1/responses?wait=true", content=encode(batch), headers=JSON)
        assert reply.status_code == 200, reply.text
    return service


def embedded(folder, program, is_hard):
    with Stack(folder) as stack:
        play(stack, program, is_hard).stop()
        size = sum(file.stat().st_size for file in stack.settings["data"].glob(f"{FILE_NAME}*"))
        return f"the SQLite file {size / WORKLOAD.measured:.0f}"


def cluster(folder, program, is_hard, kafka, server):
    with Stack(folder, kafka, server, partitions=12) as stack, redis.from_url(server.url) as client:
        play(stack, program, is_hard)
        prefix = stack.settings["prefix"]
        positions = [*client.scan_iter(f"{{{prefix}:*}}:position")]
        eventually(lambda: not any(client.hget(key, "outbox") for key in positions))
        keys = [*positions, *client.scan_iter(f"{{{prefix}:*}}:state")]
        in_redis = sum(client.memory_usage(key, samples=0) for key in keys)
    segments = kafka.folder.glob(f"*/data/{prefix}.scores-*/*.log")
    in_ledger = sum(file.stat().st_size for file in segments)
    return (
        f"Redis {in_redis / WORKLOAD.measured:.0f}, the ledger {in_ledger / WORKLOAD.measured:.0f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backends", nargs="*", default=["embedded", "cluster"])
    parser.add_argument("--beside", help="the command of another release, to measure too")
    options = parser.parse_args()
    cases = [("plain", OURS, False), ("hard", OURS, True)]
    cases += [("plain, beside", options.beside, False)] if options.beside else []

    def report(measure, *servers):
        for name, program, is_hard in cases:
            with tempfile.TemporaryDirectory() as folder:
                print(f"{name}: {measure(Path(folder), program, is_hard, *servers)}", flush=True)

    if "embedded" in options.backends:
        report(embedded)
    if "cluster" in options.backends:
        with Kafka() as kafka, Redis() as server:
            report(cluster, kafka, server)


if __name__ == "__main__":
    main()
