"""Turns records that an older release wrote into today's, as they are read.

Nothing is changed in place. An upgraded record reaches the store in an ordinary commit, with the
learner's next answer or with the sweep, so a crash leaves each learner wholly old or wholly new.

Only the history needs converting. The model's state is dropped, and computed again from it.
"""

import struct

import numpy as np

from ctm_stream.numerics.arrays import Records
from ctm_stream.state.layout import ANSWER, CHUNK, HEAD, SHAPE, head_packing, offset_of

_SHAPE_AT = offset_of("shape")
"""Every version has the same fields up to here, and then its number in one byte."""
_TAIL_AT = offset_of("tail")
_VERSION_1_TAIL_AT, _VERSION_1_ANSWER_BYTES = 404, 42


def upgraded_head(stored: bytes) -> Records:
    """A head of any older shape, as an array of one `HEAD` with no stamp."""
    stored += bytes(HEAD.itemsize)  # Version 1 left out the zeros at a record's end.
    version, answer_bytes = struct.unpack_from("<BB", stored, _SHAPE_AT)
    head = np.zeros(1, HEAD)
    if version == 1:
        # It was not packed, and had no latest slots: its tables began with one page, at level 0.
        # Its pages of ids serve as they are: the high half of each key reads as one more slot.
        kept, tail_at, answer_bytes = _SHAPE_AT, _VERSION_1_TAIL_AT, _VERSION_1_ANSWER_BYTES
        older = np.frombuffer(stored, np.uint8)
    else:
        kept = tail_at = _TAIL_AT
        older = head_packing(answer_bytes).unpack([stored]).view(np.uint8).ravel()
    as_bytes = head.view(np.uint8)
    as_bytes[:kept] = older[:kept]
    tail = as_bytes[_TAIL_AT:][: CHUNK * ANSWER.itemsize].reshape(CHUNK, -1)
    tail[:, :answer_bytes] = older[tail_at:][: CHUNK * answer_bytes].reshape(CHUNK, -1)
    head["shape"], head["stamp"] = SHAPE, 0
    if version == 1:
        head["listed"] = True
        head["id_level"] += 1
        head["item_level"] += 1
    return head


def upgraded_chunk(unpacked: bytes) -> bytes:
    """A chunk holds each byte of its answers in turn, so a missing detail is zeros at its end."""
    return unpacked.ljust(CHUNK * ANSWER.itemsize, b"\0")
