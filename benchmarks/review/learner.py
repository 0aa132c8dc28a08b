"""One learner's cards under the product's filter, and the way to ask the peer."""

import json
import subprocess
from pathlib import Path

import numpy as np

from ctm_stream.model.filter.advance import advance
from ctm_stream.model.filter.layout import lay_out
from ctm_stream.model.filter.state import LEARNER, MEMORY, SKILL
from ctm_stream.model.filter.summary import project, summarise
from ctm_stream.model.responses import Responses


class Deck:
    """Each label is a card with one skill of its own."""

    def __init__(self, model, labels):
        self.model, self.learner = model, np.zeros(1, LEARNER)
        self.skills, self.memories = np.zeros(len(labels), SKILL), np.zeros(len(labels), MEMORY)
        self.rows = np.array([model.skill_row(label.skills[0]) for label in labels])
        first = np.zeros(1, np.int64)
        alone = (Responses(["learner"], [each], first, first, *np.zeros((2, 1))) for each in labels)
        self._answers = [lay_out(model, each).answers for each in alone]

    def answer(self, card, score, time):
        """Returns the read-out's prediction."""
        row, own = self._answers[card], slice(card, card + 1)
        row.score[0], row.time[0] = score, time
        state = self.learner, self.skills[own], self.memories[own]
        return advance(self.model, *state, row).predicted[0]

    def projected(self, card, time):
        """The `expected_score` that a read with `at=time` gives."""
        own = slice(card, card + 1)
        later = project(self.model, self.learner, self.skills[own], self.rows[own], time)
        return summarise(self.model, later, self.rows[own]).expected_score[0]


def ask_peer(python, task, **arguments):
    script = Path(__file__).with_name("peer.py")
    reply = subprocess.run(
        [python, script, task],
        input=json.dumps(arguments),
        text=True,
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(reply.stdout)
