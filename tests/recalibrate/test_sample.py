import random
import tracemalloc

import pytest
from msgspec.structs import replace

from ctm_stream.backends.sqlite.blocks import Row
from ctm_stream.messages import ledger
from ctm_stream.messages.incoming import encode
from ctm_stream.ports import Topic
from ctm_stream.recalibrate.calibrator import Calibration, Schedule, is_worthwhile
from ctm_stream.recalibrate.sample import Sample
from tests.support.data import BANK, lesson
from tests.support.partition import SCORING, Partition, after


def histories(sample):
    responses, found = sample.responses(), {}
    for learner, label, score in zip(
        responses.learner, responses.label, responses.score, strict=True
    ):
        own = found.setdefault(responses.learners[learner], [])
        own.append((responses.labels[label].item, score))
    return found


def expected(rows):
    found = {}
    for row in rows:
        digest = ledger.learner_digest(row["learner"].encode())
        found.setdefault(digest, []).append((row["item"], row["score"]))
    return found


def test_histories_are_as_they_apply_whatever_order_the_ledger_is_in():
    rows = [row | {"id": str(n)} for n, row in enumerate(lesson(4, 30))]
    void = {"ctm": "void", "learner": rows[5]["learner"], "id": "5"}
    regrade = {"ctm": "regrade", "learner": rows[6]["learner"], "id": "6", "score": 0.5}
    changes = [void, void | {"ctm": "regrade", "score": 1}, regrade]
    records = after([*rows[::-1], *changes]).topics[Topic.SCORES] * 2
    random.Random(0).shuffle(records)
    sample = Sample(10_000)
    sample.add(records, SCORING)
    assert histories(sample) == expected([*rows[:5], rows[6] | {"score": 0.5}, *rows[7:]])


def test_an_undone_import_is_left_out_and_a_regrade_by_time_applies():
    rows = [row | {"id": str(n)} for n, row in enumerate(lesson(1, 30))]
    wrong = [row | {"score": 0.1, "ctm_import": 7} for row in rows[10:]]
    undo = {"ctm": "undo", "learner": rows[0]["learner"], "import": 7}
    regrade = {name: rows[0][name] for name in ("learner", "item", "time")}
    regrade |= {"ctm": "regrade_at", "id": "other", "score": 0.5}
    records = after([*rows[:10], *wrong, undo, *rows[10:20], regrade]).topics[Topic.SCORES]
    sample = Sample(10_000)
    sample.add(records[::-1], SCORING)
    assert histories(sample) == expected([rows[0] | {"score": 0.5}, *rows[1:20]])


def test_an_erased_learner_is_dropped_and_their_stray_entries_are_reported():
    rows = lesson(3, 20)
    records = after([*rows, {"ctm": "erase", "learner": "learner-2"}]).topics[Topic.SCORES]
    stray = next(record for record in records if record.key.endswith(b"learner-2"))
    sample = Sample(10_000)
    assert sample.add(records, SCORING) == []
    assert sample.add([stray], SCORING) == [stray.key]
    assert histories(sample) == expected(row for row in rows if row["learner"] != "learner-2")


def test_a_full_sample_keeps_whole_histories_of_the_lowest_hashes():
    rows = lesson(300, 20)
    sample = Sample(2000)
    sample.add(after(rows).topics[Topic.SCORES], SCORING)
    kept, everyone = histories(sample), expected(rows)
    assert 40 < len(kept) < 100
    assert kept == {digest: everyone[digest] for digest in sorted(everyone)[: len(kept)]}


def test_memory_is_bounded_by_neither_learners_nor_items_nor_one_long_history():
    def entry(n):
        learner, skills = f"l{n}" if n % 2 else "hot", [ledger.SkillScore("s", 0, 0, 0, 1)]
        score = ledger.Score(1, n, 0.0, 1, 1, learner, f"item{n}", 1.0, str(n), 0.5, skills)
        return Row(n, 0, ledger.entry_key(n, learner.encode()), encode(score))

    def peak(count):
        tracemalloc.start()
        Sample(2000).add(map(entry, range(count)), SCORING)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(40_000) < 1.5 * peak(4000)


def test_the_first_fit_comes_early_and_later_ones_by_growth_or_by_the_clock():
    def due(ledger, waited):
        last = Calibration(0.0, 5.0, 100_000, 100_000, "published", "")
        return Schedule(900).is_due(ledger, last, waited)

    assert [Schedule().is_due(ledger, None, 0) for ledger in (199, 200)] == [False, True]
    assert [due(149_999, 1), due(150_000, 1)] == [False, True]
    assert [due(102_000, 19), due(101_999, 20), due(102_000, 20)] == [False, False, True]
    assert [due(100_199, 900), due(100_200, 899), due(100_200, 900)] == [False, False, True]


def test_learners_answers_are_interleaved_as_they_arrived():
    rows, partition = lesson(3, 10), Partition()
    for row in rows:
        partition.now += 1
        partition.take([row])
    sample = Sample(10_000)
    sample.add(partition.topics[Topic.SCORES], SCORING)
    assert sample.responses().time.tolist() == [row["time"] for row in rows]


@pytest.mark.parametrize(
    ("adds", "then", "least"),
    [
        (False, 1000, 20),
        (False, 21 * 10**6, 420_000),
        (True, 21 * 10**6, 100_000),
        (True, 10**6, 0),
    ],
)
def test_a_refit_waits_for_a_share_of_the_ledger_so_that_rescoring_stays_in_proportion(
    adds, then, least
):
    current = replace(BANK, items=BANK.items[adds:])
    goes_live = [is_worthwhile(BANK, current, then, then + new) for new in (least - 1, least)]
    assert goes_live == [False, True]
