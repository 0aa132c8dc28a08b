"""Events against a known truth, on a real log's own learners, items, order and lengths.

python -m benchmarks.events.worlds LOG.csv [SEED]

LOG.csv is a train.csv from benchmarks/accuracy/convert.py. The worlds are ../shared/worlds.py's.
"""

import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.events.firsts import pairs_of
from benchmarks.events.report import show
from ctm_stream.calibration.fit import calibrate
from ctm_stream.formats.response_files import read_responses

WORLDS = Path(__file__).parents[3] / "shared/worlds.py"
GROWTH_FOUND = {"steps": 0.2, "gradual": 0.4}
MOST_ERROR = {"still": 0.12, "steps": 0.16, "gradual": 0.125}


def simulated(log, world, seed):
    """The responses, and the true level at each."""
    rows = pl.read_csv(log, infer_schema=False).rename({"skills": "skill"}, strict=False)
    answers = runpy.run_path(str(WORLDS))["answers"](rows.iter_rows(named=True), world, seed)
    frame = pl.DataFrame([*answers], ["learner", "item", "skill", "score", "level"], orient="row")
    with tempfile.TemporaryDirectory() as folder:
        frame.drop("level").write_csv(path := Path(folder) / "world.csv")
        file = read_responses(path)
    return file.responses, frame["level"].to_numpy()[file.position]


def judge(world, responses, level, bank, rules=None):
    """Found is among pairs with 8 answers or more, by their level at the fourth from last."""
    pairs = pairs_of(responses, bank, rules)
    start, late, last = (pairs.at(level, at) for at in (0, pairs.size - 4, pairs.size - 1))
    then = {kind: pairs.at(level, answer) for kind, answer in pairs.first.items()}
    checks = {
        "growth": (
            then["growth"] - start >= 0.1,
            late - start >= 0.25,
            0.8,
            GROWTH_FOUND.get(world),
        ),
        "mastered": (then["mastered"] >= 0.7, late >= 0.85, 0.85, 0.75),
        "struggling": (then["struggling"] <= 0.55, last <= 0.35, 0.85, 0.75),
    }
    print(world)
    for kind, (true, due, least_true, least_found) in checks.items():
        reached = pairs.reached(kind)
        if least_found is None:
            show(f"{kind}: pairs called", reached.mean(), most=0.01)
            continue
        show(f"{kind}: true", true[reached].mean(), least=least_true)
        show(f"{kind}: found", reached[due & (pairs.size >= 8)].mean(), least=least_found)
        show(f"{kind}: mean confidence", pairs.confidence[kind][reached].mean())
    show("decline: pairs called, though nobody declines", pairs.reached("decline").mean())
    error = np.sqrt(np.mean((pairs.mastery - last) ** 2))
    show("RMSE of the final mastery", error, most=MOST_ERROR[world])


def main(log, seed=0):
    for world in MOST_ERROR:
        responses, level = simulated(log, world, int(seed))
        judge(world, responses, level, calibrate(responses))


if __name__ == "__main__":
    main(*sys.argv[1:])
