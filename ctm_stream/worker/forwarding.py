"""Messages that reached the wrong partition, on their way to the right one.

They are published at least once, and an instruction that came twice could undo a later one. So
each is stamped with where it stood, and a partition takes a source's offsets only in rising order.
"""

import msgspec
from msgspec import Struct

from ctm_stream.errors import InputError
from ctm_stream.messages.decoding import decode_incoming
from ctm_stream.messages.incoming import Incoming, encode
from ctm_stream.messages.user_json import UNREADABLE, why_unreadable
from ctm_stream.state.transaction import Transaction


class Forwarded(Struct, tag_field="ctm", tag="forwarded", gc=False):
    installation: str
    partition: int
    offset: int
    message: msgspec.Raw


_OPENING = b'{"ctm":"forwarded",'
_decode = msgspec.json.Decoder(Forwarded).decode


def stamp(message: Incoming, installation: str, partition: int, offset: int) -> bytes:
    return encode(Forwarded(installation, partition, offset, msgspec.Raw(encode(message))))


def unwrap(body: bytes | None, installation: str) -> Forwarded | InputError | None:
    """None if the body was not forwarded."""
    if not body or not body.startswith(_OPENING):
        return None
    try:
        forwarded = _decode(body)
    except UNREADABLE as error:
        return why_unreadable(error)
    if forwarded.installation != installation:
        return InputError("Another installation forwarded this message, and has its original")
    return forwarded


def message_in(body: bytes | None, installation: str) -> Incoming | InputError:
    """A record's message, whether or not it was forwarded."""
    forwarded = unwrap(body, installation)
    return decode_incoming(bytes(forwarded.message) if isinstance(forwarded, Forwarded) else body)


def is_new(transaction: Transaction, forwarded: Forwarded) -> bool:
    """True once for each source offset."""
    key = b"forwarded:%d" % forwarded.partition
    taken = transaction.get(key)
    if taken is not None and forwarded.offset <= int(taken):
        return False
    transaction.put(key, b"%d" % forwarded.offset)
    return True
