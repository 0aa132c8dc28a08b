"""Opens the embedded home."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from ctm_stream.homes.embedded.database import existing_database, open_database
from ctm_stream.homes.embedded.log import SqliteLog
from ctm_stream.homes.embedded.store import SqliteStore
from ctm_stream.pipeline.ports import Home


@asynccontextmanager
async def open_embedded(
    folder: Path, partitions: int = 1, *, create: bool = True
) -> AsyncIterator[Home]:
    if not create:
        existing_database(folder)
    with open_database(folder) as database:
        yield Home(SqliteLog(database, partitions), SqliteStore(database))
