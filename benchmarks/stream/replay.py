"""What replays cost through HTTP: a history sent newest first, regrades, and a new bank.

python -m benchmarks.stream.replay [embedded] [cluster]
"""

import sys
import time

import numpy as np

from benchmarks.serving import serving
from benchmarks.stream.workload import BANK

ANSWERS, PAGE = 6000, 100
CLASS, EACH = 500, 200


def history(learner: str, count: int) -> list[dict]:
    chance, start = np.random.default_rng(0), time.time() - 86_400
    items = chance.integers(min(len(BANK.items), 300), size=count).tolist()
    return [
        {"learner": learner, "item": BANK.items[item].id, "score": int(chance.random() < 0.6)}
        | {"id": str(n), "time": start + n}
        for n, item in enumerate(items)
    ]


def seconds_for(stack, path: str, bodies: list[list[dict]]) -> float:
    began = time.monotonic()
    for body in bodies:
        stack.http.post(path, params={"wait": True}, json=body).raise_for_status()
    return time.monotonic() - began


def late(stack, backend: str) -> None:
    def send(learner: str, step: int) -> float:
        rows = history(learner, ANSWERS)[::step]
        pages = [rows[at : at + PAGE] for at in range(0, ANSWERS, PAGE)]
        return seconds_for(stack, "/v1/responses", [[*page, page[0]] for page in pages])

    in_order, newest_first = (min(send(f"{step}/{n}", step) for n in range(3)) for step in (1, -1))
    print(
        f"{backend}: {ANSWERS:,} answers in pages of {PAGE}: {in_order:.2f} s in order, "
        f"{newest_first:.2f} s newest first ({newest_first / in_order:.1f} times; target 5)"
    )
    regrades = [{"learner": "1/0", "id": str(n), "score": 0.5} for n in range(1000)]
    took = seconds_for(stack, "/v1/corrections", [regrades])
    print(f"{backend}: 1,000 regrades of that learner in one request: {took * 1000:.0f} ms")


def new_snapshot(stack, backend: str) -> None:
    """Moving one item to another skill makes every learner stale."""

    def read() -> float:
        began = time.monotonic()
        stack.http.get("/v1/mastery.csv", params={"cohort": "class"}).raise_for_status()
        return (time.monotonic() - began) * 1000

    rows = [row | {"cohort": "class"} for n in range(CLASS) for row in history(f"l{n}", EACH)]
    seconds_for(
        stack, "/v1/responses", [rows[at : at + 10_000] for at in range(0, len(rows), 10_000)]
    )
    usual = min(read() for _ in range(3))
    moved = {"items": [{"id": BANK.items[0].id, "skills": ["moved"]}]}
    stack.http.post("/v1/catalogue", json=moved).raise_for_status()
    stale = read()
    time.sleep(5)
    print(
        f"{backend}: export of {CLASS} learners with {EACH} answers each: {usual:.0f} ms as usual, "
        f"{stale:.0f} ms just after a new snapshot, {read():.0f} ms five seconds later"
    )


if __name__ == "__main__":
    for backend in sys.argv[1:] or ("embedded", "cluster"):
        with serving(BANK, cluster=backend == "cluster") as stack:
            late(stack, backend)
            new_snapshot(stack, backend)
