"""One update through the library, beside PyPI mirt's BKT step and pyBKT's Roster.

python -m benchmarks.interfaces.update [--mirt PYTHON] [--pyBKT PYTHON]
"""

import argparse
import subprocess
import time
from pathlib import Path

from benchmarks.stream.workload import BANK, Workload
from ctm_stream.tracker import Tracker


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for peer in "mirt", "pyBKT":
        parser.add_argument(f"--{peer}", metavar="PYTHON", help=f"an environment with {peer}")
    peers = vars(parser.parse_args())
    tracker, times = Tracker(BANK), []
    for batch in Workload(50, 0, 20_000).batches(5000):
        began = time.process_time()
        for response in batch:
            tracker.answer(response.learner, response.item, response.score, time=response.time)
        times.append((time.process_time() - began) / len(batch) * 1e6)
    print(f"Tracker.answer: {min(times):.1f} µs")
    for peer, python in peers.items():
        if python:
            script = Path(__file__).with_name("update_peers.py")
            theirs = float(subprocess.check_output([python, script, peer]).split()[-1])
            print(f"{peer}: {theirs:.1f} µs; ours is better by {theirs / min(times):.1f}×")


if __name__ == "__main__":
    main()
