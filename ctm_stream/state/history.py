"""A learner's answers in order of arrival. Appending touches only the head and a new chunk."""

from collections.abc import Sequence
from typing import NamedTuple

import cramjam
import numpy as np

from ctm_stream.model.responses import DETAILS, Label, Responses
from ctm_stream.numerics.arrays import Ints, Records
from ctm_stream.numerics.jit import compiled
from ctm_stream.state import keys
from ctm_stream.state.heads import Heads, take
from ctm_stream.state.layout import ANSWER, CHUNK, HEAD, offset_of
from ctm_stream.state.migrations import upgraded_chunk
from ctm_stream.state.transaction import Transaction

_TAIL_AT = offset_of("tail")


class History(NamedTuple):
    """Stored answers of any number of learners."""

    answers: Records
    learner: Ints
    """Each answer's learner, as a slot."""
    place: Ints
    """How many of that learner's answers arrived before it."""

    def take(self, rows: Ints) -> "History":
        return History(take(self.answers, rows), self.learner[rows], self.place[rows])


def as_answers(
    responses: Responses, label_keys: Sequence[int], ids: Ints, offsets: Ints
) -> Records:
    """Responses as a history stores them. An untimed one's `clock` is NaN until it is placed."""
    answers = np.zeros(len(responses), ANSWER)
    answers["id"], answers["offset"], answers["score"] = ids, offsets, responses.score
    answers["label"] = np.array(label_keys, np.uint64)[responses.label]
    answers["clock"], answers["timed"] = responses.time, ~np.isnan(responses.time)
    for name in DETAILS:
        answers[name] = getattr(responses, name)
    return answers


def as_responses(
    history: History, learners: list[str], labels: list[Label], label: Ints
) -> Responses:
    """The inverse of `as_answers`. `label` is each answer's index into `labels`."""
    answers = history.answers
    return Responses(
        learners=learners,
        labels=labels,
        learner=history.learner,
        label=label,
        score=answers["score"].astype(np.float64),
        time=np.where(answers["timed"], answers["clock"], np.nan),
        **{name: answers[name].copy() for name in DETAILS},  # type: ignore[arg-type,unused-ignore]
    )


@compiled(brief=True)
def _append(heads: Ints, count: Ints, learner: Ints, answers: Ints) -> tuple[Ints, Ints]:
    """Copies answers into the heads' tails, and empties each tail that fills into a chunk.

    Returns each chunk's learner and number, and the chunks. A chunk holds the first byte of each
    answer, then the second of each, and so on, which compresses well.
    """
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


def chunk_keys(heads: Heads, slot: int, first: int = 0) -> list[bytes]:
    sealed = int(heads.rows["count"][slot]) // CHUNK
    return [keys.chunk(number, heads.names[slot]) for number in range(first, sealed)]


def read(
    transaction: Transaction, heads: Heads, slots: Ints | None = None, starts: Ints | int = 0
) -> History:
    """These learners' answers from a place on, by learner and then in order of arrival.

    With no `slots` it reads every learner in `heads`. `starts` is one place, or one for each slot.
    """
    slots = np.arange(len(heads.names)) if slots is None else slots
    counts = heads.rows["count"][slots].astype(np.int64)
    starts = np.minimum(starts, counts)
    first_chunks = starts // CHUNK
    pairs = zip(slots.tolist(), first_chunks.tolist(), strict=True)
    wanted = [chunk_keys(heads, *pair) for pair in pairs]
    values = transaction.get_many([key for own in wanted for key in own])
    unpacked = [upgraded_chunk(bytes(cramjam.lz4.decompress_block(v))) for v in values if v]
    if len(unpacked) < len(values):  # A read has met an erasure halfway.
        return History(np.empty(0, ANSWER), np.empty(0, np.int64), np.empty(0, np.int64))

    # One block of answers for each chunk, and after a learner's chunks one for their tail.
    blocks = counts // CHUNK - first_chunks + 1
    is_tail = np.zeros(blocks.sum(), np.bool_)
    is_tail[blocks.cumsum() - 1] = True
    rows = np.empty((len(is_tail), CHUNK, ANSWER.itemsize), np.uint8)
    chunks = np.frombuffer(b"".join(unpacked), np.uint8).reshape(-1, ANSWER.itemsize, CHUNK)
    rows[~is_tail] = chunks.transpose(0, 2, 1)
    rows[is_tail] = heads.rows["tail"][slots].view(np.uint8).reshape(-1, CHUNK, ANSWER.itemsize)

    owner = np.arange(len(slots)).repeat(blocks * CHUNK)
    place = np.arange(len(owner)) + ((first_chunks + blocks - blocks.cumsum()) * CHUNK)[owner]
    kept = np.flatnonzero((place >= starts[owner]) & (place < counts[owner]))
    return History(rows.reshape(-1).view(ANSWER), slots[owner], place).take(kept)
