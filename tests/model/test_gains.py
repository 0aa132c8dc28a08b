"""Gains of learners and classes, on simulated answers."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.events import gains as bench
from benchmarks.events import scenarios as made
from ctm_stream.model.bank import EMPTY_BANK
from ctm_stream.model.filter.layout import lay_out
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.gains.window import window
from ctm_stream.model.responses import Label, sitting_key
from ctm_stream.scoring.gains import whole_gains

BANK = made.true_bank(np.random.default_rng(0))
MODEL = Model(BANK)


@pytest.fixture
def random():
    return np.random.default_rng(1)


def scripted(scores):
    return made.responses_of(BANK, np.arange(60, 60 + len(scores))[None], np.array([scores]))


def gains_of(responses, skipped=None):
    skipped = np.zeros(len(responses), bool) if skipped is None else np.array(skipped)
    return whole_gains(MODEL, responses, skipped, pl.Series([None] * len(responses), dtype=str))


def positions(responses, since=None, until=None):
    found = window(lay_out(MODEL, responses), np.ones(len(responses), bool), since, until, False)
    return dict(zip(found.row.tolist(), found.position.tolist(), strict=True))


def test_a_class_that_gained_is_shown_it_and_a_still_one_is_not(random):
    assert bench.shown(BANK, bench.classes_of(random, BANK, 100, 0.25)[0]) >= 0.8
    assert bench.shown(BANK, bench.classes_of(random, BANK, 100, 0)[0]) < 0.1


def test_unseen_items_that_get_easier_are_no_gain(random):
    item = made.hard_then_easy(random, BANK, 20 * bench.SIZE, bench.ANSWERS)
    assert bench.shown(EMPTY_BANK, bench.classes_of(random, BANK, 20, 0, item=item)[0]) < 0.1


def test_intervals_hold_the_gain_between_tests_two_months_apart(random):
    responses, truth = bench.two_months_apart(random, BANK, 40)
    learners, classes = bench.gains_of(BANK, responses)
    assert 0.85 <= bench.covered(learners, truth) <= 0.95
    assert classes["gain"].mean() == pytest.approx(0.25, abs=0.03)


def test_a_learners_skills_pool_into_a_narrower_overall_gain(random):
    one = made.answered(random, BANK, made.alike(6, np.linspace(0.3, 0.7, 12)))
    labels = [Label(item.id, (f"skill-{n}",)) for n in range(6) for item in BANK.items]
    label = one.label + one.learner * len(BANK.items)
    rows = gains_of(replace(one, labels=labels, label=label, learner=one.learner * 0)).learners
    overall, *by_skill = rows.with_columns(width=pl.col("upper") - pl.col("lower")).to_dicts()
    assert (overall["skill"], len(by_skill)) == (None, 6)
    assert 0 < overall["lower"] < 0.4 < overall["upper"]
    assert all(overall["width"] < row["width"] for row in by_skill)


def test_a_gain_runs_between_the_moments_asked_for():
    timed = replace(scripted([1] * 6), time=np.arange(6.0))
    assert positions(timed, 1.0, 3.5) == pytest.approx({0: 0, 1: 0, 2: 0.5, 3: 1})
    assert positions(timed, 5.0) == {}
    names = ["pre", "pre", None, "post", "post", None]
    sat = replace(timed, sitting=np.array([*map(sitting_key, names)], np.uint32))
    assert positions(sat, "pre", "post") == {0: 0, 1: 0, 3: 1, 4: 1}
    assert positions(sat, "pre", "absent") == positions(sat, "post", "pre") == {}


def test_one_answer_or_only_retries_leave_both_tables_empty():
    for found in gains_of(scripted([1])), gains_of(scripted([0, 1]), [False, True]):
        assert found.learners.is_empty()
        assert found.classes.columns[:3] == ["cohort", "skill", "learners"]


@given(st.lists(st.sampled_from([0, 0.3, 1]), min_size=2, max_size=20))
def test_the_same_answers_backwards_give_the_opposite_gain(scores):
    forwards = scripted(scores)
    backwards = forwards.take(slice(None, None, -1))
    there, back = (gains_of(each).learners.row(1, named=True) for each in (forwards, backwards))
    assert there["gain"] == pytest.approx(-back["gain"], abs=0.02)
    assert there["lower"] < there["gain"] < there["upper"]
    assert there["end"] - there["start"] == pytest.approx(there["gain"])
