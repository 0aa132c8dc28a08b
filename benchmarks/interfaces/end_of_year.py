"""Erases a cohort from a large SQLite file while another class goes on answering.

python -m benchmarks.interfaces.end_of_year [--megabytes 143] [--learners 500]

It fails if an answer is refused meanwhile, or if a byte of an erased id is left in the data folder.
"""

import argparse
import random
import re
import sqlite3
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil

from benchmarks.serving import serving
from tests.support.data import BANK

ANSWERS = 150
"""Of each learner."""
_GROUP = 50


def answer(chance, learner, **fields):
    item = chance.choice(BANK.items)
    score = int(chance.random() < 0.6)
    return {"learner": learner, "item": item.id, "skills": item.skills, "score": score, **fields}


def megabytes(stack):
    """Of the pages in use, whether they are in the file or still in its write-ahead log."""
    query = (
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    with closing(sqlite3.connect(stack.settings["data"] / "ctm.sqlite")) as connection:
        return connection.execute(query).fetchone()[0] / 1e6


def fill(stack, size, leavers):
    """Half of each group are leavers until there are enough, so their pages are shared."""
    chance, start, left = random.Random(0), time.time() - 200 * 86400, leavers
    total = 0
    while left or megabytes(stack) < size:
        count = min(left, _GROUP // 2)
        left -= count
        kinds = ["leaver"] * count + ["stayer"] * (_GROUP - count)
        names = [(f"{kind}-{chance.getrandbits(64):016x}", kind) for kind in kinds]
        rows = [
            answer(chance, name, cohort=f"{kind}s", time=start + 86400 * day)
            for day in range(ANSWERS)
            for name, kind in names
        ]
        stack.post(rows).raise_for_status()
        total += _GROUP
    return total


def keep_answering(stack, done):
    """How long each answer took to be accepted, at about twenty a second."""
    chance, waits = random.Random(1), []
    while not done.wait(0.05):
        began = time.perf_counter()
        stack.post(answer(chance, f"live-{chance.randrange(30)}"), wait=False).raise_for_status()
        waits.append(time.perf_counter() - began)
    return waits


def ids_on_disk(stack):
    stored = (path.read_bytes() for path in stack.settings["data"].iterdir())
    return len({found for data in stored for found in re.findall(rb"leaver-[0-9a-f]{16}", data)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=143)
    parser.add_argument("--learners", type=int, default=500)
    options = parser.parse_args()
    with serving(BANK, cluster=False) as stack, ThreadPoolExecutor(1) as threads:
        total = fill(stack, options.megabytes, options.learners)
        print(f"{total:,} learners with {ANSWERS} answers each, in {megabytes(stack):.0f} MB")
        before = ids_on_disk(stack)
        service, done = psutil.Process(stack.processes[-1].popen.pid), threading.Event()
        written, cpu = service.io_counters().write_chars, sum(service.cpu_times()[:2])
        answering, began = threads.submit(keep_answering, stack, done), time.perf_counter()
        try:
            order = {"cohorts": ["leavers"], "confirm": options.learners}
            stack.http.post("/v1/erasures", json=order).raise_for_status()
            while stack.http.get("/v1/erasures").json()["pending"]:
                time.sleep(0.1)
            took = time.perf_counter() - began
        finally:
            done.set()
        waits, after = answering.result(), ids_on_disk(stack)
        written = service.io_counters().write_chars - written
        cpu = sum(service.cpu_times()[:2]) - cpu
    print(f"Erased {options.learners:,} in {took:.1f} s (target: 60), with {cpu:.1f} s of CPU")
    print(f"Written: {written / 1e6:,.0f} MB")
    print(
        f"Answers accepted meanwhile: {len(waits)}, in {statistics.median(waits) * 1000:.0f} ms at "
        f"the median and {max(waits):.1f} s at most"
    )
    print(f"Their ids in the data folder: {before:,} before, {after:,} after")
    if after or before != options.learners:
        raise SystemExit("The search for their ids did not find all before and none after")


if __name__ == "__main__":
    main()
