"""Turns records that an older release wrote into today's, as they are read.

Nothing is changed in place. An upgraded record reaches the store in an ordinary commit, with the
learner's next answer or with the sweep, so a crash leaves each learner wholly old or wholly new.

Only the history needs converting. The model's state is dropped, and computed again from it.
"""

import struct

import numpy as np

from ctm_stream.numerics.arrays import Records
from ctm_stream.state.layout import ANSWER, CHUNK, HEAD, SHAPE, offset_of

_SHAPE_AT = offset_of("shape")
"""Every version has the same fields up to here, and then its number in one byte."""
_VERSION_1_TAIL_AT, _VERSION_1_ANSWER_BYTES = 404, 42


def upgraded_head(stored: bytes) -> Records:
    """A head of any older shape, as an array of one `HEAD` with no stamp."""
    stored += bytes(HEAD.itemsize)  # Zeros at a record's end are not stored.
    version, answer_bytes, model_bytes, listed = struct.unpack_from("<BBH?", stored, _SHAPE_AT)
    tail_at = offset_of("model") + model_bytes
    if version == 1:
        tail_at, answer_bytes, listed = _VERSION_1_TAIL_AT, _VERSION_1_ANSWER_BYTES, True
    head = np.zeros(1, HEAD)
    as_bytes = head.view(np.uint8)
    as_bytes[:_SHAPE_AT] = np.frombuffer(stored, np.uint8, _SHAPE_AT)
    tail = np.frombuffer(stored[tail_at:].ljust(CHUNK * answer_bytes, b"\0"), np.uint8)
    new_tail = as_bytes[offset_of("tail") :].reshape(CHUNK, ANSWER.itemsize)
    new_tail[:, :answer_bytes] = tail[: CHUNK * answer_bytes].reshape(CHUNK, answer_bytes)
    head["shape"], head["listed"] = SHAPE, listed
    return head


def upgraded_chunk(unpacked: bytes) -> bytes:
    """A chunk holds each byte of its answers in turn, so a missing detail is zeros at its end."""
    return unpacked.ljust(CHUNK * ANSWER.itemsize, b"\0")
