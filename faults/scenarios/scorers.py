"""Scorers that die, come and go, or freeze."""

import asyncio
import signal

from ctm_stream.messages.incoming import Erase, Regrade, Response
from ctm_stream.ports import Topic
from faults import audit
from faults.launcher import require, until
from faults.sabotage import COMMIT_STEPS, SPRUNG, Trap
from faults.scenario import scenario

_FROZEN = "frozen-a", "frozen-b"
"""Learners of one partition."""


@scenario()
async def killed_at_each_step(rig):
    async with rig.traffic():
        for step in COMMIT_STEPS:
            scorer = await rig.start("scorer", trap=Trap(step, after=rig.chance.randrange(3)))
            await scorer.says(SPRUNG)
        await rig.start("scorer")
        await rig.recovers("the only scorer is killed, and another started")


@scenario()
async def killed_at_random(rig):
    scorers = [await rig.start("scorer") for _ in range(2)]
    async with rig.traffic():
        await rig.flowed()
        for _ in range(rig.size.rounds):
            await rig.caught_up()
            await asyncio.sleep(rig.chance.uniform(1, 3))
            scorers.pop(rig.chance.randrange(2)).kill()
            await rig.recovers("one of two scorers is killed")
            scorers.append(await rig.start("scorer"))


@scenario()
async def joining_and_leaving(rig):
    scorers = [await rig.start("scorer")]
    async with rig.traffic():
        for _ in range(rig.size.rounds):
            scorers += [await rig.start("scorer") for _ in range(2)]
            await scorers[-1].says("starts with bank")
            await rig.recovers("two scorers join")
            await rig.flowed(rig.chance.uniform(1, 2))
            for _ in range(2):
                await scorers.pop(rig.chance.randrange(len(scorers))).stop()
                await rig.recovers("a scorer leaves")


async def _freeze(rig, step):
    """A scorer freezes on a batch of two new learners' answers, and another takes over."""

    def answers(skill):
        return [
            Response(learner, f"{skill}-{n}", float(n % 2), f"{skill}-{n}", skills=(skill,))
            for learner in _FROZEN
            for n in range(4)
        ]

    stale = await rig.start("scorer", trap=Trap(step, number=signal.SIGSTOP, naming=b"frozen"))
    await rig.flowed()
    await rig.caught_up()
    await rig.send(answers("add"))
    await stale.says(SPRUNG)
    stale.is_expected_to_end = False
    await rig.start("scorer")
    await rig.recovers("a scorer freezes")
    await rig.send(answers("take"))  # A stale commit would not put this skill's state back.
    return stale


@scenario()
async def frozen_before_its_commit(rig):
    async with rig.traffic():
        stale = await _freeze(rig, "decided")
        await rig.flowed()
        await rig.caught_up()
        stale.signal(signal.SIGCONT)
        await rig.flowed(3)


@scenario()
async def frozen_before_publishing(rig):
    """It publishes two learners' scores after one has been regraded and the other erased."""
    regraded, erased = _FROZEN

    async def is_back():
        ledger = await audit.flat(rig.backend.log, Topic.SCORES)
        return audit.live([r for r in ledger if r.key.endswith(erased.encode())])

    async def is_swept():
        return not await is_back()

    async with rig.traffic():
        stale = await _freeze(rig, "committed")
        await rig.send([Regrade(regraded, "add-0", 0.5), Erase(erased)])
    await rig.settled()
    require(await is_swept(), "The erasure left entries in the ledger")
    stale.signal(signal.SIGCONT)
    await until(is_back, "the stale scorer to publish")
    await rig.start("calibrator")
    await until(is_swept, "the calibrator to sweep the ledger")
    await rig.run("rebuild")
