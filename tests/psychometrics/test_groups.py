"""The learners' distribution: its spread, several cohorts, and several sittings."""

import re

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from benchmarks.psychometrics import accuracy
from ctm_stream import InputError, calibrate, load_bank, read_responses, save_bank
from ctm_stream.calibration.static.fit import fit_static
from ctm_stream.formats.bank_file import bank_from_fields
from ctm_stream.model.bank import Prior
from ctm_stream.psychometrics.ability import abilities
from ctm_stream.psychometrics.person_fit import person_fit
from ctm_stream.psychometrics.reliability import reliability
from ctm_stream.psychometrics.sitting import Sitting

LOCATIONS = np.tile([-1.0, -0.3, 0.3, 1.0], 6)
TRUE_BANK = bank_from_fields(
    {"items": [{"id": f"q{n}", "a": 1.5, "b": b} for n, b in enumerate(LOCATIONS.tolist())]}
)


def log_of(ability, items, random, first=0, **columns):
    learner, item = np.repeat(np.arange(len(ability)), len(items)), np.tile(items, len(ability))
    right = random.random(len(item)) < expit(1.5 * (ability[learner] - LOCATIONS[item]))
    return pl.DataFrame(
        {
            "learner": [f"s{first + n}" for n in learner],
            "item": [f"q{n}" for n in item],
            "score": right * 1,
            **columns,
        }
    )


def pre_and_post(post_items):
    random = np.random.default_rng(0)
    ability = random.normal(-0.5, 0.85, 600)
    pre = log_of(ability, range(12), random, sitting="pre")
    return pl.concat([pre, log_of(ability + 1, post_items, random, sitting="post")])


@pytest.mark.parametrize("spread", accuracy.SPREADS)
@pytest.mark.parametrize(("model", "learners"), [("4p", 30), ("4p", 100), ("2pl", 30)])
def test_reliability_and_intervals_are_honest(model, learners, spread):
    assert [str(each) for each in accuracy.honesty(model, learners, spread) if not each.met] == []


def test_similar_learners_get_a_low_reliability_from_a_good_given_bank():
    random = np.random.default_rng(0)
    ability = random.normal(0.3, 0.35, 1500)
    log = log_of(ability, range(24), random)
    sitting = Sitting.of(TRUE_BANK, read_responses(log))
    (found,) = reliability(sitting)
    true = np.corrcoef(abilities(sitting).estimate, ability)[0, 1] ** 2
    assert found.reliability == pytest.approx(true, abs=0.04)
    marks = log["score"].to_numpy().reshape(1500, 24)
    assert found.alpha == pytest.approx(24 / 23 * (1 - marks.var(0).sum() / marks.sum(1).var()))


def test_fitted_mastery_is_absolute_on_weak_and_strong_skills():
    random = np.random.default_rng(0)
    weak = log_of(random.normal(-1.5, 0.6, 200), range(12), random, skill="weak")
    strong = log_of(random.normal(1.5, 1, 200), range(12, 24), random, skill="strong")
    both = pl.concat([weak, strong])
    sitting = Sitting.of(calibrate(both, static=True), read_responses(both))
    means = np.bincount(sitting.design.skill, abilities(sitting).estimate) / 200
    assert means == pytest.approx([weak["score"].mean(), strong["score"].mean()], abs=0.02)


def test_chained_cohorts_keep_the_scale(shared, run):
    assert [str(each) for each in accuracy.chained_cohorts(shared / "data") if not each.met] == []
    folder = shared / "data/misreads"
    files = folder / "cohorts-chain.csv", "--anchors", folder / "cohorts-chain-anchors.json"
    assert re.search(r"Model +2pl", run("calibrate --out bank.json", *files))


@pytest.mark.parametrize("model", ["2pl", "rasch"])
def test_a_stronger_cohort_does_not_make_its_form_look_easy(model):
    random = np.random.default_rng(0)
    young = log_of(random.normal(-0.7, 0.7, 800), range(16), random, cohort="young")
    old = log_of(random.normal(0.7, 0.7, 700), range(8, 24), random, first=800, cohort="old")
    fit = fit_static(read_responses(pl.concat([young, old])), model)
    means = {group.cohort: group.population.first for group in fit.groups}
    slope, location = np.transpose([item.logistic[:2] for item in fit.bank.items])
    assert slope.mean() * (means["old"] - means["young"]) == pytest.approx(1.5 * 1.4, rel=0.08)
    assert location[:8].mean() == pytest.approx(location[16:].mean(), abs=0.15)
    assert fit.bank.fit.converged


def test_each_sitting_gets_a_row(run):
    pre_and_post(range(6, 18)).write_csv("log.csv")
    run("calibrate log.csv --static --out bank.json")
    printed = run("abilities log.csv --bank bank.json --out abilities.csv")
    table = pl.read_csv("abilities.csv")
    assert table["sitting"].to_list() == ["pre", "post"] * 600
    assert set(table["answers"]) == {12}
    ability = np.random.default_rng(0).normal(-0.5, 0.85, (600, 1))
    shares = [expit(1.5 * (ability + gain - LOCATIONS)).mean() for gain in (0, 1)]
    assert table["mastery"].to_numpy().reshape(600, 2).mean(0) == pytest.approx(shares, abs=0.03)
    assert re.search(r"Reliability, general, post +0\.7", printed)


def test_each_sitting_has_its_own_pass_rate(run):
    save_bank(TRUE_BANK, "bank.json")
    pre_and_post(range(6, 18)).write_csv("log.csv")
    printed = run("abilities log.csv --bank bank.json --cut 0.5 --out abilities.csv")
    shown = dict(re.findall(r"or above, general, (\w+) +(\d+)%", printed))
    likely = pl.col("chance_to_pass") >= 0.5
    table = pl.read_csv("abilities.csv").group_by("sitting").agg(likely.mean())
    assert {name: int(share) / 100 for name, share in shown.items()} == pytest.approx(
        dict(table.rows()), abs=0.0051
    )
    assert int(shown["post"]) > int(shown["pre"]) + 30


def test_forms_that_share_no_item_are_compared_only_on_a_bank_from_elsewhere(run):
    log = pre_and_post(range(12, 24))
    with pytest.raises(InputError, match="'pre' and 'post' share no item"):
        calibrate(log, static=True)
    pooled = calibrate(log.drop("sitting"), static=True)
    with pytest.raises(InputError, match="'pre' and 'post' share no item"):
        abilities(Sitting.of(pooled, read_responses(log)))
    save_bank(TRUE_BANK, "bank.json")
    log.write_csv("log.csv")
    run("abilities log.csv --bank bank.json --method wle --out abilities.csv")
    gain = np.diff(pl.read_csv("abilities.csv")["estimate"].to_numpy().reshape(600, 2)).mean()
    assert gain == pytest.approx(1, abs=0.1)


def test_two_countries_fitted_apart_get_their_own_shares_right(shared):
    table = pl.read_csv(shared / "data/tests/timss.csv")
    for part in table.partition_by("cohort"):
        responses = read_responses(part).responses
        found = abilities(Sitting.of(calibrate(responses), responses))
        assert found.estimate.mean() == pytest.approx(responses.score.mean(), abs=0.02)


@pytest.mark.parametrize("static", ["--static", ""])
def test_a_prior_on_theta_keeps_the_papers_convention(run, static):
    log_of(np.full(60, 1.5), range(8), np.random.default_rng(0)).write_csv("log.csv")
    run(f"calibrate log.csv {static} --prior theta=beta(2,2) --out bank.json")
    assert load_bank("bank.json").prior_of("general") == Prior("beta", 2, 2)


def test_a_class_split_between_two_extremes_keeps_its_modes_and_its_person_fit():
    random = np.random.default_rng(0)
    log = log_of(random.normal(0, 2.2, 1000), range(24), random)
    sitting = Sitting.of(calibrate(log, static=True), read_responses(log))
    assert max(sitting.bank.prior.first, sitting.bank.prior.second) < 1
    assert abs(abilities(sitting, "map").estimate - abilities(sitting).estimate).max() < 0.12
    assert person_fit(sitting).unusual.mean() < 0.03


@pytest.mark.parametrize("model", ["4p", "2pl"])
def test_an_adaptive_test_leaves_everyone_half_right_and_still_shows_their_spread(model):
    random, locations = np.random.default_rng(0), np.linspace(-2.5, 2.5, 80)
    ability, level, scores = random.normal(size=800), np.zeros(800), np.full((800, 80), np.nan)
    for asked in range(1, 21):
        distance = abs(locations - level[:, None]) + random.random(scores.shape) / 2
        item = np.where(np.isnan(scores), distance, np.inf).argmin(1)
        right = random.random(800) < expit(1.3 * (ability - locations[item]))
        scores[np.arange(800), item] = right
        level += (right - expit(1.3 * (level - locations[item]))) * 1.3 / (1 + 0.42 * asked)
    sitting = Sitting.of(calibrate(scores, model), scores)
    true = np.corrcoef(abilities(sitting).estimate, ability)[0, 1] ** 2
    assert true > 0.86
    (found,) = reliability(sitting)
    assert found.reliability == pytest.approx(true, abs=0.05)
    assert np.isnan(found.alpha)
