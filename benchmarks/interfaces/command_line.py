"""Whole commands, file to files.

python -m benchmarks.interfaces.command_line [ROWS]
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import polars as pl

from benchmarks.stream.workload import BANK, OURS
from ctm_stream.formats.bank_file import save_bank
from ctm_stream.psychometrics.simulate import simulate_responses


def timed(*arguments: object) -> tuple[float, float]:
    """Seconds, and peak GiB."""
    began = time.monotonic()
    with subprocess.Popen([OURS, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"ctm-stream {arguments[0]} failed")
    return time.monotonic() - began, usage.ru_maxrss / 2**20


def write_log(rows: int, path: Path) -> None:
    """Learners of 100 answers each, who learn a little."""
    responses = simulate_responses(BANK, rows // 100, answers=100, growth=0.3).responses
    labels = responses.labels
    columns = {
        "learner": pl.Series(responses.learners).gather(responses.learner),
        "item": pl.Series([label.item for label in labels]).gather(responses.label),
        "skill": pl.Series([label.skills[0] for label in labels]).gather(responses.label),
        "score": responses.score.astype(int),
        "time": responses.time.astype(int),
    }
    pl.DataFrame(columns).write_csv(path)


def main() -> None:
    many = int(sys.argv[1]) if sys.argv[1:] else 10_000_000
    print(f"--help: {min(timed('--help')[0] for _ in range(5)):.2f} s", flush=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_bank(BANK, bank := folder / "bank.json")
        score = "score", folder / "log.csv", "--bank", bank, "--out", folder
        write_log(1000, folder / "log.csv")
        print(f"score, 1,000 rows: {min(timed(*score)[0] for _ in range(3)):.2f} s", flush=True)
        # A child's peak memory starts from its parent's, so another process writes the large log.
        with ProcessPoolExecutor(1, get_context("spawn")) as apart:
            apart.submit(write_log, many, folder / "log.csv").result()
        seconds, peak = timed(*score)
        print(f"score, {many:,} rows: {many / seconds:,.0f} a second, {peak:.1f} GiB")


if __name__ == "__main__":
    main()
