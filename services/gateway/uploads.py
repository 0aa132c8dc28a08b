"""A table that is sent as a request's body, with the options that say how to read it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Query, Request

from ctm_services.gateway.callers import MaybeName
from ctm_services.gateway.context import read_body
from ctm_stream.formats.tables.files import Upload

T = TypeVar("T")
Encoding = Annotated[str, Query(pattern=r"^[\w.-]{1,40}$")]


@dataclass
class _SentTable:
    request: Request
    sheet: MaybeName = None
    encoding: Encoding = "utf-8"

    async def read(self, reader: Callable[..., T], *arguments: object) -> T:
        """Calls a file reader, such as `read_roster`, in a thread."""
        upload = Upload("The file", await read_body(self.request))
        return await asyncio.to_thread(
            reader, upload, *arguments, sheet=self.sheet, encoding=self.encoding
        )


SentTable = Annotated[_SentTable, Depends()]
