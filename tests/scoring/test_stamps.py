"""An addition to a catalogue replays the learners whom it can change, and no others."""

import random
from contextlib import suppress

import pytest
from msgspec.structs import replace

from ctm_stream.control.own_part import part_of, with_bases, with_part
from ctm_stream.errors import ForbiddenError
from ctm_stream.formats.snapshot import Listing, Snapshot
from ctm_stream.formats.stored_snapshot import decode_snapshot, encode_snapshot
from ctm_stream.model.bank import Item, Prior
from ctm_stream.model.tenants import filed_as_own
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.mastery import standing
from ctm_stream.scoring.rescoring import bring_up_to_date
from ctm_stream.state.transaction import Transaction
from tests.support.data import BANK
from tests.support.partition import Partition

TENANTS, ITEMS, SKILLS = ("", "oak"), "abcde", "xyz"
# Each item and skill has other parameters once it is shared, so a missed replay shows.
FITTED = replace(
    BANK,
    items=tuple(
        Item(id=filed_as_own(item, tenant), alpha=2.0 + len(tenant), beta=0.2 + at / 8)
        for at, item in enumerate(ITEMS)
        for tenant in TENANTS
    ),
    populations={skill: Prior("beta", 2 + at * at, 2) for at, skill in enumerate(SKILLS)},
)


class Installation(Partition):
    """With `spares` off, every snapshot makes everyone stale."""

    def __init__(self, spares=True):
        super().__init__(Scoring(Snapshot(FITTED)))
        self.spares, self.basis = spares, 1

    def list(self, tenant, item, listing):
        live, number = self.scoring, self.scoring.number + 1
        current = live.snapshot
        own = part_of(current, tenant) if tenant else current
        wanted = replace(own, catalogue=own.catalogue | {item: listing})
        if tenant:
            wanted = with_part(current, live.sharing, tenant, own, wanted)
        wanted, are_all_stale = with_bases(wanted, current, live.sharing, number)
        if are_all_stale or not self.spares:
            self.basis = number
        stored = encode_snapshot(wanted, current)
        self.scorings[number] = Scoring(decode_snapshot(stored, current), number, self.basis)
        self.take([{"ctm": "marker", "snapshot": number, "digest": "d"}])

    def answer(self, tenant, learner, item, **more):
        sent = {"learner": learner, "item": item, "score": 1, "id": str(self.offset)}
        self.take([sent | {"tenant": tenant} | more])

    def look(self, tenant, learner):
        """The learner's posteriors, and whether reading them took a replay."""
        whole = Transaction(self.read)
        bring_up_to_date(whole.of(tenant), self.scoring.of(tenant), [learner])
        found = standing(whole.of(tenant), [learner])
        return (found.skills, found.states["posterior"].tolist()), bool(whole.writes)


@pytest.mark.parametrize(
    ("adder", "replayed"),
    [("", {"own", "unlisted"}), ("oak", {"unlisted"}), ("elm", set())],
)
def test_a_new_item_spares_those_who_cannot_have_answered_it(adder, replayed):
    school = Installation()
    school.list("", "a", Listing(("x",)))
    school.list("oak", "b", Listing(("y",)))
    for learner, items in {"shared": "a", "own": "ab", "unlisted": "acb"}.items():
        for item in items:
            school.answer("oak", learner, item)
    school.list(adder, "d", Listing(("z",)))
    assert {who for who in ("shared", "own", "unlisted") if school.look("oak", who)[1]} == replayed


def test_a_learner_is_spared_again_once_their_items_are_listed():
    school = Installation()
    school.answer("", "ada", "a")
    school.list("", "a", Listing(("x",)))
    assert school.look("", "ada")[1]
    assert school.sweep()
    school.list("", "b", Listing(("x",)))
    assert not school.look("", "ada")[1]
    school.list("", "a", Listing(("y",)))
    assert school.look("", "ada")[0][0] == ["y"]


def test_a_tenants_listed_item_follows_its_skill_when_the_operator_shares_that():
    results = []
    for school in Installation(), Installation(spares=False):
        school.list("oak", "b", Listing(("y",)))
        school.answer("oak", "ada", "b")
        before = school.look("oak", "ada")[0]
        school.list("", "a", Listing(("y",)))
        results.append(school.look("oak", "ada")[0])
    assert before != results[0] == results[1]


@pytest.mark.parametrize("seed", range(25))
def test_sparing_learners_changes_no_result(seed):
    chance, both = random.Random(seed), (Installation(), Installation(spares=False))
    for _ in range(25):
        tenant, item, skill = (chance.choice(each) for each in (TENANTS, ITEMS, SKILLS))
        family, learner = chance.choice([None] * 5 + [*"de"]), chance.choice(ITEMS[:3])
        listing = Listing(chance.choice([(skill,), (skill,), ()]), family=family)
        act = chance.choices(["list", "answer", "regrade", "sweep"], [4, 6, 1, 1])[0]
        regraded = str(chance.randrange(both[0].offset + 1))
        for school in both:
            if act == "list":
                with suppress(ForbiddenError):
                    school.list(tenant, item, listing)
            elif act == "answer":
                school.answer(tenant, learner, max(learner, item), skill=skill, family=family)
            elif act == "regrade":
                order = {"ctm": "regrade", "learner": learner, "id": regraded, "score": 0}
                school.take([order | ({"tenant": tenant} if tenant else {})])
            else:
                school.sweep()
        for who in ((tenant, learner) for tenant in TENANTS for learner in ITEMS[:3]):
            assert both[0].look(*who)[0] == both[1].look(*who)[0]
