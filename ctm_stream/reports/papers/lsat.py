"""Section 3.2 of the paper: the LSAT data by MCMC, Tables 5 and 6."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ctm_stream.calibration.mcmc.sample import Posterior, sample
from ctm_stream.calibration.static.fit import Settings
from ctm_stream.calibration.static.priors import Priors
from ctm_stream.model.bank import ModelName
from ctm_stream.numerics.arrays import Floats
from ctm_stream.psychometrics.sitting import Sitting
from ctm_stream.reports.papers import published
from ctm_stream.reports.papers.published import Check
from ctm_stream.reports.papers.simulation import correlations, near, pair_names

MODELS: tuple[ModelName, ...] = ("2pl", "2p", "3pl", "3p")
_WITHIN = 0.25
_SHARE_WITHIN = 0.015
_PAPER_DRAWS = 5000


def sample_lsat(model: ModelName, draws: int, seed: int = 0) -> Posterior:
    settings = Settings(priors=Priors.named("paper", model))
    return sample(published.lsat(), model, settings, draws=draws, seed=seed)


def marginal_likelihood() -> Check:
    sitting = Sitting.of(published.bank_of(*published.TABLE_5_CTM[0]), published.lsat())
    return near("At Table 5's means", sitting.log_likelihood(), -2478.3455, 0.01, 4)


def table_5(posterior: Posterior, jags: Sequence[Mapping[str, float]] = ()) -> list[Check]:
    """Each figure must lie within a quarter of each source's own posterior SD of that source's.

    A CTM slope's posterior has a long flat tail, and the few draws from it decide its mean. So a
    slope is judged by its median and quantiles, and all else by its mean.
    """
    logistic, summary = posterior.bank.is_logistic, posterior.summary
    means, sds = published.TABLE_5_3PL if logistic else published.TABLE_5_CTM
    checks = []
    for c, i in np.ndindex(means.shape):
        name, figure = f"{('abc' if logistic else 'αβγ')[c]}{i + 1}", "mean"
        theirs: Any = means[c, i]
        if slope := name.startswith("α"):
            figure, theirs = "median", published.TABLE_5_MEDIAN_ALPHA[i]
        sources, row = [(theirs, sds[c, i])], jags[5 * c + i] if jags else None
        if row:
            sources.append((row[figure], row["sd"]))
        ours = getattr(summary, figure)[i, c]
        checks.append(_within(f"{name} (median)" if slope else name, ours, sources))
        if slope and row:
            checks += _quantiles(name, posterior.draws[:, :, i, c], row)
    for learner, *source in zip(
        (0, 3), *published.TABLE_5_LEARNERS[posterior.bank.model], strict=True
    ):
        checks.append(_within(f"θ{learner + 1}", posterior.learners[0, learner], [source]))
    r_hat = np.nanmax(summary.r_hat)
    return [*checks, Check("Largest R-hat", f"{r_hat:.3f}", "", "≤ 1.01", bool(r_hat <= 1.01))]


def _quantiles(name: str, draws: Floats, jags: Mapping[str, float]) -> list[Check]:
    """The share of our draws below each of JAGS's outer quantiles.

    JAGS's chains did not reach the flat tail, so draws beyond their highest are left out.
    """
    reached, checks = draws[draws <= jags["max"]], []
    for column, share in (("q025", 0.025), ("q975", 0.975)):
        ours = float(np.mean(reached < jags[column]))
        passed = abs(ours - share) <= _SHARE_WITHIN
        label, target = f"{name} below {jags[column]:.2f}", f"± {_SHARE_WITHIN:.1%}"
        checks.append(Check(label, f"{ours:.1%}", f"JAGS {share:.1%}", target, passed))
    return checks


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
