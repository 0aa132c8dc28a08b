"""Times the routes and commands that have no peer, at a usual size and at ten times that.

python -m benchmarks.interfaces.growth [files] [embedded] [cluster]
"""

import json
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial

from benchmarks.serving import serving
from ctm_stream.formats.bank_file import load_bank
from tests.support.stack import Stack

READS = {
    "mastery": "/v1/mastery?learner=keen",
    "trajectory": "/v1/trajectory?learner=keen",
    "learner's events": "/v1/learner/events?learner=keen",
    "learner's export": "/v1/learner/export?learner=keen",
    "export with the ledger": "/v1/learner/export?learner=keen&ledger=true",
    "class as JSON": "/v1/learners?cohort=Class&limit=500",
    "class as CSV": "/v1/mastery.csv?cohort=Class",
    "class at a past time": f"/v1/mastery.csv?cohort=Class&at={time.time() - 600:.0f}",
    "cohorts": "/v1/cohorts",
    "items": "/v1/items?limit=1000",
    "bank": "/v1/banks/1",
    "dead letters": "/v1/dead-letters",
    "dashboard: class": "/dashboard/api/class?cohort=Class",
    "dashboard: progress": "/dashboard/api/progress?cohort=Class",
    "dashboard: learner": "/dashboard/api/learner?learner=keen",
    "dashboard: system": "/dashboard/api/system",
}


def seconds(call):
    began = time.perf_counter()
    reply = call()
    if getattr(reply, "status_code", 200) != 200:
        raise SystemExit(f"{reply.url} answered {reply.status_code}: {reply.text[:200]}")
    return time.perf_counter() - began


def simulate(stack, scale):
    sizes = "--learners", 600 * scale, "--items", 100 * scale, "--answers", 50, "--skills", 10
    stack.run("simulate", "--out", ".", "--growth", 0.4, "--seed", 7, *sizes)


def files(scale):
    with tempfile.TemporaryDirectory() as folder, Stack(folder) as stack:
        yield "simulate", seconds(partial(simulate, stack, scale))
        given = "responses.csv", "--bank", "bank.json"
        for command in (
            ("calibrate", "responses.csv", "--out", "fitted.json"),
            ("score", *given, "--out", "scored"),
            ("evaluate", *given),
            ("report", *given),
            ("export-bank", "bank.json", "--out", "items.csv"),
            ("import-bank", "items.csv", "--out", "again.json"),
        ):
            yield command[0], seconds(partial(stack.run, *command))
        stack.run("simulate", "--out", ".", "--learners", 1000 * scale)
        yield (
            "abilities",
            seconds(partial(stack.run, "abilities", *given, "--out", "theta.csv")),
        )


def statements(items, count):
    return [
        {
            "actor": {"account": {"homePage": "https://lms.example", "name": f"x{n // 20}"}},
            "verb": {"id": "http://adlnet.gov/expapi/verbs/answered"},
            "object": {"id": items[n % len(items)].id},
            "result": {"success": n % 3 > 0},
            "timestamp": f"2026-03-02T09:30:{n % 20:02}Z",
        }
        for n in range(count)
    ]


def routes(stack, items, scale):
    http, chance, now = stack.http, random.Random(0), time.time()

    def post(path, body):
        return seconds(partial(http.post, path, content=json.dumps(body)))

    def answers(learners, ages, **fields):
        return [
            {"learner": who, "item": chance.choice(items).id, "correct": chance.random() < 0.6}
            | {"id": str(age), "time": now - 60 * age, **fields}
            for age in ages
            for who in learners
        ]

    pupils, waiting = [f"pupil-{n}" for n in range(50 * scale)], "/v1/responses?wait=true"
    for first in 50, 40, 30, 20, 10:
        post(waiting, answers(pupils, range(first, first - 10, -1), cohort="Class"))
    post(waiting, answers(["keen"], range(500 * scale, 0, -1)))
    http.post("/xapi/statements", json=[{"unusable": n} for n in range(100 * scale)])
    for name, path in READS.items():
        yield name, statistics.median(seconds(partial(http.get, path)) for _ in range(5))
    yield "dashboard: items", seconds(partial(http.get, "/dashboard/api/items"))
    yield "next item", statistics.median(post("/v1/next", {"learner": "keen"}) for _ in range(5))
    yield "xAPI, scored", post("/xapi/statements?wait=true", statements(items, 100 * scale))
    yield "a late answer for each of the class", post(waiting, answers(pupils, [20.5]))
    regrades = [{"learner": who, "id": "5", "score": 0.5} for who in pupils]
    yield "a regrade for each of the class", post("/v1/corrections?wait=true", regrades)
    roster = [{"learner": f"new-{n}", "cohort": f"Set {n // 25}"} for n in range(500 * scale)]
    yield "roster", post("/v1/roster", roster)
    listed = [{"id": item.id, "skills": item.skills, "name": "An item"} for item in items]
    yield "catalogue", post("/v1/catalogue", {"items": listed})
    yield "erasure", seconds(partial(http.delete, "/v1/learner?learner=keen"))


def service(scale, cluster):
    with tempfile.TemporaryDirectory() as folder, Stack(folder) as made:
        simulate(made, scale)
        bank = load_bank(made.folder / "bank.json")
        with serving(bank, cluster) as stack:
            sending = "send", made.folder / "responses.csv", "--url", stack.url
            yield "send, scored", seconds(partial(stack.run, *sending))
            yield from routes(stack, bank.items, scale)
            stack.processes[0].stop()
            yield "backup", seconds(partial(stack.run, "backup", "saved"))
            yield "rebuild", seconds(partial(stack.run, "rebuild"))
            anew = partial(stack.run, "restore", "saved", data="restored", prefix="restored")
            yield "restore", seconds(anew)
            stack.serve("--frozen")
            yield "send again", seconds(partial(stack.run, *sending[:-1], stack.url))
            first = stack.http.get("/v1/imports").json()["imports"][-1]["id"]
            yield "undo", seconds(partial(stack.run, "imports", "undo", first, "--url", stack.url))


GROUPS = {
    "files": files,
    "embedded": partial(service, cluster=False),
    "cluster": partial(service, cluster=True),
}


def main():
    for group in sys.argv[1:] or GROUPS:
        times = defaultdict(list)
        for scale in 1, 10:
            for name, took in GROUPS[group](scale):
                times[name].append(took * 1000)
        for name, (usual, large) in times.items():
            figures = f"{usual:9,.1f} ms {large:9,.1f} ms {large / usual:5.1f}×"
            print(f"{figures}  {group}: {name}", flush=True)


if __name__ == "__main__":
    main()
