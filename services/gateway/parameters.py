"""Query parameters that several routes take."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated

import msgspec
from fastapi import Depends, Query

from ctm_stream.errors import InputError
from ctm_stream.messages.incoming import seconds

MAX_PAGE = 1000

Limit = Annotated[int, Query(ge=1, le=MAX_PAGE, description="The most entries on a page.")]
Cursor = Annotated[str | None, Query(max_length=100, description="The last page's `next`.")]


async def _at(
    at: Annotated[
        str | None,
        Query(description="As of this time, past or future: RFC 3339 or Unix seconds."),
    ] = None,
) -> float | None:
    if at is None:
        return None
    try:
        with suppress(msgspec.ValidationError):
            return seconds(msgspec.convert(at, float, strict=False))
        return seconds(msgspec.convert(at, datetime))
    except msgspec.ValidationError:
        raise InputError("`at` must be RFC 3339 (with + as %2B) or Unix seconds") from None


At = Annotated[float | None, Depends(_at)]
