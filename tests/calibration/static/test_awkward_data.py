"""Data that must not break a fit."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from ctm_stream.calibration.static.fit import Settings, fit_static
from ctm_stream.calibration.static.priors import Priors
from ctm_stream.errors import InputError
from ctm_stream.formats.bank_file import decode_bank, encode_bank
from ctm_stream.formats.response_files import read_responses
from ctm_stream.model.bank import ModelName
from ctm_stream.psychometrics.information import values_of
from ctm_stream.psychometrics.matrix import from_matrix
from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses

MODELS = get_args(ModelName)
SCORES = st.sampled_from([0, 1, 0.5, np.nan])


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=25), elements=SCORES),
    st.sampled_from(MODELS),
    st.booleans(),
)
def test_any_matrix_gives_a_bank_that_can_be_saved(scores, model, flat):
    scores[0, 0] = 1
    bank = fit_static(from_matrix(scores), model, Settings(priors=Priors() if flat else None)).bank
    assert len(bank.items) == scores.shape[1]
    assert decode_bank(encode_bank(bank)) == bank
    assert flat or bank.fit.converged


@pytest.mark.parametrize("model", MODELS)
def test_odd_items_are_flagged_and_a_reversed_one_leaves_the_others_alone(model):
    clean = simulate_responses(simulate_bank(16, model), 800).responses
    item, noise = clean.label, np.random.default_rng(0).random(len(clean)) < 0.5
    odd = replace(
        clean, score=np.select([item == n for n in range(3)], [1 - clean.score, 1, 0], clean.score)
    )
    odd = odd.take((item != 3) | (clean.learner == 0))
    bank = fit_static(odd, model).bank
    flags = [each.flags for each in bank.items]
    assert flags[:3] == [("reversed",), ("all_right",), ("all_wrong",)]
    assert {"few_answers", "uncalibrated"} <= {*flags[3]}
    assert not any(flags[4:])
    without = fit_static(odd.take(odd.label != 0), model).bank
    assert values_of(bank)[4:] == pytest.approx(values_of(without)[4:], abs=0.02)
    guessed = fit_static(replace(clean, score=np.where(item == 0, noise, clean.score)), model).bank
    assert guessed.items[0].flags == ("weak",)


def test_a_third_of_the_keys_may_be_reversed():
    clean = simulate_responses(simulate_bank(21), 500).responses
    bank = fit_static(
        replace(clean, score=np.where(clean.label < 7, 1 - clean.score, clean.score))
    ).bank
    assert ["reversed" in item.flags for item in bank.items] == [True] * 7 + [False] * 14


@pytest.mark.parametrize("model", ["2p", "4p", "2pl", "3pl"])
def test_sat12s_suspect_item_alone_is_flagged(shared, model):
    bank = fit_static(read_responses(shared / "data/tests/sat12.csv").responses, model).bank
    assert {item.id: item.flags for item in bank.items if item.flags} == {"Item.32": ("weak",)}


def test_retries_do_not_count():
    first = simulate_responses(simulate_bank(6), 200, start_time=None).responses
    rows = np.repeat(np.arange(len(first)), np.where(first.score == 0, 2, 1))
    again = np.append(False, np.diff(rows) == 0)
    retried = first.take(rows)
    retried = replace(retried, score=np.maximum(retried.score, again), attempt=retried.attempt * 0)
    assert fit_static(retried).bank == fit_static(first).bank


def test_no_responses_is_an_error():
    with pytest.raises(InputError, match="no responses"):
        fit_static(from_matrix([[np.nan]]))
