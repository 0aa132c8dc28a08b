"""Finds the key that a request carries. Its tenant decides which view the request's route gets."""

import asyncio
import base64
from contextlib import suppress

from fastapi import Request

from ctm_stream.control.api_keys import Key, Keys

_NEWS_SECONDS = 1.0
"""Long enough to hear of a key that another gateway has just made."""


def secret_of(request: Request) -> str | None:
    """A bearer token. xAPI clients may give it as a Basic password instead."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return given.strip()
    # Browsers resend Basic credentials unasked, so no other route takes them.
    if scheme.lower() == "basic" and request.scope["path"].startswith("/xapi/"):
        with suppress(ValueError):
            return base64.b64decode(given).decode().partition(":")[2]
    return None


async def key_of(request: Request, keys: Keys, *, is_cluster: bool) -> Key | None:
    if not (secret := secret_of(request)):
        return None
    key = keys.find(secret)
    if key is None and is_cluster and secret.startswith("ctm_") and not keys.has_expired(secret):
        await asyncio.sleep(_NEWS_SECONDS)
        key = keys.find(secret)
    return key
