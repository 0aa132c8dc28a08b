"""Chooses whom to erase at the end of a year: some cohorts' learners, or those who are idle."""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from ctm_stream.control.topic import Control
from ctm_stream.imports import records
from ctm_stream.messages.limits import EARLIEST_DATE
from ctm_stream.queries.cohorts import enrolled, members, members_of
from ctm_stream.queries.reading import Reading
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.state import history, profiles
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction

DAY = 24 * 3600


class Division(NamedTuple):
    """Some cohorts' learners, by whether they are in another cohort too."""

    only_here: list[str]
    shared: list[str]
    other_cohorts: Counter[str]
    """How many of the shared ones each of those has."""


async def divide(reading: Reading, cohorts: Collection[str]) -> Division:
    learners = {each for own in (await members_of(reading, cohorts)).values() for each in own}
    division = Division([], [], Counter())
    for learner, now in (await enrolled(reading, sorted(learners))).items():
        others = [cohort for cohort in now.cohorts if cohort not in cohorts]
        (division.shared if others else division.only_here).append(learner)
        division.other_cohorts.update(others)
    return division


async def everyone(reading: Reading) -> list[str]:
    found, cursor = await members(reading, None)
    while cursor:
        page, cursor = await members(reading, None, cursor)
        found += page
    return sorted({*found})


async def idle(reading: Reading, control: Control, cutoff: float, undated: float) -> list[str]:
    """Those who have not answered, been imported or been put on a roster since `cutoff`.

    A learner with no date at all, which release 0.2 could leave, counts as last seen at `undated`.
    """
    await control.refresh()
    imported = {each.number: each.time for each in records.listed(control)}
    learners, found = await everyone(reading), []
    query = partial(_last_seen, imported, cutoff)
    for first in range(0, len(learners), 1000):
        page = learners[first : first + 1000]
        times = await reading.learners(page, query, up_to_date=False)
        for learner, time in zip(page, times, strict=True):
            if (time if time >= EARLIEST_DATE else undated) < cutoff:
                found.append(learner)
    return found


def _last_seen(
    imported: Mapping[int, float],
    cutoff: float,
    transaction: Transaction,
    _: Scoring,
    learners: list[str],
) -> list[float]:
    """When each was last active or, if that is after `cutoff`, some time after it."""
    heads = Heads.load(transaction, [*map(str.encode, learners)])
    times = [
        max(latest, profile.enrolled, *(imported.get(number, 0.0) for number in profile.imports))
        for latest, profile in zip(
            heads.rows["latest"].tolist(), profiles.load(transaction, heads.names), strict=True
        )
    ]
    for slot, time in enumerate(times):
        if (
            time < cutoff
        ):  # An untimed answer has only its time of arrival, which is in the history.
            arrivals = history.read(transaction, heads, np.array([slot])).answers["arrived"]
            times[slot] = max(time, float(arrivals.max(initial=0.0)))
    return times
