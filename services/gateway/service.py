"""Wires the gateway."""

import asyncio
from functools import partial

from ctm_services import metrics
from ctm_services.cli.console import out
from ctm_services.gateway.app import make_app
from ctm_services.gateway.context import Shared
from ctm_services.gateway.lti.grades import send_grades
from ctm_services.gateway.quotas import Quotas
from ctm_services.host import Job
from ctm_services.http_server import HttpServer, listen, make_room_for
from ctm_services.runtime import Runtime
from ctm_stream.control.api_keys import Keys
from ctm_stream.delivery.feed import Feed
from ctm_stream.queries.next_item.adviser import warm_up_advice
from ctm_stream.recovery import retention, tenant_erasure
from ctm_stream.recovery.erasure import sweep
from ctm_stream.recovery.lost_erasures import note_waiting, repeat_lost
from ctm_stream.worker.warm_up import warm_up


async def gateway(runtime: Runtime) -> dict[str, Job]:
    settings, backend, control = runtime
    keys = Keys(control, settings.api_key.get_secret_value() if settings.api_key else None)
    await asyncio.to_thread(warm_up)
    await asyncio.to_thread(warm_up_advice)
    listener = listen(settings.host, settings.port)
    connections = make_room_for(settings.max_connections)
    feed = Feed(backend.log)
    quotas = Quotas(settings.key_rate, most_streams=connections // 2)
    shared = Shared(settings, backend, control, keys, feed, quotas)
    app = make_app(shared)
    server = HttpServer(app, connections, settings.idle_seconds)
    metrics.start_at_zero(metrics.SUBMITTED, "accepted", "ignored", "rejected")

    if secret := await keys.start():
        out.print(f"API key (shown only now): {secret}")
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    out.print(f"Listening on http://{host}:{listener.getsockname()[1]}")

    async def serve() -> None:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            await asyncio.shield(serving)
        finally:
            feed.close()
            server.should_exit = True
            await serving

    jobs: dict[str, Job] = {
        "gateway": serve,
        "event feed": feed.run,
        "gradebooks": partial(send_grades, shared.of("")),
        "erasure sweep": partial(
            sweep, backend.log, control, keys, embedded=not settings.is_cluster
        ),
        "search for lost erasures": partial(repeat_lost, backend, control),
        "erasure of tenants": partial(tenant_erasure.carry_out, backend, control, keys),
        "erasure of idle learners": partial(retention.enforce, backend, control),
    }
    if settings.is_cluster:
        jobs["search for waiting erasures"] = partial(note_waiting, backend, control)
    return jobs
