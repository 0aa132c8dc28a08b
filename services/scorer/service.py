"""Wires the scorer."""

import asyncio
import logging
import time
from collections import Counter
from itertools import chain

import numpy as np

from ctm_services import metrics
from ctm_services.host import Job
from ctm_services.runtime import Runtime
from ctm_stream.model.detect.events import EVENT_KINDS
from ctm_stream.numerics.arrays import Bools
from ctm_stream.scoring.admit import OUTCOMES, SCORED
from ctm_stream.scoring.batch import Batch
from ctm_stream.scoring.step import Scored
from ctm_stream.worker.decision import Decision
from ctm_stream.worker.scorer import Scorer
from ctm_stream.worker.warm_up import warm_up

logger = logging.getLogger(__name__)


def count(decisions: list[Decision]) -> None:
    outcomes: Counter[str] = Counter()
    for decision in decisions:
        outcomes.update(decision.outcomes)
    for outcome, number in outcomes.items():
        metrics.RESPONSES.labels(outcome).inc(number)
    for kind, number in Counter(event.type for d in decisions for event in d.events).items():
        metrics.EVENTS.labels(kind).inc(number)
    steps: dict[int, tuple[Batch, Scored, Bools]] = {}
    for batch, scored, rows in chain.from_iterable(decision.scored for decision in decisions):
        if id(batch) not in steps:
            steps[id(batch)] = batch, scored, np.zeros(len(scored.outcome), np.bool_)
        steps[id(batch)][2][rows.start : rows.stop] = True
    now = time.time()
    for batch, scored, committed in steps.values():
        counted = committed & (scored.outcome == SCORED)
        metrics.LATENCY.observe(now - batch.received[counted])
        first_tries = counted & ~scored.retry
        metrics.QUALITY.observe(scored.predicted[first_tries], batch.responses.score[first_tries])


async def scorer(runtime: Runtime) -> dict[str, Job]:
    settings, backend, control = runtime
    metrics.start_at_zero(metrics.RESPONSES, *OUTCOMES, "forwarded", "dead_letter")
    metrics.start_at_zero(metrics.EVENTS, *(f"ctm.{kind}" for kind in EVENT_KINDS))
    await asyncio.to_thread(warm_up)
    version = control.latest.bank_version
    logger.info("The scorer starts with bank %d", version, extra={"bank_version": version})
    return {"scorer": Scorer(backend, control, settings.batch_size, count).run}
