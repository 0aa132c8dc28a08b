"""Which answers an erasure keeps out, when a sender's clock was fast."""

import pytest

from tests.support.partition import NOW, after

HOUR = 3600
ERASE = {"ctm": "erase", "learner": "ada"}


def timed(name, time):
    return {"learner": "ada", "item": "item-01", "score": 1, "id": name, "time": time}


@pytest.mark.parametrize("erasures", [1, 2])
def test_an_answer_timed_ahead_stays_out_and_keeps_no_new_one_out(erasures):
    old = [timed("before", NOW - HOUR), timed("ahead", NOW + 10 * HOUR)]
    new = [timed("new", NOW + 60), timed("as far ahead", NOW + 10 * HOUR)]
    partition = after([*old, *[ERASE] * erasures, *old, *new, *old])
    assert partition.posteriors("ada") == after(new).posteriors("ada")
