"""Wires the notifier."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from ctm_services import metrics
from ctm_services.host import Job
from ctm_services.runtime import Runtime
from ctm_stream.delivery.notifier import CALLS_AT_ONCE, Notifier
from ctm_stream.delivery.webhooks import MAX_IN_ALL


async def notifier(runtime: Runtime) -> dict[str, Job]:
    settings, backend, control = runtime
    # Names are looked up in these threads. A name server that hangs must not use them all.
    threads = ThreadPoolExecutor(32 + CALLS_AT_ONCE * MAX_IN_ALL)
    asyncio.get_running_loop().set_default_executor(threads)
    metrics.start_at_zero(metrics.DELIVERIES, "delivered", "failed")

    def count(outcome: str) -> None:
        metrics.DELIVERIES.labels(outcome).inc()

    return {"notifier": Notifier(backend, control, count, private_calls=settings.private_calls).run}
