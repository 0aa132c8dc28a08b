from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.ports import Topic
from tests.support.partition import after

answers = st.fixed_dictionaries(
    {
        "learner": st.sampled_from("ab"),
        "item": st.sampled_from(["item-01", "item-02", "item-03"]),
        "score": st.sampled_from([0, 1]),
        "time": st.none() | st.integers(0, 9).map(lambda hour: 1.7e9 + 3600 * hour),
        "ctm_import": st.sampled_from([0, 1, 2]),
    }
)
UNDO = [{"ctm": "undo", "learner": learner, "import": 1} for learner in "aba"]


def with_ids(rows):
    return [row | {"id": str(n)} for n, row in enumerate(rows)]


@given(st.lists(answers, max_size=60).map(with_ids))
def test_undoing_is_as_if_the_import_had_never_come_and_frees_only_its_ids(rows):
    rows = [{"learner": "c", "item": "item-01", "score": 1, "id": "c", "ctm_import": 0}, *rows]
    others = [row for row in rows if row["ctm_import"] != 1]
    for later in [], rows:
        undone, never = after([*rows, *UNDO, *later]), after([*others, *later])
        for learner in "ab":
            assert undone.mastery(learner) == never.mastery(learner)


@given(st.lists(answers, min_size=1, max_size=20).map(with_ids))
def test_an_erasure_after_an_undo_leaves_no_entry_of_the_learner(rows):
    records = after([*rows, *UNDO, *rows[:1], {"ctm": "erase", "learner": "a"}]).topics[
        Topic.SCORES
    ]
    compacted = {record.key: record.value for record in records}
    assert [key for key, value in compacted.items() if value and key.endswith(b":a")] == []


def test_a_mastery_that_an_undo_takes_away_is_announced_and_can_be_earned_again():
    def right(numbers, number):
        row = {"learner": "a", "skill": "s", "score": 1, "ctm_import": number}
        return [row | {"item": f"q{n}", "id": str(n)} for n in numbers]

    partition = after([*right([0], 0), *right(range(1, 13), 1), *UNDO, *right(range(13, 25), 0)])
    assert [(each["type"], each["backfill"]) for each in partition.published(Topic.EVENTS)] == [
        ("ctm.mastered", False),
        ("ctm.decline", True),
        ("ctm.mastered", False),
    ]
