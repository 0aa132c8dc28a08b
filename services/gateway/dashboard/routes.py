"""The dashboard's routes. They are no part of the public interface, nor of its description."""

from fastapi import APIRouter

from ctm_services.gateway.dashboard import pages, tool_views, views

router = APIRouter(include_in_schema=False)
router.include_router(views.router, prefix="/dashboard/api")
router.include_router(tool_views.router, prefix="/dashboard/api")
router.include_router(pages.router)  # Last, since it takes every other path under /dashboard.
