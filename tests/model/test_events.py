"""Who gets which event, on simulated learners, through the pipeline."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.events import lessons, two_state
from benchmarks.events import scenarios as made
from benchmarks.events.detection import events_of, reached
from benchmarks.events.firsts import pairs_of
from ctm_stream.adaptive.policy import Policy
from ctm_stream.adaptive.tester import Tester
from ctm_stream.calibration.fit import calibrate
from ctm_stream.model.bank import EMPTY_BANK, Bank, Fit
from ctm_stream.model.detect.events import EVENT_KINDS
from ctm_stream.model.dynamics import Dynamics, Rates
from ctm_stream.model.filter.layout import run
from ctm_stream.model.filter.state import SKILL
from ctm_stream.model.filter.summary import summarise
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.rules import Rules, SkillRules

BANK = made.true_bank(np.random.default_rng(0))
LEARNERS = 1000
DRIFTED = ("drifted", "uncalibrated")


@pytest.fixture
def random():
    return np.random.default_rng(1)


def scripted(scores, bank=BANK):
    return lessons.scripted(bank, scores)


def kinds(outcome):
    return [EVENT_KINDS[kind] for kind in outcome.events["kind"]]


def fitted_with(**rates):
    """The true items, as if a calibration had found these rates."""
    fit = Fit(method="em", converged=True, rounds=1, log_likelihood=0, learners=1, responses=1)
    return Bank(items=BANK.items, fit=fit, dynamics=Dynamics(rates=Rates(**rates)))


@pytest.mark.parametrize("level", ["prior", 0.1, 0.9])
@pytest.mark.parametrize("kind", ["growth", "decline"])
def test_few_steady_learners_are_told_that_they_changed(random, level, kind):
    levels = random.beta(2, 2, LEARNERS) if level == "prior" else [level] * LEARNERS
    assert reached(made.answered(random, BANK, made.steady(levels, 300)), BANK, kind) <= 0.05


@pytest.mark.parametrize(
    ("path", "share"), [([0.3] * 20 + [0.8] * 40, 0.9), (np.linspace(0.2, 0.9, 60), 0.8)]
)
def test_real_changes_are_found(random, path, share):
    up = made.alike(LEARNERS, path)
    assert reached(made.answered(random, BANK, up), BANK, "growth") >= share
    assert reached(made.answered(random, BANK, 1 - up), BANK, "decline") >= share


def test_growth_says_from_what_to_what_and_when(random):
    responses = made.answered(random, BANK, made.alike(300, [0.3] * 20 + [0.8] * 40))
    events = events_of(responses, BANK, "growth")[0].values()
    start, end, first = np.median(
        [(e.from_mastery, e.to_mastery, e.first_answer) for e in events], 0
    )
    assert (start, end) == pytest.approx((0.3, 0.8), abs=0.05)
    assert first == pytest.approx(21, abs=2)
    assert all(e.from_mastery < e.to_mastery and e.first_answer <= e.last_answer for e in events)


def test_growth_between_two_sittings_is_found(random):
    responses = made.answered(random, BANK, made.alike(300, [0.3] * 25 + [0.8] * 25))
    sittings = np.tile(np.repeat([1, 2], 25), 300).astype(np.uint32)
    assert reached(replace(responses, sitting=sittings), BANK, "growth") > 0.9
    assert reached(replace(responses, sitting=sittings * 0 + 1), BANK, "growth") == 0


@pytest.mark.parametrize("known", ["calibrated", "drifted", "unknown"])
def test_easier_items_are_not_growth(random, known):
    mastery = made.steady(random.beta(2, 2, LEARNERS), 60)
    responses = made.answered(random, BANK, mastery, made.hard_then_easy(random, BANK, LEARNERS))
    guesses = (msgspec.structs.replace(i, beta=0.5, answers=500, flags=DRIFTED) for i in BANK.items)
    bank = {"calibrated": BANK, "drifted": Bank(items=tuple(guesses)), "unknown": EMPTY_BANK}[known]
    assert reached(responses, bank, "growth") <= 0.05


def test_easier_items_are_not_growth_under_a_bank_fitted_to_the_class_itself(random):
    shares = []
    for _ in range(6):
        item = made.hard_then_easy(random, BANK, 1)[[0] * 40]
        responses = made.answered(random, BANK, made.steady(random.beta(2, 2, 40), 60), item)
        shares.append(reached(responses, calibrate(responses), "growth"))
    assert np.mean(shares) <= 0.03


def test_growth_comes_within_a_lesson_where_the_bank_has_seen_learners_learn(random):
    """The learners follow the bank's own model, so `confidence` must be borne out."""
    start, learned = random.beta(2, 2, (4000, 1)), random.beta(17, 3, (4000, 1))
    leapt = np.arange(15) >= random.geometric(0.1, (4000, 1))
    path = np.where(leapt, np.maximum(start, learned), start)
    responses = made.answered(random, BANK, path)
    bank = fitted_with(learn=0, lapse=0, drift=0, leap=0.1, learned=0.85, learned_shape=20)
    pairs = pairs_of(responses, bank)
    told = pairs.reached("growth")
    rose = pairs.at(path.ravel(), pairs.first["growth"]) - start[:, 0] >= 0.1
    assert told.mean() > max(0.3, 3 * reached(responses, BANK, "growth"))
    assert rose[told].mean() == pytest.approx(pairs.confidence["growth"][told].mean(), abs=0.04)


def test_a_relapse_after_growth_is_a_decline(random):
    for bank in BANK, lessons.fitted_to_a_class(random, BANK):
        assert lessons.declines_after_growth(random, BANK, bank, 300) > 0.95


@pytest.mark.parametrize("static", [False, True])
def test_mastered_is_mostly_right_over_a_long_run_and_is_told_once(random, static):
    levels = random.beta(2, 2, LEARNERS)
    responses = made.answered(random, BANK, made.steady(levels, 300))
    first, counts = events_of(responses, Bank(items=BANK.items, static=static), "mastered")
    assert set(np.flatnonzero(levels > 0.85)) <= set(first)
    assert np.mean(levels[[*first]] >= Rules().threshold - 0.1) >= 0.85
    assert counts.total() < 1.1 * len(first)


def test_two_state_learners_are_called_nearly_as_well_as_by_their_own_model(random):
    assert two_state.ratio(random, two_state.SETTINGS[0]) <= 1.5


def test_mastery_that_was_really_lost_is_announced_again(random):
    path = made.alike(300, [0.9] * 40 + [0.3] * 30 + [0.9] * 50)
    counts = events_of(made.answered(random, BANK, path), BANK, "mastered")[1]
    assert sum(count == 2 for count in counts.values()) > 0.8 * 300


def test_day_one_needs_no_bank(random):
    assert lessons.answers_to_mastery(scripted([1] * 30)) == 7
    assert lessons.answers_to_mastery(scripted([0.95] * 20)) > 0
    assert lessons.answers_to_mastery(scripted(random.random((200, 60)).argsort(1) >= 6)).all()
    assert not lessons.answers_to_mastery(scripted([0.6] * 200))


@pytest.mark.parametrize("bank", [BANK, EMPTY_BANK])
def test_struggling_names_the_stuck_and_not_the_beginner_on_the_way(random, bank):
    assert lessons.struggling(random, BANK, bank, [0.15] * 8, 500) > 0.75
    assert lessons.struggling(random, BANK, bank, np.linspace(0.15, 0.85, 8), 500) < 0.2
    assert lessons.named_across_skills(random, BANK, bank, 0.15, 200) > 0.9
    assert lessons.named_across_skills(random, BANK, bank, 0.7, 200) < 0.1


@given(st.lists(st.sampled_from([0, 0.8, 1, 1]), min_size=1, max_size=30))
def test_a_test_gives_the_verdict_that_the_filter_gives(scores):
    bank, item = Bank(items=BANK.items, static=True), np.arange(len(scores))[None] * 6
    skills = run(Model(bank), made.responses_of(bank, item, np.array([scores]))).skills
    test = Tester(bank, Policy(), skill=made.SKILL).start()
    for place, score in zip(item[0], scores, strict=True):
        test.answer(bank.items[place].id, score)
    assert bool(test.estimate.mastered) == summarise(Model(bank), skills, [0]).mastered[0]


@pytest.mark.parametrize("difficulty", [0.05, 0.5, 0.9])
@pytest.mark.parametrize("gamma", [0.0, 0.5])
def test_right_answers_reach_mastery_on_any_skill_and_the_prior_does_not(random, difficulty, gamma):
    bank = made.true_bank(random, 30, (difficulty - 0.03, difficulty + 0.03), gamma)
    # A threshold is a level of mastery, and items that everyone passes say little about that.
    outcome = run(Model(bank), scripted([1] * (100 if difficulty < 0.1 else 30), bank)).outcome
    assert kinds(outcome) == ["mastered"]
    assert outcome.events["last_answer"][0] >= Rules().min_answers
    assert (np.diff(outcome.mastery) > 0).all()


def test_a_skill_has_rules_of_its_own():
    def answers_needed(**own):
        rules = Rules(skills={made.SKILL: SkillRules(**own)})
        return run(Model(BANK, rules), scripted([1] * 60)).outcome.events["last_answer"][0]

    usual = answers_needed()
    assert answers_needed(threshold=0.5) < usual < answers_needed(threshold=0.9)
    assert answers_needed(confidence=0.6) < usual
    assert answers_needed(min_answers=40) == 40


def test_struggling_clears_and_mastered_once_outlasts_mastered_now():
    def state(scores):
        found = run(Model(BANK), scripted(scores))
        summary = summarise(Model(BANK), found.skills, np.zeros(1, int))
        return summary.struggling[0], summary.mastered[0], summary.mastered_once[0]

    assert state([0] * 5) == (False, False, False)
    assert state([0] * 20) == (True, False, False)
    assert state([0] * 20 + [1] * 25) == (False, True, True)
    assert state([1] * 25 + [0] * 8) == (False, False, True)


@given(st.lists(st.integers(0, 1), max_size=60))
def test_good_news_comes_with_a_right_answer_and_all_news_is_likely(scores):
    responses = scripted(scores + [0] * 30)
    outcome = run(Model(BANK), responses).outcome
    good = np.isin(kinds(outcome), ["growth", "mastered"])
    assert (responses.score[outcome.events["row"]] == good).all()
    assert ((outcome.events["confidence"] >= 0.75) & (outcome.events["confidence"] <= 1)).all()


@pytest.mark.parametrize("marked", [True, False])
def test_clicking_through_options_gains_nothing(random, marked):
    bank = made.true_bank(random, 20, gamma=0.25)
    firsts = made.answered(
        random, bank, made.alike(50, [0.1] * 20), np.tile(np.arange(20), (50, 1))
    )
    tries = np.where(firsts.score == 1, 1, random.integers(2, 5, len(firsts)))
    clicked, last = firsts.take(np.repeat(np.arange(len(firsts)), tries)), tries.cumsum() - 1
    clicked.score[:], clicked.attempt[:] = 0, 2 * marked
    clicked.score[last], clicked.attempt[last - tries + 1] = 1, marked
    honest, gamed = (run(Model(bank), each).outcome for each in (firsts, clicked))
    assert gamed.mastery[last].tolist() == honest.mastery.tolist()
    assert kinds(gamed) == kinds(honest)


def test_a_skills_record_is_at_most_half_as_large_again_as_in_the_first_release():
    assert SKILL.itemsize <= 1.5 * 504
