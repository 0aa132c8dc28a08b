"""Frames and arrays in, short reprs and plots out."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ctm_stream
from ctm_stream.calibration.static.fit import fit_static
from ctm_stream.formats.response_files import to_responses
from ctm_stream.psychometrics.ability import abilities
from ctm_stream.psychometrics.matrix import from_matrix
from ctm_stream.psychometrics.sitting import Sitting

RANDOM = np.random.default_rng(0)
SCORES = (RANDOM.random((80, 5)) < RANDOM.random((80, 1))) * 1
MISSING = RANDOM.random(SCORES.shape) < 0.1
ITEMS, LEARNERS = ["add", "take", "times", "share", "root"], [f"s{n}" for n in range(80)]
WIDE = pd.DataFrame(np.where(MISSING, np.nan, SCORES), LEARNERS, ITEMS)
LONG = WIDE.rename_axis("learner").melt(var_name="item", value_name="score", ignore_index=False)
FRAMES = {
    "pandas": WIDE,
    "nullable": WIDE.astype("Int64"),
    "a named index": WIDE.rename_axis("code"),
    "a column of learners": WIDE.reset_index(names="student"),
    "long": LONG,
    "long and shuffled": LONG.reset_index().sample(frac=1, random_state=0),
    "categories": LONG.reset_index().astype({"learner": "category", "item": "category"}),
    "polars": pl.DataFrame({"learner": LEARNERS, **WIDE.to_dict("list")}),
}


def cells(given):
    found = to_responses(given)
    rows = zip(found.learner, found.label, found.score, strict=True)
    return {(found.learners[who], found.labels[what].item, score) for who, what, score in rows}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_keeps_its_labels(kind):
    assert cells(FRAMES[kind]) == cells(from_matrix(WIDE.to_numpy(), ITEMS, LEARNERS))


def test_a_repeated_id_counts_once():
    frame = pl.DataFrame({"learner": "a", "item": ["x", "x", "y"], "score": 1, "id": [1, 1, 2]})
    assert len(to_responses(frame)) == len(to_responses(ctm_stream.read_responses(frame))) == 2


def test_a_masked_cell_is_no_answer():
    masked, plain = np.ma.array(np.where(MISSING, -9, SCORES), mask=MISSING), WIDE.to_numpy()
    assert cells(masked) == cells([*masked]) == cells(plain)
    assert cells(from_matrix(WIDE.astype("Int64"))) == cells(WIDE)


def test_a_matrix_is_one_sitting_and_results_are_brief_and_can_be_plotted():
    bank = ctm_stream.calibrate(WIDE)
    assert bank.static
    assert not ctm_stream.calibrate(LONG).static
    file = ctm_stream.read_responses(WIDE)
    scores, sitting = ctm_stream.score_responses(WIDE, bank), Sitting.of(bank, file)
    assert sorted(scores.mastery["learner"]) == sorted(LEARNERS)
    found = abilities(sitting)
    for result in bank, scores, sitting, found, file, file.responses, fit_static(file):
        assert len(repr(result)) < 200
    with pytest.raises(ctm_stream.InputError, match="read_responses"):
        fit_static(WIDE)
    assert len(ctm_stream.plot(bank, ["add", "root"]).axes[0].lines) == 2
    for result in bank, scores, found:
        assert ctm_stream.plot(result)._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("given", ["responses.csv", [[1, "right"]], [1, 0], None, [[0, 1], [1]]])
def test_what_is_no_table_of_scores_says_so(given):
    with pytest.raises(ctm_stream.InputError, match="scores must"):
        ctm_stream.calibrate(given)
