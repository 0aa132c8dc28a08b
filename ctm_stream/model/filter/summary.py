"""What a skill's stored state says, in the figures that users read."""

from typing import NamedTuple

import numpy as np

from ctm_stream.model.detect.events import MASTERY
from ctm_stream.model.filter.grid import (
    deviation,
    fading,
    fallen,
    log_gap,
    mean,
    mixed,
    normalised,
    quantile,
)
from ctm_stream.model.filter.prerequisites import first_grid
from ctm_stream.model.filter.state import MASTERED, SKILL, STRUGGLING
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.review import due_times
from ctm_stream.numerics.arrays import Bools, Floats, Ints, Records
from ctm_stream.numerics.jit import compiled
from ctm_stream.numerics.simd import load, store, total


class Summary(NamedTuple):
    mastery: Floats
    sd: Floats
    lower: Floats
    upper: Floats
    expected_score: Floats
    answers: Ints
    mastered: Bools
    mastered_once: Bools
    struggling: Bools


@compiled(allocates=False)
def _figures(
    skill_rows: Records, shared_rows: Records, skills: Records, rows: Ints, out: Floats
) -> None:
    shared = shared_rows[0]
    for i in range(len(skills)):
        cells = skills[i].posterior if skills[i].posterior[0] != 0 else skill_rows[rows[i]].prior
        grid = load(cells)
        out[0, i] = mean(grid, shared)
        out[1, i] = deviation(grid, out[0, i], shared)
        out[2, i], out[3, i] = quantile(cells, 0.05), quantile(cells, 0.95)
        out[4, i] = total(grid * load(skill_rows[rows[i]].expected))


def summarise(model: Model, skills: Records, rows: Ints) -> Summary:
    """`rows` are the skills' `Model.skill_row`. A record that was never seen gives the prior."""
    figures = np.empty((5, len(skills)))
    _figures(model.skills, model.shared, skills, np.asarray(rows, np.int64), figures)
    mastery, sd, lower, upper, expected_score = figures
    return Summary(
        mastery,
        sd,
        lower,
        upper,
        expected_score,
        answers=skills["answers"].astype(np.int64),
        mastered=skills["flags"] & MASTERED > 0,
        mastered_once=skills["events"][:, MASTERY] > 0,
        struggling=skills["flags"] & STRUGGLING > 0,
    )


@compiled(allocates=False)
def _forget(
    skill_rows: Records, shared_rows: Records, skills: Records, rows: Ints, at: float
) -> None:
    for i in range(len(skills)):
        skill, rules = skills[i], skill_rows[rows[i]]
        if skill.answers > 0 and at > skill.time:
            grid = load(skill.posterior)
            faded = fading(skill, log_gap(skill.time, at), shared_rows[0])
            chance = -np.expm1(-rules.forget * faded)
            grid = normalised(mixed(grid, fallen(grid, rules), chance))
            store(skill.posterior, grid)


def project(model: Model, learner: Records, skills: Records, rows: Ints, at: float) -> Records:
    """A copy of the skills as they would stand at a later time, with forgetting and no learning.

    A skill that is due for review by then is no longer mastered.
    """
    later = skills.copy()
    if not model.bank.static:
        _forget(model.skills, model.shared, later, np.asarray(rows, np.int64), float(at))
    later["flags"][due_times(model, skills, rows) <= at] ^= MASTERED
    return later


def posterior(skills: Records) -> Floats:
    """(skills, 64): the chance that mastery lies in each cell."""
    return np.asarray(skills["posterior"], np.float64)


@compiled(allocates=False)
def _start(
    skill_rows: Records, shared_rows: Records, learners: Records, skills: Records, slots: Ints
) -> None:
    store(
        skills[0].posterior, first_grid(learners[0], skill_rows[0], skills, slots, shared_rows[0])
    )


def starting(model: Model, learner: Records, row: int, needs: Records | None = None) -> Floats:
    """(64,): the prior that this learner would get on a skill that is new to them.

    `needs` has their SKILL records of its prerequisites in `Model.needs`.
    """
    skills = np.zeros(1 + (0 if needs is None else len(needs)), SKILL)
    if needs is not None:
        skills[1:] = needs
    _start(model.skills[row:], model.shared, learner, skills, np.arange(1, len(skills)))
    return np.asarray(posterior(skills)[0])
