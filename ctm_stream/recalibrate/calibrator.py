"""The calibrator's loop: follows the ledger, refits when it is due, and publishes banks."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple, TypeVar

from msgspec import Struct

from ctm_stream.calibration.refit import refit
from ctm_stream.control import banks
from ctm_stream.control.topic import Control
from ctm_stream.model.bank import Bank
from ctm_stream.ports import Parcel, Topic
from ctm_stream.recalibrate.sample import Sample

logger = logging.getLogger(__name__)
T = TypeVar("T")
_ENOUGH = 200
"""Responses that are worth a fit."""
_GROWTH, _GROWTH_FOR_ITEMS = 0.02, 0.005
_SHORT = 1_000_000
"""A pass over a ledger this long takes seconds, so new items need not wait."""


class Calibration(Struct, frozen=True):
    """The last fit, whatever came of it. Kept in the control topic."""

    time: float
    seconds: float
    ledger: int
    """The ledger's length when it began."""
    responses: int
    outcome: str
    """published, rejected, overtaken or failed."""
    reason: str


class Schedule(NamedTuple):
    """A fit is due at once when the ledger has grown by half. After a rest it is due when the
    ledger has grown by 2%, or when `seconds` have passed and there is enough that is new, or when
    tenants' own items or skills have become shared, which leaves them uncalibrated."""

    seconds: float = 900.0

    def is_due(
        self, ledger: int, last: Calibration | None, now: float, *, newly_shared: bool = False
    ) -> bool:
        if last is None:
            return ledger >= _ENOUGH
        new, waited = ledger - last.ledger, now - last.time
        rested = waited >= max(3.0, 4 * last.seconds)
        if new >= _ENOUGH and (new >= last.ledger / 2 or (rested and waited >= self.seconds)):
            return True
        return rested and (newly_shared or new >= max(_ENOUGH / 10, last.ledger * _GROWTH))


def is_worthwhile(fitted: Bank, current: Bank, then: int, now: int) -> bool:
    """`then` and `now` are the ledger's lengths when `current` went live, and now.

    A new bank costs a pass over every history. That stays in proportion to the responses if it
    waits for the ledger to grow by a share, which is smaller if it adds, flags or moves an item.
    """
    new, old = ({i.id: (i.flags, i.skills) for i in each.items} for each in (fitted, current))
    return now - then >= (then * _GROWTH if new == old else (then - _SHORT) * _GROWTH_FOR_ITEMS)


def last_calibration(control: Control) -> Calibration | None:
    return control.entry("calibration", "last", Calibration)


async def _in_daemon(work: Callable[[], T]) -> T:
    """In a thread that cannot hold up the process's exit."""
    future: Future[T] = Future()

    def run() -> None:
        future.set_running_or_notify_cancel()
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="calibrator", daemon=True).start()
    return await asyncio.wrap_future(future)


class Calibrator:
    """With no schedule it never fits, but still sweeps erased learners out of the ledger."""

    def __init__(
        self,
        control: Control,
        schedule: Schedule | None,
        most_answers: int,
        on_fit: Callable[[Calibration], None],
    ) -> None:
        self._control = control
        self._log = control.log
        self._schedule = schedule
        self._sample = Sample(most_answers if schedule else 0)
        self._on_fit = on_fit
        self._positions = dict.fromkeys(range(control.installation.partitions), 0)
        self._lengths = dict(self._positions)
        """Each partition's, up to its last entry. A quiet one still gets a tombstone a day."""

    async def run(self) -> None:
        async with self._log.read(Topic.SCORES, self._positions) as reader:
            while True:
                read_under = self._control.latest.number
                spans = await self._log.spans(Topic.SCORES)
                for partition, at in self._positions.items():
                    while at < spans[partition].end:
                        for part, records in (await reader.poll(0.2, 2000)).items():
                            scoring = await self._control.scoring(self._control.latest.number)
                            if strays := self._sample.add(records, scoring):
                                tombstones = Parcel(
                                    Topic.SCORES, part, strays, [None] * len(strays)
                                )
                                await self._log.append([tombstones])
                            self._positions[part] = records[-1].offset + 1
                            if last := next((r for r in reversed(records) if r.value), None):
                                self._lengths[part] = last.offset + 1
                        at = await reader.position(partition)
                if await self._is_due():
                    await self._fit(read_under)
                await asyncio.sleep(0.5)

    async def _is_due(self) -> bool:
        control = self._control
        if self._schedule is None or control.latest.pinned:
            return False
        outdated = (await control.scoring(control.latest.number)).banks.outdated
        newly_shared = outdated != (control.entry("calibration", "outdated", int) or 0)
        ledger, last = sum(self._lengths.values()), last_calibration(control)
        return self._schedule.is_due(ledger, last, control.clock(), newly_shared=newly_shared)

    async def _fit(self, read_under: int) -> None:
        control, began = self._control, self._control.clock()
        scoring = await control.scoring(control.latest.number)
        snapshot, current = scoring.snapshot, scoring.snapshot.bank
        responses = await _in_daemon(lambda: scoring.as_filed(self._sample.responses()))
        try:
            fitted = await _in_daemon(lambda: refit(responses, current, snapshot.curriculum))
        except Exception as error:
            logger.exception("The fit failed; bank %d stays live", current.version)
            outcome, reason = "failed", f"{type(error).__name__}: {error}"
        else:
            outcome, reason = "rejected", fitted.reason
            lengths = control.entry("calibration", "live", int) or 0, sum(self._lengths.values())
            if fitted.bank is not None and not is_worthwhile(fitted.bank, current, *lengths):
                reason = "Too little is new to score every learner again."
            elif fitted.bank is not None:
                live = await banks.publish(
                    control, fitted.bank, current.version, reason, read_under
                )
                outcome = "published" if live else "overtaken"
        now, total = control.clock(), sum(self._lengths.values())
        done = Calibration(now, now - began, total, len(responses), outcome, reason)
        if outcome == "published":
            await control.put("calibration", "live", total)
        if outcome != "overtaken":
            await control.put("calibration", "outdated", scoring.banks.outdated)
        await control.put("calibration", "last", done)
        self._on_fit(done)
