import asyncio
import random

from msgspec.structs import replace

from ctm_stream.control import banks
from ctm_stream.control.topic import Control
from ctm_stream.messages.decoding import decode_incoming
from ctm_stream.model.bank import Bank, Item
from ctm_stream.model.rules import Rules
from ctm_stream.ports import Topic, scan
from ctm_stream.tenancy.view import view
from tests.support.data import BANK


async def started(backend, *given):
    control = Control(backend.log)
    await control.install()
    await banks.start(control, *given)
    return control


async def live_bank(control):
    await control.refresh()
    return (await control.scoring(control.latest.number)).snapshot.bank


async def test_processes_that_start_together_agree(backend):
    controls = await asyncio.gather(*(started(backend, BANK) for _ in range(3)))
    assert len({control.installation for control in controls}) == 1
    assert controls[0].installation.partitions == 3
    assert [await live_bank(control) for control in controls] == [BANK] * 3
    assert [len(control.activations) for control in controls] == [1] * 3


async def test_of_two_refits_of_one_bank_only_one_goes_live(backend):
    one, other = await started(backend, BANK), await started(backend)
    fits = [replace(BANK, items=BANK.items[:count]) for count in (1, 2)]
    won = await asyncio.gather(*map(banks.publish, (one, other), fits, (1, 1), "ab"))
    assert won.count(None) == 1
    winner = replace(fits[1 - won.index(None)], version=2)
    assert await live_bank(one) == await live_bank(other) == winner
    markers = {p: records async for p, records in scan(backend.log, Topic.RESPONSES)}
    assert [decode_incoming(markers[p][0].value).snapshot for p in range(3)] == [2] * 3


async def test_a_bank_larger_than_a_message_arrives_whole(backend):
    chance = random.Random(0).random
    items = (Item(id=f"q{n}", alpha=5 + chance(), beta=chance()) for n in range(50_000))
    bank = Bank(items=tuple(items))
    assert (await started(backend, bank)).latest.parts > 2
    assert await live_bank(await started(backend)) == bank


async def test_a_restart_keeps_the_refitted_bank_unless_the_file_or_rules_are_new(backend):
    await banks.publish(await started(backend, BANK), replace(BANK, items=()), 1, "refit")
    assert (await started(backend, BANK)).latest.reason == "refit"
    ruled = await started(backend, BANK, Rules(threshold=0.8))
    assert (ruled.latest.reason, ruled.latest.bank_version) == ("new rules", 2)
    other = await started(backend, replace(BANK, items=BANK.items[:5]))
    assert (other.latest.items, other.latest.bank_version) == (5, 3)
    assert (await other.scoring(4)).snapshot.rules.threshold == 0.8


async def test_a_pinned_bank_is_not_replaced_and_versions_are_never_reused(backend):
    control = await started(backend, BANK)
    await banks.publish(control, replace(BANK, items=()), 1, "refit")
    await banks.restore(control, 1, pinned=True)
    assert await banks.publish(control, BANK, 1, "refit") is None
    assert await live_bank(control) == BANK
    await banks.restore(control, 1, pinned=False)
    assert (await banks.publish(control, BANK, 1, "refit")).bank_version == 3


async def test_a_fit_that_read_an_erased_tenants_answers_does_not_go_live(backend):
    control = await started(backend, BANK)
    await banks.forget_tenant(view(backend, control, "oak")[1])
    assert await banks.publish(control, BANK, 1, "refit", read_under=1) is None
    assert await banks.publish(control, BANK, 1, "refit", read_under=2)
