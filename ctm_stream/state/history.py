"""A learner's answers in order of arrival. Appending touches only the head and a new chunk."""

from collections.abc import Mapping

import cramjam
import numpy as np

from ctm_stream.numerics.arrays import Floats, Ints, Records
from ctm_stream.numerics.jit import compiled
from ctm_stream.state import keys
from ctm_stream.state.heads import ANSWER, CHUNK, HEAD, Heads, take
from ctm_stream.state.transaction import Transaction

_TAIL_AT = HEAD.itemsize - CHUNK * ANSWER.itemsize


@compiled(brief=True)
def clocks(latest: Floats, learner: Ints, time: Floats) -> tuple[Floats, Ints]:
    """Each arriving answer's place in time, and how many of its learner's came late before it.

    The count is doubled, plus one if the answer is late itself. `latest` is moved on.
    """
    clock = np.empty(len(time))
    stage = np.empty(len(time), np.int64)
    lates = np.zeros(len(latest), np.int64)
    for row in range(len(time)):
        slot = learner[row]
        clock[row] = latest[slot] if np.isnan(time[row]) else time[row]
        late = clock[row] < latest[slot]
        stage[row] = 2 * lates[slot] + late
        lates[slot] += late
        latest[slot] = max(latest[slot], clock[row])
    return clock, stage


@compiled(brief=True)
def _append(heads: Ints, count: Ints, learner: Ints, answers: Ints) -> tuple[Ints, Ints]:
    """Returns the chunks that filled, as (learner, number) and as (byte of the answer, answer)."""
    size = answers.shape[1]
    most = min(len(learner), len(count) + len(learner) // CHUNK)
    whose = np.empty((most, 2), np.int64)
    chunks = np.empty((most, size, CHUNK), np.uint8)
    sealed = 0
    for row, slot in enumerate(learner):
        tail, at = heads[slot, _TAIL_AT:], np.int64(count[slot]) % CHUNK * size
        for byte in range(size):
            tail[at + byte] = answers[row, byte]
        count[slot] += 1
        if count[slot] % CHUNK == 0:
            whose[sealed, 0], whose[sealed, 1] = slot, count[slot] // CHUNK - 1
            for byte in range(size * CHUNK):
                chunks[sealed, byte % size, byte // size] = tail[byte]
                tail[byte] = 0
            sealed += 1
    return whose[:sealed], chunks[:sealed]


def _bytes(heads: Heads) -> Ints:
    return heads.rows.view(np.uint8).reshape(-1, HEAD.itemsize)


def append(transaction: Transaction, heads: Heads, learner: Ints, answers: Records) -> None:
    count = heads.rows["count"].astype(np.int64)
    as_bytes = answers.view(np.uint8).reshape(-1, ANSWER.itemsize)
    whose, chunks = _append(_bytes(heads), count, learner, as_bytes)
    heads.rows["count"] = count
    for (slot, number), chunk in zip(whose.tolist(), chunks, strict=True):
        packed = cramjam.lz4.compress_block(chunk.tobytes())
        transaction.put(keys.chunk(number, heads.names[slot]), bytes(packed))


def chunk_keys(head: Heads, first: int = 0, last: int | None = None) -> list[bytes]:
    sealed = int(head.rows["count"][0]) // CHUNK
    stop = sealed if last is None else min(sealed, last + 1)
    return [keys.chunk(number, head.names[0]) for number in range(first, stop)]


def read(transaction: Transaction, head: Heads, start: int = 0) -> Records:
    """One learner's answers, from the one that arrived at place `start`."""
    values = transaction.get_many(chunk_keys(head, start // CHUNK))
    sealed = b"".join([cramjam.lz4.decompress_block(value) for value in values if value])
    chunks = np.frombuffer(sealed, np.uint8).reshape(-1, ANSWER.itemsize, CHUNK)
    tail = _bytes(head)[0, _TAIL_AT:][: head.rows["count"][0] % CHUNK * ANSWER.itemsize]
    return np.concatenate([chunks.transpose(0, 2, 1).ravel(), tail]).view(ANSWER)[start % CHUNK :]


def as_they_apply(
    answers: Records, corrections: Mapping[int, float | None]
) -> tuple[Records, Ints]:
    """The answers in time order, ties by arrival, regraded and unvoided; and their old places."""
    order = np.argsort(answers["clock"], kind="stable")
    ordered = take(answers, order)
    if not corrections:
        return ordered, order
    corrected = np.isin(ordered["id"], np.fromiter(corrections, np.uint64))
    scores = [corrections[key] for key in ordered["id"][corrected].tolist()]
    ordered["score"][corrected] = np.array(scores, np.float64)
    kept = np.flatnonzero(~np.isnan(ordered["score"]))
    return take(ordered, kept), order[kept]
