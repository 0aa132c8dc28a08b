"""One learner at a glance: their row of the map, and what their plan says comes next."""

from functools import partial

from msgspec import Struct

from ctm_stream.model.filter.summary import posterior
from ctm_stream.queries.dashboard.columns import Column, columns_of
from ctm_stream.queries.dashboard.rows import NEEDS_HELP, AsOf, Row, read_rows
from ctm_stream.queries.next_item.adviser import Adviser, NextItem
from ctm_stream.queries.reading import Reading
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.mastery import standing
from ctm_stream.state.transaction import Transaction

_MOST_SUGGESTIONS = 60
_STEPS = 3


class Step(Struct):
    """A skill to work on."""

    skill: str
    name: str
    is_review: bool


class LearnerView(Struct):
    row: Row
    skills: list[Column]
    posteriors: list[tuple[str, list[float]]]
    steps: list[Step] = []
    """In the plan's order, but with those that the learner needs help with first."""
    in_the_way: list[tuple[str, list[str]]] = []
    """Each begun skill that is blocked, with the names of its missing prerequisites."""
    suggestions: list[tuple[str, NextItem]] = []
    """An item to practise, by skill."""


def _standing(learner: str, as_of: AsOf, transaction: Transaction, scoring: Scoring) -> LearnerView:
    ((row, _),) = read_rows(as_of, transaction, scoring, [learner])
    found = standing(transaction, [learner])
    posteriors = zip(found.skills, posterior(found.states).round(5).tolist(), strict=True)
    return LearnerView(row, columns_of([row], scoring.snapshot.curriculum), [*posteriors])


async def learner_view(
    reading: Reading, adviser: Adviser, learner: str, as_of: AsOf
) -> LearnerView:
    """Items are suggested only for the present."""
    view = await reading.learner(learner, partial(_standing, learner, as_of))
    plan = await adviser.plan(learner, as_of.time)
    names = {each.skill: each.name for each in (*plan.ready, *plan.blocked)}
    due = plan.due[: _STEPS - bool(plan.ready)]
    needy = {cell.skill for cell in view.row.cells if cell.verdict in NEEDS_HELP}
    ready = sorted(plan.ready, key=lambda each: each.skill not in needy)
    view.steps = [
        Step(each.skill, each.name, each in due) for each in (*ready[: _STEPS - len(due)], *due)
    ]
    view.in_the_way = [
        (each.skill, [names.get(skill, skill) for skill in each.missing])
        for each in plan.blocked
        if each.answers
    ]
    advised = [] if as_of.is_past else [cell.skill for cell in view.row.cells[:_MOST_SUGGESTIONS]]
    view.suggestions = [(skill, await adviser.suggest(learner, skill)) for skill in advised]
    return view
