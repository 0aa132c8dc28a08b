"""Times the reads, xAPI, export and erasure, for a class of 500 by 50 among other learners.

python -m benchmarks.integration.routes [--others N] [--cluster]
"""

import json
import statistics
import time

from benchmarks.dashboard.open_class import BANK, fill
from benchmarks.serving import serving, store_options

READS = (
    "mastery?learner=learner-1",
    "trajectory?learner=learner-1",
    "learners?cohort=Large&limit=500",
    "mastery.csv?cohort=Large",
    "cohorts?limit=100",
    "items?limit=1000",
    "learner/export?learner=learner-1",
)


def statements(number):
    made = [
        {
            "actor": {
                "account": {"homePage": "https://lms.example", "name": f"{number}-{n // 20}"}
            },
            "verb": {"id": "http://adlnet.gov/expapi/verbs/answered"},
            "object": {"id": BANK.items[n % 150].id},
            "result": {"success": n % 3 > 0},
            "timestamp": f"2026-03-02T09:30:{n % 20:02}Z",
        }
        for n in range(1000)
    ]
    return json.dumps(made).encode()


def report(name, call, runs=5):
    seconds = []
    for _ in range(runs):
        began = time.perf_counter()
        reply = call()
        seconds.append(time.perf_counter() - began)
        if reply.status_code != 200:
            raise SystemExit(f"{name} answered {reply.status_code}")
    print(f"{statistics.median(seconds) * 1000:8.1f} ms  {name}", flush=True)


def measure(http):
    for read in READS:
        report(read, lambda read=read: http.get(f"/v1/{read}"))
    bodies = [*map(statements, range(5))]
    report(
        "1,000 xAPI statements, scored",
        lambda: http.post("/xapi/statements?wait=true", content=bodies.pop()),
    )
    report("erasure", lambda: http.delete("/v1/learner?learner=learner-1"), 1)


def main():
    options = store_options(__doc__)
    with serving(BANK, options.cluster) as stack:
        fill(stack, options.others)
        measure(stack.http)


if __name__ == "__main__":
    main()
