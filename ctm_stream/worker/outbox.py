"""A commit's outgoing messages, as the store holds them until they are published."""

from collections.abc import Sequence

import cramjam
import msgspec

from ctm_stream.ports import Parcel, Position, Topic
from ctm_stream.state.transaction import pack

_COMPRESSED = b"\0"
"""Goes before a compressed outbox. A plain one begins as a MessagePack array does."""
_COMPRESSED_FROM = 4096
_decode = msgspec.msgpack.Decoder(list[Parcel]).decode


def encode_outbox(parcels: Sequence[Parcel]) -> bytes:
    plain = pack(parcels)
    if len(plain) < _COMPRESSED_FROM:
        return plain
    return _COMPRESSED + bytes(cramjam.lz4.compress_block(plain))


def uncompressed(outbox: bytes) -> bytes:
    if outbox.startswith(_COMPRESSED):
        return bytes(cramjam.lz4.decompress_block(outbox.removeprefix(_COMPRESSED)))
    return outbox


def decode_outbox(outbox: bytes) -> list[Parcel]:
    return _decode(uncompressed(outbox))


def unpublished(position: Position | None) -> list[tuple[bytes, bytes | None]]:
    """The keys and values in a partition's outbox that are for the ledger, oldest first."""
    parcels = decode_outbox(position.outbox) if position and position.outbox else []
    entries = [parcel for parcel in parcels if parcel.topic == Topic.SCORES]
    return [pair for parcel in entries for pair in zip(parcel.keys, parcel.values, strict=True)]
