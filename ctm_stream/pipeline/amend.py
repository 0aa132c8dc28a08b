"""Changes to a learner other than a new answer: corrections, cohorts and erasure."""

import numpy as np

from ctm_stream.formats.incoming import Enrol
from ctm_stream.formats.ledger import learner_digest
from ctm_stream.formats.outgoing import Event
from ctm_stream.pipeline.replay import model_keys, replay
from ctm_stream.pipeline.scoring import Scoring
from ctm_stream.pipeline.state import history, keys, lists, pages, profiles
from ctm_stream.pipeline.state.draft import Draft
from ctm_stream.pipeline.state.heads import Heads


def _open(draft: Draft, learner: bytes, offset: int) -> Heads:
    """The learner's head, with a note that the ledger will name them at this offset."""
    head = profiles.open_heads(draft, [learner])
    if not head.rows["known"][0]:
        profiles.introduce(draft, head, [0])
    (profile,) = profiles.load(draft, [learner])
    profile.offsets.append(offset)
    draft.save([keys.profile(learner)], [profile])
    return head


def correct(
    draft: Draft,
    scoring: Scoring,
    learner: bytes,
    change: tuple[int, float | None],
    offset: int,
    received: float,
) -> tuple[bool, list[Event]]:
    """Gives an id key a new score, or None. Returns whether its response is here, and events."""
    head, (id_key, score) = _open(draft, learner, offset), change
    (corrections,) = profiles.corrections(draft, [learner])
    unchanged = id_key in corrections and corrections[id_key] in (None, score)
    arrived = bool((history.read(draft, head)["id"] == id_key).any())
    events: list[Event] = []
    if not unchanged:
        draft.save([keys.corrections(learner)], [corrections | {id_key: score}])
        head.rows["corrected"] = True
        if arrived:
            events = replay(draft, scoring, head, received).events
    head.save(draft)
    return arrived, events


def enrol(draft: Draft, order: Enrol, offset: int) -> None:
    learner = order.learner.encode()
    head = _open(draft, learner, offset)
    if order.member:
        profiles.enrol(draft, [(learner, order.cohort)])
    (profile,) = profiles.load(draft, [learner])
    if not order.member and order.cohort in profile.cohorts:
        lists.remove(draft, keys.members(order.cohort), profile.cohorts.pop(order.cohort))
        head.rows["cohort"] = 0
    profile.name = order.name or profile.name
    draft.save([keys.profile(learner)], [profile])
    head.save(draft)


def erase(draft: Draft, learner: bytes, received: float) -> tuple[float, list[int]]:
    """Deletes a learner's records. Returns up to what time, and their offsets in the ledger."""
    head = profiles.open_heads(draft, [learner])
    until = max(received, float(head.rows["latest"][0]), float(head.rows["erased"][0]))
    draft.save([keys.erased(learner_digest(learner))], [until])
    answers, (profile,) = history.read(draft, head), profiles.load(draft, [learner])
    if profile.place is not None:
        lists.remove(draft, keys.LEARNERS, profile.place)
    for cohort, place in profile.cohorts.items():
        lists.remove(draft, keys.members(cohort), place)

    statements = [*map(keys.statement, answers["id"].tolist())]
    owners = draft.get_many(statements)
    draft.delete(key for key, owner in zip(statements, owners, strict=True) if owner == learner)
    draft.delete(model_keys(draft, head))
    draft.delete([*history.chunk_keys(head), *pages.IDS.page_keys(head, 0)])
    singles = keys.head, keys.profile, keys.events, keys.corrections, keys.checkpoint
    draft.delete(key(learner) for key in singles)
    offsets: list[int] = np.union1d(answers["offset"], np.array(profile.offsets, np.int64)).tolist()
    return until, offsets
