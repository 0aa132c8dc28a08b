"""Runs the live bank over the stored answers of a bounded sample of learners."""

import asyncio
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ctm_stream.messages.limits import EARLIEST_DATE
from ctm_stream.model.responses import text_key
from ctm_stream.numerics.arrays import Bools, Floats, Ints
from ctm_stream.queries.cohorts import members
from ctm_stream.queries.reading import Reading
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.traces import trace
from ctm_stream.state.transaction import Transaction

T = TypeVar("T")
_MOST_LEARNERS = 1000
_AT_ONCE = 50


def dated(times: Floats) -> Floats:
    """NaN in place of a file's relative seconds, which a page would show as 1970."""
    return np.where(times >= EARLIEST_DATE, times, np.nan)


class Replay(NamedTuple):
    """One learner's answers. A link is one answer's effect on one of its skills."""

    items: list[str]
    skills: list[str]
    item: Ints
    """This and the next five are per answer. An index into `items`."""
    score: Floats
    time: Floats
    predicted: Floats
    retry: Bools
    before: Floats
    """Mastery just before it, averaged over its skills."""
    link_row: Ints
    link_skill: Ints
    link_known: Bools
    """Whether any answer had counted for the skill by then."""
    mastery: Floats


def _replay(transaction: Transaction, scoring: Scoring, learner: str) -> Replay | None:
    if (traced := trace(transaction, scoring, learner)) is None:
        return None
    responses, layout, outcome = traced.responses, traced.layout, traced.filtered
    link_row, widths = traced.link_rows(), np.diff(layout.answers.link_start)
    return Replay(
        items=[label.item for label in responses.labels],
        skills=layout.skills,
        item=responses.label,
        score=responses.score,
        time=dated(responses.time),
        predicted=outcome.predicted,
        retry=outcome.retry,
        before=np.bincount(link_row, outcome.before) / widths,
        link_row=link_row,
        link_skill=layout.link_skill,
        link_known=outcome.answers > 0,
        mastery=outcome.mastery,
    )


async def replay_some(
    reading: Reading,
    cohorts: Sequence[str | None],
    most_answers: int,
    digest: Callable[[list[Replay], bool], T],
) -> T:
    """Takes learners by their hashes until there are enough answers. None stands for everyone.

    `digest` runs in a thread, and is told whether any learner was left out.
    """
    listed, more = set[str](), False
    for cohort in cohorts:
        page, following = await members(reading, cohort, None, _MOST_LEARNERS)
        listed.update(page)
        more |= following is not None
    left = sorted(listed, key=text_key)
    replays: list[Replay] = []
    while left and len(replays) < _MOST_LEARNERS and most_answers > 0:
        some, left = left[:_AT_ONCE], left[_AT_ONCE:]
        found = await reading.learners(some, lambda d, s, own: [_replay(d, s, x) for x in own])
        new = [each for each in found if each is not None]
        replays += new
        most_answers -= sum(len(each.score) for each in new)
    return await asyncio.to_thread(digest, replays, more or bool(left))
