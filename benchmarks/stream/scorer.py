"""CPU per response of one `ctm-stream scorer` process that drains a backlog.

python -m benchmarks.stream.scorer [CASE ...]
"""

import sys
import tempfile
import time
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.stream.workload import BANK, Workload, cpu_seconds, fill, installation, running
from ctm_stream.formats.bank_file import save_bank
from deploy.local import Kafka, Redis, free_port

CASES = {
    "usual": Workload(100_000, 1_000_000, 1_000_000),
    "hot": Workload(1, 100_000, 500_000),
    "many": Workload(2_000_000, 1_000_000, 1_000_000),
    "long": Workload(200, 1_000_000, 300_000),
    "memory": Workload(5_000, 500_000, 500_000),
}


def wait_until_scored(client: httpx.Client, count: int) -> int:
    while True:
        time.sleep(0.25)
        try:
            families = text_string_to_metric_families(client.get("/metrics").text)
        except httpx.ConnectError:
            continue
        samples = (sample for family in families for sample in family.samples)
        done = sum(sample.value for sample in samples if sample.name == "ctm_responses_total")
        if done >= count:
            return int(done)


def measure(kafka: Kafka, bank: Path, name: str) -> None:
    workload, port = CASES[name], free_port()
    with Redis() as redis, httpx.Client(base_url=f"http://127.0.0.1:{port}") as client:
        settings = installation(kafka.brokers, redis.url, bank)
        fill(settings, workload)
        with running(settings, "scorer", "--metrics-port", str(port)) as scorer:
            servers = [psutil.Process(each.nodes[0].process.pid) for each in (redis, kafka)]
            marks = []
            for count in workload.before, workload.before + workload.measured:
                done = wait_until_scored(client, count)
                marks.append([done, time.monotonic(), *map(cpu_seconds, [scorer, *servers])])
            resident = scorer.memory_info().rss
        count, wall, *cpu = (end - start for start, end in zip(*marks, strict=True))
        ours, in_redis, in_kafka = (seconds / count * 1e6 for seconds in cpu)
        stored = redis.client().info("memory")["used_memory"] / workload.learners
        print(
            f"{name}: scorer {ours:.1f} µs, Redis {in_redis:.1f} µs, Kafka {in_kafka:.1f} µs a "
            f"response; {count / wall:,.0f} a second; scorer {resident / 2**20:,.0f} MiB; "
            f"Redis {stored:,.0f} bytes a learner"
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Kafka() as kafka:
        save_bank(BANK, bank := Path(folder) / "bank.json")
        for name in sys.argv[1:] or CASES:
            measure(kafka, bank, name)


if __name__ == "__main__":
    main()
