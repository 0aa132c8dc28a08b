"""Wires the scorer."""

import asyncio
import logging

from ctm_services import metrics
from ctm_services.host import Job
from ctm_services.runtime import Runtime
from ctm_stream.pipeline.decision import Decision
from ctm_stream.pipeline.scorer import Scorer
from ctm_stream.pipeline.warm import warm_up

logger = logging.getLogger(__name__)


def _count(decision: Decision) -> None:
    for outcome, count in decision.outcomes.items():
        metrics.RESPONSES.labels(outcome).inc(count)
    for event in decision.events:
        metrics.EVENTS.labels(event.type).inc()


async def scorer(runtime: Runtime) -> dict[str, Job]:
    settings, home, control = runtime
    await asyncio.to_thread(warm_up)
    metrics.BANK_VERSION.set_function(lambda: control.latest.bank_version)
    logger.info("The scorer starts with bank %d", control.latest.bank_version)
    return {"scorer": Scorer(home, control, settings.batch_size, _count).run}
