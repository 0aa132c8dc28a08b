"""Dynamic calibration: its E-step against exact sums, and what it recovers."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from benchmarks.accuracy.card_logs import card_log
from benchmarks.events import scenarios as made
from benchmarks.events.detection import reached
from ctm_stream.calibration.dynamic.histories import split
from ctm_stream.calibration.dynamic.rates import NAMES, Movement
from ctm_stream.calibration.dynamic.smoothing import expect
from ctm_stream.calibration.evaluation import auc, evaluate, split_learners
from ctm_stream.calibration.fit import calibrate
from ctm_stream.errors import InputError
from ctm_stream.formats.bank_file import decode_bank, encode_bank
from ctm_stream.formats.response_files import read_responses
from ctm_stream.model.bank import Prior
from ctm_stream.model.curve import curves
from ctm_stream.model.dynamics import Dynamics, Rates
from ctm_stream.model.filter.layout import run
from ctm_stream.model.filter.tables import THETA, Model
from tests.model.exact import PRIOR, beta, transition

TRUTH = made.true_bank(np.random.default_rng(0), 40)


@pytest.fixture
def random():
    return np.random.default_rng(1)


def judged(bank, responses):
    return evaluate(responses.score, run(Model(bank), responses).outcome.predicted)


def test_the_e_step_matches_the_sum_over_every_path():
    items, scores = [3, 30, 9], [0, 1, 0.5]
    chance = curves([TRUTH.items[i].parameters for i in items], THETA)
    fit = [p**s * (1 - p) ** (1 - s) for p, s in zip(chance, scores, strict=True)]
    rates = Rates(learn=0.2, lapse=0.05, forget=0.3, drift=0.4, early=0.3, leap=0.1, study=0.2)
    old = Dynamics(rates=msgspec.structs.replace(rates, known=0.2), ceiling=0.85)
    movement = Movement.starting(
        old, {made.SKILL: Prior("beta", 2, 3)}, np.ones(1, bool), resume=True
    )

    def paths(movement):
        dynamics, start = movement.dynamics(old), movement.populations()[made.SKILL]
        rates, shape = dynamics.skills[made.SKILL], start.first + start.second
        prior = beta(start.first / shape, shape) * (1 - rates.known)
        prior += beta(rates.learned, rates.learned_shape) * rates.known
        steps = [
            transition(rates, dynamics.jump, *each, prior, dynamics.ceiling)
            for each in ((1, 1), (9, 2))
        ]
        return np.einsum("i,ij,j,jk,k->ijk", prior * fit[0], steps[0], fit[1], steps[1], fit[2])

    model = Model(TRUTH)
    model.set_dynamics(movement.dynamics(old), movement.populations())
    model.shared["exact"] = True
    responses = made.responses_of(TRUTH, np.array([items]), np.array([scores]))
    chunks = split(model, replace(responses, time=np.array([0, 1, 10]) * 86400.0))
    found, joint = expect(model, chunks, movement.slopes()), paths(movement)
    for place, item in enumerate(items):
        level = np.moveaxis(joint, place, 0).reshape(32, -1).sum(1) / joint.sum()
        assert found.total[item] == pytest.approx(level, abs=1e-6)
        assert found.right[item] == pytest.approx(level * scores[place], abs=1e-6)
    for gradient, nudge in zip(found.gradient[0], 0.004 * np.eye(len(NAMES)), strict=True):
        up, down = (
            paths(replace(movement, point=movement.point + by, centre=movement.centre + by)).sum()
            for by in (nudge, -nudge)
        )
        assert gradient == pytest.approx(np.log(up / down) / 0.008, rel=0.02, abs=5e-4)


def test_items_and_the_rate_of_learning_are_recovered(random):
    step, cells = (
        transition(Rates(learn=0.06, lapse=0, drift=0), 0.3, 0),
        [random.choice(64, 1000, p=PRIOR)],
    )
    for _ in range(29):
        cells.append((step.cumsum(1)[cells[-1], :-1] < random.random((1000, 1))).sum(1))
    bank = calibrate(made.answered(random, TRUTH, THETA[np.transpose(cells)]))
    errors = [fitted.beta - true.beta for fitted, true in zip(bank.items, TRUTH.items, strict=True)]
    assert np.sqrt(np.mean(np.square(errors))) < 0.08
    assert 0.04 < bank.dynamics.skills[made.SKILL].learn < 0.09
    assert decode_bank(encode_bank(bank)) == bank


def test_an_order_of_items_from_hard_to_easy_is_not_fitted_as_learning(random):
    truth = made.true_bank(random)
    item = made.hard_then_easy(random, truth, 1)[[0] * 300]
    responses = made.answered(random, truth, made.steady(random.beta(2, 2, 300), 60), item)
    bank = calibrate(responses)
    assert bank.dynamics.skills[made.SKILL].learn < 0.01
    assert reached(responses, bank, "growth") <= 0.05


def test_memory_of_the_same_card_is_learned(random):
    """Each learner knows some of the cards and not others, whatever their mastery."""
    item = random.integers(12, size=(300, 80))
    knows = np.take_along_axis(random.random((300, 12)) < 0.6, item, axis=1)
    cards = made.responses_of(TRUTH, item, random.random(item.shape) < np.where(knows, 0.9, 0.2))
    train, test = split_learners(cards, 0.2)
    found = judged(calibrate(train), test)
    assert found.auc > 0.8
    assert found.calibration_error < 0.03


@pytest.mark.parametrize("skills", ["one", "card"])
def test_cards_that_few_learners_share_are_predicted_for_new_learners(skills):
    """Whatever is fitted to one learner's answers must not reach the read-out's view of them."""
    log, truth = card_log("scheduled", skills, learners=20, cards=4000, each=120)
    test = log.learner % 5 == 0
    found = judged(calibrate(log.take(~test)), log.take(test))
    assert found.log_loss < evaluate(log.score[test], truth[test]).log_loss + 0.05
    assert found.calibration_error < 0.04


def test_an_item_that_follows_on_from_the_one_before_gets_its_own_weights(random):
    item = np.tile(np.arange(20), (600, 1))
    responses = made.answered(random, TRUTH, made.steady(random.beta(2, 2, 600), 20), item)
    plain = calibrate(responses).dynamics.readout.items
    assert np.abs([weights[1:] for weights in plain.values()]).max() < 0.05

    copies = np.isin(responses.label, (5, 9, 14)) & (random.random(len(responses)) < 0.7)
    responses.score[copies] = responses.score[np.flatnonzero(copies) - 1]
    train, test = split_learners(responses, 0.3)
    bank = decode_bank(encode_bank(calibrate(train)))
    shared = msgspec.structs.replace(bank.dynamics.readout, items={})
    without = msgspec.structs.replace(
        bank, dynamics=msgspec.structs.replace(bank.dynamics, readout=shared)
    )
    assert judged(bank, test).log_loss < judged(without, test).log_loss - 0.003
    fewer = msgspec.structs.replace(bank, items=bank.items[:3])
    assert np.isfinite(judged(fewer, test).log_loss)


def test_a_miskeyed_item_is_flagged(random):
    responses = made.answered(random, TRUTH, made.steady(random.beta(2, 2, 300), 30))
    responses.score[responses.label == 20] = 1 - responses.score[responses.label == 20]
    bank = calibrate(responses)
    assert [item.id for item in bank.items if "reversed" in item.flags] == [TRUTH.items[20].id]


@pytest.mark.parametrize("model", ["1p", "2p", "3p", "rasch", "1pl", "2pl", "3pl", "3plu", "4pl"])
def test_every_model_fits_and_keeps_what_it_fixes(random, model):
    responses = made.answered(random, TRUTH, made.steady(random.beta(2, 2, 150), 20))
    train, test = split_learners(responses, 0.3)
    bank = decode_bank(encode_bank(calibrate(train, model)))
    slope, _, lower, upper = np.transpose([bank.values_of(item) for item in bank.items])
    assert (np.ptp(slope) < 1e-6) == (model in ("1p", "rasch", "1pl"))
    assert (lower == 0).all() == (model not in ("3p", "3pl", "4pl"))
    assert (upper == 1).all() == (model not in ("3plu", "4pl"))
    assert judged(bank, test).auc > judged(TRUTH, test).auc - 0.04


@pytest.mark.parametrize(("learners", "answers"), [(1, 1), (1, 300), (300, 1), (3, 4)])
@pytest.mark.parametrize("score", [0, 0.5, 1])
def test_degenerate_logs_give_a_bank_that_loads(random, learners, answers, score):
    item = random.integers(5, size=(learners, answers))
    responses = made.responses_of(TRUTH, item, np.full(item.shape, score))
    assert np.isfinite(judged(decode_bank(encode_bank(calibrate(responses))), responses).log_loss)


def test_no_responses_are_refused():
    nothing = np.zeros((0, 0), int)
    with pytest.raises(InputError, match="no responses"):
        calibrate(made.responses_of(TRUTH, nothing, nothing))


def test_a_fit_is_repeatable_and_reports_its_progress(random):
    responses, shares = made.answered(random, TRUTH, made.steady(random.beta(2, 2, 40), 20)), []
    assert calibrate(responses, progress=shares.append) == calibrate(responses)
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_forget_se_is_predicted_to_the_target(shared):
    folder = shared / "data/forget-se"
    train, test = (read_responses(folder / f"{part}.csv").responses for part in ("train", "test"))
    assert judged(calibrate(train), test).auc >= 0.79


def test_the_measures_on_a_case_worked_by_hand():
    score, predicted = np.array([1, 0, 1, 0, 0.5]), np.array([0.85, 0.85, 0.35, 0.15, 0.35])
    found = evaluate(score, predicted)
    assert found.auc == (0.5 + 1 + 0 + 1) / 4
    assert found.calibration_error == pytest.approx((0.7 + 0.8 + 0.15) / 5)
    assert found.log_loss == pytest.approx(-np.log(0.85**2 * 0.15 * 0.35**1.5 * 0.65**0.5) / 5)
    assert np.isnan(auc(np.ones(3), np.ones(3)))
