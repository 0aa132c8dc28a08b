"""Events for a mastery that a regrade, a void or an undone import takes away, or gives back."""

import math

import numpy as np

from ctm_stream.messages.outgoing import Event
from ctm_stream.model.detect.events import DECLINE, EVENT, MASTERY
from ctm_stream.model.filter.tables import Model
from ctm_stream.scoring.events import Cause, Occasion, keep, last_verdict, told
from ctm_stream.scoring.mastery import Standing
from ctm_stream.scoring.update import load_skills
from ctm_stream.state import keys
from ctm_stream.state.transaction import Transaction

_FIGURES = ("mastery", "sd", "lower", "upper", "expected_score")


def overturned(
    transaction: Transaction, model: Model, before: Standing, received: float, *, backfill: bool
) -> list[Event]:
    """An event for each skill whose `mastered` differs from `before`, unless the replay sent one.

    Call it after the replay, with the skills as they stood before it.

    No answer brings such an event, so it bears the correction's time and the item of the event
    that it overturns. Its ordinal is 0, which no detector gives.
    """
    names = [learner.encode() for learner in before.learners]
    states = load_skills(transaction, [*zip(names, before.skills, strict=True)])
    then, now = before.summary(model), before._replace(states=states).summary(model)
    events = []
    for at in np.flatnonzero(then.mastered != now.mastered).tolist():
        skill, kind = before.skills[at], MASTERY if now.mastered[at] else DECLINE
        (earlier,) = told(transaction, [names[at]])
        last = last_verdict(earlier, skill)
        if last is None or last.kind == kind:
            continue  # The replay has told it.
        found, answers = np.zeros(1, EVENT)[0], int(now.answers[at])
        for name in _FIGURES:
            found[name] = getattr(now, name)[at]
        chance = states["posterior"][at] @ model.skills["high"][model.skill_row(skill)]
        found["kind"], found["confidence"] = kind, chance if kind == MASTERY else 1 - chance
        change = (then.mastery[at], now.mastery[at]) if kind == DECLINE else (math.nan, math.nan)
        found["from_mastery"], found["to_mastery"] = change
        found["evidence"] = math.nan
        found["first_answer"], found["last_answer"] = min(answers, 1), answers
        on = Occasion(
            learner=before.learners[at],
            skill=skill,
            item=last.item,
            answers=answers,
            time=received,
            received=received,
            backfill=backfill,
            bank_version=model.bank.version,
            tenant=transaction.tenant,
        )
        if event := keep(earlier, found, on, Cause.REPLAY):
            events.append(event)
        transaction.save([keys.events(names[at])], [earlier])
    return events
