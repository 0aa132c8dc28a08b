"""A service that starts from an empty bank, without the servers: score, refit, and go on."""

from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.refit import refit
from ctm_stream.model.bank import EMPTY_BANK, Bank
from ctm_stream.model.detect.events import EVENT_KINDS
from ctm_stream.model.filter.forward import advance
from ctm_stream.model.filter.layout import lay_out
from ctm_stream.model.filter.state import LEARNER, MEMORY, SKILL
from ctm_stream.model.filter.tables import Model


class Live(NamedTuple):
    bank: Bank
    """After a last refit on everything."""
    reached: dict[str, set[tuple[int, str]]]
    """For each kind of event: the learners, by number, and skills that got one."""


def in_turns(responses):
    """Everyone's first answer, then everyone's second. Rows come one learner after another."""
    turn = np.arange(len(responses)) - np.searchsorted(responses.learner, responses.learner)
    return responses.take(np.argsort(turn, kind="stable"))


def run_live(responses, growth=0.25, report=lambda rows, fitted: None):
    """Refit at 200 responses, and then each time that they have grown by a share."""
    bank, start, stop = EMPTY_BANK, 0, 200
    whole = lay_out(Model(bank), responses)
    learners, skills = (
        np.zeros(len(responses.learners), LEARNER),
        np.zeros(len(whole.slot_skill), SKILL),
    )
    memories = np.zeros(len(whole.memory_key), MEMORY)
    reached = {kind: set() for kind in EVENT_KINDS}
    while start < len(responses):
        model, stop = Model(bank), min(stop, len(responses))
        slots = whole.answers.link_slot[slice(*whole.answers.link_start[[start, stop]])]
        answers = lay_out(model, responses.take(slice(start, stop))).answers
        answers = answers._replace(link_slot=slots, memory=whole.answers.memory[start:stop])
        for event in advance(model, learners, skills, memories, answers).events:
            slot = slots[event["link"]]
            pair = int(whole.slot_learner[slot]), whole.skills[whole.slot_skill[slot]]
            reached[EVENT_KINDS[event["kind"]]].add(pair)
        fitted = refit(responses.take(slice(stop)), bank)
        report(stop, fitted)
        bank, start, stop = fitted.bank or bank, stop, stop + max(int(stop * growth), 200)
    return Live(bank, reached)
