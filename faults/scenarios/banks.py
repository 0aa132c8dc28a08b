"""Calibrators that die or compete."""

import asyncio

from msgspec.structs import replace

from ctm_stream.control import banks
from ctm_stream.control.topic import digest_of
from ctm_stream.formats.bank_file import encode_bank
from ctm_stream.model.bank import EMPTY_BANK
from ctm_stream.worker.decision import snapshot_number
from faults import audit
from faults.launcher import require, until
from faults.sabotage import BANK_STEPS, SPRUNG, Trap
from faults.scenario import scenario
from faults.traffic import Who


async def _forget_the_bank(rig):
    """From an empty bank, the next fit is sure to be published."""
    control = rig.control

    def propose(now):
        empty = banks.renumbered(control, EMPTY_BANK)
        return banks.Change(replace(now, bank=empty), "emptied")

    await banks.change(control, propose)
    await control.put("calibration", "last", None)  # With no last fit, the next is due at once.


@scenario()
async def calibrators(rig):
    rig.is_predictable = False
    rig.settings |= {"frozen": False, "calibration_answers": 10_000}
    control = rig.control
    for _ in range(2):
        await rig.start("scorer")

    async def everywhere():
        await control.refresh()
        transaction_of = await audit.stored(rig.backend, control)
        return all(snapshot_number(transaction_of(who)) == control.latest.number for who in few)

    async with rig.traffic():
        await rig.flowed(2)
        await rig.caught_up()
        few = {Who(message.learner) for message in rig.sent[:500] if message.learner}
        for step in BANK_STEPS:
            await _forget_the_bank(rig)
            await (await rig.start("calibrator", trap=Trap(step))).says(SPRUNG)
        await until(everywhere, "the half-marked bank to reach every partition")

        await _forget_the_bank(rig)
        rivals = await asyncio.gather(rig.start("calibrator"), rig.start("calibrator"))
        for _ in range(min(2, rig.size.rounds)):
            before = control.latest.number

            async def published(before=before):
                await control.refresh()
                return control.latest.number > before

            await until(published, "a new bank")
            await _forget_the_bank(rig)
    for rival in rivals:
        await rival.stop()
    await until(everywhere, "the last bank to reach every partition")

    versions = {}
    for number, activation in control.activations.items():
        (body,) = await control.encoded(range(number, number + 1))
        require(digest_of(number, body) == activation.digest, "A bank is not whole")
        bank = (await control.scoring(number)).snapshot.bank
        first = versions.setdefault(bank.version, encode_bank(bank))
        require(first == encode_bank(bank), f"Two banks have version {bank.version}")
    rig.facts["banks"] = len(versions)
    rig.facts["fits overtaken"] = sum(each.output.count("overtaken") for each in rivals)
