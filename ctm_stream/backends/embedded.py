"""Opens the embedded backend."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from ctm_stream.backends.sqlite.database import existing_database, open_database
from ctm_stream.backends.sqlite.log import SqliteLog
from ctm_stream.backends.sqlite.store import SqliteStore
from ctm_stream.ports import Backend


@asynccontextmanager
async def open_embedded(
    folder: Path, partitions: int = 1, *, create: bool = True
) -> AsyncIterator[Backend]:
    if not create:
        existing_database(folder)
    with open_database(folder) as database:
        yield Backend(SqliteLog(database, partitions), SqliteStore(database))
