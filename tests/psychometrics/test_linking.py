"""Linking, and the simulator that it and the other tests rest on."""

import numpy as np
import pytest
from msgspec.structs import replace

from ctm_stream.calibration.static.fit import Settings, fit_static
from ctm_stream.calibration.static.priors import Priors
from ctm_stream.errors import InputError
from ctm_stream.psychometrics.information import prior_grid, probability, values_of
from ctm_stream.psychometrics.linking import link
from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses


@pytest.mark.parametrize("method", ["haebara", "stocking-lord"])
def test_a_logistic_link_is_exact_and_sets_a_drifted_item_aside(method):
    truth = simulate_bank(20, "3pl")
    values = values_of(truth)
    values[:, 0], values[:, 1] = values[:, 0] * 1.3, (values[:, 1] - 0.7) / 1.3
    values[7, 1] += 1.2
    moved = [truth.item_from(v, id=i.id) for v, i in zip(values.tolist(), truth.items, strict=True)]
    found = link(replace(truth, items=truth.items[:14]), replace(truth, items=moved[4:]), method)
    assert (found.slope, found.intercept) == pytest.approx((1.3, 0.7), abs=1e-6)
    assert found.drifted == [truth.items[7].id]
    assert found.bank.items[:14] == truth.items[:14]
    assert values_of(found.bank) == pytest.approx(values_of(truth), abs=1e-5)


@pytest.mark.parametrize("model", ["1p", "2p", "4p"])
def test_ctm_items_calibrated_on_stronger_learners_return_to_the_scale(model):
    truth = simulate_bank(30, model)
    strong = np.random.default_rng(0).beta(4, 2, (4000, 1))
    new = replace(truth, items=truth.items[10:])
    centred = Settings(priors=Priors.named("default", model).changed(["theta=beta(2,2)"]))
    other = fit_static(simulate_responses(new, 4000, mastery=strong).responses, model, centred).bank
    found = link(replace(truth, items=truth.items[:20]), other)
    points, weights = prior_grid(truth)

    def distance(bank):
        gaps = probability(bank, points)[-10:] - probability(truth, points)[-10:]
        return np.sqrt(gaps**2 @ weights).mean()

    assert distance(found.bank) < 0.03 < 0.1 < distance(other)
    assert found.distortion < 0.025


def test_banks_that_cannot_be_linked_say_why():
    with pytest.raises(InputError, match="two calibrated items"):
        link(simulate_bank(5), simulate_bank(50))
    with pytest.raises(InputError, match="2pl bank cannot be linked to a 4p"):
        link(simulate_bank(5), simulate_bank(5, "2pl"))


def test_a_seed_fixes_a_simulation():
    first, again, other = (simulate_responses(simulate_bank(seed=n), seed=n) for n in (1, 1, 2))
    assert np.array_equal(first.responses.score, again.responses.score)
    assert not np.array_equal(first.responses.score, other.responses.score)
    assert (np.diff(first.responses.time) >= 0).all()


def test_simulated_learners_grow_and_answer_by_the_curve():
    bank = simulate_bank(1)
    made = simulate_responses(bank, 4000, answers=3, mastery=0.2, growth=0.5, start_time=None)
    assert made.mastery[:3] == pytest.approx([0.2, 0.4, 0.6])
    rates = made.responses.score.reshape(-1, 3).mean(0)
    assert rates == pytest.approx(probability(bank, [0.2, 0.4, 0.6])[0], abs=0.025)
