"""The order in which answers apply: by time, ties by arrival, with their corrections. Pure."""

from collections.abc import Mapping

import numpy as np

from ctm_stream.numerics.arrays import Bools, Floats, Ints
from ctm_stream.numerics.jit import compiled
from ctm_stream.state.history import History
from ctm_stream.state.profiles import Corrections


@compiled(brief=True)
def place_in_time(latest: Floats, learner: Ints, time: Floats) -> tuple[Floats, Bools]:
    """Each arriving answer's clock, and whether it is late. Moves each learner's `latest` on.

    The clock is the answer's time. An untimed answer takes the learner's latest time so far, so it
    applies where it arrived. An answer is late if one with a later clock has already arrived.
    """
    clock, late = np.empty(len(time)), np.empty(len(time), np.bool_)
    for row, slot in enumerate(learner):
        clock[row] = latest[slot] if np.isnan(time[row]) else time[row]
        late[row] = clock[row] < latest[slot]
        latest[slot] = max(latest[slot], clock[row])
    return clock, late


@compiled(brief=True)
def stages(learners: int, learner: Ints, late: Bools, sent_with: Floats) -> tuple[Ints, Ints]:
    """Cuts each learner's answers into stages: even ones are in order, and odd ones are replayed.

    A learner's late answers with the same `sent_with` share one replay, and so does any answer
    between them. That comes from the log, so the scorer's own batches decide nothing.

    Returns each row's stage, and for late rows that share a replay the last of them, or else −1.
    """
    last_late, key = np.full(learners, -1), np.full(learners, np.nan)
    shared = np.full(len(learner), -1)
    for row in range(len(learner) - 1, -1, -1):
        if not late[row]:
            continue
        slot = learner[row]
        if sent_with[row] == key[slot]:
            shared[row] = shared[last_late[slot]] = last_late[slot]
        else:
            key[slot], last_late[slot] = sent_with[row], row

    stage, current = np.empty(len(learner), np.int64), np.zeros(learners, np.int64)
    for row, slot in enumerate(learner):
        if late[row] and current[slot] % 2 == 0:
            current[slot] += 1
        stage[row] = current[slot]
        if late[row] and shared[row] <= row:
            current[slot] += 1
    return stage, shared


def add_correction(corrections: Corrections, id_key: int, score: float | None) -> bool:
    """The last regrade wins, and a void is for good. Returns whether anything changed."""
    if id_key in corrections and corrections[id_key] in (None, score):
        return False
    corrections[id_key] = score
    return True


def as_they_apply(history: History, corrections: Mapping[int, Corrections]) -> History:
    """By learner and then by clock, regraded, and without the voided answers.

    `history` is by learner and then by arrival. `corrections` is by learner's slot.
    """
    ordered = history.take(np.lexsort((history.answers["clock"], history.learner)))
    if not corrections:
        return ordered
    ids, scores = ordered.answers["id"], ordered.answers["score"]
    for slot, own in corrections.items():
        start, stop = ordered.learner.searchsorted([slot, slot + 1])
        rows = start + np.flatnonzero(np.isin(ids[start:stop], np.fromiter(own, np.uint64)))
        scores[rows] = np.array([own[key] for key in ids[rows].tolist()], np.float64)
    return ordered.take(np.flatnonzero(~np.isnan(scores)))
