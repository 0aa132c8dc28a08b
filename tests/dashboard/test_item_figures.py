"""The figures behind Items and System, without a server."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ctm_services.gateway.health import delay
from ctm_stream.model.bank import Prior
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import choice_key
from ctm_stream.psychometrics.nearby import REACH, _around, nearby
from ctm_stream.queries.dashboard.item_figures import levels
from ctm_stream.queries.dashboard.option_names import option_name
from ctm_stream.queries.lag import Progress
from tests.support.data import BANK

MODEL = Model(BANK)
ANSWERS = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(0, 59), st.integers(0, 1)),
    min_size=1,
    max_size=60,
)


def mastery_of(answers):
    learner, skill, item, score = np.array(answers).T
    return nearby(MODEL, learner, skill, item, np.full_like(skill, -1), score.astype(float)).mastery


@given(ANSWERS)
def test_an_answer_has_no_part_in_its_own_mastery_or_another_learners(answers):
    *first, score = answers[0]
    before, after = mastery_of(answers), mastery_of([(*first, 1 - score), *answers[1:]])
    apart = [0, *(at for at, each in enumerate(answers) if each[0] != first[0])]
    assert after[apart] == pytest.approx(before[apart], abs=1e-4)


@given(st.lists(st.integers(0, 1), min_size=1, max_size=5 * REACH), st.integers(0, 9))
def test_the_sliding_window_sums_what_a_plain_loop_does(groups, seed):
    group, values = np.array(groups), np.random.default_rng(seed).random((len(groups), 2), "f4")
    sums = _around(values, group, group.argsort(kind="stable"))
    for rows in (np.flatnonzero(group == each) for each in (0, 1)):
        for at, row in enumerate(rows):
            near = rows[max(0, at - REACH) : at + REACH + 1]
            assert sums[row] == pytest.approx(values[near].sum(0) - values[row], abs=1e-4)


def test_a_learner_with_no_other_answers_is_placed_by_the_skills_own_population():
    model = Model(replace(BANK, populations={"add": Prior("beta", 8.0, 2.0)}))
    zeros, population = np.zeros(1, int), np.array([model.skill_row("add")])
    found = nearby(model, zeros, zeros, zeros, population, np.ones(1))
    assert found.mastery == pytest.approx([0.8], abs=0.05)


def test_nearby_mastery_follows_a_learner_who_grows():
    mastery = mastery_of([(0, 0, n % 60, int(n > 2 * REACH)) for n in range(4 * REACH)])
    assert mastery[0] < 0.25 < 0.75 < mastery[-1]


def test_a_question_alone_on_its_skill_is_placed_by_the_other_skills():
    weak, *_, strong = mastery_of([(who, n, n, who) for who in (0, 1) for n in range(10)])
    assert weak < 0.4 < 0.6 < strong


@given(st.lists(st.floats(0, 1), min_size=1), st.integers(0, 6))
def test_levels_account_for_every_answer(scores, top):
    found = levels(np.array(scores), top)
    assert sum(level.answers for level in found) == (len(scores) if found else 0)
    assert found or {round(score, 4) for score in scores} <= {0, 1}
    assert len(found) <= 7


def test_usual_options_are_named_however_they_were_spelt():
    names = [option_name(choice_key(each)) for each in ("b", "3.0", "true", "a,c", "Paris")]
    assert names == ["B", "3", "T", "A,C", None]


@pytest.mark.parametrize(
    ("handled", "lag", "title"),
    [
        ([0, 0, 0], [0, 0, 0], None),
        ([0, 0, 0], [0, 9, 9], None),
        ([0, 900, 1800], [800, 800, 800], None),
        ([0, 100, 200], [800, 700, 600], "Scoring is behind"),
        ([5, 5, 5], [1, 1, 1], "Nothing is being scored"),
    ],
)
def test_a_backlog_is_judged_by_its_wait_and_not_its_size(handled, lag, title):
    history = [Progress(6 * at, handled[at], lag[at], 0, 0) for at in range(3)]
    assert getattr(delay(history), "title", None) == title
