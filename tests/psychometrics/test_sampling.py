"""The sampler's density, and its draws against exact integration and JAGS."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import beta, lognorm

from ctm_stream.calibration.mcmc.density import Chart, log_density
from ctm_stream.calibration.mcmc.sample import sample
from ctm_stream.calibration.static.fit import Settings, fit_static
from ctm_stream.calibration.static.priors import Priors
from ctm_stream.errors import InputError
from ctm_stream.model.curve import curves, midpoints
from ctm_stream.psychometrics.matrix import from_matrix
from ctm_stream.reports.papers import lsat, published


@pytest.mark.parametrize("model", ["1p", "3p", "4p", "1pl", "3plu", "4pl"])
def test_the_density_has_its_gradient_and_its_jacobian(model):
    fit = fit_static(published.lsat(), model, Settings(shared_upper=model == "4pl"))
    problem, chart = fit.problem, Chart.of(fit.problem, fit.state.point)
    first = np.unique(chart.place[chart.free], return_index=True)[1]

    held = problem.top, problem.weight, problem.weights(fit.state.point)

    def density(vector):
        return log_density(*problem.runs, *held, *problem.prior, *chart, vector)

    def from_parts(vector):
        jacobian = approx_fprime(vector, lambda at: chart.coordinates(at)[chart.free][first])
        point = np.vstack([chart.coordinates(vector), fit.state.point[-1]])
        return problem.at(point).objective + np.linalg.slogdet(jacobian)[1]

    vector = chart.start(np.random.default_rng(0))
    value, gradient = density(vector)
    assert gradient == pytest.approx(
        approx_fprime(vector, lambda at: density(at)[0], 1e-7), abs=2e-3
    )
    assert value == pytest.approx(from_parts(vector), abs=1e-4)


def test_draws_for_one_item_match_importance_sampling_from_the_prior():
    settings = Settings(priors=Priors.named("paper", "3p").changed(["alpha=lognormal(1.5,1)"]))
    found = sample(from_matrix([[1]] * 16 + [[0]] * 4), "3p", settings, draws=2500)
    priors = lognorm(1, scale=np.exp(1.5)), beta(2, 2), beta(7, 25)
    drawn = np.column_stack([*(p.rvs(50_000, n) for n, p in enumerate(priors)), np.ones(50_000)])
    theta = midpoints(64)
    rate = np.average(curves(drawn, theta), 1, theta * (1 - theta))
    drawn[:, 0], ours = np.log(drawn[:, 0]), found.summary.mean[0, :3].copy()
    ours[0] = np.log(found.draws[..., 0]).mean()
    exact = np.average(drawn[:, :3], 0, rate**16 * (1 - rate) ** 4)
    assert (abs(ours - exact) < [0.05, 0.01, 0.004]).all()


@pytest.fixture(scope="module")
def posterior():
    return lsat.sample_lsat("3p", 1500)


def test_each_patterns_mastery_matches_jags(posterior):
    jags = pl.read_csv(Path(__file__).parent / "reference/ctm3_lsat6_theta.csv")
    rows = np.searchsorted(published.LSAT_PATTERNS, jags.to_numpy()[:, :5] @ [16, 8, 4, 2, 1])
    theirs = jags.select("theta_mean", "theta_sd").to_numpy().T
    assert posterior.learners[:2, rows] == pytest.approx(theirs, abs=0.005)
    assert posterior.bank.fit.converged


def test_the_export_names_items_and_parameters(posterior):
    exported = posterior.to_arviz()
    assert set(exported["posterior"].data_vars) == {"alpha", "beta", "gamma"}
    assert np.array_equal(exported["posterior"]["beta"].sel(item="2"), posterior.draws[:, :, 1, 1])
    assert int(exported["sample_stats"]["diverging"].sum()) == posterior.divergent


def test_a_seed_fixes_the_draws_and_short_chains_have_not_converged():
    first, again, other = (lsat.sample_lsat("2pl", 30, seed) for seed in (1, 1, 2))
    assert np.array_equal(first.draws, again.draws)
    assert not np.array_equal(first.draws, other.draws)
    assert not first.bank.fit.converged


def test_a_flat_prior_is_refused():
    with pytest.raises(InputError, match="proper prior"):
        sample(published.lsat(), "2p", Settings(priors=Priors()))
