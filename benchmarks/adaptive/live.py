"""POST /v1/next alone, one request at a time, by the size of the bank and of the history.

python -m benchmarks.adaptive.live [embedded] [cluster]
"""

import sys
import time

import numpy as np

from benchmarks.serving import serving
from ctm_stream.psychometrics.simulate import simulate_bank

SKILLS = {"usual": 1000, "large": 10_000}
HISTORIES = 20, 500, 5000, 50_000
REQUESTS = {"plain": {}, "sitting": {"sitting": "exam"}, "capped": {"max_rate": 0.2}}


def median_ms(stack, body, skill):
    """A capped request that differs from the last one is counted afresh."""
    times = []
    for number in range(60):
        began = time.perf_counter()
        reply = stack.http.post("/v1/next", json=body | {"skill": skill, "exclude": [number]})
        times.append(time.perf_counter() - began)
        assert reply.json()["item"], reply.text
    return 1000 * np.median(times)


def measure(backend, stack, bank):
    for skill, size in SKILLS.items():
        items = [item.id for item in bank.items if skill in item.skills]
        for length in HISTORIES:
            learner = f"{skill}-{length}"
            rows = [
                {"learner": learner, "item": items[n % size], "score": n % 2} for n in range(length)
            ]
            for start in range(0, length, 10_000):
                stack.post(rows[start : start + 10_000]).raise_for_status()
            figures = ", ".join(
                f"{name} {median_ms(stack, options | {'learner': learner}, skill):.1f}"
                for name, options in REQUESTS.items()
            )
            print(f"{backend}, {size:,} items, {length:,} answers: {figures} ms", flush=True)


def main():
    names = [skill for skill, size in SKILLS.items() for _ in range(size)]
    bank = simulate_bank(len(names), skills=names)
    for backend in sys.argv[1:] or ("embedded", "cluster"):
        with serving(bank, cluster=backend == "cluster") as stack:
            measure(backend, stack, bank)


if __name__ == "__main__":
    main()
