"""Compares a roster with the cohorts as they are, and sends the scorers what differs."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from msgspec import Struct

from ctm_stream.errors import BehindError
from ctm_stream.ingest.sender import Sender
from ctm_stream.messages.incoming import Enrol
from ctm_stream.messages.limits import MAX_BATCH
from ctm_stream.queries.cohorts import Enrolled, enrolled, members_of
from ctm_stream.queries.reading import Reading


class Place(Struct, frozen=True, order=True):
    """A learner in a cohort."""

    cohort: str
    learner: str


class RosterChange(Struct, kw_only=True):
    entries: int
    cohorts: int
    """How many the roster names."""
    added: list[Place]
    removed: list[Place]
    """They keep their answers, and their other cohorts."""
    done: bool = False
    """False after a dry run, or if the change is durable and the scorers have yet to apply it."""
    notes: list[str] = []


async def change_roster(
    sender: Sender,
    reading: Reading,
    entries: Sequence[Enrol],
    *,
    whole: Collection[str] = (),
    dry_run: bool = False,
) -> RosterChange:
    """Applies the entries. The cohorts in `whole` also lose each member whom no entry names.

    Of two entries for one place, the later holds. To replace a roster needs today's members, so
    that raises `BehindError` if the scorers do not catch up in time.
    """
    is_current = await _catch_up(sender, required=bool(whole))
    orders: dict[Place, Enrol] = {}
    for entry in entries:
        earlier = orders.get(place := Place(entry.cohort, entry.learner))
        name = entry.name or (earlier.name if earlier else None)
        orders[place] = Enrol(entry.learner, entry.cohort, entry.member, name)
    for cohort, learners in (await members_of(reading, whole)).items():
        for learner in learners:
            orders.setdefault(Place(cohort, learner), Enrol(learner, cohort, member=False))

    now = await enrolled(reading, {place.learner for place in orders})
    inside = {place for place in orders if place.cohort in now[place.learner].cohorts}
    change = RosterChange(
        entries=len(entries),
        cohorts=len({*whole, *(entry.cohort for entry in entries)}),
        added=sorted(p for p, order in orders.items() if order.member and p not in inside),
        removed=sorted(p for p, order in orders.items() if not order.member and p in inside),
    )
    if not dry_run:
        news = [o for o in orders.values() if not (is_current and _holds(o, now[o.learner]))]
        change.done = await _send(sender, news)
    return change


async def replace_roster(
    sender: Sender, reading: Reading, cohort: str, members: Iterable[tuple[str, str | None]]
) -> RosterChange:
    """Makes these learners, each with their name or None, the cohort's only members."""
    entries = [Enrol(learner, cohort, name=name) for learner, name in members]
    return await change_roster(sender, reading, entries, whole=[cohort])


async def _catch_up(sender: Sender, *, required: bool) -> bool:
    """Whether the store now shows every change that was sent before."""
    with suppress(*(() if required else (BehindError,))):
        await sender.let_scorers_catch_up()
        return True
    return False


def _holds(order: Enrol, now: Enrolled) -> bool:
    """Whether the order would change nothing. A nightly roster then adds nothing to the ledger."""
    if order.name not in (None, now.name):
        return False
    if order.member:
        return order.cohort in now.cohorts and order.cohort not in now.by_imports
    return order.cohort not in now.cohorts and order.cohort in now.left


async def _send(sender: Sender, orders: Sequence[Enrol]) -> bool:
    applied = True
    for first in range(0, len(orders), MAX_BATCH):
        receipts = await sender.send(orders[first : first + MAX_BATCH], wait=applied)
        applied = receipts[0].outcome != "accepted"
    return applied
