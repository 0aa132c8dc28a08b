"""What is concluded from a class's rows, with no service."""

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


def test_an_option_is_shared_only_beyond_what_a_few_agree_on_by_chance():
    def shared(options, learners):
        return shared_choice([Choice(str(n), "q", o) for n, o in enumerate(options)], learners)

    assert shared([1, 1, 1, 2], 4) == ("q", 1, 3)
    assert shared([1, 1], 2) is None
    assert shared([1, 1, 1, 2, 3], 5) is None
    assert shared([1, 1, 1], 10) is None
    assert shared_choice([Choice("ann", "q", 1)] * 3, 3) is None


def test_names_sort_by_their_numbers_and_namesakes_are_told_apart():
    assert sorted(["unit 10", "Unit 2", "1"], key=natural) == ["1", "Unit 2", "unit 10"]
    names = told_apart({"a": "Sam", "b": "Sam", "c": "Kim"})
    assert names == {"a": "Sam (a)", "b": "Sam (b)", "c": "Kim"}
