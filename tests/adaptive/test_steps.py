"""The paper's analytics, against its printed forms, numerical optima and simulated tests."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

from ctm_stream.adaptive import steps
from ctm_stream.adaptive.studies import MODELS, asymmetry, real_steps, rich_bank
from ctm_stream.errors import InputError
from ctm_stream.psychometrics.information import fisher_information

SELECTIONS = "information", "difficulty"


@pytest.mark.parametrize(("c", "d"), [(0.25, 1), (0, 0.75)])
def test_the_relative_steps_that_the_paper_names(c, d):
    found = [steps.relative_step_size(c, d, selection) for selection in SELECTIONS]
    assert found == pytest.approx([0.536, 0.634], abs=5e-4)
    assert steps.relative_step_size(c, d, "difficulty", exact=True) == pytest.approx(0.6)


@given(st.floats(0.001, 0.999))
def test_one_asymptote_gives_the_printed_forms(x):
    r, s = np.sqrt(1 + 8 * x), np.sqrt(9 - 8 * x)
    assert [steps.g(x), steps.h(x, 1)] == pytest.approx([(1 + r) / (2 * x + 1 + r)] * 2)
    assert [steps.f(x), steps.h(0, x)] == pytest.approx([(3 - s) / (2 * x)] * 2)
    assert steps.gain_to_loss(x, 1) == pytest.approx((3 - r) / (1 + r))
    assert steps.gain_to_loss(x, 1, "difficulty") == pytest.approx((1 - x) / (1 + x))
    assert 1 / steps.gain_to_loss(0, x) == pytest.approx((3 - s) / (1 + s))
    assert 1 / steps.gain_to_loss(0, x, "difficulty") == pytest.approx(x / (2 - x))
    assert steps.best_difficulty(1, 2, x, 1) == pytest.approx(1 - np.log((1 + r) / 2) / 2)
    assert steps.best_difficulty(1, 2, 0, x) == pytest.approx(1 + np.log((1 + s) / 2) / 2)


@given(st.floats(0, 0.45), st.floats(0.55, 1))
def test_both_asymptotes_agree_with_a_numerical_optimum(c, d):
    best = minimize_scalar(lambda b: -fisher_information([1.3, b, c, d], 0.4, True).item(), (0, 1))
    assert steps.best_difficulty(0.4, 1.3, c, d) == pytest.approx(best.x, abs=1e-5)
    odds = (d - steps.best_chance(c, d)) / (steps.best_chance(c, d) - c)
    printed = (d - c) / (c * (1 - c) * odds + d * (1 - d) / odds + d + c - 2 * c * d)
    assert steps.h(c, d) == pytest.approx(printed)


@pytest.mark.parametrize(("c", "d"), [(0.5, 0.5), (-0.1, 1), (0, 1.1), (np.nan, 1)])
def test_impossible_asymptotes_are_refused(c, d):
    with pytest.raises(InputError, match="asymptotes"):
        steps.h(c, d)


@pytest.mark.parametrize("selection", SELECTIONS)
@pytest.mark.parametrize(("model", "within"), [("3PL", 0.12), ("3PLMU", 0.12), ("4PL", 0.25)])
def test_the_formula_predicts_real_steps(model, within, selection):
    found = real_steps(rich_bank(*MODELS[model]), selection, tests=30, length=25)
    late = found.answers >= 10
    assert late.sum() > 100
    assert np.median(abs(found.paper / found.real - 1)[late]) < within
    assert np.median(abs(found.exact / found.real - 1)[late]) < 0.05


@pytest.mark.parametrize("selection", SELECTIONS)
def test_slips_and_guesses_are_as_lopsided_as_the_paper_says(selection):
    lower, upper, both = (asymmetry(*MODELS[m], selection, 400) for m in ("3PL", "3PLMU", "4PL"))
    assert -lower.slips > 1.4 * lower.guesses > 0
    assert upper.guesses > -1.4 * upper.slips > 0
    assert both.guesses < upper.guesses
    assert -both.slips < -lower.slips
    assert both.guesses == pytest.approx(-both.slips, abs=0.12)
