"""Graded calibration from a file to a bank, beside PyPI mirt and R mirt.

    python -m benchmarks.calibration.graded --python PEERS/bin/python --rscript R/bin/Rscript

Each is a whole process on one thread, timed in CPU seconds, on 100,000 learners by 30 items marked
0 to 4. Only ours works out standard errors. The peers' setups are tried from the coarsest grid, and
the one to beat is the fastest whose log-likelihood is within 1 of the best that anyone found.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from benchmarks.calibration.running import THREADS, children_seconds, run_peer
from benchmarks.psychometrics.accuracy import rubric
from ctm_stream import load_bank, read_responses
from ctm_stream.psychometrics.sitting import Sitting

TARGET = 2


def ours(path, out):
    program = Path(sys.executable).with_name("ctm-stream")
    command, times = [program, "calibrate", path, "--model", "2pl", "--out", out], []
    for _ in range(2):  # The first may compile.
        began = children_seconds()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | THREADS)
        times.append(children_seconds() - began)
    return times[-1], load_bank(out)


def setups(options):
    """Each peer's name, program, script and last arguments."""
    if options.python:
        yield "PyPI mirt, plain EM", options.python, "graded.py", ["none"]
        yield "PyPI mirt, SQUAREM", options.python, "graded.py", ["squarem"]
    if options.rscript:
        yield "R mirt", options.rscript, "graded.R", []


def compare(options, folder):
    marks = rubric(np.random.default_rng(7), options.learners, items=30)[0]
    path = folder / "marks.csv"
    pl.DataFrame(marks, [f"q{n} /4" for n in range(30)]).write_csv(path)
    seconds, bank = ours(path, folder / "bank.json")
    responses = read_responses(path).responses
    best = Sitting.of(bank, responses).log_likelihood(256)
    print(f"{'ctm-stream, with standard errors':40} {seconds:7.2f} s {best:14.1f}", flush=True)
    runs = []
    for name, program, script, more in setups(options):
        for nodes in options.nodes:
            began = children_seconds()
            (found,) = run_peer(program, script, path, nodes, *more)
            spent = children_seconds() - began
            items = [
                bank.item_from((slope, 0, 0, 1), id=item.id, steps=tuple(steps))
                for item, (slope, *steps) in zip(bank.items, found["values"], strict=True)
            ]
            theirs = msgspec.structs.replace(bank, items=tuple(items))
            fit = Sitting.of(theirs, responses).log_likelihood(256)
            print(f"{f'{name}, {nodes} nodes':40} {spent:7.2f} s {fit:14.1f}", flush=True)
            runs.append((spent, fit))
            if fit > best - 1:
                break
    if runs:
        best = max(best, *(fit for _, fit in runs))
        good = [spent for spent, fit in runs if fit > best - 1]
        print(f"Against any setup: {min(runs)[0] / seconds:.1f} times as fast")
        if good:
            print(f"At an equal fit: {min(good) / seconds:.1f} times as fast (target {TARGET})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", help="a Python that has mirt")
    parser.add_argument("--rscript", help="an Rscript that has mirt and jsonlite")
    parser.add_argument("--learners", type=int, default=100_000)
    parser.add_argument("--nodes", type=int, nargs="+", default=[21, 41, 61])
    with tempfile.TemporaryDirectory() as folder:
        compare(parser.parse_args(), Path(folder))


if __name__ == "__main__":
    main()
