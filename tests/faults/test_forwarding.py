from ctm_stream.messages.incoming import Erase, Regrade, Response, Void
from ctm_stream.ports import Topic
from ctm_stream.worker.forwarding import stamp
from tests.support.partition import Partition, after


def test_a_forwarded_instruction_that_comes_again_undoes_nothing():
    erase = stamp(Erase("a"), "", 3, 10)
    regrade = stamp(Regrade("a", "1", 0.0), "", 3, 11)
    later = [Response("a", "q", 0.5, "1"), Regrade("a", "1", 1.0)]
    twice = after([erase, regrade, *later, erase, regrade], 3)
    assert twice.posteriors("a") == after([Response("a", "q", 1.0, "1")]).posteriors("a") != {}


def test_each_source_has_its_own_offsets_and_another_installations_count_for_nothing():
    stamps = [("other", 1, 99), ("", 1, 5), ("", 2, 0), ("", 1, 5)]
    partition = after(
        [stamp(Response("a", f"q{n}", 1.0, str(n)), *source) for n, source in enumerate(stamps)]
    )
    assert [score["id"] for score in partition.published()] == ["1", "2"]
    (letter,) = partition.published(Topic.DEAD_LETTERS)
    assert "Another installation" in letter["reason"]


def test_a_void_with_no_learner_reaches_every_partition_and_none_that_was_added():
    for number, reached in (1, {0, 2}), (5, {0, 1, 2}):
        parcels = Partition(number=number, partitions=3).take([Void("statement")]).parcels
        assert {to for topic, to in parcels if topic == Topic.RESPONSES} == reached
        assert ((Topic.SCORES, number) in parcels) == (number == 1)
