"""How many pairs of a real log get each event, and how they do on their next three answers.

python -m benchmarks.events.real FOLDER...

A folder holds train.csv and test.csv, as benchmarks/accuracy/convert.py writes them.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.events.firsts import pairs_of
from benchmarks.events.report import show
from ctm_stream.calibration.fit import calibrate
from ctm_stream.formats.response_files import read_responses

TARGETS = {
    ("assistments09", "mastered"): ({"least": 0.25}, {"least": 0.85}),
    ("statics", "mastered"): ({"least": 0.25}, {"least": 0.89}),
    ("assistments09", "struggling"): ({"least": 0.07}, {"most": 0.35}),
}


def right_afterwards(pairs, score, kind):
    """The mean over the pairs that went on, of their mean score on up to three more answers."""
    later = pairs.first[kind] + np.arange(1, 4)[:, None]
    given = (later < pairs.size) & pairs.reached(kind)
    went_on = given.any(0)
    means = (pairs.at(score, later) * given).sum(0)[went_on] / given.sum(0)[went_on]
    return means.mean() if went_on.any() else np.nan


def judge(name, test, bank, rules=None):
    pairs = pairs_of(test, bank, rules)
    print(f"{name}: {len(pairs.size):,} pairs, with a median of {np.median(pairs.size):g} answers")
    for kind in pairs.first:
        called, right = TARGETS.get((name, kind), ({}, {}))
        show(f"{kind}: pairs called", pairs.reached(kind).mean(), **called)
        show(
            f"{kind}: right in their next three", right_afterwards(pairs, test.score, kind), **right
        )


if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:]):
        train, test = (
            read_responses(folder / f"{part}.csv").responses for part in ("train", "test")
        )
        judge(folder.name, test, calibrate(train))
