import pytest
from msgspec.structs import replace
from scipy import stats

from ctm_stream.formats.snapshot import Listing, Snapshot
from ctm_stream.model.rules import Rules
from ctm_stream.ports import Topic
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.state import keys, lists
from ctm_stream.state.transaction import Transaction
from tests.support.data import BANK, lesson
from tests.support.partition import NOW, SCORING, Partition, after

WHO = "learner-1"
ROWS = [row | {"id": f"r{n}", "ctm_statement": True} for n, row in enumerate(lesson(1, 200))]
VOID = {"ctm": "void", "learner": WHO, "id": "r40"}
REGRADE = VOID | {"ctm": "regrade", "score": 1 - ROWS[40]["score"]}


@pytest.mark.parametrize("place", [0, 41, 200])
def test_a_regrade_gives_what_the_right_score_would_have(place):
    right = after([*ROWS[:40], ROWS[40] | {"score": REGRADE["score"]}, *ROWS[41:]])
    regraded = after([*ROWS[:place], REGRADE, *ROWS[place:], ROWS[40]])
    assert regraded.posteriors(WHO) == right.posteriors(WHO) != after(ROWS).posteriors(WHO)


@pytest.mark.parametrize("place", [0, 41, 200])
@pytest.mark.parametrize("void", [VOID, {"ctm": "void", "id": "r40"}])
def test_a_void_is_for_good(void, place):
    voided = after([*ROWS[:place], void, *ROWS[place:], REGRADE, ROWS[40]])
    assert voided.posteriors(WHO) == after(ROWS[:40] + ROWS[41:]).posteriors(WHO)


def test_voiding_a_skills_only_answer_removes_the_skill():
    assert after([ROWS[40], VOID]).mastery(WHO) == {}


def test_a_replay_tells_no_event_again():
    partition = after(ROWS)
    told = partition.published(Topic.EVENTS)
    partition.take([REGRADE | {"score": ROWS[40]["score"]}])
    assert partition.published(Topic.EVENTS) == told != []


@pytest.mark.parametrize("correction", [{"ctm": "void"}, {"ctm": "regrade", "score": 0}])
def test_a_correction_that_takes_a_mastery_away_is_announced(correction):
    rows = [
        {"learner": WHO, "item": f"new-{n}", "skill": "new", "score": 1, "id": f"r{n}"}
        for n in range(16)
    ]
    partition = Partition()

    def verdicts():
        told = [event["type"] for event in partition.published(Topic.EVENTS)]
        assert partition.mastery(WHO)["new"].mastered == (told[-1:] == ["ctm.mastered"])
        return told

    for row in rows:
        partition.take([row])
        if verdicts():
            break
    change = correction | {"learner": WHO, "id": row["id"]}
    partition.take([change])
    assert verdicts() == ["ctm.mastered", "ctm.decline"]
    lost = partition.published(Topic.EVENTS)[-1]["data"]
    assert lost["from_mastery"] > lost["to_mastery"] == partition.mastery(WHO)["new"].mastery
    partition.take([change | {"score": 1}] if "score" in change else rows)
    assert verdicts() == ["ctm.mastered", "ctm.decline", "ctm.mastered"]


def test_a_mastery_with_all_its_answers_voided_is_judged_by_the_prior():
    rows = [
        {"learner": WHO, "item": f"new-{n}", "skill": "new", "score": 1, "id": f"r{n}"}
        for n in range(16)
    ]
    partition = after(rows)
    voids = [{"ctm": "void", "learner": WHO, "id": row["id"]} for row in rows]
    partition.take(voids, together=len(voids))
    lost = partition.published(Topic.EVENTS)[-1]
    assert (lost["type"], lost["data"]["answers"]) == ("ctm.decline", 0)
    below = stats.beta(2, 2).cdf(Rules().threshold)
    assert lost["data"]["confidence"] == pytest.approx(below, abs=0.01)


def test_erasure_leaves_no_trace_and_tombstones_the_ledger():
    late = ROWS[190] | {"id": "late", "cohort": "A"}
    enrol = {"ctm": "enrol", "learner": WHO, "cohort": "B", "name": "A Name"}
    other = ROWS[0] | {"learner": "other", "id": "own", "cohort": "A"}
    partition = after([*ROWS, REGRADE, late, enrol, other])
    assert keys.checkpoint(WHO.encode()) in partition.state
    kept, written = partition.posteriors("other"), len(partition.topics[Topic.SCORES])

    partition.take([{"ctm": "erase", "learner": WHO}, *ROWS])
    stored = b"".join([*partition.state, *partition.state.values()])
    assert WHO.encode() not in stored
    assert b"A Name" not in stored
    assert partition.posteriors("other") == kept
    *own, _ = partition.topics[Topic.SCORES][:written]
    erasure, *tombstones = partition.topics[Topic.SCORES][written:]
    assert [(r.key, r.value) for r in tombstones] == [(r.key, None) for r in own]
    assert WHO.encode() not in erasure.key + erasure.value


def test_an_erased_learner_can_start_again():
    fresh = ROWS[0] | {"time": NOW + 5}
    partition = after([*ROWS, {"ctm": "erase", "learner": WHO}, fresh, ROWS[1]])
    assert partition.posteriors(WHO) == after([fresh]).posteriors(WHO)


def test_cohorts_list_their_members_once():
    rows = [ROWS[0] | {"learner": f"n{n % 300}", "cohort": "A", "id": str(n)} for n in range(600)]
    partition = after(
        [*rows, {"ctm": "enrol", "learner": "n1", "cohort": "A", "member": False}], 70
    )
    transaction = Transaction(partition.read)
    members = lists.read(transaction, keys.members("A"), 0, 1000)
    assert members == [None if n == 1 else f"n{n}" for n in range(300)]
    assert lists.read(transaction, keys.members("A"), 127, 2) == ["n127", "n128"]
    assert lists.read(transaction, keys.COHORTS, 0, 10) == ["A"]


def marker(number):
    return {"ctm": "marker", "snapshot": number, "digest": "d"}


def test_markers_switch_snapshots_in_place_and_never_back():
    catalogue = {ROWS[1]["item"]: Listing(("listed",))}
    newer = Scoring(Snapshot(replace(BANK, version=9), catalogue=catalogue), 2)
    partition = Partition(SCORING, newer)
    partition.take([ROWS[0], marker(2), ROWS[1], marker(1), marker(3), ROWS[2]])
    scores = partition.published()
    assert [(s["snapshot"], s["bank_version"]) for s in scores] == [(1, 1), (2, 9), (2, 9)]
    assert scores[1]["skills"][0]["skill"] == "listed"
    assert [letter["offset"] for letter in partition.published(Topic.DEAD_LETTERS)] == [4]


def test_a_correction_lists_nobody_and_still_waits_for_its_response():
    def listed(partition):
        return lists.read(Transaction(partition.read), keys.LEARNERS, 0, 10)

    leaves = {"ctm": "enrol", "learner": "typo", "cohort": "A", "member": False}
    partition = after([VOID | {"learner": "typo"}, leaves, REGRADE])
    assert listed(partition) == []
    partition.take([ROWS[40]])
    assert listed(partition) == [WHO]
    assert partition.published()[-1]["score"] == REGRADE["score"]
    partition.take([{"ctm": "erase", "learner": who} for who in (WHO, "typo")])
    ledger = {record.key: record.value for record in partition.topics[Topic.SCORES]}
    assert not any(value for key, value in ledger.items() if not key.endswith(b":"))


@pytest.mark.parametrize(
    "late", [REGRADE, VOID, {"ctm": "enrol", "learner": WHO, "cohort": "A", "member": False}]
)
def test_an_erased_learner_is_not_brought_back(late):
    partition = after([*ROWS, {"ctm": "erase", "learner": WHO}])
    decision = partition.take([late])
    assert not decision.parcels
    assert not decision.transaction.writes


def test_corrections_sent_together_cost_one_replay():
    regrades = [REGRADE | {"id": f"r{n}", "score": 0.5} for n in range(100)]
    together, apart = after(ROWS), after(ROWS)
    together.bytes_moved = apart.bytes_moved = 0
    together.take(regrades, together=100)
    apart.take(regrades[:1])
    assert together.bytes_moved < 2 * apart.bytes_moved
    apart.take(regrades[1:])
    assert together.posteriors(WHO) == apart.posteriors(WHO)


@pytest.mark.parametrize(
    ("fields", "returns"),
    [
        ({"time": NOW - 60}, False),
        ({"time": None, "backfill": True}, False),
        ({"time": NOW + 60}, True),
        ({"time": None}, True),
    ],
)
def test_only_a_new_answer_puts_a_learner_back_in_a_former_cohort(fields, returns):
    leaves = {"ctm": "enrol", "learner": WHO, "cohort": "A", "member": False}
    partition = after([ROWS[0] | {"cohort": "A"}, leaves, ROWS[1] | {"cohort": "A"} | fields])
    members = lists.read(Transaction(partition.read), keys.members("A"), 0, 10)
    assert (WHO in members) == returns


def test_events_of_old_or_flagged_responses_are_backfill():
    def flags(rows):
        return {event["backfill"] for event in after(rows).published(Topic.EVENTS)}

    untimed = lesson(1, 200, timed=False)
    assert flags(ROWS) == flags([row | {"backfill": True} for row in untimed]) == {True}
    assert flags(untimed) == flags([row | {"time": NOW} for row in ROWS]) == {False}
