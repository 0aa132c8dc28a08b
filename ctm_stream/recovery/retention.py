"""A tenant's optional retention time, after which idle learners are erased."""

import asyncio
import logging
import time

from msgspec import Struct
from msgspec.structs import replace

from ctm_stream.control.topic import Control
from ctm_stream.errors import BehindError, StateError
from ctm_stream.ingest.sender import Sender
from ctm_stream.ports import Backend
from ctm_stream.queries.reading import Reading
from ctm_stream.recovery import audit, leavers
from ctm_stream.recovery.erasure import erase
from ctm_stream.tenancy.view import view

logger = logging.getLogger(__name__)
_KIND, _NAME = "retention", "learners"
_PERIOD_SECONDS, _RETRY_SECONDS, _WAIT_SECONDS = 6 * 3600, 60, 60.0


class Retention(Struct, frozen=True):
    days: int
    since: float
    """When a retention time was first set. A learner with no date counts as seen then."""


def of(control: Control) -> Retention | None:
    return control.entry(_KIND, _NAME, Retention)


def proposed(control: Control, days: int) -> Retention:
    current = of(control)
    return Retention(days, current.since if current else control.clock())


async def save(control: Control, retention: Retention | None) -> None:
    """With None, learners are kept for good."""
    await control.put(_KIND, _NAME, retention)


async def overdue(sender: Sender, reading: Reading, retention: Retention) -> list[str]:
    """Raises `BehindError` while answers are unscored, since their learners only seem idle."""
    await sender.let_scorers_catch_up()
    cutoff = sender.control.clock() - retention.days * leavers.DAY
    return await leavers.idle(reading, sender.control, cutoff, retention.since)


async def enforce(backend: Backend, control: Control) -> None:
    """Runs for good. Each tenant's retention time is enforced when set, and every few hours."""
    due: dict[tuple[str, Retention], float] = {}
    while True:
        await asyncio.sleep(1)
        wanted = [(t, each) for (t, _), each in control.entries_of_all(_KIND, Retention).items()]
        due = {each: due.get(each, 0.0) for each in wanted}
        for tenant, retention in [each for each, at in due.items() if at <= time.monotonic()]:
            sender, pause = Sender(*view(backend, control, tenant), _WAIT_SECONDS), _PERIOD_SECONDS
            turn = f"{_KIND} {retention.days} {retention.since}", b"1", _RETRY_SECONDS
            try:
                if await asyncio.to_thread(sender.backend.store.hold, *turn) is None:
                    await _erase_idle(sender, retention)  # Otherwise another gateway is at it.
            except (BehindError, StateError) as error:
                logger.warning("Idle learners were not erased yet. %s", error)
                pause = _RETRY_SECONDS
            due[tenant, retention] = time.monotonic() + pause


async def _erase_idle(sender: Sender, retention: Retention) -> None:
    control, reading = sender.control, Reading(sender.backend, sender.control)
    learners = await overdue(sender, reading, retention)
    if learners and of(control) == retention:
        entry = audit.new_entry(control.clock(), "erase", "retention", "the service")
        details: dict[str, audit.Detail] = {"learners": len(learners), "days": retention.days}
        await audit.record(
            control, reading, replace(entry, learners=learners, details=details), {*learners}
        )
        await erase(sender, learners)
