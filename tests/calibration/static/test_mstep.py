"""The M-step that both calibrations share."""

from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.calibration.coordinates import free_columns, to_coordinates, to_parameters, typical
from ctm_stream.calibration.mstep import fit_items
from ctm_stream.model.bank import ModelName
from ctm_stream.model.curve import curves, midpoints
from ctm_stream.psychometrics.simulate import simulate_bank

MODELS = get_args(ModelName)
NODES = midpoints(32)


@pytest.mark.parametrize("model", MODELS)
def test_exact_counts_give_back_the_items(model):
    truth = np.array([item.parameters for item in simulate_bank(20, model).items])
    total, point = np.full((20, 32), 50.0), np.tile(typical(model), (20, 1))
    for _ in range(20):
        point, covariance = fit_items(total * curves(truth, NODES), total, NODES, point, model)
    assert to_parameters(point, model) == pytest.approx(truth, abs=1e-4)
    assert to_coordinates(truth, model) == pytest.approx(point, abs=1e-3)
    assert not covariance[:, ~free_columns(model)].any()


@given(
    st.sampled_from([m for m in MODELS if m != "1pl"]),
    st.integers(0, 1000),
    st.floats(-3, 5),
    st.sampled_from([0, 1]),
)
def test_no_step_lowers_the_objective_whatever_the_counts(model, seed, log_size, precision):
    random, centre = np.random.default_rng(seed), typical(model)
    total = 10**log_size * random.random((8, 32)) ** 4
    right = total * random.random((8, 32)).round(1) ** random.choice([0, 1, 50], (8, 1))
    start = centre + free_columns(model) * random.normal(0, 0.2, (8, 4))

    def objective(point):
        p = curves(to_parameters(point, model), NODES).clip(1e-300, 1 - 1e-16)
        fit = (right * np.log(p) + (total - right) * np.log1p(-p)).sum(1)
        return fit - precision / 2 * ((point - centre) ** 2).sum(1)

    found = fit_items(right, total, NODES, start, model, centre, precision, steps=3)
    assert (objective(found.coordinates) >= objective(start) - 1e-9).all()
    assert np.isfinite(found.covariance).all()


def test_without_answers_each_item_takes_its_own_prior():
    mean = typical("4p") + np.array([[0.3], [-0.4]])
    empty, start = np.zeros((2, 32)), np.tile(typical("4p"), (2, 1))
    found = fit_items(empty, empty, NODES, start, "4p", mean, [[4], [10]])
    assert found.coordinates == pytest.approx(mean)
    assert found.covariance == pytest.approx(np.array([np.eye(4) / 4, np.eye(4) / 10]))
