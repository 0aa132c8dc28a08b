"""catsim's side of `benchmarks.adaptive.library`, run by the Python that has catsim.

Reads the job as JSON from standard input, and prints the figures of each configuration.
"""

import json
import sys
import time

import numpy as np
from catsim.estimation import NumericalSearchEstimator
from catsim.item_bank import ItemBank
from catsim.selection import MaxInfoSelector, UrrySelector


def run(job, selector, estimator):
    bank, errors = ItemBank(np.array(job["items"])), []
    began = time.process_time()
    for ability, answers in zip(job["abilities"], job["answers"], strict=True):
        given, scores, estimate = [], [], 0.0
        for _ in range(job["length"]):
            item = selector.select(item_bank=bank, administered_items=given, est_theta=estimate)
            given.append(item)
            scores.append(answers[item])
            estimate = estimator.estimate(
                item_bank=bank, administered_items=given, response_vector=scores, est_theta=estimate
            )
        errors.append(estimate - ability)
    seconds = (time.process_time() - began) / (len(errors) * job["length"])
    return seconds, float(np.sqrt(np.mean(np.square(errors))))


def main():
    job = json.load(sys.stdin)
    selectors = {"information": MaxInfoSelector(), "difficulty": UrrySelector()}
    # The default search, and the same at a tolerance that is still far below the error.
    estimators = NumericalSearchEstimator(), NumericalSearchEstimator(tol=1e-3)
    found = {
        name: min(run(job, selector, estimator) for estimator in estimators)
        for name, selector in selectors.items()
    }
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main()
