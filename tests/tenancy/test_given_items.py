"""The parameters that one tenant gives decide nothing for the installation."""

import dataclasses

import pandas
import pytest
from msgspec.structs import replace

from ctm_stream.calibration.fit import fit_from
from ctm_stream.control import catalogue
from ctm_stream.errors import InputError
from ctm_stream.formats.response_files import to_responses
from ctm_stream.formats.snapshot import Listing
from ctm_stream.model.bank import EMPTY_BANK, STANDARD_NORMAL, Bank, Item
from ctm_stream.model.tenants import filed_as_own
from ctm_stream.tenancy.view import view
from tests.control.test_control import live_bank, started
from tests.support.data import lesson

HARD = Item(id="hard", alpha=20.0, beta=0.95, gamma=0.2)
CTM = Bank(items=(Item(id="q", alpha=12.0, beta=0.8),), model="2p")
_LOGISTIC = Bank(model="2pl", prior=STANDARD_NORMAL)
LOGISTIC = _LOGISTIC.with_items([_LOGISTIC.item_from((1.5, 2.0, 0.0, 1.0), id="q")])


async def give(control, bank):
    await catalogue.update(control, {item.id: Listing() for item in bank.items}, bank)


@pytest.mark.parametrize("first", [CTM, LOGISTIC])
async def test_the_operators_first_items_set_the_model_even_after_a_tenants(backend, first):
    control = await started(backend)
    await give(view(backend, control, "oak")[1], Bank(items=(HARD,)))
    assert (await live_bank(control)).has_settings_of(EMPTY_BANK)
    await give(control, first)
    bank = await live_bank(await started(backend))
    assert replace(bank, model=first.model).has_settings_of(first)
    assert bank.is_logistic == first.is_logistic
    parameters = {item.id: item.parameters for item in bank.items}
    assert parameters["q"] == first.items[0].parameters
    assert parameters[filed_as_own("hard", "oak")] == pytest.approx(HARD.parameters)


async def test_a_tenants_first_parameters_must_be_of_the_banks_kind(backend):
    oak = view(backend, await started(backend), "oak")[1]
    with pytest.raises(InputError, match="alpha, beta"):
        await give(oak, LOGISTIC)


@pytest.mark.parametrize("skills", [(), ("add",), (filed_as_own("add", "oak"),)])
def test_a_tenants_item_leaves_the_fit_of_the_others_answers_alone(skills):
    responses = to_responses(pandas.DataFrame(lesson(40, 30)))
    own = replace(HARD, id=filed_as_own("hard", "oak"), skills=skills)
    alone, beside = (fit_from(responses, EMPTY_BANK.with_items(i)).bank for i in ([], [own]))
    assert "add" in alone.populations
    assert beside.items == (own, *alone.items)
    rates = {skill: beside.dynamics.skills[skill] for skill in alone.dynamics.skills}
    assert replace(beside, dynamics=replace(beside.dynamics, skills=rates)).has_settings_of(alone)


@pytest.mark.parametrize(("answers", "is_kept"), [(10, True), (100, False)])
def test_on_a_shared_skill_its_parameters_hold_until_its_answers_say_more(answers, is_kept):
    own = replace(HARD, id=filed_as_own("hard", "oak"), skills=("add",))
    rows = lesson(100, 30)
    learners = sorted({row["learner"] for row in rows})[:answers]
    last = {"item": "hard", "skill": "add", "time": max(row["time"] for row in rows)}
    rows += [rows[0] | last | {"learner": who, "score": n % 2} for n, who in enumerate(learners)]
    responses = to_responses(pandas.DataFrame(rows))
    labels = [
        each._replace(item=own.id) if each.item == "hard" else each for each in responses.labels
    ]
    bank = fit_from(
        dataclasses.replace(responses, labels=labels), EMPTY_BANK.with_items([own])
    ).bank
    found = bank.items[bank.places[own.id]]
    assert (found.parameters == own.parameters, found.answers) == (
        is_kept,
        None if is_kept else answers,
    )
    assert "add" in bank.populations
