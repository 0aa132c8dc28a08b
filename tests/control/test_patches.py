"""Snapshots that are stored as their differences from the one before."""

import random
from itertools import accumulate, product

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ctm_stream.control import banks, catalogue
from ctm_stream.control.topic import Control
from ctm_stream.formats.snapshot import Listing, Own, Snapshot, differences, patched
from ctm_stream.formats.stored_snapshot import decode_snapshot, encode_snapshot, without_tenant
from ctm_stream.model.bank import Bank, Item
from ctm_stream.model.curriculum import Curriculum, Skill
from ctm_stream.model.rules import Rules
from ctm_stream.model.tenants import BankViews, Sharing, filed_as_own
from ctm_stream.ports import Topic, scan
from ctm_stream.tenancy.view import view
from tests.control.test_control import started
from tests.support.data import BANK

IDS = st.sampled_from("abc")
RULES = st.sampled_from([Rules(), Rules(threshold=0.6)])
LISTINGS = st.dictionaries(
    IDS, st.builds(Listing, st.sampled_from([(), ("x",)]), st.none() | IDS, st.none() | IDS)
)
ITEMS = st.builds(
    Item,
    id=IDS | st.just(filed_as_own("a", "oak")),
    alpha=st.sampled_from([2.0, 3.0]),
    beta=st.just(0.5),
)
SNAPSHOTS = st.builds(
    Snapshot,
    bank=st.builds(
        Bank,
        items=st.lists(ITEMS, unique_by=lambda item: item.id).map(tuple),
        version=st.integers(1, 2),
        static=st.booleans(),
    ),
    rules=RULES,
    curriculum=st.lists(IDS.map(Skill), unique=True).map(Curriculum),
    shared=st.frozensets(IDS),
    tenants=st.dictionaries(
        st.sampled_from(["oak", "elm"]),
        st.builds(Own, st.none() | RULES, st.integers(0, 2), catalogue=LISTINGS, retired=LISTINGS),
    ),
    tenants_basis=st.integers(0, 2),
    additions=st.integers(0, 2),
    catalogue=LISTINGS,
    retired=LISTINGS,
)


@given(st.dictionaries(IDS, st.integers(0, 2)), st.dictionaries(IDS, st.integers(0, 2)))
def test_differences_are_all_that_differs_and_no_more(old, new):
    assert differences(old, new) == {k: new.get(k) for k in old | new if old.get(k) != new.get(k)}


@given(SNAPSHOTS, SNAPSHOTS)
def test_a_patch_gives_what_the_whole_would(base, wanted):
    wanted = replace(wanted, shared=wanted.shared | base.shared)
    whole, patch = encode_snapshot(wanted), encode_snapshot(wanted, base)
    assert decode_snapshot(patch, base) == decode_snapshot(whole) == wanted

    def cleaned(body):
        return without_tenant(body, "oak") or body

    rest = decode_snapshot(cleaned(patch), decode_snapshot(cleaned(encode_snapshot(base))))
    assert rest == decode_snapshot(cleaned(whole))
    assert "oak" not in repr([rest.tenants, rest.bank.items])


async def stored_bytes(log):
    return sum([len(r.value) async for _, records in scan(log, Topic.SNAPSHOTS) for r in records])


async def test_a_change_costs_its_own_size_and_a_new_process_reads_the_same(backend):
    control, chance = await started(backend, BANK), random.Random(0)
    _, oak = view(backend, control, "oak")
    many = {chance.randbytes(16).hex(): Listing(("add",)) for _ in range(2000)}
    await catalogue.update(control, many, Bank())
    before, whole = await stored_bytes(backend.log), control.latest.number
    known = Bank(items=(Item(id="own", alpha=3.0, beta=0.25),))
    await catalogue.update(control, {"new": Listing(("take",))}, Bank())
    await catalogue.update(oak, {"own": Listing(("reading",))}, known)
    await catalogue.retire(control, next(iter(many)))
    await banks.set_rules(oak, {"threshold": 0.6})
    assert await stored_bytes(backend.log) - before < 2000

    for number in range(12):
        await catalogue.update(control, {f"more-{number}": Listing(("add",))}, Bank())
    later = [each.is_patch for each in control.activations.values()][whole:]
    assert later.count(False) == 1
    live = await control.live()
    assert len(live.snapshot.catalogue) == 2012
    assert live.of("oak").snapshot.bank.items[-1] == replace(known.items[0], skills=("reading",))

    in_turn = Control(backend.log)
    await in_turn.install()
    for number in control.activations:
        afresh = Control(backend.log)
        assert (await afresh.scoring(number)).snapshot == (await in_turn.scoring(number)).snapshot
    assert (await in_turn.live()).snapshot == live.snapshot


async def test_a_shared_item_stays_shared_once_it_is_retired_or_leaves_its_family(backend):
    control = await started(backend)
    await catalogue.update(control, {"bare": Listing(), "v1": Listing(family="old")}, Bank())
    await catalogue.update(control, {"v1": Listing(family="new")}, Bank(), whole=True)
    assert (await control.live()).sharing.items == {"bare", "v1", "old", "new"}


@given(SNAPSHOTS, LISTINGS, LISTINGS, st.booleans())
def test_sharing_from_the_new_items_alone_is_that_of_the_whole(base, old, new, is_sparse):
    base = replace(
        base, catalogue=old, **{"shared": frozenset(), "retired": {}} if is_sparse else {}
    )
    for later in replace(base, catalogue=old | new), replace(base, catalogue=new):
        assert later.sharing_after(base, base.sharing()) == later.sharing()


async def test_only_moving_a_listed_item_makes_everyone_stale(backend):
    control = await started(backend, BANK)
    bases = []
    for item, skill in ("new", "add"), ("newer", "add"), ("new", "take"):
        await catalogue.update(control, {item: Listing((skill,))}, Bank())
        bases.append((control.latest.basis, (await control.live()).snapshot.additions))
    assert bases == [(1, 2), (1, 3), (None, 3)]


@given(st.lists(st.dictionaries(IDS, st.none() | st.integers(0, 2)), min_size=2, max_size=4))
def test_a_patched_table_differs_from_any_other_as_a_plain_one_does(patches):
    tables = [*accumulate(patches, patched, initial={})]
    tables.append(patched(tables[1], patches[-1]))
    for old, new in product(tables, tables):
        assert differences(old, new) == differences(dict(old), dict(new))
        assert patched(old, differences(old, new)) == new


@given(st.lists(st.lists(ITEMS, max_size=2), min_size=2, max_size=4))
def test_a_bank_with_items_put_in_differs_from_any_other_as_a_plain_one_does(changes):
    made = [*accumulate(changes, Bank.with_items, initial=Bank())]
    made.append(made[1].with_items(changes[-1]))
    for old, new in product(made, made):
        plain = Bank(items=(*new.items,))
        assert new.changed_places(old) == plain.changed_places(Bank(items=(*old.items,)))
        is_longer = new.items[: len(old.items)] == old.items
        assert new.items_after(old) == (new.items[len(old.items) :] if is_longer else None)
        views = BankViews(new, Sharing(), BankViews(old, Sharing()))
        assert views.has_tenants == ("oak" in repr(new.items))
