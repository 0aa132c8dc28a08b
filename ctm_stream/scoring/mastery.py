"""Reading mastery out of a partition's records."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctm_stream.messages.limits import EARLIEST_DATE
from ctm_stream.messages.outgoing import Mastery, shown_time
from ctm_stream.model.filter.state import LEARNER
from ctm_stream.model.filter.summary import Summary, project, summarise
from ctm_stream.model.filter.tables import Model
from ctm_stream.numerics.arrays import Ints, Records
from ctm_stream.scoring.update import load_skills
from ctm_stream.state import keys
from ctm_stream.state.heads import Heads
from ctm_stream.state.skill_names import skill_names
from ctm_stream.state.transaction import Transaction


class Standing(NamedTuple):
    """One row for each learner and skill."""

    learners: list[str]
    skills: list[str]
    states: Records

    def summary(self, model: Model) -> Summary:
        return summarise(model, self.states, self.skill_rows(model))

    def projected(self, model: Model, learner: Records, at: float) -> "Standing":
        """One learner's skills at a later time, allowing for forgetting."""
        later = project(model, learner, self.states, self.skill_rows(model), at)
        # How long it is from a file's relative time to a date is not known.
        undated = (self.states["time"] < EARLIEST_DATE) & (at >= EARLIEST_DATE)
        later[undated] = self.states[undated]
        return self._replace(states=later)

    def skill_rows(self, model: Model) -> Ints:
        return np.array([*map(model.skill_row, self.skills)], np.int64)

    def rows(self, model: Model) -> list[Mastery]:
        return self.rows_from(self.summary(model))

    def rows_from(self, summary: Summary) -> list[Mastery]:
        figures = np.round(summary[:5], 6).tolist()
        counts_and_flags = [column.tolist() for column in summary[5:]]
        times = map(shown_time, np.where(summary.answers > 0, self.states["time"], np.nan).tolist())
        return [*map(Mastery, self.learners, self.skills, *figures, *counts_and_flags, times)]


def _heads(transaction: Transaction, learners: Sequence[str]) -> Heads:
    """It reads their lists of skills in the same round trip."""
    names = [*map(str.encode, learners)]
    transaction.read_ahead([*keys.heads(names), *map(keys.skill_names, names)])
    return Heads.load(transaction, names)


def standing(transaction: Transaction, learners: Sequence[str]) -> Standing:
    """All skills of these learners, each learner's in the order of their names."""
    return standing_of(transaction, _heads(transaction, learners))


def standing_of(transaction: Transaction, heads: Heads) -> Standing:
    """The same from heads that are at hand, under their plain names."""
    pairs = skills_met(transaction, heads)
    learners, skills = [name.decode() for name, _ in pairs], [skill for _, skill in pairs]
    return Standing(learners, skills, load_skills(transaction, pairs))


def skills_met(transaction: Transaction, heads: Heads) -> list[tuple[bytes, str]]:
    """Each learner with each of their skills, in the order of the skills' names."""
    lists = zip(heads.names, skill_names(transaction, heads), strict=True)
    return [(name, skill) for name, own in lists for skill in sorted(own)]


def mastery(
    transaction: Transaction, model: Model, learner: str, at: float | None = None
) -> list[Mastery]:
    """As of the learner's last answer, or projected to a later time."""
    head = _heads(transaction, [learner])
    found = standing_of(transaction, head)
    if at is not None:
        found = found.projected(model, head.rows["model"].copy().view(LEARNER), at)
    return found.rows(model)
