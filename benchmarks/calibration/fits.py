"""Calibration beside PyPI mirt, R mirt and cogtraitmodel.

    python -m benchmarks.calibration.fits --python PEERS/bin/python --rscript R/bin/Rscript

Everyone starts from the same matrix in memory, on one thread, and works out no standard errors.
Times are CPU seconds, and one routine scores all fits. A peer is shown at its fastest setup whose
log-likelihood is within 1 of its own best. A fit that outlasts --limit is stopped, and that
method's finer grids are not tried. A peer that finishes none is shown as "more than" its time.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from benchmarks.calibration.running import THREADS, run_peer

os.environ.update(THREADS)

import msgspec
import numpy as np
import polars as pl

from ctm_stream.calibration.static.fit import Settings, fit_static
from ctm_stream.calibration.static.priors import Priors
from ctm_stream.psychometrics.matrix import from_matrix
from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses
from ctm_stream.psychometrics.sitting import Sitting

SIZES = {"small": (1000, 20, 20), "large": (100_000, 50, 50), "sparse": (20_000, 1000, 30)}
METHODS = {"PyPI mirt": ("plain EM", "SQUAREM"), "cogtraitmodel": ("Bayes-modal EM",)}


def matrix_for(model, size, seed):
    learners, items, answers = SIZES[size]
    bank = simulate_bank(items, model, seed=seed)
    made = simulate_responses(bank, learners, answers=answers, seed=seed, start_time=None).responses
    scores = np.full((learners, items), np.nan)
    scores[made.learner, made.label] = made.score
    return scores


def ours(scores, model, priors):
    times, settings = [], Settings(priors=Priors.named(priors, model), errors=False)
    while len(times) < 2 or (len(times) < 6 and sum(times) < 2):  # The first may compile.
        began = time.process_time()
        bank = fit_static(from_matrix(scores), model, settings).bank
        times.append(time.process_time() - began)
    return min(times), bank


def log_likelihood(like, values, responses):
    items = [like.item_from(row, id=str(n), flags=()) for n, row in enumerate(values, 1)]
    return Sitting.of(msgspec.structs.replace(like, items=items), responses).log_likelihood(256)


def peers(options, model, scores, folder):
    np.save(folder / "scores.npy", scores)
    if options.python and (model.endswith("l") or not np.isnan(scores).any()):
        name, runs = "PyPI mirt" if model.endswith("l") else "cogtraitmodel", []
        for method in METHODS[name]:
            script = "python_fits.py", method, model, folder / "scores.npy"
            runs += run_peer(options.python, *script, limit=options.limit)
        yield name, runs
    if options.rscript and model.endswith("l"):
        pl.DataFrame(scores, nan_to_null=True).write_csv(folder / "scores.csv")
        script = "mirt.R", model, folder / "scores.csv"
        yield "R mirt", run_peer(options.rscript, *script, limit=options.limit)


def compare(options, model, size, folder):
    scores = matrix_for(model, size, options.seed)
    responses, own = from_matrix(scores), {}
    print(f"\n{model}, {size}: {SIZES[size][0]:,} learners, {SIZES[size][1]:,} items")
    for priors in ("none", "default"):
        own[priors], bank = ours(scores, model, priors)
        fit = log_likelihood(bank, map(bank.values_of, bank.items), responses)
        name = f"ctm-stream, priors {priors}" + ", not converged" * (not bank.fit.converged)
        print(f"  {name:48} {own[priors]:8.3f} s {fit:14.2f}")
    for name, runs in peers(options, model, scores, folder):
        if finished := [run for run in runs if "values" in run]:
            fits = [log_likelihood(bank, run["values"], responses) for run in finished]
            good = [pair for pair in zip(finished, fits, strict=True) if pair[1] > max(fits) - 1]
            run, fit = min(good, key=lambda pair: pair[0]["seconds"])
            seconds, bound = run["seconds"], ""
            found = f"{seconds:8.3f} s {fit:14.2f}"
        else:
            run = min(runs, key=lambda run: run["unfinished"])
            seconds, bound = run["unfinished"], "more than "
            found = f"more than {seconds:.1f} s".ljust(25)
        ratios = ", ".join(f"{bound}{seconds / own[key]:.1f}× ({key})" for key in own)
        label = f"{name}, {run['setup']}"
        print(f"  {label:48} {found}   {ratios}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", help="a Python that has mirt and cogtraitmodel")
    parser.add_argument("--rscript", help="an Rscript that has mirt and jsonlite")
    parser.add_argument("--models", nargs="+", default=["2pl", "3pl", "2p", "3p"])
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--limit", type=float, default=15, help="seconds for one fit by a peer")
    parser.add_argument("--seed", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for model in options.models:
            for size in options.sizes:
                compare(options, model, size, Path(folder))


if __name__ == "__main__":
    main()
