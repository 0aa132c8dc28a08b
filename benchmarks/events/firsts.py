"""Each learner-skill pair's answers, and the first event of each kind that it gets."""

from typing import NamedTuple

import numpy as np

from ctm_stream.model.detect.events import EVENT_KINDS
from ctm_stream.model.filter.layout import run
from ctm_stream.model.filter.tables import Model

NEVER = -1


class Pairs(NamedTuple):
    rows: np.ndarray
    """The responses' rows, one pair after another."""
    start: np.ndarray
    size: np.ndarray
    first: dict[str, np.ndarray]
    """By kind: the answer that brought each pair's first event, counted from 0, or NEVER."""
    confidence: dict[str, np.ndarray]
    mastery: np.ndarray
    """After each pair's last answer."""

    def at(self, values, answer):
        """Per pair, a value of the row of one of its answers."""
        return values[self.rows[self.start + np.clip(answer, 0, self.size - 1)]]

    def reached(self, kind):
        return self.first[kind] != NEVER


def pairs_of(responses, bank, rules=None):
    trace = run(Model(bank, rules), responses)
    answers, events = trace.layout.answers, trace.outcome.events[::-1]
    order, size = np.argsort(answers.link_slot, kind="stable"), np.bincount(answers.link_slot)
    start = size.cumsum() - size
    place = np.argsort(order) - start[answers.link_slot]
    first = {kind: np.full(len(size), NEVER) for kind in EVENT_KINDS}
    confidence = {kind: np.full(len(size), np.nan) for kind in EVENT_KINDS}
    for number, kind in enumerate(EVENT_KINDS):
        own = events[events["kind"] == number]
        first[kind][answers.link_slot[own["link"]]] = place[own["link"]]
        confidence[kind][answers.link_slot[own["link"]]] = own["confidence"]
    rows = np.arange(len(responses)).repeat(np.diff(answers.link_start))[order]
    mastery = trace.outcome.mastery[order[start + size - 1]]
    return Pairs(rows, start, size, first, confidence, mastery)
