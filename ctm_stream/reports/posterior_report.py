"""A sampled posterior as tables, and as a page of trace plots."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ctm_stream.calibration.mcmc.sample import LEAST_ESS, MOST_R_HAT, Posterior
from ctm_stream.model.bank import parameter_names
from ctm_stream.reports.page import SYMBOLS, plotter_for, render
from ctm_stream.reports.tables import named, run_names

MOST_TRACES = 90


def parameters_table(posterior: Posterior) -> pl.DataFrame:
    """A row for each parameter that was sampled."""
    item, column = np.nonzero(posterior.summary.sd > 0)
    names = {
        "item": named(posterior.design.items, item),
        "parameter": named(parameter_names(posterior.bank.model), column),
    }
    figures = {name: values[item, column] for name, values in posterior.summary._asdict().items()}
    return pl.DataFrame(names | figures, nan_to_null=True)


def learners_table(posterior: Posterior, learners: Sequence[str]) -> pl.DataFrame:
    names = run_names(posterior.design, learners)
    figures = dict(zip(("mean", "sd", "lower", "upper"), posterior.learners, strict=True))
    return pl.DataFrame(names | figures)


def trace_page(posterior: Posterior, title: str = "Posterior") -> str:
    """Where there are too many parameters to plot, those that mixed worst are shown."""
    rows, plotter = parameters_table(posterior).to_dicts(), plotter_for(posterior.bank)
    places = np.argwhere(posterior.summary.sd > 0)
    worst = set(np.argsort(-posterior.summary.r_hat[*places.T])[:MOST_TRACES].tolist())
    for n, (row, (i, c)) in enumerate(zip(rows, places, strict=True)):
        row["symbol"] = symbol = SYMBOLS[row["parameter"]]
        row["plot"] = plotter.trace(posterior.draws[:, :, i, c], symbol) if n in worst else None
    chains, draws = posterior.draws.shape[:2]
    return render(
        "posterior.html",
        title=title,
        bank=posterior.bank,
        rows=rows,
        chains=chains,
        draws=draws,
        divergent=posterior.divergent,
        most_r_hat=MOST_R_HAT,
        least_ess=LEAST_ESS,
    )
