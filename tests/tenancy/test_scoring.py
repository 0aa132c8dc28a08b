"""Tenants that share a scoring step, with the same ids."""

import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ctm_stream.control.own_part import part_of, with_bases, with_part, without_tenant
from ctm_stream.errors import ForbiddenError
from ctm_stream.formats.bank_file import encode_bank
from ctm_stream.formats.snapshot import Listing, Own, Snapshot
from ctm_stream.formats.stored_snapshot import decode_snapshot, encode_snapshot
from ctm_stream.messages.ledger import entry_key, learner_digest, split_key
from ctm_stream.messages.tenants import full_name, split_name
from ctm_stream.model.bank import Fit, Item, Prior
from ctm_stream.model.curriculum import Curriculum, Skill
from ctm_stream.model.rules import Rules, SkillRules
from ctm_stream.model.tenants import filed_as_own
from ctm_stream.ports import Topic
from ctm_stream.recalibrate.sample import Sample
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.mastery import standing
from ctm_stream.scoring.rescoring import bring_up_to_date
from ctm_stream.state import keys, lists
from ctm_stream.state.transaction import Transaction
from tests.support.data import BANK, lesson, untidy
from tests.support.partition import Partition

SHARED = frozenset(item.id for item in BANK.items)
LENIENT = Rules(threshold=0.5, struggling_answers=3, skills={"reading": SkillRules(min_answers=1)})
TENANTS = "", "oak", "elm: a/b"
HARD = Item(id="new-1", alpha=4.0, beta=0.9, skills=("reading",))


def messages(seed):
    """A class's answers, some of them late, with every kind of instruction."""
    chance, out = random.Random(seed), []
    for number, row in enumerate(untidy(lesson(3, 60, seed=seed), seed)):
        row |= {"id": str(number), "cohort": "7B", "ctm_import": 1 + number % 2}
        row["time"] -= 900 * (chance.random() < 0.05)
        out.append(row | {"ctm_statement": number % 9 == 0})
        who = {"learner": row["learner"]}
        if chance.random() < 0.06:
            orders = [
                who | {"ctm": "regrade", "id": str(chance.randrange(number + 5)), "score": 0.5},
                {"ctm": "void", "id": str(9 * chance.randrange(number // 9 + 2))},
                who | {"ctm": "enrol", "cohort": "club", "member": chance.random() < 0.7},
                who | {"ctm": "undo", "import": 2},
                who | {"ctm": "erase"},
            ]
            out += chance.choices(orders, [4, 4, 4, 1, 0.4])
    return out


def mixed(by_tenant, seed):
    chance = random.Random(seed)
    turns = [tenant for tenant, own in by_tenant.items() for _ in own]
    chance.shuffle(turns)
    queues = {tenant: iter(own) for tenant, own in by_tenant.items()}
    return [next(queues[tenant]) | ({"tenant": tenant} if tenant else {}) for tenant in turns]


def seen(partition, tenant):
    """What a tenant reads: its lists, and each learner's state bit for bit."""
    transaction, scoring = Transaction(partition.read).of(tenant), partition.scoring.of(tenant)
    learners = lists.whole(transaction, keys.LEARNERS)
    bring_up_to_date(transaction, scoring, learners)
    found = standing(transaction, sorted(learners))
    cohorts = {
        cohort: sorted(lists.whole(transaction, keys.members(cohort)))
        for cohort in lists.whole(transaction, keys.COHORTS)
    }
    return found.rows(scoring.model), found.states.tobytes(), cohorts


def events(partition, tenant):
    return [
        (event["type"], event["data"])
        for event in partition.published(Topic.EVENTS)
        if event.get("tenant", "") == tenant
    ]


@settings(max_examples=8)
@given(seed=st.integers(0, 10_000), size=st.sampled_from([7, 100, None]))
def test_each_tenant_gets_what_an_installation_of_its_own_would_give(seed, size):
    rules = {"": Rules(), "oak": LENIENT, "elm: a/b": Rules()}
    sent = {tenant: messages(seed + number) for number, tenant in enumerate(TENANTS)}
    together = Partition(Scoring(Snapshot(BANK, shared=SHARED, tenants={"oak": Own(LENIENT)})))
    together.take(mixed(sent, seed), size)
    assert not together.published(Topic.DEAD_LETTERS)
    for tenant in TENANTS:
        alone = Partition(Scoring(Snapshot(BANK, rules[tenant])))
        alone.take(sent[tenant])
        assert seen(together, tenant) == seen(alone, "")
        assert events(together, tenant) == events(alone, "")
    ids = [event["id"] for event in together.published(Topic.EVENTS)]
    assert len(ids) == len(set(ids)) > 0


def with_own_item(tenant):
    whole = Snapshot(BANK, shared=SHARED)
    part = part_of(whole, tenant)
    wanted = replace(
        part, bank=replace(part.bank, items=(HARD,)), catalogue={HARD.id: Listing(HARD.skills)}
    )
    wanted = with_part(whole, whole.sharing(), tenant, part, replace(wanted, rules=LENIENT))
    return with_bases(wanted, whole, whole.sharing(), 2)[0]


def test_a_tenants_change_makes_its_own_learners_stale_and_a_read_agrees_with_the_sweep():
    before = Scoring(Snapshot(BANK, shared=SHARED))
    changed = decode_snapshot(encode_snapshot(with_own_item("oak")))
    after = Scoring(changed, 2, basis=1)
    assert [after.stamp_of(each) == before.stamp_of(each) for each in TENANTS] == [
        True,
        False,
        True,
    ]

    after = Scoring(changed, 2)
    partition = Partition(before, after)
    partition.take(mixed(dict.fromkeys(TENANTS, messages(3)), 0))
    alike = seen(partition, "oak")
    partition.take([{"ctm": "marker", "snapshot": 2, "digest": "x"}])
    read = {tenant: seen(partition, tenant) for tenant in TENANTS}
    assert read[""] == read["elm: a/b"] != read["oak"] != alike
    while not partition.sweep():
        pass
    for tenant in TENANTS:
        transaction = Transaction(partition.read)
        own = transaction.of(tenant)
        bring_up_to_date(own, after.of(tenant), lists.whole(own, keys.LEARNERS))
        assert not transaction.writes
        assert seen(partition, tenant) == read[tenant]


def test_a_tenant_sees_the_shared_part_of_the_bank_and_its_own():
    whole = with_own_item("oak")
    fitted = replace(
        whole.bank,
        items=(*whole.bank.items, replace(HARD, id="operators", skills=("private",))),
        populations={filed_as_own("reading", "oak"): Prior(), "add": Prior(), "private": Prior()},
    )
    scoring = Scoring(replace(whole, bank=fitted))
    operator, oak, elm = (scoring.of(tenant).snapshot for tenant in TENANTS)
    assert oak.bank.items == (*BANK.items, HARD)
    assert (oak.bank.populations.keys(), [*oak.catalogue]) == ({"add", "reading"}, [HARD.id])
    assert (elm.bank.items, [*elm.bank.populations], elm.catalogue) == (BANK.items, ["add"], {})
    assert b"operators" in encode_bank(operator.bank)
    assert b"reading" not in encode_bank(operator.bank)
    assert b"oak" not in encode_snapshot_text(without_tenant(scoring.snapshot, "oak"))


def given_by(tenant, items, whole):
    """The snapshot once the tenant has given these items' parameters."""
    part = part_of(whole, tenant)
    wanted = replace(part, bank=part.bank.with_items(items))
    return with_part(whole, whole.sharing(), tenant, part, wanted)


def seen_after_answers(snapshot, tenant):
    """To items in the bank and out of it, on the skills of the bank, the curriculum and neither."""
    skills = ["add"], ["planned"], ["reading"], ["drawing"], []
    rows = lesson(2, 20) + [
        {"learner": "ann", "item": f"new-{n}", "skills": skills[n % 5], "score": int(n % 3 > 0)}
        for n in range(25)
    ]
    partition = Partition(Scoring(snapshot))
    partition.take([row | ({"tenant": tenant} if tenant else {}) for row in rows])
    return seen(partition, tenant)


def own_items(*skills):
    each = st.tuples(st.floats(0.05, 0.95), st.sampled_from([(), *((skill,) for skill in skills)]))
    return st.lists(each, min_size=1, max_size=6).map(
        lambda found: [
            replace(HARD, id=f"new-{n}", beta=beta, skills=skills)
            for n, (beta, skills) in enumerate(found)
        ]
    )


OPERATORS_BANKS = st.sampled_from(
    [replace(BANK, items=()), BANK, replace(BANK, populations={"add": Prior("beta", 2, 5)})]
)


@settings(max_examples=25)
@given(bank=OPERATORS_BANKS, items=own_items("add", "planned", "reading"))
def test_a_tenants_items_leave_the_others_figures_alone(bank, items):
    curriculum = Curriculum([Skill(id="planned")])
    before = Snapshot(bank, curriculum=curriculum, shared=frozenset(bank.places))
    for tenant in "", "elm":
        now = seen_after_answers(given_by("oak", items, before), tenant)
        assert now == seen_after_answers(before, tenant)


@settings(max_examples=25)
@given(items=own_items("add", "reading"), others=own_items("add", "drawing"))
def test_a_tenants_own_items_give_what_they_would_in_an_installation_of_its_own(items, others):
    bank = replace(BANK, items=())
    together = given_by("elm", others, given_by("oak", items, Snapshot(bank)))
    alone = Snapshot(bank.with_items(items))
    assert seen_after_answers(together, "oak") == seen_after_answers(alone, "")


def test_a_tenants_bank_counts_no_answer_to_anothers_items():
    items = [
        replace(HARD, id=filed_as_own(item, tenant), answers=answers)
        for item, tenant, answers in [("a", "oak", 900), ("a", "elm", 30), ("b", "elm", 20)]
    ]
    fit = Fit(
        method="EM", converged=True, rounds=3, log_likelihood=-500, learners=930, responses=950
    )
    scoring = Scoring(Snapshot(replace(BANK, items=tuple(items), fit=fit)))
    own = replace(fit, log_likelihood=0, learners=30, responses=50)
    assert [scoring.of(tenant).snapshot.bank.fit for tenant in ("elm", "")] == [own, fit]


def encode_snapshot_text(snapshot):
    return encode_bank(snapshot.bank) + msgspec.json.encode(snapshot.tenants)


def test_a_tenant_cannot_list_a_shared_item_but_keeps_one_that_it_listed_first():
    whole = with_own_item("oak")
    part = part_of(whole, "oak")
    with pytest.raises(ForbiddenError, match="item-01"):
        with_part(
            whole, whole.sharing(), "oak", part, replace(part, retired={"item-01": Listing()})
        )
    scoring = Scoring(replace(whole, catalogue={HARD.id: Listing(("add",))}))
    partition = Partition(scoring)
    partition.take([{"learner": "a", "item": HARD.id, "score": 1, "tenant": t} for t in TENANTS])
    skills = [entry["skills"][0]["skill"] for entry in partition.published()]
    assert skills == ["add", "reading", "add"]
    assert scoring.of("oak").snapshot.catalogue[HARD.id].skills == ("reading",)


def test_all_tenants_calibrate_a_shared_item_and_each_its_own():
    partition = Partition(scoring := Scoring(Snapshot(BANK, shared=SHARED)))
    answers = [("item-01", "add"), ("q1", "unit 1")]
    partition.take(
        [
            {"learner": "a", "item": item, "skill": skill, "score": 1, "tenant": tenant}
            for tenant in TENANTS
            for item, skill in answers
        ]
    )
    (sample := Sample(1000)).add(partition.topics[Topic.SCORES], scoring)
    responses = scoring.as_filed(sample.responses())
    counted = sorted(responses.labels[at][:2] for at in responses.label)
    own = [(filed_as_own("q1", t), (filed_as_own("unit 1", t),)) for t in TENANTS]
    assert (len(responses.learners), counted) == (3, sorted([("item-01", ("add",))] * 3 + own))


NAMES = st.tuples(st.text("a/:%\x1f\x7fÿ", min_size=1, max_size=4), st.text("a/:%ÿ", max_size=3))


@given(one=NAMES, other=NAMES, offset=st.integers(-(2**52), 2**52))
def test_no_name_passes_for_another(one, other, offset):
    name = full_name(*one)
    assert split_name(name) == one
    assert split_key(entry_key(offset, name)) == (offset, name)
    assert entry_key(offset, name).decode()
    assert (learner_digest(name) == learner_digest(full_name(*other))) == (one == other)
    assert keys.erased(learner_digest(name)) == full_name(
        keys.erased(learner_digest(one[0].encode())).decode(), one[1]
    )
