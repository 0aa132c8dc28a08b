"""A gateway's pools follow the catalogue, whether they are extended or made again."""

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ctm_stream.formats.snapshot import Listing, Snapshot
from ctm_stream.model.bank import REVERSED, Bank, Item
from ctm_stream.model.responses import Label
from ctm_stream.queries.next_item.stock import Stock
from ctm_stream.scoring.compiled import Scoring

IDS, SKILLS = st.sampled_from("abcdefgh"), st.sampled_from([(), ("x",), ("y",), ("x", "z")])
FAMILIES = st.sampled_from([None, None, None, "a", "h"])
LISTINGS = st.dictionaries(IDS, st.builds(Listing, SKILLS, family=FAMILIES), max_size=2)
FLAGS = st.sampled_from([(), (), (), (REVERSED,)])
ITEMS = st.builds(Item, id=IDS, alpha=st.just(2.0), beta=st.just(0.5), skills=SKILLS, flags=FLAGS)
SNAPSHOTS = st.builds(
    Snapshot,
    st.builds(Bank, items=st.lists(ITEMS, max_size=2, unique_by=lambda item: item.id).map(tuple)),
    catalogue=LISTINGS,
    retired=LISTINGS,
)
NAMED = st.lists(st.builds(Label, IDS, SKILLS, FAMILIES, st.just("")), max_size=2)


def offered(named, *snapshots):
    """From one stock that has met each snapshot in turn."""
    stock = Stock(None, 0)
    stock._add(named)
    for number, snapshot in enumerate(snapshots, 1):
        pools = stock.pools(Scoring(snapshot, number))
        found = {s: (pools.of(s).items, pools.knows(s)) for s in (None, "general", *"xyz")}
    return found, pools.families


@settings(max_examples=300)
@given(NAMED, SNAPSHOTS, LISTINGS, st.lists(ITEMS, max_size=2))
def test_earlier_snapshots_make_no_difference(named, first, more, parameters):
    known = [replace(item, id=name) for name, item in zip(more, parameters, strict=False)]
    second = replace(first, catalogue=first.catalogue | more, bank=first.bank.with_items(known))
    assert second.sharing_after(first, first.sharing()) == second.sharing()
    assert offered(named, first, second) == offered(named, second)
    assert offered(named, second, first) == offered(named, first)


def test_a_banks_first_skill_ends_the_lending_of_its_general_items():
    general = Item(id="a", alpha=2.0, beta=0.5, skills=("general",))
    first = Snapshot(Bank(items=(general,)))
    bank = first.bank.with_items([replace(general, id="b", skills=("x",))])
    second = Snapshot(bank, catalogue={"b": Listing(("x",))})
    assert second.added_since(first) == ({"b": Listing(("x",))}, bank.items[1:])
    assert offered([], first)[0]["y"] == (["a"], True)
    assert offered([], first, second)[0]["y"] == ([], False)
