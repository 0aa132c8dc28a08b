"""Runs in the peers' own environment, and prints a JSON fit for each grid, the coarsest first.

python_fits.py METHOD MODEL SCORES.npy
"""

import json
import sys
import time
import warnings
from functools import partial

import numpy as np


def pypi_mirt(scores, model, nodes, accelerate):
    import mirt

    fitted = mirt.fit_mirt(
        np.nan_to_num(scores, nan=-1).astype(int),
        model.upper(),
        n_quadpts=nodes,
        accelerate=accelerate,
        compute_standard_errors=False,
    ).model.parameters
    return fitted["discrimination"], fitted["difficulty"], fitted.get("guessing")


def cogtraitmodel(scores, model, nodes):
    import cogtraitmodel

    fitted = cogtraitmodel.bayes_modal_em(scores, three_p=model == "3p", n_nodes=nodes)
    return fitted["alpha"], fitted["beta"], fitted["gamma"]


METHODS = {
    "plain EM": (partial(pypi_mirt, accelerate="none"), (21, 41, 61)),
    "SQUAREM": (partial(pypi_mirt, accelerate="squarem"), (21, 41, 61)),
    "Bayes-modal EM": (cogtraitmodel, (41, 61)),
}


def main(method, model, path):
    warnings.simplefilter("ignore")
    scores, (fit, grids) = np.load(path), METHODS[method]
    fit(np.nan_to_num(scores[:50, :4]), model, grids[0])  # Imports are not timed.
    for nodes in grids:
        times, setup = [], f"{method}, nodes {nodes}"
        while len(times) < 5 and sum(times) < 1:
            print(json.dumps({"setup": setup, "began": time.process_time()}), flush=True)
            began = time.process_time()
            slope, location, lower = fit(scores, model, nodes)
            times.append(time.process_time() - began)
        lower = np.zeros(len(slope)) if lower is None else lower
        values = np.column_stack([slope, location, lower, np.ones(len(slope))]).tolist()
        print(json.dumps({"setup": setup, "seconds": min(times), "values": values}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
