"""Cohorts, their members, and their members' mastery."""

from collections.abc import Collection, Sequence
from functools import partial
from itertools import compress, islice
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from ctm_stream.control.cohorts import Details, details
from ctm_stream.control.topic import Control
from ctm_stream.messages.outgoing import Mastery
from ctm_stream.messages.paging import page_of, read_cursor, write_cursor
from ctm_stream.model.filter.state import LEARNER
from ctm_stream.queries.reading import Reading
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.mastery import Standing, standing
from ctm_stream.scoring.past import rewind
from ctm_stream.scoring.rollup import GroupMastery
from ctm_stream.scoring.update import load_skills
from ctm_stream.state import erasures, keys, lists, profiles
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction


class Cohort(Struct, omit_defaults=True):
    cohort: str
    learners: int
    name: str | None = None
    """What to show in place of the id, if it has been given a name."""
    archived: bool = False

    @classmethod
    def of(cls, cohort: str, learners: int, about: Details) -> Self:
        return cls(cohort, learners, about.name, about.archived)


class Cohorts(Struct):
    cohorts: list[Cohort]
    next: str | None


class Learner(Struct, omit_defaults=True):
    learner: str
    name: str | None
    skills: list[Mastery]
    groups: list[GroupMastery] = []
    """The curriculum's groups in which the learner has answered, unless one skill is asked for."""


class Learners(Struct):
    learners: list[Learner]
    next: str | None


class Enrolled(NamedTuple):
    """A learner's name and cohorts, from their `Profile`."""

    is_known: bool
    name: str | None
    cohorts: Collection[str]
    by_imports: Collection[str]
    left: Collection[str]


async def walk(
    reading: Reading, name: bytes, cursor: str | None, limit: int
) -> tuple[list[tuple[int, str]], str | None]:
    """A page of the list that each partition has under this name, as (partition, entry)."""
    first, start = read_cursor(cursor, 2)
    lengths = await reading.everywhere(lambda transaction, _: lists.lengths(transaction, [name])[0])
    found: list[tuple[int, str]] = []
    for partition in reading.partitions[first:]:
        while start < lengths[partition]:
            if len(found) == limit:
                return found, write_cursor(partition, start)
            count = min(limit - len(found), lengths[partition] - start)
            entries = await reading.partition(partition, partial(_entries, name, start, count))
            found += [(partition, entry) for entry in entries if entry is not None]
            start += count
        start = 0
    return found, None


def _entries(
    name: bytes, start: int, count: int, transaction: Transaction, _: Scoring
) -> list[str | None]:
    return lists.read(transaction, name, start, count)


async def members(
    reading: Reading, cohort: str | None, cursor: str | None = None, limit: int = 1000
) -> tuple[list[str], str | None]:
    """A page of a cohort's learners, or of all learners, and the next page's cursor."""
    name = keys.LEARNERS if cohort is None else keys.members(cohort)
    found, following = await walk(reading, name, cursor, limit)
    return [learner for _, learner in found], following


async def members_of(reading: Reading, cohorts: Collection[str]) -> dict[str, list[str]]:
    """All the learners of each of these cohorts, sorted."""
    names = [*map(keys.members, cohorts)]

    def query(transaction: Transaction, _: Scoring) -> list[list[str | None]]:
        lengths = lists.lengths(transaction, names)
        transaction.read_ahead([keys.list_page(0, name) for name in names])
        return [
            lists.read(transaction, name, 0, length)
            for name, length in zip(names, lengths, strict=True)
        ]

    by_partition = await reading.everywhere(query) if names else []
    return {
        cohort: sorted({learner for own in by_partition for learner in own[at] if learner})
        for at, cohort in enumerate(cohorts)
    }


async def enrolled(reading: Reading, learners: Collection[str]) -> dict[str, Enrolled]:
    def query(transaction: Transaction, _: Scoring, own: list[str]) -> list[Enrolled]:
        return [
            Enrolled(each.place is not None, each.name, each.cohorts, each.by_imports, each.left)
            for each in profiles.load(transaction, [*map(str.encode, own)])
        ]

    found = await reading.learners([*learners], query, up_to_date=False)
    return dict(zip(learners, found, strict=True))


async def erased_among(reading: Reading, learners: Collection[str]) -> set[str]:
    """Those who have been erased, and have not come back since."""

    def query(transaction: Transaction, _: Scoring, own: list[str]) -> list[bool]:
        names = [*map(str.encode, own)]
        return [
            mark != erasures.NEVER and profiles.load(transaction, [name])[0].place is None
            for name, mark in zip(names, erasures.load(transaction, names), strict=True)
        ]

    return {*compress(learners, await reading.learners([*learners], query, up_to_date=False))}


def _sizes(cohorts: Sequence[str], transaction: Transaction, _: Scoring) -> list[int | None]:
    """None where the cohort never had a member in this partition."""
    names = [*map(keys.members, cohorts)]
    counts = [-(-length // lists.PAGE) for length in lists.lengths(transaction, names)]
    wanted = [
        keys.list_page(n, name)
        for name, count in zip(names, counts, strict=True)
        for n in range(count)
    ]
    filled = (
        len(page) - page.count(None) for page in transaction.load(wanted, list[str | None], list)
    )
    return [sum(islice(filled, count)) if count else None for count in counts]


async def cohorts(
    reading: Reading,
    only: Sequence[str] | None = None,
    cursor: str | None = None,
    limit: int = 1000,
) -> Cohorts:
    """Cohorts that have members, sorted within the page. `only` names the ones to consider."""
    found: Sequence[tuple[int | None, str]]
    if only is None:
        found, following = await walk(reading, keys.COHORTS, cursor, limit)
    else:
        found, following = page_of([(None, cohort) for cohort in only], cursor, limit)
    names = [*{cohort for _, cohort in found}]
    by_partition = await reading.everywhere(partial(_sizes, names))
    sizes = dict(zip(names, zip(*by_partition, strict=True), strict=True))
    # Several partitions list a cohort. It belongs to the page that meets it in the first of them.
    listed = [
        Cohort(cohort, sum(filter(None, sizes[cohort])))
        for partition, cohort in found
        if partition is None or all(size is None for size in sizes[cohort][:partition])
    ]
    return Cohorts(sorted((c for c in listed if c.learners), key=lambda c: c.cohort), following)


def with_details(control: Control, page: Cohorts, *, archived: bool = False) -> Cohorts:
    """The page with its cohorts' names. Archived ones are left out, unless `archived` is true."""
    named = [Cohort.of(c.cohort, c.learners, details(control, c.cohort)) for c in page.cohorts]
    return Cohorts([each for each in named if archived or not each.archived], page.next)


def _standing(transaction: Transaction, learners: list[str], skill: str | None) -> Standing:
    if skill is None:
        return standing(transaction, learners)
    states = load_skills(transaction, [(learner.encode(), skill) for learner in learners])
    met = np.flatnonzero(states["posterior"].any(axis=1))
    return Standing([learners[at] for at in met.tolist()], [skill] * len(met), states[met])


def _learners(
    skill: str | None,
    at: float | None,
    transaction: Transaction,
    scoring: Scoring,
    learners: list[str],
) -> list[Learner]:
    if at is not None:
        rewind(transaction, scoring, learners, at)
    names, found = [*map(str.encode, learners)], _standing(transaction, learners, skill)
    if at is not None:
        overall = Heads.load(transaction, names).rows["model"].copy().view(LEARNER)
        found = found.projected(scoring.model, overall, at)
    listed = {
        learner: Learner(learner, profile.name, [])
        for learner, profile in zip(learners, profiles.load(transaction, names), strict=True)
    }
    for row in found.rows(scoring.model):
        listed[row.learner].skills.append(row)
    for each in listed.values() if skill is None else ():
        each.groups = scoring.roll_up(each.skills)
    return [listed[learner] for learner in learners]


async def cohort_mastery(
    reading: Reading,
    cohort: str | None,
    *,
    skill: str | None = None,
    at: float | None = None,
    cursor: str | None = None,
    limit: int = 1000,
) -> Learners:
    """A page of a cohort, or of all learners, by skill."""
    learners, following = await members(reading, cohort, cursor, limit)
    # One who left and joined again while the list was being read is in it twice.
    distinct = sorted(set(learners))
    return Learners(await reading.learners(distinct, partial(_learners, skill, at)), following)
