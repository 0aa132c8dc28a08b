"""The next item from a partition's stored state, with no server."""

from collections import Counter
from itertools import pairwise

import pytest
from msgspec.structs import replace

from ctm_stream.adaptive.advice import Course
from ctm_stream.adaptive.policy import Policy
from ctm_stream.adaptive.pool import Pools
from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import Label
from ctm_stream.queries.next_item.past import SITTING_GAP, read_past
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction
from tests.adaptive.banks import flagged, hard_bank, target_bank
from tests.support.data import BANK
from tests.support.partition import NOW, Partition

OF = {s: [i.id for i in BANK.items if s in i.skills] for s in ("add", "take", "share")}


class Learner:
    def __init__(self, bank=BANK):
        scoring = Scoring(Snapshot(bank))
        self.partition, self.pools, self.count = Partition(scoring), Pools(scoring.model), 0

    def answer(self, items, score, **fields):
        rows = [
            {"learner": "ada", "item": item, "score": score, "id": str(n), "attempt": 1} | fields
            for n, item in enumerate(items, self.count)
        ]
        self.partition.take(rows)
        self.count += len(rows)

    def ask(self, *skills, sitting=None, at=None, **options):
        transaction = Transaction(self.partition.read)
        past = read_past(
            transaction,
            self.partition.scoring,
            Heads.load(transaction, [b"ada"]),
            skills,
            sitting,
            at,
        )
        return Course(self.pools, Policy(**options), past, skills).advise("ada")

    def sit(self, *skills, most=200, score=None, sitting=None, **options):
        given = []
        while len(given) < most and (offer := self.ask(*skills, sitting=sitting, **options).offer):
            given.append(offer.item)
            self.answer([offer.item], len(given) % 2 if score is None else score, sitting=sitting)
        return given


def test_a_sitting_stops_at_its_length_and_the_next_one_repeats_only_when_it_must():
    ada = Learner()
    first = ada.sit("add", sitting="one", length=12)
    assert (len(first), ada.ask("add", sitting="one", length=12).reason) == (12, "length")
    second = ada.sit("add", sitting="two")
    assert sorted(first + second[:8]) == sorted(second) == OF["add"]
    assert ada.ask("add", sitting="two").reason == "exhausted"
    assert ada.ask("add", sitting="three", repeats=False).reason == "exhausted"
    assert ada.ask("take", sitting="two").answers == 0


def test_with_no_sitting_items_come_round_again_but_never_soon():
    given = Learner().sit("add", most=70)
    assert sorted(given[:20]) == OF["add"]
    assert all(item not in given[max(n - 10, 0) : n] for n, item in enumerate(given))
    assert len(given) == 70


def test_retries_and_voided_answers_do_not_use_up_a_sitting():
    ada = Learner()
    ada.answer(OF["add"][:3], 0, sitting="exam")
    ada.answer(OF["add"][2:3], 1, sitting="exam", attempt=2)
    assert ada.ask("add", sitting="exam").answers == 3
    ada.partition.take([{"ctm": "void", "learner": "ada", "id": "0"}])
    advice = ada.ask("add", sitting="exam", only=tuple(OF["add"][:3]))
    assert (advice.answers, advice.offer.item) == (2, OF["add"][0])


def test_a_sitting_resumes_across_other_work():
    ada = Learner()
    for item in OF["add"][:4]:
        ada.answer([item], 1, sitting="exam")
        ada.answer(OF["take"] * (SITTING_GAP // 20), 1)
    assert ada.ask("add", sitting="exam").answers == 4


def test_what_is_read_does_not_grow_with_the_history():
    ada, moved = Learner(), []
    for _ in range(2):
        ada.answer(OF["take"] * 150, 1)
        ada.partition.bytes_moved = 0
        assert ada.ask("take", sitting="new").offer
        moved.append(ada.partition.bytes_moved)
    assert moved[1] < 1.1 * moved[0]


def test_practice_takes_the_weakest_skill_and_ends_only_in_mastery():
    ada = Learner()
    ada.answer(OF["add"] * 2, 1)
    ada.answer(OF["take"], 0)
    assert ada.ask(method="practice").skill_test.pool.skill == "take"
    assert ada.ask("add", "share", method="practice").skill_test.pool.skill == "share"
    assert ada.ask("take", decide=True).reason == "decision"
    assert ada.ask("take", decide=True, method="practice").offer
    assert ada.ask("add", decide=True, method="practice").reason == "decision"


def test_a_test_of_several_skills_settles_each():
    ada = Learner()
    given = ada.sit(sitting="exam", precision=0.13, length=60)
    assert len(given) < 60
    assert ada.ask(sitting="exam", precision=0.13, length=60).reason == "precision"
    assert [row.sd <= 0.13 for row in ada.partition.mastery("ada").values()] == [True] * 3


def test_content_chooses_among_skills_or_divides_one():
    given = Learner().sit(sitting="exam", content={"add": 1, "share": 3}, length=16)
    assert Counter(item in OF["add"] for item in given) == {True: 4, False: 12}
    nested = replace(BANK, items=tuple(replace(i, skills=(*i.skills, "sums")) for i in BANK.items))
    given = Learner(nested).sit("sums", sitting="exam", content={"add": 1, "share": 3}, length=16)
    assert Counter(item in OF["add"] for item in given) == {True: 4, False: 12}


def test_a_new_skill_starts_from_the_learners_level_and_time_brings_forgetting():
    ada = Learner()
    ada.answer(OF["add"], 1, time=NOW)
    assert ada.ask("take").skill_test.mastery > Learner().ask("take").skill_test.mastery + 0.1
    assert (
        ada.ask("add", at=NOW + 1e8).skill_test.mastery < ada.ask("add").skill_test.mastery - 0.02
    )


@pytest.mark.parametrize("sent", [None, "fractions"])
def test_a_bank_of_bare_parameters_serves_any_skill(sent):
    ada = Learner(target_bank())
    ada.answer([first := ada.ask("fractions").offer.item], 1, skill=sent, sitting="exam")
    ada.pools.add([Label(first, (sent or "general",))])
    advice = ada.ask("fractions", sitting="exam")
    (row,) = ada.partition.mastery("ada").values()
    assert (advice.answers, advice.skill_test.mastery) == (1, pytest.approx(row.mastery, abs=1e-6))
    assert len(advice.skill_test.pool) == 500
    assert (first in ada.pools.of("geometry").items) == (sent is None)


def test_who_decides_an_items_skills():
    moved, retagged, miskeyed = OF["add"][:3]
    model = Model(flagged(BANK, reversed=[miskeyed]))
    pools = Pools(model, {moved: ("take",), "listed": ("take",), miskeyed: ("take",)})
    assert len(pools.of("share")) == 20
    pools.add(Label(item, ("share",)) for item in (moved, retagged, miskeyed, "met"))
    assert {*pools.of("take").items} == {*OF["take"], moved, "listed"}
    assert {*pools.of("share").items} == {*OF["share"], retagged, "met"}
    assert {*pools.of("add").items} == {*OF["add"]} - {moved, miskeyed}
    assert Learner().ask("geometry").reason == "no_items"


def test_wrong_answers_to_hard_items_never_raise_a_stored_estimate():
    ada, path = Learner(hard_bank()), []
    for _ in range(30):
        advice = ada.ask("general", sitting="exam")
        path.append(round(advice.skill_test.mastery, 6))
        ada.answer([advice.offer.item], 0, sitting="exam")
    assert all(after <= before for before, after in pairwise(path))
