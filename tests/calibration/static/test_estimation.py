"""Static calibration against brute force, R's mirt and the truth."""

from dataclasses import replace
from typing import get_args

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import beta, lognorm, norm

from ctm_stream.calibration.static import errors, rough
from ctm_stream.calibration.static.design import lay_design
from ctm_stream.calibration.static.estep import Table, expect
from ctm_stream.calibration.static.fit import Settings, fit_static
from ctm_stream.calibration.static.packing import pack
from ctm_stream.calibration.static.priors import Priors
from ctm_stream.errors import InputError
from ctm_stream.model.bank import ModelName
from ctm_stream.psychometrics.information import values_of
from ctm_stream.psychometrics.matrix import from_matrix
from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses
from ctm_stream.psychometrics.sitting import Sitting
from ctm_stream.reports.papers.published import lsat

FLAT = Settings(priors=Priors())


def on_the_scale_of(truth):
    return Settings(priors=replace(Priors.named("default", truth.model), learners=truth.prior))


def errors_of(bank):
    return np.array([item.errors for item in bank.items])


@given(st.integers(0, 1000), st.integers(1, 400))
def test_the_e_step_matches_brute_force(seed, items):
    random = np.random.default_rng(seed)
    scores = random.choice([0, 1, 0.3, np.nan], (6, items), p=[0.4, 0.4, 0.05, 0.15])
    scores[:, 0], scores[4] = 1, scores[5]
    p, weights = random.uniform(0.02, 0.98, (items, 9)), random.dirichlet(np.ones(9))
    right, wrong = np.nan_to_num(scores), np.nan_to_num(1 - scores)
    joint = right @ np.log(p) + wrong @ np.log1p(-p) + np.log(weights)
    marginal = logsumexp(joint, 1, keepdims=True)
    runs = lay_design(from_matrix(scores)).runs.merged()[0]
    table = Table(np.stack([1 - p, p], 1), np.ones(items, int), np.ones(items))
    found, counts, _ = expect(runs, table, weights[None])
    assert found == pytest.approx(marginal.sum())
    assert counts[:, 1] == pytest.approx(right.T @ np.exp(joint - marginal))
    assert counts[:, 0] == pytest.approx(wrong.T @ np.exp(joint - marginal))


@pytest.mark.parametrize(
    ("learners", "items", "levels"), [(9000, 21, 2), (1000, 20, 2), (300, 150, 2), (3000, 11, 4)]
)
@pytest.mark.parametrize("share", [1, 0.1])
def test_packing_changes_nothing(learners, items, levels, share):
    responses = simulate_responses(
        simulate_bank(items, levels=levels), learners, answers=round(items * share)
    ).responses
    runs = lay_design(responses.take(np.arange(len(responses)) % 97 > 0)).runs
    random, top = np.random.default_rng(0), np.full(items, levels - 1)
    runs = runs._replace(group=np.arange(learners) % 3)
    table = Table(random.uniform(0.05, 0.95, (items, levels, 16)), top, np.ones(items))
    weights = random.dirichlet(np.ones(16), 3)
    for packed, plain in zip(
        pack(runs, top).expect(table, weights), expect(runs, table, weights), strict=True
    ):
        assert packed == pytest.approx(plain, rel=1e-10)
    assert pack(runs._replace(score=runs.score / 2), top) is None


@pytest.mark.parametrize("answers", [4, 30])
def test_runs_that_are_shared_among_threads_give_the_same(monkeypatch, answers):
    monkeypatch.setattr("ctm_stream.calibration.static.packing._WORTH_A_THREAD", 1)
    runs = lay_design(simulate_responses(simulate_bank(30), 9001, answers=answers).responses).runs
    random, top = np.random.default_rng(0), np.ones(30, np.int64)
    runs = runs._replace(group=np.arange(9001) % 3, weight=random.uniform(1, 2, 9001))
    table = Table(random.uniform(0.05, 0.95, (30, 2, 16)), top, np.ones(30))
    weights, packed = random.dirichlet(np.ones(16), 3), pack(runs, top)
    assert len(packed._parts()) > 1
    for cores in 1, 2:
        monkeypatch.setattr("os.cpu_count", lambda cores=cores: cores)
        found = zip(packed.expect(table, weights), expect(runs, table, weights), strict=True)
        for shared, plain in found:
            assert shared == pytest.approx(plain, rel=1e-10)


def test_lsat_2pl_matches_r_mirt():
    """From mirt(data, 1, SE = TRUE, TOL = 1e-8), read with IRTpars = TRUE."""
    bank = fit_static(lsat(), "2pl", FLAT).bank
    assert bank.fit.log_likelihood == pytest.approx(-2466.6534, abs=1e-3)
    assert (
        pytest.approx(
            np.array(
                [
                    [0.8257, 0.7227, 0.8909, 0.6884, 0.6569],
                    [-3.3588, -1.3701, -0.2797, -1.8664, -3.1259],
                ]
            ),
            abs=3e-3,
        )
        == values_of(bank)[:, :2].T
    )
    assert (
        pytest.approx(
            np.array(
                [[0.2581, 0.1867, 0.2328, 0.1851, 0.2099], [0.8665, 0.3075, 0.0996, 0.4343, 0.8712]]
            ),
            abs=3e-3,
        )
        == errors_of(bank)[:, :2].T
    )


def test_lsat_rasch_matches_r_mirt_and_1pl_is_the_same_model():
    rasch, one = (fit_static(lsat(), model, FLAT).bank for model in ("rasch", "1pl"))
    assert rasch.prior.second**2 == pytest.approx(0.5702, abs=1e-3)
    assert values_of(rasch)[:, 1] == pytest.approx(
        [-2.73, -0.9986, -0.2399, -1.3065, -2.0994], abs=1e-3
    )
    assert errors_of(rasch)[:, 1] == pytest.approx(
        [0.1304, 0.0792, 0.0718, 0.0846, 0.1054], abs=1e-3
    )
    assert values_of(one)[:, 0] == pytest.approx([rasch.prior.second] * 5, abs=1e-3)
    assert one.fit.log_likelihood == pytest.approx(rasch.fit.log_likelihood, abs=1e-4)


@pytest.mark.parametrize("model", get_args(ModelName))
def test_every_model_recovers_its_items_within_its_errors(model):
    truth = simulate_bank(30, model, skills=2)
    responses = simulate_responses(truth, 3000, answers=24).responses
    bank = fit_static(responses, model, on_the_scale_of(truth)).bank
    spread = errors_of(bank)
    z = (values_of(bank) - values_of(truth))[spread > 0] / spread[spread > 0]
    assert bank.fit.converged
    assert 0.4 < np.sqrt(np.mean(z**2)) < 1.4
    assert (values_of(bank) == values_of(truth))[spread == 0].all()


@pytest.mark.parametrize(("model", "answers"), [("3p", 6), ("1pl", 6), ("4pl", 6), ("2p", 3)])
def test_errors_are_the_inverse_of_the_numerical_hessian(model, answers):
    made = simulate_responses(simulate_bank(6 if answers == 6 else 20, model), 500, answers=answers)
    partial = np.where(np.arange(500 * answers) % 7, made.responses.score, 0.6)
    settings = Settings(shared_upper=model == "4pl")
    fit = fit_static(replace(made.responses, score=partial), model, settings)
    problem, point = fit.problem, fit.state.point
    own = np.argwhere(problem.free & ~problem.sharers)
    ways = np.zeros((len(own), *point.shape))
    ways[np.arange(len(own)), *own.T] = 1
    ways = np.concatenate([ways, [problem.sharers]]) if problem.sharers.any() else ways
    changes = [
        problem.at(point - 1e-5 * w).gradient - problem.at(point + 1e-5 * w).gradient for w in ways
    ]
    inverse = np.linalg.inv(np.einsum("pia,qia->pq", changes, ways) / 2e-5)
    exact = np.einsum("pia,pq,qib->iab", ways, inverse, ways)[problem.items]
    assert errors.covariances(problem, fit.state) == pytest.approx(exact, rel=1e-2, abs=1e-5)


def test_a_very_large_bank_gets_errors_item_by_item(monkeypatch):
    responses = simulate_responses(simulate_bank(60, "2pl"), 1500, answers=10).responses
    joint = errors_of(fit_static(responses, "2pl").bank)[:, :2]
    monkeypatch.setattr(errors, "MOST_JOINT_PARAMETERS", 10)
    ratio = errors_of(fit_static(responses, "2pl").bank)[:, :2] / joint
    assert 0.93 < ratio.min() <= ratio.max() < 1


@pytest.mark.parametrize(
    ("model", "settings", "log_prior"),
    [
        (
            "2p",
            ["alpha=normal(7.5,2)", "beta=beta(3,2)"],
            lambda a, b: norm(7.5, 2).logpdf(a) + beta(3, 2).logpdf(b) + np.log(a * b * (1 - b)),
        ),
        (
            "2pl",
            ["A ~ LogNormal(0.5, 0.2)", "b=normal(1,0.5)"],
            lambda a, b: (
                lognorm(0.2, scale=np.exp(0.5)).logpdf(a) + norm(1, 0.5).logpdf(b) + np.log(a)
            ),
        ),
    ],
)
def test_the_fit_is_the_mode_under_the_priors_as_written(model, settings, log_prior):
    responses = simulate_responses(simulate_bank(4, model), 80).responses
    bank = fit_static(responses, model, Settings(priors=Priors().changed(settings), nodes=128)).bank

    def posterior(values):
        items = [
            bank.item_from(v, id=i.id) for v, i in zip(values.tolist(), bank.items, strict=True)
        ]
        fit = Sitting.of(msgspec.structs.replace(bank, items=items), responses).log_likelihood(128)
        return fit + log_prior(*values[:, :2].T).sum()

    for way in np.eye(16).reshape(16, 4, 4)[[0, 1, 12, 13]] * 0.004:
        best = values_of(bank)
        assert posterior(best) > max(posterior(best + way), posterior(best - way))


@pytest.mark.parametrize(
    "setting",
    [
        "alpha",
        "x=flat",
        "alpha=beta(1,1)",
        "gamma=beta(0,1)",
        "alpha=normal(nan,1)",
        "theta=normal(0,1)",
        "theta=flat",
        "beta=beta",
    ],
)
def test_a_bad_prior_is_refused(setting):
    with pytest.raises(InputError, match="prior"):
        fit_static(lsat(), "3p", Settings(priors=Priors().changed([setting])))


def test_running_out_of_rounds_is_not_convergence():
    assert not fit_static(lsat(), "3p", Settings(rounds=5)).bank.fit.converged
    done = fit_static(lsat(), "3p").bank
    exact = fit_static(lsat(), "3p", Settings(tolerance=1e-6)).bank
    assert (abs(values_of(done) - values_of(exact)) <= 0.02 * errors_of(exact)).all()


@pytest.mark.parametrize("model", ["2p", "2pl"])
def test_anchors_hold_the_scale_when_the_new_learners_are_stronger(model):
    truth, random = simulate_bank(24, model), np.random.default_rng(0)
    strong = random.beta(5, 2, 4000) if model == "2p" else (random.normal(1, 0.8, 4000) + 4) / 8
    responses = simulate_responses(truth, 4000, mastery=strong.clip(0, 1)[:, None]).responses
    fit = fit_static(
        responses, model, anchors=msgspec.structs.replace(truth, items=truth.items[:12])
    )
    assert (fit.bank.items[:12], fit.bank.prior) == (truth.items[:12], truth.prior)
    shift = (values_of(fit.bank) - values_of(truth))[12:, 1].mean()
    assert abs(shift) < (0.015 if model == "2p" else 0.06)
    expected = (5, 2) if model == "2p" else (1, 0.8)
    assert (fit.population.first, fit.population.second) == pytest.approx(expected, rel=0.1)


def test_an_anchor_whose_beta_is_off_the_scale_is_used_as_given():
    truth = simulate_bank(8, "2p")
    held = msgspec.structs.replace(truth.items[0], beta=-0.4, alpha=3.0)
    truth = msgspec.structs.replace(truth, items=(held, *truth.items[1:]))
    responses = simulate_responses(truth, 300).responses
    fit = fit_static(responses, "2p", anchors=msgspec.structs.replace(truth, items=truth.items[:4]))
    own = Sitting.of(msgspec.structs.replace(fit.bank, prior=fit.population), responses)
    assert fit.bank.fit.log_likelihood == pytest.approx(own.log_likelihood(64))


def test_giving_every_item_a_second_skill_adds_no_evidence():
    responses = simulate_responses(simulate_bank(8, "2p"), 200).responses
    twice = replace(
        responses, labels=[label._replace(skills=("a", "b")) for label in responses.labels]
    )
    one, two = (fit_static(each, "2p").bank for each in (responses, twice))
    assert values_of(two) == pytest.approx(values_of(one), rel=1e-2)
    assert errors_of(two) == pytest.approx(errors_of(one), rel=1e-2)
    assert two.items[0].skills == ("a", "b")


def test_the_shortcuts_for_a_large_sitting_change_no_flag_and_no_error(monkeypatch):
    responses = simulate_responses(simulate_bank(40, "2pl"), 5500).responses
    miskeyed = np.where(responses.label == 7, 1 - responses.score, responses.score)
    responses = replace(responses, score=miskeyed)
    monkeypatch.setattr(rough, "_AMPLE_ANSWERS", 2000)
    quick = fit_static(responses, "2pl").bank
    monkeypatch.setattr(rough, "_AMPLE_ANSWERS", 5500)
    monkeypatch.setattr(errors, "_LONG_RUN", 41)
    full = fit_static(responses, "2pl").bank
    assert [item.flags for item in quick.items] == [item.flags for item in full.items]
    assert [item.id for item in quick.items if "reversed" in item.flags] == [quick.items[7].id]
    assert values_of(quick) == pytest.approx(values_of(full), abs=1e-3)
    rough_errors, exact = ([i.errors for i in bank.items if i.errors] for bank in (quick, full))
    assert len(exact) == 39
    assert np.array(rough_errors) == pytest.approx(np.array(exact), rel=3e-3)
