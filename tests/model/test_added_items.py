"""A model that takes over an earlier one's rows has the numbers of one compiled from scratch."""

import pickle

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from msgspec.structs import replace

from ctm_stream.control import catalogue
from ctm_stream.formats.snapshot import Listing
from ctm_stream.model.bank import REVERSED, UNCALIBRATED, Bank, Item, Prior
from ctm_stream.model.dynamics import ITEM_FEATURES, Dynamics, Rates, Readout
from ctm_stream.model.filter import tables
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import GENERAL
from ctm_stream.model.rules import Rules, SkillRules
from ctm_stream.model.tenants import filed_as_own
from tests.control.test_control import started
from tests.support.data import BANK

SKILLS = GENERAL, "a", "m", "z", filed_as_own("m", "oak")
ITEMS = st.builds(
    Item,
    id=st.builds(filed_as_own, st.integers(0, 60).map(str), st.sampled_from(["", "", "oak"])),
    alpha=st.floats(0.5, 20),
    beta=st.floats(0, 1),
    gamma=st.floats(0, 0.3),
    skills=st.lists(st.sampled_from(SKILLS), max_size=2, unique=True).map(tuple),
    flags=st.sampled_from([(), (), (REVERSED,), (UNCALIBRATED,)]),
    answers=st.none() | st.integers(0, 500),
    steps=st.sampled_from([(), (), (0.3, 0.6)]),
    dispersion=st.sampled_from([1.0, 0.5]),
)
FITTED = Dynamics(
    skills={"m": Rates(learn=0.2, known=0.1)},
    items_rapid_seconds={str(n): n / 4 for n in range(0, 60, 2)},
    readout=Readout(items={str(n): (n / 60,) * len(ITEM_FEATURES) for n in range(0, 60, 3)}),
)
PEOPLED = Bank(populations={"z": Prior("beta", 5.0, 2.0)})
SETTINGS = st.sampled_from(
    [Bank(), Bank(model="4pl", static=True), PEOPLED, replace(PEOPLED, dynamics=FITTED)]
)
RULES = st.sampled_from([Rules(), Rules(skills={"a": SkillRules(threshold=0.6)})])
CHANGES = st.tuples(st.lists(ITEMS, max_size=3), RULES, st.sampled_from([-1, -1, -1, 0, -2]))
"""Items to add or replace, the rules, and which of the models so far is changed."""
MANY = [Item(id=f"q{n}", alpha=1 + n / 7, beta=n / 160, skills=("m",)) for n in range(160)]
ON_A = Item(id="0", alpha=3.0, beta=0.5, skills=("a",))


def numbers(model):
    """All that the filter can read of it, bit for bit."""
    rows = [model.item_row(item.id, ()) for item in model.bank.items]
    rows += [model.item_row("unknown", skills) for skills in [(), *zip(SKILLS)]]
    skills = model.skills[[*map(model.skill_row, SKILLS), -1]]
    fields = [table[name] for table in (model.items[rows], skills) for name in table.dtype.names]
    return [each.tobytes() for each in (*fields, model.shared.view(np.uint8))]


@given(SETTINGS, st.sampled_from([0, 20, 160]), st.lists(CHANGES, min_size=2, max_size=10))
@example(
    PEOPLED, 20, [([replace(ON_A, id="1", flags=(REVERSED,))], Rules(), -1), ([ON_A], Rules(), -1)]
)
def test_every_model_in_a_line_of_changes_equals_one_from_scratch(settings, size, changes):
    models = [Model(settings.with_items(MANY[:size]))]
    for items, rules, which in changes:
        earlier = models[which % len(models)]
        models.append(Model(earlier.bank.with_items(items), rules, earlier=earlier))
    for model in models:  # Only now, since a later model might have spoilt an earlier one.
        plain = replace(model.bank, items=(*model.bank.items,))
        assert model.bank.places == plain.places
        assert numbers(model) == numbers(Model(plain, model.rules))


@given(SETTINGS, SETTINGS)
def test_no_row_is_taken_over_from_a_bank_with_other_settings(old, new):
    bank = new.with_items([*MANY, ON_A])
    assert numbers(Model(bank, earlier=Model(old.with_items(MANY)))) == numbers(Model(bank))


def test_a_bank_with_added_items_is_like_any_other():
    bank, plain = Bank().with_items(MANY), Bank(items=tuple(MANY))
    assert pickle.loads(pickle.dumps(bank)) == bank == plain
    assert repr(bank.items) == repr(plain.items)


async def test_listing_an_item_works_out_no_other_items_curve(backend, monkeypatch):
    control = await started(backend, BANK.with_items(MANY))
    counts, expected_scores, models = [], tables.expected_scores, []

    def counted(bank, points):
        counts.append(len(bank.items))
        return expected_scores(bank, points)

    monkeypatch.setattr(tables, "expected_scores", counted)
    for name in "new", "newer":
        known = Bank(items=(replace(ON_A, id=name),))
        await catalogue.update(control, {name: Listing(("a",))}, known)
        models.append((await control.live()).model)
    assert counts == [1, 1]
    assert np.shares_memory(*(model.items for model in models))
