"""Each process looks at the installation every few seconds, for its gauges and its probes."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable

from ctm_services import metrics
from ctm_services.runtime import Runtime
from ctm_stream.errors import CtmError, UnavailableError
from ctm_stream.queries.lag import Progress, live_since, progress
from ctm_stream.queries.reading import Reading
from ctm_stream.recalibrate.calibrator import last_calibration
from ctm_stream.recovery import erasure

_PERIOD_SECONDS = 2.0
_KEPT_SECONDS = 600
_STALE_SECONDS = 30.0
_HUNG_SECONDS = 120.0
_TRIAL_SECONDS = 5.0
"""A job that has run this long since it failed counts as well again."""


class Watch:
    def __init__(self) -> None:
        self.history: deque[Progress] = deque(maxlen=int(_KEPT_SECONDS / _PERIOD_SECONDS))
        self._embedded = False
        self._problem, self._problem_until = "", 0.0
        self._read_error: CtmError | None = None
        self._write_error: CtmError | None = None
        self._tried: float | None = None
        self._whole = False

    @property
    def alive(self) -> bool:
        """False once the event loop has hung. An outage is no reason to restart a process."""
        return self._tried is None or time.monotonic() - self._tried < _HUNG_SECONDS

    @property
    def ready(self) -> bool:
        """The process has started, the log and the store answer, and the store is whole."""
        is_fresh = time.monotonic() - (self._tried or 0) < _STALE_SECONDS
        return self._whole and is_fresh and not self.problem

    @property
    def problem(self) -> str | None:
        """Why a job of the embedded service keeps failing. A full disk still allows reads."""
        if self._write_error:
            return f"Nothing can be written. {self._write_error}"
        return self._problem if time.monotonic() < self._problem_until else None

    @property
    def outage(self) -> CtmError | None:
        """Why the log or the store could not be used at the last look."""
        if problem := self.problem:
            return UnavailableError(problem)
        return self._read_error

    def note_failure(self, job: str, error: CtmError, retry_seconds: float) -> None:
        """A cluster's outages need no note: they fail the reads that readiness is judged by."""
        if self._embedded:
            self._problem = f"The {job} cannot go on. {error}"
            self._problem_until = time.monotonic() + retry_seconds + _TRIAL_SECONDS

    async def service(self, runtime: Runtime) -> dict[str, Callable[[], Awaitable[None]]]:
        self._embedded = not runtime.settings.is_cluster
        metrics.READY.set_function(lambda: self.ready)
        metrics.BANK_VERSION.set_function(lambda: runtime.control.latest.bank_version)
        jobs: dict[str, Callable[[], Awaitable[None]]] = {"watch": lambda: self._run(runtime)}
        if self._embedded:
            jobs["write check"] = lambda: self._check_writes(runtime)
        return jobs

    async def _check_writes(self, runtime: Runtime) -> None:
        """A locked SQLite file can still be read. Appending nothing takes the lock and no more."""
        while True:
            try:
                await runtime.backend.log.append([])
            except CtmError as error:
                self._write_error = error
            else:
                self._write_error = None
            await asyncio.sleep(_PERIOD_SECONDS)

    async def _run(self, runtime: Runtime) -> None:
        while True:
            self._tried = time.monotonic()
            try:
                await self._look(runtime)
            except CtmError as error:  # The jobs that need the servers log it.
                self._whole, self._read_error = False, error
            else:
                self._whole, self._read_error = True, None
            await asyncio.sleep(_PERIOD_SECONDS)

    async def _look(self, runtime: Runtime) -> None:
        backend, control = runtime.backend, runtime.control
        self.history.append(now := await progress(backend, control.clock()))
        metrics.LAG.set(now.lag)
        metrics.EXPIRED.set(now.expired)
        metrics.OUTBOX.set(now.outbox)
        metrics.ERASURES.set(erasure.pending(control))
        metrics.BANK_TIME.set(live_since(control))
        metrics.BANK_ITEMS.set(control.latest.items)
        if fit := last_calibration(control):
            metrics.CALIBRATION_TIME.set(fit.time)
            metrics.CALIBRATION_SECONDS.set(fit.seconds)
            metrics.CALIBRATION_RESPONSES.set(fit.responses)
        await Reading(backend, control).check()


WATCH = Watch()
"""One for the process, like the metrics that it sets."""
