"""Section 3.2 of the paper: the LSAT data by MCMC, Tables 5 and 6."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from ctm_stream.calibration.mcmc.sample import Posterior, sample
from ctm_stream.calibration.static.fit import Settings
from ctm_stream.calibration.static.priors import Priors
from ctm_stream.model.bank import ModelName
from ctm_stream.psychometrics.sitting import Sitting
from ctm_stream.reports.papers import published
from ctm_stream.reports.papers.published import Check
from ctm_stream.reports.papers.simulation import correlations, near, pair_names

MODELS: tuple[ModelName, ...] = ("2pl", "2p", "3pl", "3p")
_WITHIN = 0.25
_PAPER_DRAWS = 5000


def sample_lsat(model: ModelName, draws: int, seed: int = 0) -> Posterior:
    settings = Settings(priors=Priors.named("paper", model))
    return sample(published.lsat(), model, settings, draws=draws, seed=seed)


def marginal_likelihood() -> Check:
    sitting = Sitting.of(published.bank_of(*published.TABLE_5_CTM[0]), published.lsat())
    return near("At Table 5's means", sitting.log_likelihood(), -2478.3455, 0.01, 4)


def table_5(posterior: Posterior, jags: pl.DataFrame | None = None) -> list[Check]:
    """Each figure must lie within a quarter of each source's own posterior SD of that source's."""
    logistic, summary = posterior.bank.is_logistic, posterior.summary
    means, sds = published.TABLE_5_3PL if logistic else published.TABLE_5_CTM
    checks = []
    for c, i in np.ndindex(means.shape):
        mean: Any = means[c, i]
        name, figure = f"{('abc' if logistic else 'αβγ')[c]}{i + 1}", "mean"
        if name == "α3":  # A flat tail, which short chains miss, rules its mean.
            name, figure, mean = "α3 (median)", "median", published.MEDIAN_ALPHA_3
        sources = [(mean, sds[c, i])]
        if jags is not None:
            sources.append((jags[figure][5 * c + i], jags["sd"][5 * c + i]))
        checks.append(_within(name, getattr(summary, figure)[i, c], sources))
        if name[0] == "α" and figure == "mean":  # Rare draws from a flat tail make these unsteady.
            draws = posterior.draws[:, :, i, c]
            checks.append(_within(f"{name} (draws below 30)", draws[draws < 30].mean(), sources))
    for learner, *source in zip(
        (0, 3), *published.TABLE_5_LEARNERS[posterior.bank.model], strict=True
    ):
        checks.append(_within(f"θ{learner + 1}", posterior.learners[0, learner], [source]))
    r_hat = np.nanmax(summary.r_hat)
    return [*checks, Check("Largest R-hat", f"{r_hat:.3f}", "", "≤ 1.01", bool(r_hat <= 1.01))]


def _within(name: str, ours: float, sources: list[Any]) -> Check:
    gap = max(abs(ours - mean) / sd for mean, sd in sources)
    theirs = "; JAGS ".join(f"{mean:.2f}" for mean, _ in sources)
    return Check(
        name, f"{ours:.3f} ({gap:.2f} SD)", theirs, f"± {_WITHIN} SD", bool(gap <= _WITHIN)
    )


def table_6(posteriors: Mapping[ModelName, Posterior]) -> list[Check]:
    """Exact, and with the sampling noise that each of the paper's estimates of θ carried.

    There are only 30 patterns of answers. Our estimates tie within a pattern, but WinBUGS sampled
    each learner's θ, so noise broke the ties at random, which lowers a rank correlation.
    """
    means, sds = (np.array([posteriors[model].learners[n] for model in MODELS]) for n in (0, 1))
    noise = np.random.default_rng(0).normal(size=(20, *means.shape)) * sds / _PAPER_DRAWS**0.5
    noisy = np.mean([correlations(means + each) for each in noise], 0)
    columns = pair_names(published.ESTIMATES_6), correlations(means).flat, noisy.flat
    return [
        near(name, blurred, float(theirs), 0.02)._replace(
            ours=f"{exact:.3f}; with noise {blurred:.3f}"
        )
        for name, exact, blurred, theirs in zip(*columns, published.TABLE_6.flat, strict=True)
    ]
