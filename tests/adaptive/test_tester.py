"""Selection, constraints and stopping in the library."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ctm_stream.adaptive.policy import Policy, Start
from ctm_stream.adaptive.simulate import simulate_tests
from ctm_stream.adaptive.tester import Tester
from ctm_stream.errors import InputError
from ctm_stream.model.curve import curves
from ctm_stream.model.filter.tables import THETA
from ctm_stream.model.priors import prior_cells
from ctm_stream.psychometrics.information import from_mastery, item_information
from ctm_stream.psychometrics.simulate import simulate_bank
from ctm_stream.tracker import Tracker
from tests.adaptive.banks import flagged, hard_bank, target_bank
from tests.support.data import BANK

TARGET = target_bank()
ITEMS = {item.id: item for item in TARGET.items}
METHODS = "variance", "information", "difficulty", "stratified", "blocked", "practice", "random"
BOTH_KINDS = pytest.mark.parametrize(
    "bank", [simulate_bank(200, "4p"), simulate_bank(200, "4pl")], ids=["ctm", "logistic"]
)


def sit(test, score=lambda n: n % 2):
    while (item := test.next()) is not None:
        test.answer(item, score(len(test.scores)))
    return [*test.scores]


def given_by(bank=TARGET, **options):
    return sit(Tester(bank, Policy(**options)).start())


def test_ten_items_reach_the_target_error():
    assert simulate_tests(Tester(TARGET, Policy(length=10)), 4000).rmse[10] <= 0.08


def test_two_early_slips_are_forgiven_only_with_an_upper_asymptote():
    slipping = {"level": 0.85, "first": (0, 0), "truth": TARGET}
    assert abs(simulate_tests(Tester(TARGET), 1500, **slipping).bias) < 0.04
    assert simulate_tests(Tester(target_bank(delta=1.0)), 200, **slipping).bias < -0.2


def test_a_rate_cap_holds_over_5000_learners():
    study = simulate_tests(Tester(TARGET, Policy(max_rate=0.2, length=10)), 5000)
    assert 0.19 < study.exposure.max() <= 0.2 + 1 / 5000
    assert set(study.reason) == {"length"}


def test_a_cap_that_the_bank_cannot_meet_ends_tests_and_still_holds():
    study = simulate_tests(Tester(target_bank(items=20), Policy(max_rate=0.2, length=10)), 200)
    assert study.exposure.max() <= 0.205
    assert "capped" in study.reason


@pytest.mark.parametrize("method", METHODS)
@given(scores=st.lists(st.sampled_from([0, 0, 1]), min_size=30, max_size=30))
def test_a_wrong_answer_to_a_hard_item_never_raises_the_estimate(method, scores):
    test = Tester(hard_bank(), Policy(method=method)).start()
    for score in scores:
        before = test.mastery
        test.answer(test.next(), score)
        assert test.mastery >= before if score else test.mastery <= before


@BOTH_KINDS
@pytest.mark.parametrize("method", ["variance", "information", "difficulty", "practice"])
def test_each_choice_is_the_best_by_brute_force(bank, method):
    right = curves([item.parameters for item in bank.items], THETA)
    places = {item.id: n for n, item in enumerate(bank.items)}
    weights, random = prior_cells(bank.prior, bank.half_range), np.random.default_rng(0)
    test = Tester(bank, Policy(method=method, success=0.7)).start()
    while (item := test.next()) is not None:
        mean = weights @ THETA
        left = sum(
            joint @ THETA**2 - (joint @ THETA) ** 2 / joint.sum(1)
            for joint in (right * weights, (1 - right) * weights)
        )
        loss = {
            "variance": left,
            "information": 1 / item_information(bank, from_mastery(bank, [mean]))[:, 0],
            "difficulty": np.array([abs(each.beta - mean) for each in bank.items]),
            "practice": abs(right @ weights - 0.7),
        }[method]
        loss[[places[each] for each in test.scores]] = np.inf
        assert loss[places[item]] == pytest.approx(
            loss.min(), rel=1e-5, abs=1e-6 * (method != "variance")
        )
        score = random.choice([0, 0.5, 1])
        test.answer(item, score)
        weights = weights * right[places[item]] ** score * (1 - right[places[item]]) ** (1 - score)
        weights /= weights.sum()
        assert test.mastery == pytest.approx(weights @ THETA, abs=1e-5)


@BOTH_KINDS
def test_the_estimate_is_the_trackers_and_the_psychometricians(bank):
    test, tracker = Tester(bank).start(), Tracker(bank)
    for item in sit(test):
        tracker.answer("ada", item, test.scores[item], sitting="exam")
    row, found = tracker.mastery("ada")["general"], test.estimate
    assert found[:4] == pytest.approx((row.mastery, row.sd, row.lower, row.upper), abs=1e-5)
    own = (found.ability, found.ability_sd) if bank.is_logistic else found[:2]
    assert own == pytest.approx(test.ability()[:2], abs=2e-3)


def test_stratification_climbs_through_the_quartiles_of_slope():
    bars = np.quantile([item.alpha for item in TARGET.items], [0.25, 0.5, 0.75])
    slopes = [ITEMS[item].alpha for item in given_by(method="stratified", length=20)]
    assert np.searchsorted(bars, slopes).tolist() == [n // 5 for n in range(20)]


def test_blocking_gives_every_stratum_the_whole_range_of_difficulty():
    tied = replace(
        TARGET, items=tuple(replace(i, alpha=i.alpha * (1 + 9 * i.beta)) for i in TARGET.items)
    )
    pool = Tester(tied).pool
    slope, difficulty = pool.parameters[:, :2].T

    def means(values, blocked):
        return np.bincount(pool.strata(4, blocked), values) / 125

    assert np.ptp(means(difficulty, False)) > 0.5 > 0.01 > np.ptp(means(difficulty, True))
    assert np.all(np.diff(means(slope, True)) > 0)
    assert len(given_by(target_bank(items=3), method="blocked", strata=7)) == 3


@pytest.mark.parametrize("success", [0.6, 0.85])
def test_practice_meets_its_success_rate(success):
    tester, random, scores = (
        Tester(TARGET, Policy(method="practice", success=success)),
        np.random.default_rng(0),
        [],
    )
    for theta in random.beta(2, 2, 150):
        test = tester.start()
        while (item := test.next()) is not None:
            test.answer(item, random.random() < curves(ITEMS[item].parameters, theta).item())
        scores += test.scores.values()
    assert np.mean(scores) == pytest.approx(success, abs=0.035)


def test_start_rules():
    start = Start(items=("q7", "gone", "q3"), random=1, difficulty=(0.1, 0.2), level=0.9)
    tester = Tester(TARGET, Policy(start=start, length=5))
    tests = [sit(tester.start()) for _ in range(40)]
    assert {(test[0], test[2]) for test in tests} == {("q7", "q3")}
    assert len({test[3] for test in tests}) > 15
    assert all(0.1 <= ITEMS[test[3]].beta <= 0.2 for test in tests)
    assert all(ITEMS[test[4]].beta > 0.75 for test in tests)


def test_randomesque_spreads_evenly_over_the_best_and_repeats_under_a_seed():
    best = []
    for _ in range(5):
        best += given_by(length=1, exclude=tuple(best))

    def firsts(seed):
        tester = Tester(TARGET, Policy(randomesque=5), seed=seed)
        return [tester.start().next() for _ in range(1000)]

    counts = Counter(firsts(1))
    assert counts.keys() == {*best}
    assert min(counts.values()) > 160
    assert firsts(1) == firsts(1) != firsts(2)


def test_content_comes_in_proportion_until_an_area_runs_out():
    skills = {item.id: item.skills[0] for item in BANK.items}
    given = [skills[item] for item in given_by(BANK, content={"add": 3, "take": 1}, length=60)]
    assert Counter(given[:20]) == {"add": 15, "take": 5}
    assert Counter(given) == {"add": 20, "take": 20}


@pytest.mark.parametrize("method", METHODS)
def test_a_bank_is_used_up_without_excluded_miskeyed_or_early_repeated_items(method):
    bank = flagged(target_bank(items=12), reversed=["q0"], uncalibrated=["q1"])
    policy = Policy(method=method, exclude=("q2",), randomesque=3, start=Start(items=("q0", "q2")))
    test = Tester(bank, policy).start(seen=["q3", "q4"])
    given = sit(test)
    assert sorted(given) == sorted(f"q{n}" for n in range(12) if n not in (0, 2))
    assert ({*given[-2:]}, test.reason) == ({"q3", "q4"}, "exhausted")
    assert sit(Tester(bank, Policy(only=("q3", "q5"), repeats=False)).start(["q3"])) == ["q5"]


def test_a_small_share_of_turns_tries_each_uncalibrated_item():
    new = [f"q{n}" for n in range(20)]
    study = simulate_tests(Tester(flagged(TARGET, uncalibrated=new)), 300)
    uses = study.uses[np.isin(study.items, new)]
    assert uses.sum() / study.uses.sum() == pytest.approx(0.05, abs=0.008)
    assert uses.min() >= 10


def test_stopping_by_precision_on_either_scale():
    for bank, precision in (TARGET, 0.08), (simulate_bank(200, "4pl"), 0.4):
        study = simulate_tests(Tester(bank, Policy(precision=precision, length=60)), 100)
        assert set(study.reason) == {"precision"}
        assert 0.85 * precision < study.sd.mean() <= study.sd.max() <= precision


def test_decisions_are_as_sure_as_they_claim():
    study = simulate_tests(Tester(TARGET, Policy(decide=True, cut=0.6)), 500)
    decided = np.equal(study.reason, "decision")
    assert 0.8 < decided.mean() < 1
    assert study.length.min() == 5
    assert np.mean(np.equal(study.mastered, study.truth > 0.6)[decided]) > 0.9


def test_a_rare_master_is_not_failed_by_the_prior():
    study = simulate_tests(Tester(TARGET, Policy(decide=True, cut=0.8)), 2000)
    assert np.mean(np.equal(study.mastered, False)[study.truth > 0.8]) < 0.12


def test_asking_twice_is_harmless():
    tester = Tester(TARGET, Policy(max_rate=0.1, randomesque=5))
    test = tester.start()
    assert len({test.next() for _ in range(5)}) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "best"}, "method"),
        ({"max_rate": 20}, "max_rate"),
        ({"precision": np.nan}, "precision"),
        ({"exclude": "q1"}, "exclude"),
        ({"content": {"algebra": 1}}, "algebra"),
    ],
)
def test_a_bad_policy_names_its_fault(options, cause):
    with pytest.raises(InputError, match=cause):
        Tester(BANK, Policy(**options))


def test_a_bad_answer_changes_nothing():
    test = Tester(TARGET, Policy(length=np.int64(3))).start()
    test.answer("q1", 1)
    before = test.estimate
    for item, score, cause in ("q1", 0, "already"), ("x", 1, "not one"), ("q2", np.nan, "0 to 1"):
        with pytest.raises(InputError, match=cause):
            test.answer(item, score)
    assert (test.estimate, test.scores) == (before, {"q1": 1})
