"""An endless, seeded stream of messages, and a plain account of what they should add up to."""

import random
from collections import defaultdict
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from ctm_stream.messages.incoming import Enrol, Erase, Regrade, Response, Void
from tests.support.data import lesson, untidy

TENANTS = None, "oak", "elm: a/b"


class Who(NamedTuple):
    learner: str
    tenant: str = ""


def messages(seed, learners):
    """One class of growing learners after another, with all that makes order matter.

    Each class is dealt out to the operator and two tenants, who use the same ids.
    """
    chance = random.Random(seed)
    for number in count():
        rows, sent = untidy(lesson(learners, 120, seed=seed * 1000 + number), seed), []
        untimed = {row["learner"] for row in rows[: learners // 5]}
        seats, ids = defaultdict(count().__next__), defaultdict(count)
        for row in rows:
            seat, school = divmod(seats[row["learner"]], len(TENANTS))
            response = Response(
                **row | {"learner": f"{seat}/{number}", "skills": tuple(row["skills"])},
                id=f"{number}-{next(ids[school])}",
                cohort=f"class-{number}",
                tenant=TENANTS[school],
            )
            roll = chance.random()
            if row["learner"] in untimed:
                response.time = None
            elif roll < 0.003:
                response.time -= 600  # It comes late.
            if roll > 0.998:
                yield replace(response, ctm_statement=True)
                if chance.random() < 0.5:
                    yield Void(response.id, tenant=response.tenant)
                continue
            sent.append(response)
            yield response
            if chance.random() < 0.015:
                yield _afterthought(chance, chance.choice(sent[-200:]), chance.choice(sent[:20]))


def _afterthought(chance, recent, disputed):
    roll = chance.random()
    if roll < 0.65:
        return replace(recent, score=1 - recent.score)  # Sent again: the first body wins.
    if roll < 0.85:
        score = chance.choice([0.0, 0.25, 0.5, 1.0])
        return Regrade(disputed.learner, disputed.id, score, tenant=disputed.tenant)
    if roll < 0.92:
        return Void(recent.id, recent.learner, tenant=recent.tenant)
    if roll < 0.98:
        member = chance.random() < 0.7
        return Enrol(recent.learner, "club", member=member, name="A name", tenant=recent.tenant)
    return Erase(recent.learner, tenant=recent.tenant)


def account(sent):
    """Each learner's scores by response id. It shares no code with the pipeline."""
    scores, changes, erased, statements = defaultdict(dict), defaultdict(dict), set(), {}
    enrolled = set()
    for message in sent:
        tenant = message.tenant or ""
        learner = Who(message.learner or statements[message.id, tenant], tenant)
        own, changed = scores[learner], changes[learner]
        if learner in erased and not own and learner not in enrolled:
            changed = {}  # A correction does not bring back a learner who has been erased.
        match message:
            case Response():
                statements[message.id, tenant] = message.learner
                if message.time is None or learner not in erased:  # All times are in the past.
                    own.setdefault(message.id, message.score)
            case Regrade() if changed.get(message.id, 0) is not None:
                changed[message.id] = message.score
            case Void():
                changed[message.id] = None
            case Erase():
                own.clear()
                changed.clear()
                erased.add(learner)
                enrolled.discard(learner)
            case Enrol(member=True):
                enrolled.add(learner)
    return {
        learner: {
            id: final
            for id, score in own.items()
            if (final := changes[learner].get(id, score)) is not None
        }
        for learner, own in scores.items()
    }
