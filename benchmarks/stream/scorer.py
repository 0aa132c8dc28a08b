"""CPU per response of one worker that drains a backlog: ours, and the peers'.

python -m benchmarks.stream.scorer [--python PEERS/bin/python] [--beside OTHER/bin/ctm-stream]
    [CASE ...]
"""

import argparse
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.stream.workload import (
    BANK,
    OURS,
    Workload,
    cpu_seconds,
    fill,
    installation,
    running,
)
from ctm_stream.formats.bank_file import save_bank
from deploy.local import Kafka, Redis, free_port

CASES = {
    "usual": Workload(100_000, 500_000, 500_000),
    "bursty": Workload(100_000, 500_000, 500_000, at_once=2000),
    "hot": Workload(1, 50_000, 300_000),
    "many": Workload(2_000_000, 2_000_000, 500_000, in_turn=True),
    "long": Workload(100, 500_000, 200_000),
    "memory": Workload(5_000, 500_000, 500_000),
}
PEERS = {
    "quix": (Workload(100_000, 100_000, 250_000), ["quix"]),
    "faust": (Workload(100_000, 5_000, 25_000), ["faust_agent", "worker", "--without-web"]),
}


class Cost(NamedTuple):
    worker: float
    redis: float
    kafka: float
    """Microseconds of CPU a response."""
    rate: float
    resident: int
    stored: int
    """What Redis grew by, in bytes, its own buffers included."""
    in_keys: int

    def __str__(self) -> str:
        return (
            f"worker {self.worker:.1f} µs, Redis {self.redis:.1f} µs, Kafka {self.kafka:.1f} µs; "
            f"{self.rate:,.0f} a second; worker {self.resident / 2**20:,.0f} MiB"
        )


def wait_until_scored(client: httpx.Client, count: int, worker: psutil.Process) -> int:
    while worker.status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.25)
        with suppress(httpx.TransportError):
            families = text_string_to_metric_families(client.get("/metrics").text)
            samples = (sample for family in families for sample in family.samples)
            done = sum(sample.value for sample in samples if sample.name == "ctm_responses_total")
            if done >= count:
                return int(done)
    raise SystemExit("The worker ended early.")


def measure(kafka: Kafka, bank: Path, workload: Workload, *command: str) -> Cost:
    port = free_port()
    with Redis() as redis, httpx.Client(base_url=f"http://127.0.0.1:{port}") as client:
        settings = installation(kafka.brokers, redis.url, bank)
        fill(settings, workload)
        empty = redis.client().info("memory")["used_memory"]
        with running(settings | {"metrics_port": str(port)}, *command) as worker:
            processes = [worker, *(psutil.Process(s.nodes[0].process.pid) for s in (redis, kafka))]
            marks = []
            for count in workload.before, workload.before + workload.measured:
                done = wait_until_scored(client, count, worker)
                marks.append([done, time.monotonic(), *map(cpu_seconds, processes)])
            resident = worker.memory_info().rss
        memory = redis.client().info("memory")
        keys = [redis.client().memory_usage(key, samples=0) for key in redis.client().scan_iter()]
    done, wall, *cpu = (end - start for start, end in zip(*marks, strict=True))
    own, in_redis, in_kafka = (seconds / done * 1e6 for seconds in cpu)
    stored = memory["used_memory"] - memory["mem_not_counted_for_evict"] - empty
    return Cost(own, in_redis, in_kafka, done / wall, resident, stored, sum(keys))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--python", help="an environment with this project and quixstreams")
    parser.add_argument("--beside", help="the command of another release, to measure too")
    parser.add_argument("--peer", choices=PEERS, action="append", help="by default, all")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Kafka() as kafka:
        save_bank(BANK, bank := Path(folder) / "bank.json")
        ours = {}
        for name in options.cases or CASES:
            ours[name] = cost = measure(kafka, bank, CASES[name], OURS, "scorer")
            keys, whole = (size / CASES[name].learners for size in (cost.in_keys, cost.stored))
            print(f"{name}: {cost}; {keys:,.0f} bytes a learner in keys, {whole:,.0f} in all")
            if options.beside:
                other = measure(kafka, bank, CASES[name], options.beside, "scorer")
                share = (cost.worker + cost.redis) / (other.worker + other.redis)
                print(f"{name}, beside: {other}; ours takes {share:.0%} of its CPU", flush=True)
        for name in options.peer or PEERS if options.python else ():
            workload, (module, *rest) = PEERS[name]
            command = options.python, "-m", f"benchmarks.stream.peers.{module}", *rest
            cost, usual = measure(kafka, bank, workload, *command), ours["usual"]
            ratios = (
                f"{cost.worker / usual.worker:.1f}× in CPU, {usual.rate / cost.rate:.1f}× in rate"
            )
            print(f"{name}: {cost}; ours is better by {ratios}", flush=True)


if __name__ == "__main__":
    main()
