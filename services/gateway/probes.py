"""Probes and metrics. They need no key, and say nothing about any learner."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ctm_services.gateway.context import Running, as_json
from ctm_services.monitoring.watch import WATCH
from ctm_stream.errors import StateError

router = APIRouter()


@router.get("/healthz")
async def alive() -> Response:
    return as_json({"status": "ok"})


@router.get("/readyz")
async def ready(gateway: Running) -> Response:
    """200 while the log and the store answer, the store is whole, and SQLite takes writes."""
    if problem := WATCH.problem:
        raise StateError(problem)
    await gateway.reading.check()
    return as_json({"status": "ok"})


@router.get("/metrics")
async def prometheus() -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
