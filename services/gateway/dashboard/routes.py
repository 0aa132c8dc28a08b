"""The dashboard's routes. They are no part of the public interface, nor of its description."""

from fastapi import APIRouter

from ctm_services.gateway.dashboard import pages, upload, views

router = APIRouter(include_in_schema=False)
router.include_router(pages.router)
for module in views, upload:
    router.include_router(module.router, prefix="/dashboard/api")
