"""/v1/plan and /v1/next on the whole Common Core graph, one request at a time.

python -m benchmarks.curriculum.live [--cluster] [--curriculum common-core.csv]
"""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks.curriculum import world
from benchmarks.events.report import show
from benchmarks.serving import serving
from ctm_stream import Bank, Item, read_curriculum

HISTORIES = 0, 300, 3000
REQUESTS = 300
START = 1.75e9


def p99_ms(call):
    times = []
    for _ in range(10 + REQUESTS):
        began = time.perf_counter()
        call().raise_for_status()
        times.append(time.perf_counter() - began)
    return 1000 * np.quantile(times[10:], 0.99)


def measure(stack, skills, length):
    learner, random = f"after-{length}", np.random.default_rng(length)
    rows = [
        {
            "learner": learner,
            "item": f"{skills[n // world.ITEMS]}/{n % world.ITEMS}",
            "score": int(random.random() < 0.85),
            "time": START + 60 * n,
        }
        for n in range(length)
    ]
    if rows:
        stack.post(rows).raise_for_status()
    who, http = {"learner": learner, "at": START + 1e7}, stack.http
    calls = {
        "/v1/plan": lambda: http.get("/v1/plan", params=who),
        "/v1/next, practice": lambda: http.post("/v1/next", json=who | {"method": "practice"}),
        "/v1/next, placement": lambda: http.post(
            "/v1/next", json=who | {"placement": True, "sitting": "entry"}
        ),
    }
    for name, call in calls.items():
        show(f"{name}, after {length:,} answers: p99 in ms", p99_ms(call), most=20)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cluster", action="store_true", help="on Kafka and Redis")
    parser.add_argument("--curriculum", type=Path, default=world.COMMON_CORE)
    options = parser.parse_args()
    skills = world.in_order(read_curriculum(options.curriculum))
    items = [
        Item(id=f"{skill}/{n}", alpha=4.0, beta=0.5, gamma=0.1, delta=0.95, skills=(skill,))
        for skill in skills
        for n in range(world.ITEMS)
    ]
    with serving(Bank(items=tuple(items)), options.cluster) as stack:
        content = options.curriculum.read_bytes()
        stack.http.post("/v1/curriculum/file", content=content).raise_for_status()
        for length in HISTORIES:
            measure(stack, skills, length)


if __name__ == "__main__":
    main()
