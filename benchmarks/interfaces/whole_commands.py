"""Whole processes, beside PyPI mirt and an earlier release: calibrating, bulk work, a first run.

python -m benchmarks.interfaces.whole_commands [JOB ...] --mirt PYTHON --released PYTHON
"""

import argparse
import re
import resource
import shutil
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.stream.workload import OURS, cpu_seconds
from deploy.local import Kafka, Redis
from tests.support.stack import Stack

MIRT = Path(__file__).parents[1] / "calibration" / "peers" / "whole_file.py"
NOW, BEFORE = "ctm-stream", "the release"


def timed(call, server=None):
    """Seconds on the clock, and of CPU in the processes that `call` runs and in the server."""

    def clocks():
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        serving = cpu_seconds(psutil.Process(server.popen.pid)) if server else 0
        return np.array([time.monotonic(), ended.ru_utime + ended.ru_stime + serving])

    began = clocks()
    call()
    return tuple(clocks() - began)


def show(job, times):
    """Each one's quickest run, and how many times as long as ours that is."""
    ours = min(times[NOW])
    for name, runs in times.items():
        clock, cpu = min(runs)
        ratio = "" if name == NOW else f"  {clock / ours[0]:.1f}×, and {cpu / ours[1]:.1f}× in CPU"
        print(f"{job:20} {name:14} {clock:6.2f} s {cpu:6.2f} CPU s{ratio}", flush=True)


def write_sitting(path, learners=120_000, items=60):
    random = np.random.default_rng(0)
    slope, location = random.lognormal(0.2, 0.3, items), random.normal(size=items)
    log_odds = slope * (random.normal(size=(learners, 1)) - location)
    right = (random.logistic(size=log_odds.shape) < log_odds).astype(np.int8)
    scores = pl.DataFrame(right, [f"q{n + 1}" for n in range(items)])
    scores.with_row_index("learner", 1).write_csv(path)


def calibrate(folder, programs, options):
    write_sitting(folder / "wide.csv")
    command = "calibrate", "wide.csv", "--model", "2pl", "--out", "bank.json"
    with Stack(folder) as stack:
        calls = {name: partial(stack.run, *command, program=at) for name, at in programs.items()}
        for nodes in (21, 41) if options.mirt else ():
            peer = MIRT, "wide.csv", "items.csv", nodes
            calls[f"mirt, {nodes} nodes"] = partial(stack.run, *peer, program=options.mirt)
        times, fits = {name: [] for name in calls}, {}
        for name, call in [*calls.items()] * 3:
            times[name].append(timed(call))
            fits[name] = re.search(r"Log-likelihood +(\S+)", stack.processes[-1].output)[1]
    show("calibrate", times)
    print("Log-likelihoods:", "; ".join(f"{name} {fit}" for name, fit in fits.items()))


def simulate(stack, programs, *sizes):
    """The oldest program writes the files, so that all can read them."""
    stack.run("simulate", "--out", ".", "--growth", 0.4, *sizes, program=[*programs.values()][-1])


def bulk_jobs(stack, program, files):
    run = partial(stack.run, program=program)
    server = stack.serve("--bank", files / "bank.json", "--frozen", program=program)
    stack.post([{"learner": "first", "item": "first", "score": 1}]).raise_for_status()
    yield "send", timed(partial(run, "send", files / "responses.csv", "--url", stack.url), server)
    server.stop()
    run("backup", "saved")
    yield "rebuild", timed(partial(run, "rebuild"))
    anew = {"data": "restored", "prefix": f"{stack.settings.get('prefix')}restored"}
    yield "restore", timed(partial(run, "restore", "saved", **anew))


def bulk(folder, programs, options):
    """300,000 responses. `send` waits until they are scored."""
    times = {}
    with ExitStack() as running:
        servers = [running.enter_context(kind()) for kind in (Kafka, Redis) if options.cluster]
        sizes = "--learners", 6000, "--items", 1000, "--answers", 50, "--skills", 10
        simulate(running.enter_context(Stack(folder)), programs, *sizes)
        for name, program in programs.items():
            with Stack(folder / "service", *servers) as stack:
                for job, took in bulk_jobs(stack, program, folder):
                    times.setdefault(job, {})[name] = [took]
            shutil.rmtree(stack.folder)
    for job, of_job in times.items():
        show(job, of_job)


def first_score(folder, programs, options):
    """3,000 responses, with an empty cache of compiled code and then with a full one."""
    with Stack(folder) as stack:
        simulate(stack, programs, "--learners", 100, "--items", 30, "--answers", 30, "--skills", 3)
        for job, bank in ("score", ()), ("score --bank", ("--bank", "bank.json")):
            first, later = {}, {}
            for name, program in programs.items():
                cache = f"NUMBA_CACHE_DIR={tempfile.mkdtemp(dir=folder)}"
                command = cache, program, "score", "responses.csv", "--out", "scored", *bank
                for times in first, later:
                    times[name] = [timed(partial(stack.run, *command, program="env"))]
            show(f"first {job}", first)
            show(f"later {job}", later)


JOBS = {"calibrate": calibrate, "bulk": bulk, "first": first_score}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--mirt", metavar="PYTHON", help="an interpreter that has PyPI mirt")
    parser.add_argument("--released", metavar="PYTHON", help="one that has an earlier release")
    parser.add_argument("--cluster", action="store_true", help="bulk work on Kafka and Redis")
    options = parser.parse_args()
    programs = {NOW: OURS}
    if options.released:
        programs[BEFORE] = str(Path(options.released).absolute().with_name("ctm-stream"))
    for job in options.jobs or JOBS:
        with tempfile.TemporaryDirectory() as folder:
            JOBS[job](Path(folder), programs, options)


if __name__ == "__main__":
    main()
