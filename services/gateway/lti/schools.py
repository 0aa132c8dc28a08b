"""A tenant as the LTI package takes it, and the addresses that its platforms are given."""

from fastapi import Request

from ctm_services.gateway.context import Gateway
from ctm_services.gateway.links import public_url
from ctm_stream.lti import platforms
from ctm_stream.lti.calls import Caller
from ctm_stream.lti.invitations import ToolUrls
from ctm_stream.lti.school import School


def _school(gateway: Gateway) -> School:
    hold, caller = gateway.backend.store.hold, Caller(gateway.calls_public_only)
    return School(gateway.control, gateway.keys, gateway.reading, gateway.sender, hold, caller)


def school_of(gateway: Gateway) -> School:
    return gateway.kept(_school)


def base_url(request: Request, gateway: Gateway) -> str:
    """Each tenant has addresses of its own, so that an LMS can send a launch to no other."""
    return f"{public_url(request, gateway)}/lti/{platforms.handle(gateway.control)}"


def tool_urls(request: Request, gateway: Gateway) -> ToolUrls:
    base = base_url(request, gateway)
    return ToolUrls(f"{base}/login", f"{base}/launch", f"{base}/keys")
