"""Keeps every learner's state equal to their whole history under the live snapshot.

A new snapshot, or a release with another model, leaves stored states stale. Whoever needs a stale
learner brings them up to date first: the scorer before their next answer, and a read in memory.
The sweep does the same for everyone in the background, so that reads stay cheap. It changes no
result, so it needs no place in the log, and it may go at any pace or not finish.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctm_stream.messages.tenants import full_name, suffix
from ctm_stream.model.responses import Responses
from ctm_stream.numerics.arrays import Bools, Ints
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.events import Cause, keep_published
from ctm_stream.scoring.replay import Request, replay
from ctm_stream.scoring.stamps import Footing, footings_of
from ctm_stream.state import keys, lists
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction

_ANSWERS_AT_ONCE = 100_000
"""Bounds the memory of one replay, unless a single learner has more."""
_SWEPT_ANSWERS = 4000
"""Answers in one step of the sweep. The partition's responses wait meanwhile."""
_TENANT_COST = 200
"""Turning to the next tenant takes about as long as this many answers."""


class Sweep(NamedTuple):
    """How far a partition's sweep of one tenant has come under one `Scoring.stamp_of`."""

    stamp: int = 0
    place: int = 0
    """An index into the list of learners. All before it are up to date."""
    is_done: bool = False


def _are_stale(scoring: Scoring, heads: Heads) -> Bools:
    stamps = heads.rows["stamp"]
    stale: Bools = stamps != scoring.stamps(heads.names, footings_of(stamps))
    return stale


def catch_up(transaction: Transaction, scoring: Scoring, heads: Heads) -> None:
    """Replays those of the learners who are stale. It publishes no event and saves no head."""
    slots = np.flatnonzero(_are_stale(scoring, heads))
    if not len(slots):
        return
    firmest = np.full(len(slots), Footing.SHARED)
    heads.rows["stamp"][slots] = scoring.stamps(heads.names_at(slots), firmest)
    slots = slots[heads.rows["count"][slots] > 0]
    if not len(slots):
        return
    keep_published(transaction, heads.names_at(slots))
    part = heads.rows["count"][slots].cumsum() // _ANSWERS_AT_ONCE
    for some in np.split(slots, np.flatnonzero(np.diff(part)) + 1):
        requests = [Request(slot, scoring.since, Cause.RESCORING) for slot in some.tolist()]
        if done := replay(transaction, scoring, heads, requests).update:
            note_footings(scoring, heads, done.responses)


def note_footings(
    scoring: Scoring, heads: Heads, responses: Responses, rows: Ints | slice = slice(None)
) -> None:
    """Lowers the footings of learners who are up to date to those of these answers of theirs."""
    footings = footings_of(heads.rows["stamp"])
    if not footings.any():
        return
    lowest, each_labels = footings.copy(), scoring.footings(responses.labels)
    np.minimum.at(lowest, responses.learner[rows], each_labels[responses.label[rows]])
    if len(slots := np.flatnonzero(lowest < footings)):
        heads.rows["stamp"][slots] = scoring.stamps(heads.names_at(slots), lowest[slots])


def bring_up_to_date(transaction: Transaction, scoring: Scoring, learners: Sequence[str]) -> None:
    """After this the transaction shows these learners as the snapshot sees them."""
    if not is_swept(transaction, scoring):
        _save_caught_up(transaction, scoring, Heads.load(transaction, _encoded(learners)))


def is_swept(transaction: Transaction, scoring: Scoring) -> bool:
    (progress,) = _progress(transaction, scoring, [""])
    return progress.is_done


def sweep_on(transaction: Transaction, scoring: Scoring) -> bool:
    """Brings the next few of a partition's learners up to date. Returns whether all now are."""
    tenants, left = ["", *lists.whole(transaction, keys.TENANTS)], _SWEPT_ANSWERS
    for tenant, progress in zip(tenants, _progress(transaction, scoring, tenants), strict=True):
        if progress.is_done:
            continue
        if left <= 0:
            return False
        answers, is_done = _sweep(transaction, scoring, tenant, progress, left)
        if not is_done:
            return False
        left -= answers + _TENANT_COST
    return True


def _sweep(
    transaction: Transaction, scoring: Scoring, tenant: str, progress: Sweep, most: int
) -> tuple[int, bool]:
    """One step in one tenant. Returns the answers replayed, and whether that was its last step."""
    own = transaction.of(tenant)
    listed = lists.read(own, keys.LEARNERS, progress.place, lists.PAGE)
    places = [place for place, learner in enumerate(listed) if learner is not None]
    heads = Heads.load(transaction, [full_name(learner, tenant) for learner in listed if learner])
    work = np.where(_are_stale(scoring, heads), heads.rows["count"], 0)
    count = int((work.cumsum() - work).searchsorted(most))
    _save_caught_up(transaction, scoring, Heads(heads.names[:count], heads.rows[:count]))
    passed = places[count] if count < len(places) else len(listed)
    is_done = passed == len(listed) < lists.PAGE
    own.save([keys.SWEEP], [Sweep(progress.stamp, progress.place + passed, is_done)])
    return int(work[:count].sum()), is_done


def _progress(transaction: Transaction, scoring: Scoring, tenants: list[str]) -> list[Sweep]:
    stored = transaction.load([keys.SWEEP + suffix(each) for each in tenants], Sweep, Sweep)
    pairs = zip(stored, map(scoring.stamp_of, tenants), strict=True)
    return [sweep if sweep.stamp == stamp else Sweep(stamp) for sweep, stamp in pairs]


def _encoded(learners: Sequence[str]) -> list[bytes]:
    return [*map(str.encode, dict.fromkeys(learners))]


def _save_caught_up(transaction: Transaction, scoring: Scoring, heads: Heads) -> None:
    slots = np.flatnonzero(_are_stale(scoring, heads) & heads.rows["listed"])
    if len(slots):
        stale = heads.some(slots)
        catch_up(transaction, scoring, stale)
        stale.save(transaction)
