"""Learners as they stood at an earlier time."""

from collections.abc import Sequence

import numpy as np

from ctm_stream.numerics.arrays import Bools
from ctm_stream.scoring import checkpoints, timeline
from ctm_stream.scoring.checkpoints import Checkpoint
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.update import update
from ctm_stream.state.heads import Heads
from ctm_stream.state.history import History
from ctm_stream.state.transaction import Transaction


def came_after(history: History, at: float) -> Bools:
    """An untimed answer counts from when it arrived."""
    answers = history.answers
    return np.where(answers["arrived"] > 0, answers["arrived"], answers["clock"]) > at


def rewind(transaction: Transaction, scoring: Scoring, learners: Sequence[str], at: float) -> None:
    """After this the transaction shows these learners without the answers that came after `at`.

    It is for reads, which never commit.
    """
    heads = Heads.load(transaction, [*map(str.encode, learners)])
    applied = timeline.applied(transaction, heads)
    later = came_after(applied, at)
    slots = np.unique(applied.learner[later])
    if not len(slots):
        return
    checkpoints.restore(transaction, heads, slots, [Checkpoint()] * len(slots))
    earlier = applied.take(np.flatnonzero(np.isin(applied.learner, slots) & ~later))
    if len(earlier.place):
        update(
            transaction, scoring.model, heads, timeline.named(transaction, scoring, heads, earlier)
        )
    heads.save(transaction)
