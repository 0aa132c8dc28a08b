"""Ability estimates and person fit."""

from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.calibration.static.fit import fit_static
from ctm_stream.errors import InputError
from ctm_stream.formats.bank_table import import_bank
from ctm_stream.model.curve import curve_table
from ctm_stream.psychometrics.ability import abilities, ability
from ctm_stream.psychometrics.information import values_of
from ctm_stream.psychometrics.matrix import from_matrix
from ctm_stream.psychometrics.person_fit import person_fit
from ctm_stream.psychometrics.reliability import reliability
from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses
from ctm_stream.psychometrics.sitting import Sitting
from ctm_stream.reports.tables import abilities_table
from ctm_stream.scoring.offline import score_responses

REFERENCE = Path(__file__).parent / "reference"
METHODS = ["eap", "map", "ml", "wle"]


def sat(bank, rows):
    return Sitting.of(bank, from_matrix(rows, [item.id for item in bank.items]))


@given(
    st.sampled_from(["2p", "4p"]),
    st.integers(0, 20),
    st.lists(st.sampled_from([0, 0.5, 1]), min_size=6, max_size=6),
)
def test_ctm_estimates_match_a_brute_force_search(model, seed, scores):
    bank, theta = simulate_bank(6, model, seed=seed), np.linspace(1e-7, 1 - 1e-7, 20_001)
    p, q, rate, bend = curve_table(values_of(bank), theta)
    log = np.array(scores) @ np.log(p) + (1 - np.array(scores)) @ np.log(q)
    posterior = np.exp(log) * theta * (1 - theta)
    warm = np.cumsum((rate * bend / (p * q)).sum(0) / (rate**2 / (p * q)).sum(0)) / 40_000
    expected = {
        "eap": posterior @ theta / posterior.sum(),
        "map": theta[posterior.argmax()],
        "ml": theta[log.argmax()],
        "wle": theta[(log + warm).argmax()],
    }
    answers = {item.id: score for item, score in zip(bank.items, scores, strict=True)}
    found = {method: ability(bank, answers, method).estimate for method in METHODS}
    assert found == pytest.approx(expected, abs=3e-4)


@pytest.mark.parametrize("method", ["ml", "map"])
def test_errors_from_observed_information_are_mirts(method):
    patterns = pl.read_csv(REFERENCE / "4pl_patterns.csv").drop("pattern").to_numpy()[4:]
    theirs = pl.read_csv(REFERENCE / "4pl_ability.csv", null_values="NA")[f"{method.upper()}_se"]
    ours = abilities(sat(import_bank(REFERENCE / "4pl_bank.csv"), patterns), method, observed=True)
    assert ours.error == pytest.approx(theirs[4:].to_numpy(), abs=1e-3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("model", "ends", "prior"), [("2p", [1, 0], (0.5, 0.2236)), ("3pl", [np.inf, -np.inf], (0, 1))]
)
def test_extreme_and_empty_patterns_are_flagged(method, model, ends, prior):
    found = abilities(sat(simulate_bank(5, model), [[1] * 5, [0] * 5, [np.nan] * 5]), method)
    assert found.flag == ["all_right", "all_wrong", "no_answers"]
    assert (found.estimate[2], found.error[2]) == pytest.approx(prior, abs=1e-4)
    assert found.estimate[0] > found.estimate[2] > found.estimate[1]
    if method == "ml":
        assert found.estimate[:2].tolist() == ends
        assert np.isnan(found.error[:2]).all()
    elif method != "wle" or model == "3pl":
        assert np.isfinite(found.estimate + found.error).all()


def test_intervals_cover_nine_in_ten_and_reliability_is_the_squared_correlation():
    bank = simulate_bank(20, "4p")
    made = simulate_responses(bank, 10_000)
    found, theta = abilities(Sitting.of(bank, made.responses)), made.start[:, 0]
    assert np.mean((found.lower < theta) & (theta < found.upper)) == pytest.approx(0.9, abs=0.01)
    truth = np.corrcoef(found.estimate, theta)[0, 1] ** 2
    assert reliability(Sitting.of(bank, made.responses))[0].reliability == pytest.approx(
        truth, abs=0.01
    )


def test_eap_is_the_streams_mastery_with_several_skills_to_an_item():
    bank = simulate_bank(12, skills=3)
    items = [msgspec.structs.replace(i, skills=(*i.skills, "all")) for i in bank.items[:6]]
    bank = msgspec.structs.replace(bank, items=(*items, *bank.items[6:]))
    responses = simulate_responses(bank, 150).responses
    fitted = fit_static(responses).bank
    ours = abilities_table(Sitting.of(fitted, responses))
    both = ours.join(score_responses(responses, fitted).mastery, on=["learner", "skill"])
    assert both.height == 150 * 4
    assert (both["answers"] == both["answers_right"]).all()
    assert (both["mastery"] - both["mastery_right"]).abs().max() < 1e-3


def test_person_fit_is_standard_normal_and_finds_random_answers():
    bank = simulate_bank(60, "2pl")
    honest = person_fit(Sitting.of(bank, simulate_responses(bank, 3000).responses))
    assert (np.nanmean(honest.lz), np.nanstd(honest.lz)) == pytest.approx((0, 1), abs=0.08)
    assert honest.unusual.mean() < 0.025
    random = person_fit(sat(bank, np.random.default_rng(0).random((200, 60)) < 0.5))
    assert random.unusual.mean() > 0.9
    assert random.outfit.mean() > 1.5 > honest.outfit.mean()


def test_bad_scores_and_foreign_items_are_named():
    bank = simulate_bank(3)
    with pytest.raises(InputError, match="'other' is not in the bank"):
        ability(bank, {"other": 1})
    with pytest.raises(InputError, match="from 0 to 1"):
        ability(bank, {"item-1": float("nan")})
    with pytest.raises(InputError, match="the responses have '1', and the bank has 'item-1'"):
        Sitting.of(bank, from_matrix([[1, 0]]))
    with pytest.raises(InputError, match="NaN for no answer"):
        from_matrix([[1, -1]])
