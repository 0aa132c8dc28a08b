import random
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.ports import Topic
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.state import keys
from tests.support.data import lesson, untidy
from tests.support.partition import NOW, Partition, after

ids = st.sampled_from("uvwxyz")
learners = st.sampled_from(["a", "b", "a:b"])
responses = st.fixed_dictionaries(
    {
        "learner": learners,
        "item": st.sampled_from(["item-01", "item-02", "item-03", "new"]),
        "score": st.sampled_from([0, 0.5, 1]),
    },
    optional={
        "id": ids,
        "time": st.sampled_from([0, 1, 2, 700, 1e6, NOW + 1e6]),
        "skills": st.lists(st.sampled_from("pq"), max_size=2),
        "attempt": st.integers(1, 2),
        "sitting": st.just("exam"),
        "cohort": st.sampled_from("AB"),
    },
)
instructions = st.one_of(
    st.fixed_dictionaries({"ctm": st.just("void"), "learner": learners, "id": ids}),
    st.fixed_dictionaries(
        {"ctm": st.just("regrade"), "learner": learners, "id": ids, "score": st.just(0.25)}
    ),
    st.fixed_dictionaries({"ctm": st.just("erase"), "learner": learners}),
    st.just(b"garbage"),
)


def answer(item, score=1, **fields):
    return {"learner": "a", "item": item, "score": score, "skill": "s", **fields}


def jumbled(rows, window, seed=0):
    chance = random.Random(seed)
    return [r for _, r in sorted((at + chance.uniform(0, window), r) for at, r in enumerate(rows))]


def assert_same(one, other, who):
    assert one.topics == other.topics
    assert [*map(one.posteriors, who)] == [*map(other.posteriors, who)]


@given(
    st.lists(st.one_of(*[responses] * 6, instructions), min_size=15, max_size=50),
    st.integers(2, 50),
    st.sampled_from([1, 4, 12]),
)
def test_batch_boundaries_never_matter(messages, size, together):
    small, large = (after(messages, count * together, together) for count in (1, size))
    assert_same(small, large, ["a", "b", "a:b"])


@given(st.lists(st.one_of(*[responses] * 6, instructions), min_size=15, max_size=50))
def test_what_was_sent_together_never_changes_mastery(messages):
    apart, together = after(messages), after(messages, together=len(messages))
    assert [*map(apart.posteriors, "ab")] == [*map(together.posteriors, "ab")]


@pytest.mark.parametrize("size", [7, 500])
def test_batch_boundaries_do_not_matter_to_long_histories_or_their_events(size):
    rows = jumbled(untidy(lesson(3, 300)), 3)
    whole = after(rows)
    assert {"ctm.growth", "ctm.mastered"} <= {e["type"] for e in whole.published(Topic.EVENTS)}
    assert any(score.get("late") for score in whole.published())
    assert_same(whole, after(rows, size), ["learner-1", "learner-2", "learner-3"])


@pytest.mark.parametrize("together", [1, 25])
@pytest.mark.parametrize("window", [3, 60, 1000])
def test_late_answers_end_as_if_they_had_come_in_order(window, together):
    rows = lesson(1, 450)
    late = after(jumbled(rows, window), 50, together)
    assert late.posteriors("learner-1") == after(rows).posteriors("learner-1")
    events = late.published(Topic.EVENTS)
    assert len({event["id"] for event in events}) == len(events) > 0


def test_a_late_answer_is_predicted_at_its_time_and_reports_mastery_now():
    rows = [answer(f"q{n}", n % 2, time=n) for n in range(6)]
    late, in_order = after([*rows[:2], *rows[3:], rows[2]]), after(rows)
    *earlier, entry = late.published()
    assert entry["late"]
    assert entry["predicted"] == in_order.published()[2]["predicted"]
    assert entry["skills"][0]["before"] == earlier[-1]["skills"][0]["mastery"]
    assert entry["skills"][0]["mastery"] == in_order.mastery("a")["s"].mastery


def test_tied_times_go_by_arrival_and_untimed_answers_keep_their_place():
    first, second, untimed = answer("p", 0, time=5), answer("q", 1, time=5), answer("r", 0)
    last = answer("z", 1, time=9)
    in_order = after([first, untimed, second, last])
    assert after([first, untimed, last, second]).posteriors("a") == in_order.posteriors("a")
    assert after([second, untimed, first, last]).posteriors("a") != in_order.posteriors("a")


def test_a_time_far_in_the_future_counts_as_untimed():
    rows = [answer("p", time=5), answer("q", 0, time=NOW + 1e8), answer("r", time=6)]
    assert after(rows).posteriors("a") == after([rows[0], answer("q", 0), rows[2]]).posteriors("a")


def test_a_resend_counts_once_however_long_ago_the_first_was():
    rows = [row | {"id": str(n)} if n % 2 else row for n, row in enumerate(lesson(2, 700))]
    partition = after(rows, 90)
    before = partition.posteriors("learner-1")
    assert +partition.take(rows).outcomes == {"duplicate": len(rows)}
    assert partition.posteriors("learner-1") == before
    assert len(partition.published()) == len(rows)


def test_the_first_body_of_an_id_wins_and_ids_are_the_learners_own():
    rows = [answer("p", 1, id="x"), answer("q", 0, id="x"), answer("q", 0, id="x", learner="b")]
    assert [(s["learner"], s["item"]) for s in after(rows).published()] == [("a", "p"), ("b", "q")]


@pytest.mark.parametrize("between", [0, 5, 200])
@pytest.mark.parametrize("size", [1, 500])
def test_an_id_with_another_item_or_score_is_a_conflict_and_a_dead_letter(between, size):
    first = answer("p", 0.7, id="x")
    again = [first | {"skill": "t", "time": 5}, first | {"item": "q"}, first | {"score": 0.6}]
    others = [answer("r", id=str(n)) for n in range(between)]
    replying = [each | {"ctm_reply": "0" * 32} for each in again]
    partition = after([first, *others, *replying], size)
    letters = partition.published(Topic.DEAD_LETTERS)
    assert [letter["offset"] for letter in letters] == [between + 2, between + 3]
    assert '"item":"q"' in letters[0]["body"]
    assert "ctm_reply" not in letters[0]["body"]
    assert len(partition.published()) == between + 1
    assert +partition.take(again).outcomes == {"duplicate": 1, "conflict": 2}


def test_late_answers_sent_together_are_predicted_in_place_and_cost_one_replay():
    rows = [answer(f"q{n % 30}", n % 3 // 2, time=n * 700) for n in range(400)]
    one, page = after(rows[100:]), after(rows[100:])
    one.bytes_moved = page.bytes_moved = 0
    one.take(rows[:1])
    page.take(rows[99::-1], together=100)
    assert page.bytes_moved < 2 * one.bytes_moved
    in_order = [entry["predicted"] for entry in after(rows).published()]
    assert [entry["predicted"] for entry in page.published()[300:]] == in_order[99::-1]


def test_with_neither_id_nor_time_a_response_always_counts():
    assert after([answer("p")] * 3).mastery("a")["s"].answers == 3


def test_skills_come_from_the_response_then_the_bank_then_general():
    rows = [{"learner": "a", "item": item, "score": 1} for item in ("item-01", "unknown")]
    assert [*after([*rows, answer("item-02")]).mastery("a")] == ["add", "general", "s"]


def moved_by(partition, rows):
    partition.bytes_moved = 0
    partition.take(rows, 1)
    return partition.bytes_moved


def test_an_answer_in_order_costs_the_same_after_a_long_history():
    def cost(length):
        rows = [answer(f"q{n}", n % 2, time=n) for n in range(length + 40)]
        return moved_by(after(rows[:length]), rows[length:])

    assert cost(80 * 64) < 1.3 * cost(80)


def test_a_late_answer_replays_from_a_checkpoint():
    partition = after([answer(f"q{n % 9}", n % 2, time=2 * n) for n in range(5000)])
    from_the_start = moved_by(partition, [answer("late", time=9991)])
    assert keys.checkpoint(b"a") in partition.state
    assert moved_by(partition, [answer("later", time=9993)]) < from_the_start / 4


def test_responses_of_other_partitions_are_forwarded_and_count_once():
    rows = [answer("q", learner=f"learner-{n % 9}") for n in range(27)]
    wrong, right = Partition(number=0, partitions=2), Partition(number=1, partitions=2)
    wrong.take(rows)
    forwards = [record.value for record in wrong.topics[Topic.RESPONSES]]
    right.take(forwards * 2)
    assert 0 < len(right.published()) == len(forwards) == 27 - len(wrong.published())
    assert not right.topics[Topic.RESPONSES]


def test_a_bad_message_costs_its_neighbours_nothing():
    good = [answer("p", time=1), answer("q", time=2)]
    partition = after([good[0], b"\xff{", None, answer("r", 7), good[1]])
    assert partition.posteriors("a") == after(good).posteriors("a")
    letters = partition.published(Topic.DEAD_LETTERS)
    assert [letter["offset"] for letter in letters] == [1, 2, 3]
    assert "score" in letters[2]["reason"]
    assert '"item":"r"' in letters[2]["body"]


def test_many_repeats_of_one_id_take_no_more_memory_than_distinct_ones():
    def peak(ids):
        others = [answer("q", learner=str(n)) for n in range(2000)]
        tracemalloc.start()
        after([*others, *(answer("q", id=str(n)) for n in ids)])
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak([0] * 2000) < 1.2 * peak(range(2000))


def test_a_label_is_resolved_once():
    scoring, sent = Scoring(Snapshot()), [("item", ("skill",), None)]
    assert scoring.resolve(sent)[0][0] is scoring.resolve(sent)[0][0]
