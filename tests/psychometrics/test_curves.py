"""The curve, its derivatives and what follows from them, against exact arithmetic."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.model.bank import Bank, Item
from ctm_stream.model.curve import curve_table, curves, midpoints, trace_shape
from ctm_stream.model.logistic import from_logistic, to_logistic
from ctm_stream.psychometrics import information
from ctm_stream.psychometrics.simulate import simulate_bank
from ctm_stream.reports.papers import published


def equation_11(theta, alpha, beta):
    ramp = (1 - (alpha * theta).exp()) / (1 + (alpha * (theta - beta)).exp())
    return ramp * (1 + (alpha * (1 - beta)).exp()) / (1 - alpha.exp())


@given(st.floats(-8, 3), st.floats(-0.3, 1.3), st.floats(0.001, 0.999))
def test_the_curve_and_its_derivatives_are_the_papers(log_alpha, beta, theta):
    item = 10**log_alpha, beta, 0, 1
    with localcontext(prec=700):
        step, shape = Decimal("1e-30"), [Decimal(value) for value in item[:2]]
        below, at, above = (equation_11(Decimal(theta) + n * step, *shape) for n in (-1, 0, 1))
        exact = at, 1 - at, (above - below) / (2 * step), (above - 2 * at + below) / step**2
    found = curve_table(item, [theta]).ravel()
    assert found[:3] == pytest.approx([float(x) for x in exact[:3]], rel=1e-9, abs=1e-300)
    assert found[3] == pytest.approx(float(exact[3]), rel=1e-9, abs=1e-20)
    assert curves(item, [theta]).item() == pytest.approx(found[0], rel=1e-9, abs=1e-300)


@given(st.floats(-1.3, 2.77), st.floats(-2, 3), st.booleans())
def test_a_traced_curve_is_the_curve_and_its_derivatives_by_the_parameters(log_slope, at, logistic):
    slope, nodes, traced = 10**log_slope, midpoints(48), np.empty((4, 48))
    trace_shape(slope, at, nodes, logistic, traced)
    assert traced[:2] == pytest.approx(
        curve_table((slope, at, 0, 1), nodes, logistic)[:2, 0], rel=1e-9, abs=1e-290
    )
    nudged = [(slope * (1 + a), at + b, 0, 1) for a, b in 1e-7 * np.kron(np.eye(2), [[1], [-1]])]
    right = curve_table(nudged, nodes, logistic)[0]
    assert traced[2:] == pytest.approx((right[0::2] - right[1::2]) / 2e-7, rel=1e-4, abs=1e-5)


@given(
    st.floats(0.1, 4), st.floats(-4.5, 4.5), st.floats(0, 0.4), st.floats(0.6, 1), st.floats(3, 6)
)
def test_a_logistic_item_is_exactly_a_ctm_item(a, b, c, d, half_range):
    x = np.linspace(-half_range, half_range, 17)
    converted = from_logistic((a, b, c, d), half_range)
    exact = c + (d - c) / (1 + np.exp(-a * (x - b)))
    assert curves(converted, (x / half_range + 1) / 2)[0] == pytest.approx(exact, abs=1e-12)
    assert to_logistic(converted, half_range) == pytest.approx((a, b, c, d), abs=1e-8)


def test_information_is_the_same_on_both_scales():
    bank, theta = simulate_bank(5, "4pl"), np.linspace(0, 1, 9)
    as_ctm = information.fisher_information([item.parameters for item in bank.items], theta)
    own = information.item_information(bank, information.from_mastery(bank, theta))
    assert as_ctm == pytest.approx(8**2 * own)


def test_diagonal_items_have_the_binomial_error():
    bank = Bank(items=tuple(Item(id=str(n), alpha=1e-8, beta=0.5) for n in range(25)))
    assert information.characteristic_curve(bank, [0.2]) == pytest.approx(5)
    assert information.conditional_error(bank, [0, 0.2, 0.5]) == pytest.approx([0, 0.08, 0.1])
    # Beta(2, 2) has variance 0.05.
    assert information.conditional_reliability(bank, [0.5]) == pytest.approx(0.05 / 0.06, abs=1e-4)
    assert 0.05 / 0.06 < information.marginal_reliability(bank) < 0.88


def test_the_papers_bank_strays_from_the_diagonal_by_0_054():
    bank, theta = (
        published.bank_of(published.TRUE_ALPHA, published.TRUE_BETA),
        np.linspace(0, 1, 501),
    )
    assert abs(information.domain_score(bank, theta) - theta).max() == pytest.approx(
        0.054, abs=1e-3
    )
