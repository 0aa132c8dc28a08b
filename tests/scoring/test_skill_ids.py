"""A skill is the same skill whether its accents come composed or decomposed."""

import pandas
import pytest
from msgspec.structs import replace

from ctm_stream import Curriculum, Policy, Skill, Tester, Tracker, calibrate, load_bank, save_bank
from ctm_stream.formats.skill_lists import split_skills
from ctm_stream.formats.snapshot import Listing, Own, Snapshot, patched
from ctm_stream.formats.stored_snapshot import decode_snapshot, encode_snapshot
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.model.bank import Bank, Item, Prerequisites, Prior
from ctm_stream.model.dynamics import Dynamics, Rates
from ctm_stream.model.rules import Rules, SkillRules
from ctm_stream.model.skill_ids import by_skill_id, skill_id
from ctm_stream.model.tenants import filed_as_own
from ctm_stream.ports import Topic
from ctm_stream.queries.next_item.stock import Stock
from ctm_stream.recalibrate.sample import Sample
from ctm_stream.scoring import compiled
from ctm_stream.scoring.compiled import Scoring
from tests.support.partition import Partition

COMPOSED, DECOMPOSED = "\u00c9quations", "E\u0301quations"
EMPTY = Scoring(Snapshot())
NEXT = Scoring(Snapshot(), 2)
MARKER = {"ctm": "marker", "snapshot": 2, "digest": "d"}


def bank_of(skill):
    return Bank(
        items=tuple(Item(id=f"q{n}", alpha=8, beta=0.1 * n, skills=(skill,)) for n in range(1, 9)),
        populations={skill: Prior("beta", 1, 4)},
        dynamics=Dynamics(skills={skill: Rates(learn=0.2)}),
        prerequisites=Prerequisites(needs={skill: ("add",), "graphs": (skill,)}),
    )


def rules_of(skill):
    return Rules(skills={skill: SkillRules(threshold=0.3)})


def curriculum_of(skill):
    return Curriculum([Skill(skill), Skill("graphs", prerequisites=(skill,))])


def snapshot_of(skill):
    lists = {"catalogue": {"q1": Listing((skill,))}, "retired": {"q2": Listing((skill,))}}
    tenants = {DECOMPOSED: Own(rules_of(skill), **lists)}
    return Snapshot(bank_of(skill), rules_of(skill), curriculum_of(skill), tenants=tenants, **lists)


def answers(*skills):
    return [
        {"learner": "ada", "item": f"q{n}", "id": str(n), "score": 1, "skills": [skill]}
        for n, skill in enumerate(skills)
    ]


def scored(rows):
    partition = Partition(EMPTY)
    partition.take(rows)
    return partition


def stored_as_sent(rows, monkeypatch):
    """A partition as 0.2.0 left it, with each skill as it was spelt, and then with stale state."""
    with monkeypatch.context() as older:
        older.setattr(compiled, "composed_label", lambda label: label)
        partition = Partition(Scoring(Snapshot()), NEXT)
        partition.take(rows)
        assert DECOMPOSED in partition.mastery("ada")
    partition.take([MARKER])
    return partition


def test_both_forms_count_towards_one_skill():
    mixed, same = (
        scored(answers(DECOMPOSED, COMPOSED, DECOMPOSED)),
        scored(answers(*[COMPOSED] * 3)),
    )
    assert mixed.mastery("ada")[COMPOSED].answers == 3
    assert mixed.posteriors("ada") == same.posteriors("ada")
    assert mixed.published() == same.published()


def test_an_answer_that_names_both_forms_counts_once():
    (row,) = answers(COMPOSED)
    both = scored([row | {"skills": [DECOMPOSED, COMPOSED]}])
    assert both.posteriors("ada") == scored([row]).posteriors("ada")


def test_other_ids_are_kept_as_they_were_sent():
    names = dict.fromkeys(["learner", "item", "family", "cohort", "sitting"], DECOMPOSED)
    (entry,) = scored([answers(DECOMPOSED)[0] | names]).published()
    assert entry.items() >= names.items()


def test_a_stored_history_in_both_forms_becomes_one_skill(monkeypatch):
    rows = answers(DECOMPOSED, COMPOSED, DECOMPOSED, DECOMPOSED)
    partition = stored_as_sent(rows[:3], monkeypatch)
    assert partition.posteriors("ada") == scored(answers(*[COMPOSED] * 3)).posteriors("ada")
    partition.take(rows)
    assert partition.mastery("ada")[COMPOSED].answers == 4
    assert partition.posteriors("ada") == scored(answers(*[COMPOSED] * 4)).posteriors("ada")


def test_a_mastery_told_under_the_decomposed_form_is_not_told_again(monkeypatch):
    rows = answers(*[DECOMPOSED] * 60)
    partition = stored_as_sent(rows[:40], monkeypatch)
    partition.take(rows[40:])
    events = partition.published(Topic.EVENTS)
    told = [each["data"]["skill"] for each in events if each["type"] == "ctm.mastered"]
    assert told == [DECOMPOSED]


def test_stored_answers_are_calibrated_and_offered_under_one_skill(monkeypatch):
    partition = stored_as_sent(answers(DECOMPOSED, COMPOSED), monkeypatch)
    sample = Sample(1000)
    sample.add(partition.topics[Topic.SCORES], NEXT)
    assert [label.skills for label in NEXT.as_filed(sample.responses()).labels] == [(COMPOSED,)] * 2

    class Store:
        def read(self, _, keys):
            return partition.read(keys)

    pools = Stock(Store(), 1).pools(NEXT)
    assert (pools.skills, pools.of(COMPOSED).items) == ([COMPOSED], ["q0", "q1"])


def test_a_stored_snapshot_is_scored_with_in_the_composed_form():
    stored = decode_snapshot(encode_snapshot(snapshot_of(DECOMPOSED)))
    assert Scoring(stored).snapshot == snapshot_of(COMPOSED)
    assert Scoring(stored, 2, earlier=EMPTY).snapshot == snapshot_of(COMPOSED)


def test_an_item_added_in_the_decomposed_form_is_composed():
    def with_item(skill):
        bank = given.bank.with_items([Item(id="new", alpha=8, beta=0.5, skills=(skill,))])
        catalogue = patched(given.catalogue, {"new": Listing((skill,))})
        return replace(given, bank=bank, catalogue=catalogue)

    given = snapshot_of(COMPOSED)
    assert Scoring(with_item(DECOMPOSED), 2, earlier=Scoring(given)).snapshot == with_item(COMPOSED)


def test_a_composed_snapshot_keeps_its_very_parts():
    given = snapshot_of(COMPOSED)
    used = Scoring(given).snapshot
    assert all(getattr(used, name) is getattr(given, name) for name in given.__struct_fields__)


def test_a_tenants_own_skill_stays_under_the_tenants_name():
    given, wanted = (bank_of(filed_as_own(skill, DECOMPOSED)) for skill in (DECOMPOSED, COMPOSED))
    assert Scoring(Snapshot(given)).snapshot.bank == wanted


@pytest.mark.parametrize("order", [1, -1])
def test_an_entry_under_the_composed_form_wins(order):
    assert by_skill_id(dict([(COMPOSED, 1), (DECOMPOSED, 2)][::order])) == {COMPOSED: 1}


def test_no_id_grows_past_the_limit():
    qa = "\u0958"  # NFC writes it as two characters.
    assert skill_id(qa * (MAX_TEXT // 2)) == "\u0915\u093c" * (MAX_TEXT // 2)
    assert skill_id(too_many := qa * (MAX_TEXT // 2 + 1)) == too_many


@pytest.mark.parametrize("cell", [f"{DECOMPOSED} ~~ {COMPOSED}", r'["E\u0301quations"]'])
def test_a_cell_of_a_file(cell):
    assert split_skills(cell) == (COMPOSED,)


def test_a_bank_file(tmp_path):
    save_bank(bank_of(DECOMPOSED), tmp_path / "bank.json")
    assert load_bank(tmp_path / "bank.json") == bank_of(COMPOSED)


@pytest.mark.parametrize(("given", "sent"), [(COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED)])
def test_the_library(given, sent):
    def tracked(given, sent):
        tracker = Tracker(bank_of(given), rules_of(given), curriculum_of(given))
        feedback = [
            tracker.answer("ada", f"q{n}", 1, skill=sent, time=time, received=9)
            for n, time in enumerate([1, 3, 4, 2], 1)
        ]
        assert [*tracker.mastery("ada")] == [COMPOSED]
        options = {"skill": sent}, {"goal": [sent]}, {"content": {sent: 1}}
        offers = [tracker.next("ada", **each) for each in options]
        return feedback, offers, tracker.plan("ada", goal=sent)

    def tested(given, sent):
        policy = Policy(content={sent: 1})
        test = Tester(bank_of(given), policy, skill=sent, rules=rules_of(given)).start()
        return test.next(), test.estimate

    assert tracked(given, sent) == tracked(COMPOSED, COMPOSED)
    assert tested(given, sent) == tested(COMPOSED, COMPOSED)


@pytest.mark.parametrize("role", ["start", "anchors"])
def test_a_calibration_from_a_bank_that_was_built_in_python(role):
    def fitted(skill):
        rows = [
            {"learner": str(who), "item": f"q{n}", "skill": skill, "score": int(who * n % 7 > 2)}
            for who in range(20)
            for n in range(1, 11)
        ]
        given = {role: bank_of(skill), "curriculum": curriculum_of(skill)}
        return calibrate(pandas.DataFrame(rows), **given)

    assert fitted(DECOMPOSED) == fitted(COMPOSED)
