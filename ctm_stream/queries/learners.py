"""One learner's cohorts, events and trajectory."""

import numpy as np
from msgspec import Struct

from ctm_stream.messages.outgoing import Event, Mastery, shown_time
from ctm_stream.messages.paging import page_of, read_cursor, write_cursor
from ctm_stream.model.filter.state import SKILL
from ctm_stream.model.filter.summary import summarise
from ctm_stream.model.filter.tables import Model
from ctm_stream.numerics.arrays import Ints
from ctm_stream.queries.reading import Reading
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.events import told
from ctm_stream.scoring.mastery import mastery
from ctm_stream.scoring.past import rewind
from ctm_stream.scoring.rollup import GroupMastery
from ctm_stream.scoring.traces import Traced, trace
from ctm_stream.state import profiles
from ctm_stream.state.transaction import Transaction


class Point(Struct, gc=False):
    """An answer, and where it left one skill. `lower` and `upper` hold 90%."""

    skill: str
    item: str
    score: float
    time: float | None
    retry: bool
    answers: int
    predicted: float
    before: float
    mastery: float
    sd: float
    lower: float
    upper: float


class Trajectory(Struct):
    """The learner's history as the live bank sees it, oldest first.

    `events` also has those that a re-scoring found and nobody was sent, marked as backfill.
    """

    learner: str
    name: str | None
    bank_version: int
    skills: list[Mastery]
    points: list[Point]
    events: list[Event]
    total: int
    """Points on all pages."""
    next: str | None


class LearnerMastery(Struct, omit_defaults=True):
    learner: str
    skills: list[Mastery]
    groups: list[GroupMastery] = []
    """The curriculum's groups in which the learner has answered, if there are any."""


class Events(Struct):
    events: list[Event]
    next: str | None


async def cohorts_of(reading: Reading, learner: str) -> list[str]:
    name = [learner.encode()]
    return await reading.learner(
        learner, lambda transaction, _: [*profiles.load(transaction, name)[0].cohorts]
    )


async def mastery_at(reading: Reading, learner: str, at: float | None) -> LearnerMastery:
    """From the answers up to `at`, allowing for forgetting until then. With None, from all."""

    def query(transaction: Transaction, scoring: Scoring) -> LearnerMastery:
        if at is not None:
            rewind(transaction, scoring, [learner], at)
        skills = mastery(transaction, scoring.model, learner, at)
        return LearnerMastery(learner, skills, scoring.roll_up(skills))

    return await reading.learner(learner, query)


def all_events(
    transaction: Transaction, learner: str, skill: str | None = None, *, unpublished: bool = False
) -> list[Event]:
    (own,) = told(transaction, [learner.encode()])
    return [
        each.event(learner, transaction.tenant)
        for each in own
        if skill in (None, each.skill) and (each.published or unpublished)
    ]


async def events(
    reading: Reading,
    learner: str,
    *,
    skill: str | None = None,
    cursor: str | None = None,
    limit: int = 1000,
) -> Events:
    """Oldest first."""
    found = await reading.learner(
        learner, lambda transaction, _: all_events(transaction, learner, skill)
    )
    return Events(*page_of(found, cursor, limit))


def _points(model: Model, traced: Traced, links: Ints) -> list[Point]:
    responses, layout, outcome = traced.responses, traced.layout, traced.filtered
    rows = traced.link_rows()[links]
    states = np.zeros(len(links), SKILL)
    states["posterior"] = traced.posteriors()[links]
    summary = summarise(model, states, layout.answers.link_row[links])
    figures = np.round([outcome.predicted[rows], outcome.before[links], *summary[:4]], 6)
    return [
        *map(
            Point,
            [layout.skills[skill] for skill in layout.link_skill[links].tolist()],
            [responses.labels[label].item for label in responses.label[rows].tolist()],
            responses.score[rows].round(6).tolist(),
            map(shown_time, responses.time[rows].tolist()),
            outcome.retry[rows].tolist(),
            outcome.answers[links].tolist(),
            *figures.tolist(),
        )
    ]


async def trajectory(
    reading: Reading,
    learner: str,
    *,
    skill: str | None = None,
    cursor: str | None = None,
    limit: int = 10_000,
) -> Trajectory:
    (start,) = read_cursor(cursor, 1)

    def query(transaction: Transaction, scoring: Scoring) -> Trajectory:
        model = scoring.model
        points, total = [], 0
        if traced := trace(transaction, scoring, learner):
            wanted = np.array([skill in (None, name) for name in traced.layout.skills])
            links = np.flatnonzero(wanted[traced.layout.link_skill])
            points, total = _points(model, traced, links[start:][:limit]), len(links)
        return Trajectory(
            learner,
            profiles.load(transaction, [learner.encode()])[0].name,
            model.bank.version,
            [row for row in mastery(transaction, model, learner) if skill in (None, row.skill)],
            points,
            all_events(transaction, learner, skill, unpublished=True),
            total,
            write_cursor(start + limit) if start + limit < total else None,
        )

    return await reading.learner(learner, query)
