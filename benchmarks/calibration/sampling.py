"""MCMC on the LSAT data beside JAGS: effective draws a second of the slowest parameter.

    python -m benchmarks.calibration.sampling --rscript R/bin/Rscript

Both run four chains in turn on one thread, timed in CPU seconds with warm-up. ArviZ's bulk
effective size judges both.
"""

import argparse
import json
import os
import tempfile
import time
import warnings
from pathlib import Path

from benchmarks.calibration.running import THREADS, run_peer

os.environ.update(THREADS)

import numpy as np
from scipy.special import roots_jacobi

from ctm_stream.reports.papers import published
from ctm_stream.reports.papers.lsat import sample_lsat

JAGS_DRAWS = {"patterns": 20_000, "learners": 1500}


def show(name, seconds, draws):
    """`draws` is (chains, draws, parameters)."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        import arviz
    series = np.moveaxis(draws, 2, 0)
    size, r_hat = min(map(arviz.ess, series)), max(map(arviz.rhat, series))
    print(f"{name:16} {seconds:6.1f} s {size:7.0f} effective, R-hat {r_hat:.3f}", end="")
    print(f" {size / seconds:7.1f} a second", end="")
    return size / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", help="an Rscript that has rjags and jsonlite")
    parser.add_argument("--forms", nargs="+", choices=JAGS_DRAWS, default=list(JAGS_DRAWS))
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    sample_lsat("3p", 20)  # Imports and compilation are not timed.
    began = time.process_time()
    draws = sample_lsat("3p", 10_000, options.seed).draws[..., :3]
    own = show("ctm-stream", time.process_time() - began, draws.reshape(4, -1, 15))
    print()
    nodes, weights = roots_jacobi(21, 1, 1)  # Gauss's rule for Beta(2, 2), from −1 to 1.
    data = {
        "nodes": ((nodes + 1) / 2).tolist(),
        "weights": (weights / weights.sum()).tolist(),
        "counts": published.LSAT_COUNTS.tolist(),
        "y": published.lsat().score.reshape(-1, 5).tolist(),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.json")
        path.write_text(json.dumps(data))
        for form in options.forms if options.rscript else ():
            (run,) = run_peer(options.rscript, "jags.R", form, JAGS_DRAWS[form], options.seed, path)
            theirs = show(f"JAGS, {form}", run["seconds"], np.array(run["draws"]))
            print(f"   ours is {own / theirs:.1f}×")


if __name__ == "__main__":
    main()
