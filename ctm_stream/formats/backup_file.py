"""A backup: gzip over frames, each a length of four bytes and one part in MessagePack.

It names no partition or offset of the log that it came from, so any backend can take it in.
"""

import gzip
import os
import struct
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import msgspec
from msgspec import Struct

from ctm_stream.errors import InputError

BACKUP_FORMAT = 2
_MAGIC = b"ctm-stream backup\n"
_LENGTH = struct.Struct("<I")


class Opening(Struct, tag=True):
    format: int
    source: str
    """Names the installation and how far it had come."""
    time: float


class Setting(Struct, tag=True):
    """An entry of the control topic, such as a key or a webhook."""

    kind: str
    name: str
    value: bytes


class Activated(Struct, tag=True):
    activation: bytes
    snapshot: bytes


class Entries(Struct, tag=True):
    """Ledger entries, as JSON, in the order in which they apply."""

    values: list[bytes]


class Unscored(Struct, tag=True):
    """Messages that were accepted and not yet scored."""

    values: list[bytes]


class Audited(Struct, tag=True):
    """Records of the audit trail, by key."""

    records: dict[bytes, bytes]


class Closing(Struct, tag=True):
    """Without it the backup was cut short."""


Part: TypeAlias = Opening | Setting | Activated | Entries | Unscored | Audited | Closing

_decode = msgspec.msgpack.Decoder(Part).decode


@contextmanager
def writing_backup(path: Path) -> Iterator[Callable[[Part], None]]:
    """Only its owner can read the file, and it has its name only once it is whole and on disk."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
        draft = Path(folder) / path.name
        draft.touch(0o600)
        with draft.open("wb") as file:
            with gzip.open(file, "wb", compresslevel=1) as stream:

                def write(part: Part) -> None:
                    body = msgspec.msgpack.encode(part)
                    stream.write(_LENGTH.pack(len(body)) + body)

                stream.write(_MAGIC)
                yield write
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


def read_backup(path: Path) -> Iterator[Part]:
    """Damage may show only at the end, so read it through before acting on any part."""
    part = None
    try:
        with gzip.open(path) as stream:
            if stream.read(len(_MAGIC)) != _MAGIC:
                raise InputError(f"{path} is not a backup of ctm-stream")
            while length := stream.read(_LENGTH.size):
                part = _decode(stream.read(*_LENGTH.unpack(length)))
                if isinstance(part, Opening) and part.format > BACKUP_FORMAT:
                    raise InputError(f"{path} has format {part.format}: upgrade ctm-stream first")
                yield part
    except (gzip.BadGzipFile, EOFError, zlib.error, struct.error, msgspec.DecodeError) as error:
        raise InputError(f"{path} is damaged, or is not a backup of ctm-stream: {error}") from None
    if not isinstance(part, Closing):
        raise InputError(f"{path} is cut short")
