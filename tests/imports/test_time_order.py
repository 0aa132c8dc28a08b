from hypothesis import example, given
from hypothesis import strategies as st

from ctm_stream.ingest.submit import time_order
from ctm_stream.messages.incoming import Response

WRONG_CLOCK = 3e10


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from([None, 1.0, 2.0, WRONG_CLOCK]))))
@example([("a", 1.0), ("b", 1.0), ("a", 2.0)])
@example([("a", 2.0), ("a", None), ("a", 1.0)])
def test_no_answer_is_late_and_an_untimed_one_follows_those_sent_before_it(rows):
    sent = [Response(learner, "q", 1.0, str(n), time) for n, (learner, time) in enumerate(rows)]
    order = [*time_order(sent)]
    assert sorted(order) == [*range(len(rows))]
    for learner in "ab":
        own = [row for row in order if sent[row].learner == learner]
        times = [sent[row].time for row in own if sent[row].time in (1.0, 2.0)]
        assert times == sorted(times)
        for place, row in enumerate(own):
            if sent[row].time in (None, WRONG_CLOCK):
                assert min(own[place:]) == row
