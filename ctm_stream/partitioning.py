"""Which partition a learner lives in: where Kafka's Java client would put their key."""

from collections.abc import Sequence

import numpy as np

from ctm_stream.numerics.arrays import Ints
from ctm_stream.numerics.jit import compiled


@compiled(brief=True)
def _murmur2(data: Ints, lengths: Ints) -> Ints:
    """MurmurHash2 with Kafka's seed, of consecutive keys. aiokafka's takes microseconds a key."""
    mask, factor = 0xFFFFFFFF, 0x5BD1E995
    hashes = np.empty(len(lengths), np.int64)
    at = 0
    for row, length in enumerate(lengths):
        state = np.int64(0x9747B28C ^ length)
        for left in range(length, 0, -4):
            word = np.int64(0)
            for place in range(min(left, 4)):
                word |= np.int64(data[at]) << (8 * place)
                at += 1
            if left >= 4:
                word = word * factor & mask
                state = (state * factor ^ (word ^ word >> 24) * factor) & mask
            else:
                state = (state ^ word) * factor & mask
        state = (state ^ state >> 13) * factor & mask
        hashes[row] = (state ^ state >> 15) & 0x7FFFFFFF
    return hashes


def partitions_of(learners: Sequence[bytes], count: int) -> list[int]:
    if count == 1:
        return [0] * len(learners)
    lengths = np.fromiter(map(len, learners), np.int64, len(learners))
    targets: list[int] = (
        _murmur2(np.frombuffer(b"".join(learners), np.uint8), lengths) % count
    ).tolist()
    return targets


def partition_of(learner: str, count: int) -> int:
    return partitions_of([learner.encode()], count)[0]
