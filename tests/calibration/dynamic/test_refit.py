"""Live recalibration: the gate, the scale, and items that change."""

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.events import scenarios as made
from benchmarks.events.live import in_turns, run_live
from benchmarks.events.recalibration import (
    adaptive_cohort,
    cohort,
    drift_trial,
    flagged,
    moved,
    probes,
)
from ctm_stream.calibration.fit import calibrate
from ctm_stream.calibration.refit import held_out, refit
from ctm_stream.formats.bank_file import decode_bank, encode_bank
from ctm_stream.model.bank import EMPTY_BANK
from ctm_stream.model.filter.tables import Model

TRUTH = made.true_bank(np.random.default_rng(0), 40, (0.2, 0.8))
HISTORY = cohort(np.random.default_rng(1), TRUTH, 700)


@pytest.fixture
def random():
    return np.random.default_rng(2)


@pytest.fixture(scope="module", params=["given", "fitted", "static"])
def bank(request):
    return (
        TRUTH if request.param == "given" else calibrate(HISTORY, static=request.param == "static")
    )


def share_right(bank, item):
    """In the bank's own population, so that banks on different scales can be compared."""
    model = Model(bank)
    return model.items["right"][item] @ model.skills["prior"][model.skill_row(made.SKILL)]


@pytest.mark.parametrize("learners", [10, 200])
def test_the_first_bank_comes_from_two_hundred_responses(random, learners):
    weak = made.answered(random, TRUTH, made.alike(learners, [0.05] * (200 // learners)))
    found = refit(weak, EMPTY_BANK)
    assert found.loss_after <= found.loss_before
    assert decode_bank(encode_bank(found.bank)).items


def test_a_lone_learner_gets_a_bank_exactly_when_it_predicts_no_worse(random):
    alone = (made.answered(random, TRUTH, made.alike(1, [0.05] * 200)) for _ in range(5))
    found = [refit(each, EMPTY_BANK) for each in alone]
    assert all((f.bank is not None) == (f.loss_after <= f.loss_before) for f in found)
    assert any(f.bank for f in found)


def test_too_few_responses_give_no_bank():
    assert refit(HISTORY.take(slice(10)), EMPTY_BANK).bank is None


def test_a_bank_that_predicts_held_out_learners_worse_is_refused():
    spoilt = HISTORY.take(np.arange(len(HISTORY)))
    spoilt.score[~held_out(spoilt)] = 1
    found = refit(spoilt, TRUTH)
    assert [i.parameters for i in (found.bank or TRUTH).items] == [
        i.parameters for i in TRUTH.items
    ]


def test_the_scale_holds_when_the_population_moves(random, bank):
    stronger = made.joined(HISTORY, cohort(random, TRUTH, 1500, (5, 2), prefix="new"))
    after = calibrate(stronger, static=bank.static, start=bank)
    assert moved(probes(random, TRUTH), bank, after) <= 0.02
    assert not flagged(after, "drifted")


def test_the_scale_holds_under_adaptive_selection(random):
    first = bank = calibrate(seen := cohort(random, TRUTH, 200))
    for turn in range(4):
        seen = made.joined(seen, adaptive_cohort(random, TRUTH, bank, 150, f"turn-{turn}"))
        bank = calibrate(seen, start=bank)
    assert moved(probes(random, TRUTH), first, bank) <= 0.02
    assert not flagged(bank, "reversed")


def test_drifted_and_miskeyed_items_are_flagged(random, bank):
    items = list(TRUTH.items)
    items[15] = replace(items[15], beta=items[15].beta + 0.2)
    new = cohort(random, replace(TRUTH, items=tuple(items)), 660, prefix="new")
    new.score[new.label == 22] = 1 - new.score[new.label == 22]
    seen = made.joined(HISTORY, new)
    harder = share_right(TRUTH, 15) - share_right(replace(TRUTH, items=tuple(items)), 15)
    after = refit(seen, bank).bank
    assert (after.model, after.static, after.version) == (bank.model, bank.static, bank.version)
    for each in (after, calibrate(seen, static=bank.static, start=after)):
        assert flagged(each, "drifted") == {items[15].id}
        assert flagged(each, "reversed") == {items[22].id}
        assert share_right(bank, 15) - share_right(each, 15) == pytest.approx(harder, rel=0.5)


def test_an_item_counts_again_once_its_key_is_put_right(random):
    broken = HISTORY.take(np.arange(9000))
    broken.score[broken.label == 22] = 1 - broken.score[broken.label == 22]
    bank = calibrate(broken)
    assert flagged(bank, "reversed") == {TRUTH.items[22].id}
    after = calibrate(made.joined(broken, cohort(random, TRUTH, 300, prefix="new")), start=bank)
    assert not flagged(after, "reversed")
    assert share_right(after, 22) == pytest.approx(share_right(TRUTH, 22), abs=0.08)


def test_items_that_the_sample_lacks_are_kept(bank):
    after = calibrate(HISTORY.take(HISTORY.label >= 10), static=bank.static, start=bank)
    assert after.items[:10] == bank.items[:10]


def test_a_class_that_learns_together_gets_growth_from_an_empty_bank(random):
    truth = made.true_bank(random, 20)
    start = random.beta(2, 8, (80, 1))
    path = start + (0.9 - start) * np.clip(np.linspace(-0.5, 1.5, 60), 0, 1)
    live = run_live(in_turns(made.answered(random, truth, path)), growth=0.5)
    assert len(live.reached["growth"]) > 0.7 * 80
    assert np.mean([item.beta for item in live.bank.items]) == pytest.approx(0.5, abs=0.2)


def test_hard_items_before_easy_ones_are_not_growth_from_an_empty_bank(random):
    truth = made.true_bank(random)
    item = made.hard_then_easy(random, truth, 1)[[0] * 200]
    responses = made.answered(random, truth, made.steady(random.beta(2, 2, 200), 60), item)
    live = run_live(responses, growth=0.5)
    assert len(live.reached["growth"]) <= 0.05 * 200


def test_a_small_class_has_its_newest_items_calibrated(random):
    item = np.tile(np.arange(len(TRUTH.items)), (28, 1))
    seen = in_turns(made.answered(random, TRUTH, made.steady(random.beta(2, 2, 28), 40), item))
    bank = refit(seen, EMPTY_BANK).bank
    assert len(bank.items) == len(TRUTH.items)
    assert not flagged(bank, "uncalibrated")


def test_the_scale_holds_when_anchors_with_a_hundred_answers_are_fitted_again(random):
    first = calibrate(seen := cohort(random, TRUTH, 200, answers=20))
    seen = made.joined(seen, cohort(random, TRUTH, 900, (5, 2), 20, "new"))
    second = calibrate(seen, start=first)
    assert all(old != new for old, new in zip(first.items, second.items, strict=True))
    assert moved(probes(random, TRUTH), first, second) <= 0.02
    assert calibrate(seen, start=second).items == second.items


def test_a_false_alarm_is_undone():
    wrong = replace(TRUTH.items[15], beta=TRUTH.items[15].beta + 0.06, answers=90)
    items = [*TRUTH.items[:15], replace(wrong, flags=("drifted",)), *TRUTH.items[16:]]
    after = calibrate(HISTORY, start=replace(TRUTH, items=tuple(items))).items[15]
    assert after.answers == (HISTORY.label == 15).sum()
    assert after.beta == pytest.approx(TRUTH.items[15].beta, abs=0.04)


def test_most_shifts_show_after_only_a_hundred_earlier_answers(random):
    found, _, false = np.sum([drift_trial(random, 400) for _ in range(2)], 0) / 2
    assert found >= 0.65
    assert false <= 0.01
