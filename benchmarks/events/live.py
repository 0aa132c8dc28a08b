"""A service that starts from an empty bank, without the servers: score, refit, and go on."""

from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.refit import refit
from ctm_stream.model.bank import EMPTY_BANK, Bank
from ctm_stream.model.detect.events import EVENT_KINDS
from ctm_stream.model.filter.layout import run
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
    """Refit at 200 responses, and then each time that they have grown by a share.

    As in the service, a new bank scores the past again, and only new answers bring events.
    """
    bank, start, stop = EMPTY_BANK, 0, 200
    reached = {kind: set() for kind in EVENT_KINDS}
    while start < len(responses):
        so_far = responses.take(slice(stop := min(stop, len(responses))))
        trace = run(Model(bank), so_far)
        layout, events = trace.layout, trace.outcome.events
        for event in events[events["row"] >= start]:
            skill = layout.skills[layout.link_skill[event["link"]]]
            reached[EVENT_KINDS[event["kind"]]].add((int(so_far.learner[event["row"]]), skill))
        fitted = refit(so_far, bank)
        report(stop, fitted)
        bank, start, stop = fitted.bank or bank, stop, stop + max(int(stop * growth), 200)
    return Live(bank, reached)
