"""Runs in the peers' own environment: python_fits.py PEER MODEL SCORES.npy prints JSON fits."""

import json
import sys
import time
import warnings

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


SETUPS = {
    "PyPI mirt": [
        (pypi_mirt, {"nodes": nodes, "accelerate": accelerate})
        for nodes in (21, 41, 61)
        for accelerate in ("none", "squarem")
    ],
    "cogtraitmodel": [(cogtraitmodel, {"nodes": nodes}) for nodes in (41, 61)],
}


def main(peer, model, path):
    warnings.simplefilter("ignore")
    scores = np.load(path)
    for fit, options in SETUPS[peer]:
        fit(np.nan_to_num(scores[:50, :4]), model, **options)  # Imports are not timed.
        times = []
        while len(times) < 5 and sum(times) < 1:
            began = time.process_time()
            slope, location, lower = fit(scores, model, **options)
            times.append(time.process_time() - began)
        lower = np.zeros(len(slope)) if lower is None else lower
        values = np.column_stack([slope, location, lower, np.ones(len(slope))]).tolist()
        setup = ", ".join(f"{name} {value}" for name, value in options.items())
        print(json.dumps({"setup": setup, "seconds": min(times), "values": values}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
