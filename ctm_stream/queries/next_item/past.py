"""What choosing an item needs to know of a learner, read from their partition.

A test in progress is nothing but the learner's stored answers, so it outlives any process.
"""

from collections.abc import Sequence

import numpy as np

from ctm_stream.adaptive.advice import Past
from ctm_stream.adaptive.plan import Progress
from ctm_stream.model.filter.state import LEARNER
from ctm_stream.model.filter.summary import project
from ctm_stream.model.responses import GENERAL, Label, sitting_key
from ctm_stream.numerics.arrays import Ints, Records
from ctm_stream.scoring import timeline
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.update import load_skills
from ctm_stream.state import hash_pages
from ctm_stream.state.heads import Heads
from ctm_stream.state.history import History
from ctm_stream.state.skill_names import skill_names
from ctm_stream.state.transaction import Transaction

SITTING_GAP = 500
"""A sitting is found as long as no more than this many other answers come in a row."""
_RECENT = 256


def read_past(
    transaction: Transaction,
    scoring: Scoring,
    head: Heads,
    skills: Sequence[str] = (),
    sitting: str | None = None,
    at: float | None = None,
    progress: Progress | None = None,
) -> Past:
    """With no `skills`, all of the learner's are read, unless `progress` has them already."""
    overall = head.rows["model"].copy().view(LEARNER)
    count = int(head.rows["count"][0])
    names, states = progress[:2] if progress else _states(transaction, scoring, head, skills)
    if at is not None:
        model = scoring.model
        rows = np.array([*map(model.skill_row, names)], np.int64)
        states = project(model, overall, states, rows, at)
    seen: Ints = np.empty(0, np.uint64)
    if count:
        seen = hash_pages.contents(transaction, hash_pages.ITEMS, head, np.zeros(1, np.int64))[1]

    def recent() -> list[str]:
        latest = timeline.applied(transaction, head, starts=max(count - _RECENT, 0))
        return [label.in_bank for label in labels(latest)]

    def labels(answers: History) -> list[Label]:
        found = timeline.named(transaction, scoring, head, answers)
        return [found.labels[label] for label in found.label.tolist()]

    sat = None if sitting is None else labels(_sitting(transaction, head, sitting))
    return Past(overall, names, states, seen, sat, recent)


def _states(
    transaction: Transaction, scoring: Scoring, head: Heads, skills: Sequence[str]
) -> tuple[Sequence[str], Records]:
    names: list[str] = []
    if head.rows["count"][0]:
        needs = [other for skill in skills for other in scoring.model.needs.get(skill, ())]
        names = [*skills, *needs, GENERAL] if skills else skill_names(transaction, head)[0]
    return names, load_skills(transaction, [(head.names[0], skill) for skill in names])


def _sitting(transaction: Transaction, head: Heads, sitting: str) -> History:
    """Reads back from the latest answer only until a long enough run lies outside the sitting."""
    count, reach = int(head.rows["count"][0]), SITTING_GAP + 100
    while True:
        start = max(count - reach, 0)
        found = timeline.applied(transaction, head, starts=start)
        within = found.take(np.flatnonzero(found.answers["sitting"] == sitting_key(sitting)))
        if start == 0 or (within.place > start + SITTING_GAP).all():
            return within
        reach *= 2
