"""The defaults on simulated flash cards, beside a logistic regression with time windows.

python -m benchmarks.accuracy.cards [--learners N] [--cards N] [--each N] [--seed N]
"""

import argparse
import time
from bisect import bisect_left
from collections import defaultdict
from itertools import product

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit

from benchmarks.accuracy.card_logs import SKILLS, THEORIES, card_log
from ctm_stream.calibration.evaluation import evaluate
from ctm_stream.calibration.fit import calibrate
from ctm_stream.scoring.offline import score_responses

WINDOWS = np.array([1 / 24, 1, 7, 30, np.inf]) * 86_400


def histories(log):
    """For the learner, the skill and the card: tries and wins in each window, and the last try."""
    past, rows = defaultdict(lambda: ([], [0.0])), []
    columns = (log.learner, log.label, log.time, log.score)
    for learner, card, now, score in zip(*(c.tolist() for c in columns), strict=True):
        row = []
        for key in (None, log.labels[card].skills, card):
            times, wins = past[learner, key]
            for start in (bisect_left(times, now - window) for window in WINDOWS.tolist()):
                row += len(times) - start, wins[-1] - wins[start]
            gap = now - times[-1] if times else 0
            row += bool(times), gap / 60, gap / 86_400, bool(times) and wins[-1] - wins[-2]
            times.append(now)
            wins.append(wins[-1] + score)
        rows.append(row)
    return np.log1p(rows)


def windowed_lr(log, train):
    """Best-LR with time windows, and with the last try's result and gap as well."""
    counts = histories(log)
    counts = (counts - counts[train].mean(0)) / (counts[train].std(0) + 1e-3)
    cards = sparse.csr_array((np.ones(len(log)), (np.arange(len(log)), log.label)))
    x = sparse.hstack([cards, np.column_stack([counts, np.ones(len(log))])], format="csr")
    known, score = x[train], log.score[train]

    def loss(weights):
        odds = known @ weights
        value = (np.logaddexp(0, odds) - score * odds).sum() + weights @ weights / 2
        return value, (expit(odds) - score) @ known + weights

    return expit(x @ optimize.minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--theories", nargs="+", choices=THEORIES, default=list(THEORIES))
    parser.add_argument("--skills", nargs="+", choices=SKILLS, default=list(SKILLS))
    for name, default in {"learners": 300, "cards": 300, "each": 50, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = vars(parser.parse_args())
    print("AUC / log loss / calibration error of ctm-stream, the regression and the true chances")
    for theory, skills in product(options.pop("theories"), options.pop("skills")):
        log, truth = card_log(theory, skills, **options)
        test = log.learner % 5 == 0
        began = time.process_time()
        bank = calibrate(log.take(~test))
        seconds = time.process_time() - began
        ours = score_responses(log.take(test), bank).predicted
        cells = [
            f"{found.auc:.4f} / {found.log_loss:.4f} / {found.calibration_error:.3f}"
            for predicted in (ours, windowed_lr(log, ~test)[test], truth[test])
            for found in [evaluate(log.score[test], predicted)]
        ]
        head = f"{theory:10} {skills:5} {len(log):8,} in {seconds:4.1f} s"
        print(head, *cells, sep="   ", flush=True)


if __name__ == "__main__":
    main()
