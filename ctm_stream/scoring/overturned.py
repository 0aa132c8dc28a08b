"""Events for a mastery that a regrade, a void or an undone import takes away, or gives back."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from ctm_stream.messages.outgoing import Event
from ctm_stream.messages.tenants import split_name
from ctm_stream.model.detect import thresholds
from ctm_stream.model.detect.events import DECLINE, EVENT, MASTERY
from ctm_stream.model.filter.state import MASTERED
from ctm_stream.model.filter.summary import summarise
from ctm_stream.model.filter.tables import Model
from ctm_stream.numerics.arrays import Records
from ctm_stream.scoring.events import Cause, Occasion, keep, last_verdict, told
from ctm_stream.scoring.mastery import skills_met
from ctm_stream.scoring.update import load_skills
from ctm_stream.state import keys
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction

_FIGURES = ("mastery", "sd", "lower", "upper", "expected_score")


class Before(NamedTuple):
    """Learners' skills as they stand before a replay, with a row for each learner and skill."""

    pairs: list[tuple[bytes, str]]
    states: Records

    @classmethod
    def of(cls, transaction: Transaction, heads: Heads) -> Self:
        pairs = skills_met(transaction, heads)
        return cls(pairs, load_skills(transaction, pairs))


def overturned(
    transaction: Transaction,
    model: Model,
    before: Before,
    received: Mapping[bytes, float],
    *,
    backfill: bool,
) -> list[tuple[bytes, Event]]:
    """An event for each skill whose `mastered` differs from `before`, unless the replay sent one.

    Call it after the replay. Each event comes with its learner, and `received` is by learner.

    No answer brings such an event, so it bears the correction's time and the item of the event
    that it overturns. Its ordinal is 0, which no detector gives.
    """
    states = load_skills(transaction, before.pairs)
    events = []
    for at in np.flatnonzero((before.states["flags"] ^ states["flags"]) & MASTERED).tolist():
        name, skill = before.pairs[at]
        kind = MASTERY if states["flags"][at] & MASTERED else DECLINE
        (earlier,) = told(transaction, [name])
        last = last_verdict(earlier, skill)
        if last is None or last.kind == kind:
            continue  # The replay has told it.
        learner, tenant = split_name(name)
        row = np.array([model.skill_row(skill, tenant)])
        then, now = (summarise(model, own[at : at + 1], row) for own in (before.states, states))
        found, answers = np.zeros(1, EVENT)[0], int(now.answers[0])
        for figure in _FIGURES:
            found[figure] = getattr(now, figure)[0]
        ruled = model.skills[row]
        thresholds.set_each(ruled, [(model.tenant_rules.get(tenant, model.rules), skill)])
        grid = states["posterior"][at] if answers else ruled["prior"][0]
        chance = grid @ ruled["high"][0]
        found["kind"], found["confidence"] = kind, chance if kind == MASTERY else 1 - chance
        change = (then.mastery[0], now.mastery[0]) if kind == DECLINE else (math.nan, math.nan)
        found["from_mastery"], found["to_mastery"] = change
        found["evidence"] = math.nan
        found["first_answer"], found["last_answer"] = min(answers, 1), answers
        on = Occasion(
            learner=learner,
            skill=skill,
            item=last.item,
            answers=answers,
            time=received[name],
            received=received[name],
            backfill=backfill,
            bank_version=model.bank.version,
            tenant=tenant or transaction.tenant,
        )
        if event := keep(earlier, found, on, Cause.REPLAY):
            events.append((name, event))
        transaction.save([keys.events(name)], [earlier])
    return events
