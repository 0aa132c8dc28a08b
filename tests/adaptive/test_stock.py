"""A gateway's pools follow the catalogue, whether they are extended or made again."""

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ctm_stream.formats.snapshot import Listing, Snapshot
from ctm_stream.model.bank import Bank, Item
from ctm_stream.model.responses import Label
from ctm_stream.queries.next_item.stock import Stock
from ctm_stream.scoring.compiled import Scoring

IDS, SKILLS = st.sampled_from("abcdefgh"), st.sampled_from([(), ("x",), ("y",), ("x", "z")])
FAMILIES = st.sampled_from([None, None, None, "a", "h"])
LISTINGS = st.dictionaries(IDS, st.builds(Listing, SKILLS, family=FAMILIES), max_size=2)
ITEMS = st.builds(Item, id=IDS, alpha=st.just(2.0), beta=st.just(0.5), skills=SKILLS)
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


@given(NAMED, SNAPSHOTS, LISTINGS)
def test_earlier_snapshots_make_no_difference(named, first, more):
    second = replace(first, catalogue=first.catalogue | more)
    assert offered(named, first, second) == offered(named, second)
    assert offered(named, second, first) == offered(named, first)
