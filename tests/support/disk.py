"""All that a backend has on disk, with what it keeps compressed written out, to search for ids."""

import sqlite3
from contextlib import closing

from aiokafka.record.memory_records import MemoryRecords

from ctm_stream.backends.sqlite import blocks
from ctm_stream.backends.sqlite.database import FILE_NAME


def _texts(records):
    return [text for record in records for text in (record.key, record.value) if text]


def in_data_folder(folder):
    found = [path.read_bytes() for path in folder.iterdir()]
    with closing(sqlite3.connect(folder / FILE_NAME)) as connection:
        query = "SELECT block FROM blocks UNION ALL SELECT block FROM passing_blocks"
        for (block,) in connection.execute(query).fetchall():
            found += _texts(blocks.unpack(block))
    return b"".join(found)


def in_segment(path):
    found = [path.read_bytes()]
    batches = MemoryRecords(found[0])
    while batches.has_next():
        found += _texts(batches.next_batch())
    return b"".join(found)
