"""Items with ordered levels, and partial scores, wherever an item is used."""

import json
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from benchmarks.psychometrics import accuracy
from ctm_stream import InputError, Policy, Tester, Tracker, calibrate, load_bank, score_responses
from ctm_stream.calibration.static import errors
from ctm_stream.calibration.static.fit import Settings, fit_static
from ctm_stream.calibration.static.priors import Priors
from ctm_stream.formats.bank_file import bank_from_fields, decode_bank, encode_bank
from ctm_stream.formats.bank_table import bank_table, import_bank
from ctm_stream.formats.response_files import read_responses
from ctm_stream.model.curve import midpoints
from ctm_stream.psychometrics import information
from ctm_stream.psychometrics.ability import abilities, ability
from ctm_stream.psychometrics.forecasts import from_the_rest
from ctm_stream.psychometrics.item_fit import item_fit
from ctm_stream.psychometrics.linking import link
from ctm_stream.psychometrics.matrix import from_matrix
from ctm_stream.psychometrics.person_fit import person_fit
from ctm_stream.psychometrics.reliability import reliability
from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses
from ctm_stream.psychometrics.sitting import Sitting

MIXED = [
    {"id": "rubric", "a": 1.7, "b": [-1.2, 0.1, 0.9]},
    {"id": "pair", "a": 0.9, "b": [-0.3, 1.4], "c": 0.1, "d": 0.95},
    {"id": "plain", "a": 1.3, "b": 0.2},
    {"id": "percent", "a": 1.1, "b": -0.4, "dispersion": 0.2},
]


def mixed_bank():
    return bank_from_fields({"model": "4pl", "static": True, "items": MIXED})


def log_likelihood(scores, x):
    """Samejima's model and the partial score's likelihood, written out."""
    total = np.zeros(len(x))
    for item, score in zip(MIXED, scores, strict=True):
        steps, lower, upper = np.atleast_1d(item["b"]), item.get("c", 0), item.get("d", 1)
        reached = lower + (upper - lower) * expit(item["a"] * (x[:, None] - steps))
        logs = np.log(-np.diff(reached, prepend=1, append=0))
        shares = np.maximum(1 - abs(score * len(steps) - np.arange(len(steps) + 1)), 0)
        total += logs @ shares / item.get("dispersion", 1)
    return total


@given(st.lists(st.sampled_from([0, 1 / 3, 0.5, 0.8, 1]), min_size=4, max_size=4))
def test_the_stream_and_the_estimators_match_brute_force(scores):
    bank, x = mixed_bank(), np.linspace(-8, 8, 16_001)
    answers = {item["id"]: score for item, score in zip(MIXED, scores, strict=True)}
    log = log_likelihood(scores, x) - x**2 / 2
    assert ability(bank, answers).estimate == pytest.approx(np.average(x, 0, np.exp(log)), abs=1e-5)
    assert ability(bank, answers, "map").estimate == pytest.approx(x[log.argmax()], abs=1e-3)

    tracker, theta = Tracker(bank), midpoints(64)
    for item, score in answers.items():
        tracker.answer("ada", item, score)
    posterior = np.exp(log_likelihood(scores, 8 * theta - 4) - (8 * theta - 4) ** 2 / 2)
    expected = np.average(theta, 0, posterior)
    assert tracker.mastery("ada")["general"].mastery == pytest.approx(expected, abs=1e-4)


def test_the_stream_scores_a_graded_ctm_bank_as_abilities_does():
    bank = msgspec.structs.replace(simulate_bank(5, "2p", levels=7), static=True)
    responses = simulate_responses(bank, 60).responses
    streamed = score_responses(responses, bank).mastery.sort("learner")["mastery"].to_numpy()
    assert streamed == pytest.approx(abilities(Sitting.of(bank, responses)).estimate, abs=1e-3)


def test_information_is_the_variance_of_the_score_function():
    bank, x = mixed_bank(), np.array([-1.0, 0.3])
    chance, ahead = (information.level_probability(bank, at)[0] for at in (x, x + 1e-6))
    assert chance.sum(0) == pytest.approx(1)
    expected = (((ahead - chance) / 1e-6) ** 2 / chance).sum(0)
    assert information.item_information(bank, x)[0] == pytest.approx(expected, rel=1e-4)


def test_science_gives_r_mirts_values(shared):
    assert [str(each) for each in accuracy.science(shared / "data") if not each.met] == []


@pytest.mark.parametrize("model", ["4p", "2pl", "rasch"])
def test_a_rubric_is_measured_as_well_as_by_the_true_model(model):
    assert [str(each) for each in accuracy.graded(model) if not each.met] == []


@pytest.mark.parametrize("model", ["2p", "2pl", "1pl"])
def test_steps_are_recovered_within_their_errors_and_sound_items_fit(model):
    truth = simulate_bank(12, model, levels=5)
    responses = simulate_responses(truth, 1500, answers=9).responses
    priors = replace(Priors.named("default", model), learners=truth.prior)
    bank = calibrate(responses, model, True, settings=Settings(priors=priors))
    ours, theirs = ([item.steps for item in each.items] for each in (bank, truth))
    z = np.subtract(ours, theirs) / [item.step_errors for item in bank.items]
    assert bank.fit.converged
    assert 0.6 < np.sqrt(np.mean(z**2)) < 1.4
    sitting = Sitting.of(bank, responses)
    fit, persons = item_fit(from_the_rest(sitting), bank), person_fit(sitting)
    assert not fit.misfit.any()
    assert fit.infit == pytest.approx(np.ones(12), abs=0.1)
    assert persons.lz.std() == pytest.approx(1, abs=0.1)
    assert 0.005 < persons.unusual.mean() < 0.03


@pytest.mark.parametrize("model", ["3p", "3pl"])
def test_errors_with_levels_and_cohorts_are_the_inverse_of_the_numerical_hessian(model):
    marks = accuracy.rubric(np.random.default_rng(0), 300, items=4)[0] // [1, 2, 1, 3]
    responses = from_matrix(marks, max_score=[4, 2, 4, 1])
    cohorts = {name: "abc"[n % 3] for n, name in enumerate(responses.learners)}
    fit = fit_static(replace(responses, form=replace(responses.form, cohorts=cohorts)), model)
    problem, point = fit.problem, fit.state.point
    ways = np.eye(point.size)[problem.free.ravel()].reshape(-1, *point.shape)
    changes = [
        problem.at(point - 1e-5 * w).gradient - problem.at(point + 1e-5 * w).gradient for w in ways
    ]
    inverse = np.linalg.inv(np.einsum("pia,qia->pq", changes, ways) / 2e-5)
    exact = np.einsum("pia,pq,qib->iab", ways, inverse, ways)[problem.items]
    assert errors.covariances(problem, fit.state) == pytest.approx(exact, rel=1e-2, abs=1e-5)


@given(st.integers(0, 500), st.sampled_from(["4p", "1p", "rasch", "2pl"]), st.booleans())
def test_any_marks_give_a_bank_that_can_be_saved(seed, model, flat):
    random = np.random.default_rng(seed)
    full = random.integers(1, 7, random.integers(1, 6))
    marks = (random.random((random.integers(1, 30), len(full))) ** 3 * (full + 1)).astype(int)
    settings = Settings(priors=Priors() if flat else None)
    bank = calibrate(from_matrix(marks, max_score=full), model, settings=settings)
    assert [len(item.steps) or 1 for item in bank.items] == full.tolist()
    assert decode_bank(encode_bank(bank)) == bank
    assert flat or bank.fit.converged


def test_a_rubric_marked_backwards_is_reversed():
    marks = accuracy.rubric(np.random.default_rng(1), 300)[0]
    marks[:, 2] = 4 - marks[:, 2]
    bank = calibrate(from_matrix(marks, max_score=4))
    assert [item.flags for item in bank.items] == [(), (), ("reversed",), (), (), ()]


@pytest.mark.parametrize("dispersion", [0.05, 0.3])
def test_partial_scores_get_errors_that_match_their_noise(dispersion):
    random = np.random.default_rng(0)
    truth = random.normal(size=1000)
    mean = expit(truth[:, None] - np.linspace(-1, 1, 6))
    scores = random.beta(*(np.array([mean, 1 - mean]) * (1 / dispersion - 1)))
    bank = calibrate(scores, "2pl")
    sitting = Sitting.of(bank, scores)
    found = abilities(sitting)
    assert [item.dispersion for item in bank.items] == pytest.approx([dispersion] * 6, rel=0.2)
    assert 0.87 < np.mean((found.lower < truth) & (truth < found.upper)) < 0.93
    assert not item_fit(from_the_rest(sitting), bank).misfit.any()


@pytest.mark.parametrize("model", ["4p", "2pl", "rasch"])
def test_a_rubric_in_a_long_log_is_measured_as_in_a_matrix(model):
    marks = accuracy.rubric(np.random.default_rng(0), 150)[0]
    learner, item = np.indices(marks.shape).reshape(2, -1)
    log = pl.DataFrame({"learner": learner, "item": item, "score": marks.ravel(), "max_score": 4})
    log = read_responses(log)
    bank = calibrate(log, model)
    assert not bank.static
    assert [len(item.steps) for item in bank.items] == [4] * 6
    ours, static = (Sitting.of(each, log) for each in (bank, calibrate(log, model, static=True)))
    assert reliability(ours)[0].reliability == pytest.approx(reliability(ours)[0].alpha, abs=0.05)
    theirs = abilities(static)
    assert np.mean(abs(abilities(ours).estimate - theirs.estimate) / theirs.error) < 0.25


def test_graded_banks_go_through_tables(tmp_path):
    for bank in mixed_bank(), simulate_bank(3, "2p", levels=4):
        bank_table(bank).write_csv(tmp_path / "ours.csv")
        assert import_bank(tmp_path / "ours.csv").items == bank.items
    (tmp_path / "mirt.csv").write_text(
        '"","a1","d1","d2","d3","d","g","u"\n"x",2,4,1,-3,NA,NA,NA\n"y",1,1,-1,NA,NA,NA,NA\n'
        '"z",0.5,NA,NA,NA,1,0,1\n'
    )
    items = import_bank(tmp_path / "mirt.csv").items
    assert [item.steps for item in items] == [(-2, -0.5, 1.5), (-1, 1), ()]
    assert items[2].logistic == (0.5, -2, 0, 1)


def test_steps_that_may_be_partial_credit_are_read_only_when_called_graded(tmp_path):
    path = tmp_path / "mirt.csv"
    path.write_text('"","a","b1","b2","b3"\n"x",0.9,-3.3,-2.9,1.5\n"y",-1,1,-1,NA\n')
    with pytest.raises(InputError, match=r"graded or partial-credit.*--graded"):
        import_bank(path)
    assert import_bank(path, graded=True).items[0].steps == (-3.3, -2.9, 1.5)


@pytest.mark.parametrize("graded", [False, True])
def test_steps_out_of_order_are_named_as_partial_credit(tmp_path, graded):
    path = tmp_path / "mirt.csv"
    path.write_text('"","a","b1","b2"\n"x",1,-1,1\n"y",1,0.4,-0.2\n')
    with pytest.raises(InputError, match=r"line 3.*out of order, as in a partial-credit"):
        import_bank(path, graded=graded)


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        ({"b": [1, 0]}, "must rise"),
        ({"b": [*range(7)]}, "from 1 to 6 numbers"),
        ({"b": [0, "1"]}, "from 1 to 6 numbers"),
        ({"beta": [0.2, 0.4]}, "does not go in a 2pl bank"),
        ({"b": 0, "dispersion": 0}, "dispersion must be"),
    ],
)
def test_a_bad_graded_item_is_refused(item, cause):
    with pytest.raises(InputError, match=cause):
        bank_from_fields({"model": "2pl", "items": [{"id": "q", **item}]})


def test_only_a_bank_that_needs_the_new_format_has_it():
    noted = bank_from_fields({"items": [{"id": "q", "beta": 0.5, "steps": "a user's own note"}]})
    assert [json.loads(encode_bank(each))["format"] for each in (noted, mixed_bank())] == [1, 3]


def test_marks_out_of_another_total_are_refused():
    with pytest.raises(InputError, match="out of 3 in the bank, and out of 4"):
        Sitting.of(mixed_bank(), from_matrix([[2]], ["rubric"], max_score=4))


@pytest.mark.parametrize("method", ["information", "variance"])
def test_selection_knows_that_levels_tell_more(method):
    items = [{"id": "plain", "a": 1.6, "b": 0}, {"id": "rubric", "a": 1.55, "b": [-1, 0, 1]}]
    bank = bank_from_fields({"model": "2pl", "static": True, "items": items})
    assert Tester(bank, Policy(method=method)).start().next() == "rubric"


def test_linking_and_refitting_keep_the_steps():
    truth = simulate_bank(8, "2pl", levels=4)
    moved = [
        truth.item_from(
            (i.logistic[0] / 2, 0, 0, 1), id=i.id, steps=tuple(2 * step + 1 for step in i.steps)
        )
        for i in truth.items
    ]
    base, other = (msgspec.structs.replace(truth, items=i) for i in (truth.items[:4], moved))
    steps = [item.steps for item in truth.items]
    assert np.allclose([item.steps for item in link(base, other).bank.items], steps, atol=1e-4)
    refitted = calibrate(simulate_responses(truth, 200).responses, start=truth)
    assert [item.steps for item in refitted.items] == steps


def test_the_commands_take_a_rubric(run):
    marks = accuracy.rubric(np.random.default_rng(2), 400)[0]
    pl.DataFrame(marks, [f"q{n} /4" for n in range(6)]).write_csv("marks.csv")
    assert "ordered levels" in run("calibrate marks.csv --out bank.json")
    assert [len(item.steps) for item in load_bank("bank.json").items] == [4] * 6
    assert "Cronbach's α 0.8" in run("abilities marks.csv --bank bank.json --out abilities.csv")
    run("report marks.csv --bank bank.json")
    page = Path("report.html").read_text(encoding="utf-8")
    assert page.count("mark 4") == 6
    assert 'class="flag"' not in page
