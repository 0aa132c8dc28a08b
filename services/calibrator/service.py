"""Wires the calibrator."""

import logging

from ctm_services import metrics
from ctm_services.host import Job
from ctm_services.runtime import Runtime
from ctm_stream.recalibrate.calibrator import Calibration, Calibrator, Schedule

logger = logging.getLogger(__name__)


async def calibrator(runtime: Runtime) -> dict[str, Job]:
    settings, _, control = runtime

    def report(fit: Calibration) -> None:
        metrics.CALIBRATIONS.labels(fit.outcome).inc()
        logger.info(
            "A fit to %d responses took %.1f s and was %s. %s Bank %d is live",
            *(fit.responses, fit.seconds, fit.outcome, fit.reason, control.latest.bank_version),
            extra={
                "outcome": fit.outcome,
                "responses": fit.responses,
                "seconds": round(fit.seconds, 3),
                "bank_version": control.latest.bank_version,
            },
        )

    metrics.start_at_zero(metrics.CALIBRATIONS, "published", "rejected", "overtaken", "failed")
    schedule = None if settings.frozen else Schedule(seconds=settings.calibration_seconds)
    return {"calibrator": Calibrator(control, schedule, settings.calibration_answers, report).run}
