"""Hashes of whole columns, and the ids of responses that were sent without one.

Stored state holds these, so they are part of its format and must not change.
"""

from collections.abc import Sequence

import numpy as np
import xxhash

from ctm_stream.model.responses import Responses
from ctm_stream.numerics.arrays import Ints


def text_keys(texts: Sequence[str]) -> Ints:
    """`text_key` of each."""
    return np.fromiter(map(xxhash.xxh3_64_intdigest, map(str.encode, texts)), np.uint64, len(texts))


def content_keys(*columns: Ints) -> Ints:
    """A 64-bit hash of each row of these columns."""
    keys = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        keys ^= column.astype(np.uint64, copy=False)
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(32)
        keys *= np.uint64(0xD6E8FEB86659FD93)
        keys ^= keys >> np.uint64(29)
    return keys


def derive_ids(responses: Responses, *, count_repeats: bool) -> list[str]:
    """Ids from learner, item, time and score. Within a file, equal rows are numbered apart."""
    time = np.where(np.isnan(responses.time), np.inf, responses.time.round(6))
    contents = content_keys(
        text_keys(responses.learners)[responses.learner] ^ np.uint64(1),
        text_keys([label[0] for label in responses.labels])[responses.label],
        (time + 0.0).view(np.uint64),
        (responses.score + 0.0).view(np.uint64),
    )
    if count_repeats:
        order = np.argsort(contents, kind="stable")
        ordered = contents[order]
        occurrence = np.arange(len(order)) - np.searchsorted(ordered, ordered)
        contents[order] ^= occurrence.astype(np.uint64)
    return content_keys(contents).astype(">u8").tobytes().hex(" ", 8).split()
