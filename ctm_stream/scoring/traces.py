"""A learner's stored history, run through the filter again for a read that shows each step."""

from typing import NamedTuple

import numpy as np

from ctm_stream.model.filter.advance import advance, blank_state
from ctm_stream.model.filter.forward import STEP, Filtered
from ctm_stream.model.filter.layout import Layout, lay_out
from ctm_stream.model.responses import Responses
from ctm_stream.numerics.arrays import Floats, Ints, Records
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.timeline import applied_responses
from ctm_stream.state.transaction import Transaction


class Traced(NamedTuple):
    """A link is one response's effect on one of its skills."""

    responses: Responses
    layout: Layout
    filtered: Filtered
    steps: Records
    skills: Records
    """Each skill's state at the end."""

    def link_rows(self) -> Ints:
        return np.arange(len(self.responses)).repeat(np.diff(self.layout.answers.link_start))

    def posteriors(self) -> Floats:
        """After each link. That is the posterior before the skill's next link, or at the end."""
        slots = self.layout.answers.link_slot
        after, order = self.skills["posterior"][slots], np.argsort(slots, kind="stable")
        followed = slots[order[:-1]] == slots[order[1:]]
        after[order[:-1][followed]] = self.steps["before"][order[1:][followed]]
        return np.asarray(after)


def trace(transaction: Transaction, scoring: Scoring, learner: str) -> Traced | None:
    """None if no answer of theirs counts."""
    responses = applied_responses(transaction, scoring, [learner])
    if not len(responses):
        return None
    layout = lay_out(scoring.model, responses)
    learners, skills, memories = blank_state(layout.answers)
    steps = np.empty(len(layout.answers.link_slot), STEP)
    filtered = advance(scoring.model, learners, skills, memories, layout.answers, steps=steps)
    return Traced(responses, layout, filtered, steps, skills)
