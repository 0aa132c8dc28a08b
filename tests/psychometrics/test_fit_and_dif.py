"""Item fit and DIF: quiet where the model holds, and not where it does not."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import false_discovery_control

from ctm_stream.calibration.static.fit import Settings, fit_static
from ctm_stream.errors import InputError
from ctm_stream.psychometrics.dif import dif
from ctm_stream.psychometrics.forecasts import from_the_past, from_the_rest
from ctm_stream.psychometrics.item_fit import adjusted, item_fit
from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses
from ctm_stream.psychometrics.sitting import Sitting


def fitted(responses, model):
    return Sitting.of(fit_static(responses, model, Settings(errors=False)).bank, responses)


def with_chance(made, rows, chance):
    drawn = np.random.default_rng(1).random(len(rows)) < chance
    return replace(made.responses, score=np.where(rows, drawn, made.responses.score))


def test_item_fit_rejects_one_true_item_in_twenty_even_in_a_sparse_design():
    bank = simulate_bank(600, "2pl")
    sitting = fitted(simulate_responses(bank, 20_000, answers=12).responses, "2pl")
    fit = item_fit(from_the_rest(sitting), sitting.bank)
    assert 0.02 < np.mean(fit.p_value < 0.05) < 0.07
    assert fit.misfit.sum() <= 1
    assert (fit.infit.mean(), fit.outfit.mean()) == pytest.approx((1, 1), abs=0.03)


def test_an_item_that_dips_in_the_middle_misfits():
    made = simulate_responses(simulate_bank(30, "2p"), 2000)
    chance = np.where(abs(made.mastery - 0.6) < 0.12, 0.2, made.mastery**0.3)
    sitting = fitted(with_chance(made, made.responses.label == 4, chance), "4p")
    assert item_fit(from_the_rest(sitting), sitting.bank).misfit.nonzero()[0].tolist() == [4]


def test_forecasts_with_learning_leave_out_retries_and_unknown_items():
    responses = simulate_responses(simulate_bank(6), 50).responses
    responses = replace(responses, attempt=np.where(responses.label == 0, 2, 1).astype(np.uint8))
    bank = simulate_bank(5)
    assert item_fit(from_the_past(bank, responses), bank).answers.tolist() == [0, 50, 50, 50, 50]


def test_adjusted_p_values_are_benjamini_and_hochbergs():
    p = np.random.default_rng(0).random(30) ** 3
    assert adjusted(np.append(p, np.nan))[:-1] == pytest.approx(false_discovery_control(p))


def unequal_cohorts(seed):
    random, weak = np.random.default_rng(seed), np.arange(3000) % 3 == 0
    mastery = np.where(weak, random.beta(2, 3.5, 3000), random.beta(3, 2, 3000))[:, None]
    bank = simulate_bank(24, "2p", seed=seed)
    made = simulate_responses(bank, 3000, answers=18, mastery=mastery, seed=seed)
    return made, weak, np.where(weak, "evening", "day").tolist()


def test_a_weaker_cohort_alone_is_no_dif():
    cases = map(unequal_cohorts, range(8))
    found = [dif(fitted(made.responses, "2p"), cohorts)[0] for made, _, cohorts in cases]
    assert (found[0].cohort, found[0].reference) == ("evening", "day")
    z = [each.delta / each.error for each in found]
    assert (np.mean(z), np.std(z)) == pytest.approx((0, 1), abs=0.15)
    assert np.mean([each.flagged for each in found]) < 0.02


def test_uniform_and_nonuniform_dif_are_told_apart():
    made, weak, cohorts = unequal_cohorts(1)
    item, focal = made.responses.label, weak[made.responses.learner]
    odds = np.where(
        item == 0,
        6 * (made.mastery - 0.5) - 1.2 * focal,
        np.where(focal, 2.5, 10) * (made.mastery - 0.42),
    )
    (found,) = dif(fitted(with_chance(made, item < 2, 1 / (1 + np.exp(-odds))), "2p"), cohorts)
    assert found.flagged.nonzero()[0].tolist() == [0, 1]
    assert (found.grade[0], found.nonuniform[:2].tolist()) == ("C", [False, True])
    assert found.delta[0] == pytest.approx(-1.2 * 2.35, abs=0.6)


@pytest.mark.parametrize(
    ("cohorts", "reference", "cause"),
    [
        ([None] * 40, None, "cohort column"),
        (["a", "b"] * 20, "c", "no cohort 'c'"),
        (["a"] * 39 + ["b"], None, "20 learners"),
    ],
)
def test_dif_says_what_it_lacks(cohorts, reference, cause):
    bank = simulate_bank(4)
    with pytest.raises(InputError, match=cause):
        dif(Sitting.of(bank, simulate_responses(bank, 40).responses), cohorts, reference)
