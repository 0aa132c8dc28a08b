"""What is concluded from a class's rows, with no service."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.model.curriculum import Curriculum
from ctm_stream.model.rules import Rules
from ctm_stream.queries.dashboard.columns import columns_of, natural, told_apart
from ctm_stream.queries.dashboard.conclusions import Choice, conclude, shared_choice
from ctm_stream.queries.dashboard.rows import NEEDS_HELP, Cell, Row, Verdict


def cell(skill, mastery, verdict, answers=8):
    return Cell(skill, mastery, mastery, mastery, mastery, answers, verdict, None, None)


def concluded(cells_by_learner):
    rows = [Row(str(at), str(at), cells) for at, cells in enumerate(cells_by_learner)]
    return conclude(rows, columns_of(rows, Curriculum()), Curriculum(), Rules(), 0)


def test_a_skill_on_which_a_whole_class_looks_low_comes_first_and_names_nobody():
    def learner(at):
        stuck = cell("old", 30, Verdict.STRUGGLING) if at < 4 else cell("old", 65, Verdict.LEARNING)
        return [stuck, cell("new", 40, Verdict.TOO_FEW, 2), cell("fine", 60, Verdict.LEARNING)]

    weakest = concluded(map(learner, range(20))).weakest
    assert [(w.skill, len(w.reteach), w.low) for w in weakest] == [("new", 0, 20), ("old", 4, 0)]
    assert [each.skill for each in concluded(map(learner, range(5))).weakest] == ["old"]


CELLS = st.builds(
    cell, st.sampled_from("abcde"), st.integers(0, 100), st.sampled_from(Verdict), st.integers(1, 9)
)


@given(st.lists(st.lists(CELLS, unique_by=lambda each: each.skill), max_size=12))
def test_those_who_are_named_are_those_with_the_verdict(learners):
    found = concluded(learners)
    needy = {
        (str(at), each.skill)
        for at, cells in enumerate(learners)
        for each in cells
        if each.verdict in NEEDS_HELP
    }
    assert {(each.learner, skill) for each in found.needy for skill in each.skills} == needy
    for weak in found.weakest:
        assert set(weak.reteach) == {learner for learner, skill in needy if skill == weak.skill}
    assert found.weakest or not needy


def test_an_option_that_draws_a_class_is_found_among_those_to_reteach():
    def shared(options, reteach):
        choices = [Choice(str(at), "q", option) for at, option in enumerate(options)]
        return shared_choice(choices, [*map(str, reteach)])

    assert shared([1] * 9 + [2, 3], [0, 1, 2, 9]) == ("q", 1, 3)
    assert shared([1] * 9 + [2, 3], [0, 1, 9]) is None
    assert shared([1] * 9 + [2, 3], [0, 1, 2, *range(20, 30)]) is None
    assert shared([1, 1, 1, 2, 3], [0, 1, 2]) is None
    assert shared_choice([Choice("ann", "q", 1)] * 9, ["ann"]) is None


@pytest.mark.parametrize("options", [2, 3, 4])
def test_options_picked_at_random_are_seldom_called_shared(options):
    chance = random.Random(0)

    def is_found():
        choices = [
            Choice(str(learner), str(item), chance.randrange(options))
            for learner in range(26)
            for item in range(16)
            if chance.random() < (0.7 if learner < 6 else 0.25)
        ]
        return shared_choice(choices, [*"012345"]) is not None

    assert sum(is_found() for _ in range(300)) <= 30


def test_names_sort_by_their_numbers_and_namesakes_are_told_apart():
    assert sorted(["unit 10", "Unit 2", "1"], key=natural) == ["1", "Unit 2", "unit 10"]
    names = told_apart({"a": "Sam", "b": "Sam", "c": "Kim"})
    assert names == {"a": "Sam (a)", "b": "Sam (b)", "c": "Kim"}
