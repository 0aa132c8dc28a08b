"""What many tenants cost a scorer, and what one tenant's backfill costs another's lesson.

python -m benchmarks.stream.tenants [scorer] [backfill]
"""

import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from benchmarks.stream.scorer import measure
from benchmarks.stream.workload import BANK, OURS, Workload
from ctm_stream.formats.bank_file import save_bank
from ctm_stream.messages.incoming import encode
from deploy.local import Kafka, Redis
from tests.support.stack import Stack

_BACKFILL = Workload(3000, 0, 300_000)


def in_schools(count):
    """The same learners and answers, dealt out to this many tenants."""

    class InSchools(Workload):
        def batches(self, size=20_000):
            for batch in super().batches(size):
                for response in batch:
                    response.tenant = f"school-{int(response.learner[-7:]) % count:04}"
                yield batch

    return InSchools(50_000, 200_000, 200_000)


def scorer(kafka, bank):
    costs = {1: [], 1000: []}
    for count in 1, 1000, 1000, 1:
        costs[count].append(cost := measure(kafka, bank, in_schools(count), OURS, "scorer"))
        print(f"{count:,} tenants: {cost}", flush=True)
    one, many = (sum(cost.worker + cost.redis for cost in own) for own in costs.values())
    print(f"1,000 tenants cost the worker and Redis {many / one - 1:+.1%}")


def _school(stack, tenant):
    made = stack.http.post("/v1/keys", json={"name": tenant, "scopes": ["send"], "tenant": tenant})
    headers = {"Authorization": f"Bearer {made.json()['key']}"}
    return httpx.Client(base_url=stack.url, headers=headers, timeout=120)


def _lesson(http, goes_on):
    """Milliseconds until each answer's score is back, with one answer every 50 ms."""
    waits = []
    while goes_on(len(waits)):
        began = time.monotonic()
        answer = {"learner": f"pupil-{len(waits) % 30}", "item": BANK.items[0].id, "score": 1}
        http.post("/v1/responses?wait=true", json=answer).raise_for_status()
        waits.append(1000 * (time.monotonic() - began))
        time.sleep(0.05)
    return f"median {statistics.median(waits):.0f} ms, longest {max(waits):.0f} ms"


def backfill(name, stack):
    bodies = [*map(encode, _BACKFILL.batches(10_000))]
    with stack, ThreadPoolExecutor(4) as senders:
        stack.serve("--frozen")
        with _school(stack, "bulk") as bulk, _school(stack, "lesson") as lesson:
            _lesson(lesson, lambda done: done < 10)
            print(f"{name}, alone: {_lesson(lesson, lambda done: done < 50)}")
            began = time.monotonic()
            sent = [senders.submit(bulk.post, "/v1/responses", content=body) for body in bodies]
            waits = _lesson(lesson, lambda _: not all(each.done() for each in sent))
            rate = sum(each.result().json()["accepted"] for each in sent) / (
                time.monotonic() - began
            )
            print(f"{name}, beside a backfill of {rate:,.0f} a second: {waits}", flush=True)


def main():
    jobs = sys.argv[1:] or ["scorer", "backfill"]
    with tempfile.TemporaryDirectory() as name, Kafka() as kafka:
        save_bank(BANK, bank := Path(name, "bank.json"))
        if "scorer" in jobs:
            scorer(kafka, bank)
        if "backfill" in jobs:
            backfill("Embedded", Stack(Path(name, "embedded"), bank=bank))
            with Redis() as redis:
                backfill("Cluster", Stack(Path(name, "cluster"), kafka, redis, bank=bank))


if __name__ == "__main__":
    main()
