"""Who gets which event, on simulated learners, through the pipeline."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.events import scenarios as made
from benchmarks.events.detection import events_of, reached
from benchmarks.events.recalibration import cohort
from ctm_stream.adaptive.policy import Policy
from ctm_stream.adaptive.tester import Tester
from ctm_stream.calibration.fit import calibrate
from ctm_stream.model.bank import EMPTY_BANK, Bank
from ctm_stream.model.filter.forward import EVENT_KINDS, advance
from ctm_stream.model.filter.layout import lay_out, run
from ctm_stream.model.filter.state import MEMORY
from ctm_stream.model.filter.summary import above_threshold, summarise
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.rules import Rules, SkillRules

BANK = made.true_bank(np.random.default_rng(0))
LEARNERS = 1000


@pytest.fixture
def random():
    return np.random.default_rng(1)


def scripted(scores, bank=BANK):
    item = np.random.default_rng(0).integers(len(bank.items), size=(1, len(scores)))
    return made.responses_of(bank, item, np.array([scores]))


def kinds(outcome):
    return [EVENT_KINDS[kind] for kind in outcome.events["kind"]]


def changed(bank, **steps):
    items = (
        msgspec.structs.replace(item, **{k: getattr(item, k) + step for k, step in steps.items()})
        for item in bank.items
    )
    return Bank(items=tuple(items))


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


@pytest.mark.parametrize("known", ["calibrated", "flagged", "unknown"])
def test_easier_items_are_not_growth(random, known):
    mastery = made.steady(random.beta(2, 2, LEARNERS), 60)
    responses = made.answered(random, BANK, mastery, made.hard_then_easy(random, BANK, LEARNERS))
    guesses = (msgspec.structs.replace(i, beta=0.5, flags=("uncalibrated",)) for i in BANK.items)
    bank = {"calibrated": BANK, "flagged": Bank(items=tuple(guesses)), "unknown": EMPTY_BANK}[known]
    assert reached(responses, bank, "growth") <= 0.05


def test_easier_items_are_not_growth_under_a_bank_fitted_to_the_class_itself(random):
    shares = []
    for _ in range(6):
        item = made.hard_then_easy(random, BANK, 1)[[0] * 40]
        responses = made.answered(random, BANK, made.steady(random.beta(2, 2, 40), 60), item)
        shares.append(reached(responses, calibrate(responses), "growth"))
    assert np.mean(shares) <= 0.03


@pytest.mark.parametrize("kind", ["given", "fitted", "static", "empty"])
def test_mastered_is_right_and_does_not_flap(random, kind):
    bank = EMPTY_BANK if kind == "empty" else BANK
    if kind in ("fitted", "static"):
        bank = calibrate(cohort(random, BANK, 400, answers=50), static=kind == "static")
    levels = random.beta(2, 2, 3 * LEARNERS)
    first, counts = events_of(
        made.answered(random, BANK, made.steady(levels, 300)), bank, "mastered"
    )
    assert len(first) > 250
    assert np.mean(made.rescaled_score(BANK, levels[[*first]]) >= Rules().threshold) >= 0.9
    assert counts.total() < 1.01 * len(first)


def test_mastery_that_was_really_lost_is_announced_again(random):
    path = made.alike(300, [0.9] * 40 + [0.3] * 30 + [0.9] * 50)
    counts = events_of(made.answered(random, BANK, path), BANK, "mastered")[1]
    assert sum(count == 2 for count in counts.values()) > 0.8 * 300


def test_uncalibrated_items_give_mastery_no_sooner_than_calibrated_ones():
    def answers_needed(bank):
        outcome = run(Model(bank), scripted([1] * 30)).outcome
        assert kinds(outcome) == ["mastered"]
        return outcome.events["last_answer"][0]

    assert answers_needed(BANK) <= answers_needed(EMPTY_BANK) == 13


@pytest.mark.parametrize("difficulty", [0.05, 0.5, 0.95])
def test_a_threshold_is_the_same_whether_or_not_the_bank_lists_the_skill(random, difficulty):
    listed = made.true_bank(random, 10, (difficulty - 0.03, difficulty + 0.03))
    bare = Bank(items=tuple(msgspec.structs.replace(i, skills=()) for i in listed.items))
    responses = made.responses_of(listed, np.arange(10)[None], np.ones((1, 10)))
    for model in (Model(listed), Model(bare)):
        above = above_threshold(model, run(model, responses).skills, model.skill_row(made.SKILL))
        cut = 1 - above.mean()
        assert made.rescaled_score(listed, cut) == pytest.approx(Rules().threshold, abs=0.002)


@pytest.mark.parametrize("met", [slice(10, 50), slice(120, 160)])
def test_a_test_decides_on_mastery_with_the_event_on_a_skill_that_is_not_listed(met):
    items = tuple(msgspec.structs.replace(item, skills=()) for item in BANK.items)
    bank, item = Bank(items=items, static=True), np.arange(len(items))[None, met]
    outcome = run(Model(bank), made.responses_of(BANK, item, np.ones(item.shape))).outcome
    test, decisions = Tester(bank, Policy(min_length=1), skill=made.SKILL).start(), []
    for each in items[met]:
        test.answer(each.id, 1)
        decisions.append(test.estimate.mastered)
    assert decisions.index(True) == outcome.events["row"][0]


@pytest.mark.parametrize("difficulty", [0.05, 0.5, 0.9])
@pytest.mark.parametrize("gamma", [0.0, 0.5])
def test_right_answers_reach_mastery_on_any_skill_and_the_prior_does_not(random, difficulty, gamma):
    bank = made.true_bank(random, 30, (difficulty - 0.03, difficulty + 0.03), gamma)
    outcome = run(Model(bank), scripted([1] * 30, bank)).outcome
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
def test_a_wrong_answer_brings_no_good_news(scores):
    responses = scripted(scores + [0] * 30)
    outcome = run(Model(BANK), responses).outcome
    good = np.isin(kinds(outcome), ["growth", "mastered"])
    assert (responses.score[outcome.events["row"][good]] == 1).all()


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


@pytest.mark.parametrize("step", [-0.3, 0.3])
def test_a_bank_on_another_scale_is_no_change_in_the_learner(random, step):
    truth = made.true_bank(random, 100, (0.35, 0.65))
    responses = made.answered(random, truth, made.alike(500, [0.5] * 100))
    early = np.arange(len(responses)) % 100 < 50
    _, _, learners, skills = run(Model(truth), responses.take(early))
    model = Model(changed(truth, beta=step))
    answers = lay_out(model, responses.take(~early)).answers
    outcome = advance(model, learners, skills, np.zeros(len(responses), MEMORY), answers)
    assert max(map(kinds(outcome).count, ["growth", "decline"])) <= 0.05 * 500


def test_a_lower_bar_alone_does_not_announce_mastery():
    strict = Model(BANK, Rules(threshold=0.99))
    _, outcome, learners, skills = run(strict, scripted([1] * 15))
    assert kinds(outcome) == []
    model = Model(BANK)
    answers = lay_out(model, scripted([1, 1])).answers
    outcome = advance(model, learners, skills, np.zeros(2, MEMORY), answers)
    assert (kinds(outcome), outcome.events["row"].tolist()) == (["mastered"], [1])
