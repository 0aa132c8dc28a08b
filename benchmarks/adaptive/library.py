"""Select an item and update, as a library call, beside catsim on the same answers.

python -m benchmarks.adaptive.library --peer PYTHON_WITH_CATSIM [--items 1000]
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

import numpy as np

from ctm_stream.adaptive.policy import Policy
from ctm_stream.adaptive.tester import Tester
from ctm_stream.psychometrics.information import from_mastery, probability, values_of
from ctm_stream.psychometrics.simulate import simulate_bank

LENGTH = 30
BESIDE = {"variance": "information", "information": "information", "difficulty": "difficulty"}


def ours(bank, method, abilities, answers):
    """Seconds a step, starting each test included, and the RMSE. The best of three passes."""
    tester, ids = Tester(bank, Policy(method=method, length=LENGTH)), [i.id for i in bank.items]
    sheets, passes = [dict(zip(ids, row, strict=True)) for row in answers], []
    for _ in range(3):
        began, estimates = time.process_time(), []
        for sheet in sheets:
            test = tester.start()
            while (item := test.next()) is not None:
                test.answer(item, sheet[item])
            estimates.append(test.mastery)
        passes.append((time.process_time() - began) / (len(sheets) * LENGTH))
    return min(passes), np.sqrt(np.mean((from_mastery(bank, estimates) - abilities) ** 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, help="A Python that has catsim.")
    parser.add_argument("--items", type=int, default=1000)
    parser.add_argument("--learners", type=int, default=150)
    args = parser.parse_args()

    bank, random = simulate_bank(args.items, "4pl", seed=5), np.random.default_rng(5)
    abilities = random.normal(size=args.learners)
    answers = (random.random((args.learners, args.items)) < probability(bank, abilities).T).tolist()
    job = {"items": values_of(bank).tolist(), "abilities": abilities.tolist(), "answers": answers}
    command = [args.peer, str(Path(__file__).with_name("peer.py"))]
    text = subprocess.check_output(command, input=json.dumps(job | {"length": LENGTH}), text=True)
    for method, theirs in BESIDE.items():
        (seconds, rmse), (peer, peer_rmse) = (
            ours(bank, method, abilities, answers),
            json.loads(text)[theirs],
        )
        print(
            f"{method:<12} {seconds * 1e6:6.1f} µs, RMSE {rmse:.3f}   catsim {theirs:<12}"
            f"{peer * 1e6:7.0f} µs, RMSE {peer_rmse:.3f}   {peer / seconds:.0f}×"
        )


if __name__ == "__main__":
    main()
