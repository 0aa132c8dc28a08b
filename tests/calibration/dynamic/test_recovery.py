"""What a fitted bank's mastery means, and whether its dynamics can be believed."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.accuracy import learners
from benchmarks.events import scenarios as made
from benchmarks.events.live import in_turns, run_live
from ctm_stream.calibration.dynamic import fit as dynamic
from ctm_stream.calibration.fit import calibrate
from ctm_stream.model.bank import EMPTY_BANK, Bank
from ctm_stream.model.filter.layout import run
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import Label

TRUTH = made.true_bank(np.random.default_rng(0), 40, gamma=0)


@pytest.fixture
def random():
    return np.random.default_rng(1)


def mastery(bank, responses, answers):
    """(learners, answers), where every item has one skill."""
    return run(Model(bank), responses).outcome.mastery.reshape(-1, answers)


def weak_and_strong(random, count):
    """The same still learners, with 15 answers on a skill that is hard and 15 on an easy one."""
    level = np.hstack([made.steady(random.beta(*s, count), 15) for s in ((2, 7), (9, 2))])
    responses = made.answered(random, TRUTH, level)
    labels = [Label(f"{s}-{item.id}", (s,)) for s in ("weak", "strong") for item in TRUTH.items]
    label = responses.label + len(TRUTH.items) * np.tile(np.arange(30) >= 15, count)
    return replace(responses, labels=labels, label=label)


@pytest.mark.parametrize("fit", ["4p", "2p", "1p", "live"])
@pytest.mark.parametrize("count", [25, 200])
def test_mean_mastery_is_the_share_right_on_weak_and_strong_skills(random, count, fit):
    responses = weak_and_strong(random, count)
    bank = run_live(in_turns(responses), 0.5).bank if fit == "live" else calibrate(responses, fit)
    shares = responses.score.reshape(count, 2, 15).mean((0, 2))
    assert shares[1] - shares[0] > 0.5
    assert mastery(bank, responses, 30)[:, [14, 29]].mean(0) == pytest.approx(shares, abs=0.05)


def test_the_scale_follows_when_easier_items_join_a_live_skill(random):
    item = made.hard_then_easy(random, TRUTH, 200, 20)
    seen = in_turns(made.answered(random, TRUTH, made.steady(random.beta(2, 2, 200), 20), item))
    first = calibrate(seen.take(slice(2000)))
    for bank, responses in (first, seen.take(slice(2000))), (calibrate(seen, start=first), seen):
        last = run(Model(bank), responses).outcome.mastery[-200:]
        assert last.mean() == pytest.approx(responses.score.mean(), abs=0.06)


def test_the_papers_convention_puts_the_class_in_the_middle(random):
    responses = weak_and_strong(random, 100)
    bank = dynamic.fit_dynamic(responses, Bank(), absolute=False).bank
    assert not bank.populations
    assert mastery(bank, responses, 30)[:, [0, 15]].mean(0) == pytest.approx(0.5, abs=0.05)


def test_a_refit_of_a_given_bank_leaves_its_mastery_as_it_was(random):
    responses = made.answered(random, TRUTH, made.steady(random.beta(2, 6, 200), 20))
    after = calibrate(responses, start=TRUTH)
    assert (mastery(after, responses, 20) == mastery(TRUTH, responses, 20)).all()


@pytest.mark.parametrize(
    ("learn", "jump", "least", "most"), [(0.02, 1, 0.5, 2), (0.1, 0.15, 0.1, 0.2)]
)
def test_the_rate_and_the_size_of_jumps_are_recovered(random, learn, jump, least, most):
    path = learners.jumping(random, learn, jump, 1000, 50)
    bank = calibrate(made.answered(random, learners.DIAGONAL, path))
    assert bank.fit.converged
    assert bank.dynamics.skills[made.SKILL].learn == pytest.approx(learn, rel=0.3)
    assert least < bank.dynamics.jump < most


def test_two_state_learners_are_recovered(random):
    responses, _ = learners.two_state(random, learn=0.15, guess=0.25, slip=0.1, known=0.2)
    bank = calibrate(responses)
    rates, start = bank.dynamics.skills[made.SKILL], bank.prior_of(made.SKILL)
    found = rates.leap, start.first / (start.first + start.second), 1 - rates.learned, rates.known
    assert found == pytest.approx((0.15, 0.25, 0.1, 0.2), abs=0.05)


@pytest.mark.parametrize("seed", [0, 100, 107])
def test_a_fit_that_starts_far_from_the_truth_does_not_lose_its_way(seed):
    """These classes learn early, so the first guess puts their start at 0.8 and not at 0.25."""
    responses, _ = learners.two_state(np.random.default_rng(seed), 0.15, guess=0.25, slip=0.1)
    rates = calibrate(responses).dynamics.skills[made.SKILL]
    assert (rates.leap, rates.learned) == pytest.approx((0.15, 0.9), abs=0.02)


def test_a_fit_that_is_cut_short_says_so(random, monkeypatch):
    responses, _ = learners.two_state(random, learn=0.15, guess=0.25, slip=0.1, count=200)
    monkeypatch.setattr(dynamic, "_MOST_ROUNDS", 8)
    assert not calibrate(responses).fit.converged


def test_no_one_learner_moves_everyone(random):
    honest = made.answered(random, TRUTH, made.steady(random.beta(2, 2, 200), 50))
    item = random.integers(len(TRUTH.items), size=(1, 3000))
    guesser = made.responses_of(TRUTH, item, random.random(item.shape) < 0.25, "guesser")
    banks = calibrate(honest), calibrate(made.joined(honest, guesser))
    without, with_it = (mastery(bank, honest, 50)[:, -1] for bank in banks)
    assert np.abs(with_it - without).max() <= 0.02


def test_items_with_two_skills_are_not_fitted_as_forgetting():
    """`forget` is relative to the fitted stability, so the same learners are the yardstick."""
    logs = (learners.two_skills(np.random.default_rng(1), share=share) for share in (0.06, 0))
    with_them, without = (calibrate(log).dynamics.skills for log in logs)
    assert all(with_them[skill].forget < without[skill].forget + 0.01 for skill in "ab")


def test_a_miss_is_blamed_on_the_skill_that_was_just_failed(random):
    responses = learners.two_skills(random)
    only_a, only_b, both = (
        [n for n, label in enumerate(responses.labels) if label.skills == skills]
        for skills in (("a",), ("b",), ("a", "b"))
    )
    model = Model(calibrate(responses))

    def loss_on_a(scores_on_b):
        item = np.array([[*only_a[:10], *only_b[:6], both[len(both) // 2]]])
        one = made.responses_of(TRUTH, item, np.array([[1] * 10 + scores_on_b + [0]]))
        found = run(model, replace(one, labels=responses.labels)).outcome
        return found.before[-2] - found.mastery[-2]

    assert 0 < loss_on_a([0] * 6) < min(0.02, loss_on_a([1] * 6) / 2)


@pytest.mark.parametrize("fitted", [True, False])
def test_a_prediction_does_not_see_how_long_its_answer_took(random, fitted):
    responses = made.answered(random, TRUTH, made.steady(random.beta(2, 2, 100), 20))
    took = np.where(responses.score == 1, 10.0, 200.0)
    wait = np.tile(np.arange(20) % 5 == 4, 100) * 86_400
    responses = replace(responses, time=(took + wait).cumsum())
    model = Model(calibrate(responses) if fitted else EMPTY_BANK)
    for turn in (3, 9):
        slower = replace(responses, time=responses.time + 900 * np.tile(np.arange(20) >= turn, 100))
        first, second = (
            run(model, each).outcome.predicted[turn::20] for each in (responses, slower)
        )
        assert first == pytest.approx(second, abs=1e-7)


@pytest.mark.parametrize("told_by", ["time", "sitting"])
def test_intervals_cover_mastery_at_a_post_test_two_months_later(random, told_by):
    responses, level = learners.pre_and_post(random, 1000, told_by)
    bank = calibrate(responses)
    assert 0.85 <= learners.coverage(bank, responses, level) <= 0.95
